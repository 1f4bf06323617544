// Package e2e_test is an e2e-framework test on rollcall's local cluster.
package e2e_test

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/e2e-framework/pkg/env"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/envfuncs"
	"sigs.k8s.io/e2e-framework/pkg/features"

	"github.com/rollcall/rollcall/clusters/provider"
	"github.com/rollcall/rollcall/fixtures"
)

var (
	// In your repository this is the path of your profile.
	controller  = flag.String("controller", "reference", "the subject")
	environment = env.New()
)

func TestMain(m *testing.M) {
	environment.Setup(envfuncs.CreateCluster(provider.Local(3), "example"))
	environment.Finish(envfuncs.DestroyCluster("example"))
	os.Exit(environment.Run(m))
}

func TestNodeName(t *testing.T) {
	environment.Test(t, features.New("nodeName").Assess("picks one node of three", func(ctx context.Context, t *testing.T, config *envconf.Config) context.Context {
		g := gomega.NewWithT(t)
		subject, err := fixtures.Resolve(ctx, fixtures.Choice{Controller: *controller})
		g.Expect(err).To(gomega.Succeed())
		running, err := subject.Start(ctx, config.KubeconfigFile(), filepath.Join(t.ArtifactDir(), "controller.log"))
		g.Expect(err).To(gomega.Succeed())
		defer func() { g.Expect(running.Stop()).To(gomega.Succeed()) }()

		labels := map[string]string{"app": "agent"}
		ds := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "agent"}, Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{NodeName: "node-2", Containers: []corev1.Container{{Name: "agent", Image: "agent"}}},
			},
		}}
		resources := config.Client().Resources()
		g.Expect(resources.Create(ctx, ds)).To(gomega.Succeed())
		g.Eventually(func() (int32, error) {
			err := resources.Get(ctx, ds.Name, ds.Namespace, ds)
			return ds.Status.NumberAvailable, err
		}, time.Minute, 100*time.Millisecond).ShouldNot(gomega.BeZero())
		g.Expect(ds.Status.DesiredNumberScheduled).To(gomega.BeEquivalentTo(1), "desiredNumberScheduled")
		return ctx
	}).Feature())
}
