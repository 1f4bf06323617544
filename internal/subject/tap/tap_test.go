package tap_test

import (
	"errors"
	"os"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/internal/testenv/testcluster"
)

func TestTheTap(t *testing.T) {
	upstream, direct := testcluster.Start(t)
	proxy, err := tap.Start(upstream, "127.0.0.1", os.Stderr)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	defer func() { NewWithT(t).Expect(proxy.Close()).To(Succeed()) }()
	connect := func(host string, ca []byte, token, encoding string) kubernetes.Interface {
		config := &rest.Config{Host: host, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: ca}, QPS: -1}
		config.ContentType = encoding
		return kubernetes.NewForConfigOrDie(config)
	}
	access := proxy.Access()

	for _, encoding := range []string{"application/json", "application/vnd.kubernetes.protobuf"} {
		t.Run("records "+encoding, func(t *testing.T) {
			g, ctx := NewWithT(t), t.Context()
			pods := connect(access.URL, access.CA, access.Token, encoding).CoreV1().Pods("default")
			events, err := pods.Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
			g.Expect(err).NotTo(HaveOccurred())
			defer events.Stop()
			pod := objects.Pod("", "nowhere")
			pod.GenerateName = "p-"
			pod, err = pods.Create(ctx, pod, metav1.CreateOptions{})
			g.Expect(err).NotTo(HaveOccurred())
			for event := range events.ResultChan() { // It must be streamed, not held back.
				if event.Object.(metav1.Object).GetUID() == pod.UID {
					break
				}
			}
			_, err = pods.Create(ctx, objects.Pod(pod.Name, "nowhere"), metav1.CreateOptions{})
			g.Expect(err).To(MatchError(apierrors.IsAlreadyExists, "AlreadyExists"))
			g.Expect(pods.DeleteCollection(ctx, *metav1.NewDeleteOptions(0), metav1.ListOptions{})).To(Succeed())

			taken, err := proxy.Drain(ctx, "default")
			g.Expect(taken, err).To(HaveExactElements(
				HaveField("Request.Verb", history.Watch),
				HaveField("Request", And(HaveField("Name", pod.Name), HaveField("UID", pod.UID), HaveField("Version", history.VersionOf(pod)), HaveField("Applied()", true))),
				HaveField("Request", And(HaveField("Code", 409), HaveField("Rejection", ContainSubstring("already exists")), HaveField("Applied()", false))),
				HaveField("Request", And(HaveField("Verb", history.DeleteCollection), HaveField("Items", []types.UID{pod.UID}))),
			))
			g.Expect(proxy.Drain(ctx, "default")).To(BeEmpty())
		})
	}
	t.Run("records which of a workload's fields a write overwrites", func(t *testing.T) {
		g, ctx := NewWithT(t), t.Context()
		daemonSets := connect(access.URL, access.CA, access.Token, "application/vnd.kubernetes.protobuf").AppsV1().DaemonSets("default")
		ds, err := daemonSets.Create(ctx, objects.DaemonSet("d", "pool"), metav1.CreateOptions{})
		g.Expect(err).NotTo(HaveOccurred())
		ds.Finalizers, ds.Spec.MinReadySeconds = []string{"example.com/mine"}, 5
		g.Expect(daemonSets.Update(ctx, ds, metav1.UpdateOptions{})).Error().To(Succeed())
		for range 2 {
			g.Expect(daemonSets.Patch(ctx, "d", types.MergePatchType, []byte(`{"spec":{"minReadySeconds":6}}`), metav1.PatchOptions{})).Error().To(Succeed())
		}
		none := HaveField("Request.Overwrites", BeEmpty())
		g.Expect(proxy.Drain(ctx, "default")).To(HaveExactElements(none, none, HaveField("Request.Overwrites", ConsistOf("spec.minReadySeconds")), none))
	})
	for _, encoding := range []string{"application/json", "application/vnd.kubernetes.protobuf"} {
		t.Run("records dry runs and writes to foreign objects in "+encoding, func(t *testing.T) {
			g, ctx := NewWithT(t), t.Context()
			object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "c-"}}
			maps := connect(access.URL, access.CA, access.Token, encoding).CoreV1().ConfigMaps("default")
			owned, ownedErr := maps.Create(ctx, object, metav1.CreateOptions{})
			foreign, foreignErr := direct.CoreV1().ConfigMaps("default").Create(ctx, object, metav1.CreateOptions{})
			g.Expect(errors.Join(ownedErr, foreignErr)).To(Succeed())
			g.Expect(maps.Delete(ctx, foreign.Name, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})).To(Succeed())
			g.Expect(errors.Join(maps.Delete(ctx, owned.Name, metav1.DeleteOptions{}), maps.Delete(ctx, foreign.Name, metav1.DeleteOptions{}))).To(Succeed())
			is := func(applied, isForeign bool) OmegaMatcher {
				return HaveField("Request", And(HaveField("Applied()", applied), HaveField("Foreign", isForeign)))
			}
			g.Expect(proxy.Drain(ctx, "default")).To(HaveExactElements(is(true, false), is(false, false), is(true, false), is(true, true)))
		})
	}
	t.Run("accepts only its own token, which the API server rejects", func(t *testing.T) {
		for _, client := range []kubernetes.Interface{
			connect(access.URL, access.CA, "guess", ""),
			connect(upstream.Host, upstream.CAData, access.Token, ""),
		} {
			_, err := client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
			NewWithT(t).Expect(err).To(MatchError(apierrors.IsUnauthorized, "Unauthorized"))
		}
	})
}
