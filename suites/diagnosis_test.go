package suites_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/rollcall/rollcall/internal/sys/credentials"
	"github.com/rollcall/rollcall/internal/testenv/testcluster"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites"
)

// getStuck is a controller that makes one mistake on its way to the DaemonSets, and keeps trying.
func getStuck(ctx context.Context, kubeconfig, mistake string) error {
	config, err := credentials.Load(kubeconfig)
	if err != nil {
		return err
	}
	path := "/apis/apps/v1/daemonsets"
	switch mistake {
	case "address":
		config.Host = "https://127.0.0.1:1"
	case "authority":
		config.CAData = nil
	case "token":
		config.BearerToken = "stale"
	case "kind":
		path = "/apis/example.com/v1/agents"
	case "namespace":
		path = "/apis/apps/v1/namespaces/monitoring/daemonsets"
	}
	client := kubernetes.NewForConfigOrDie(config)
	if mistake == "lease" {
		leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
			Lock: &resourcelock.LeaseLock{
				LeaseMeta: metav1.ObjectMeta{Namespace: "agent-system", Name: "agent"}, Client: client.CoordinationV1(),
				LockConfig: resourcelock.ResourceLockConfig{Identity: "one"},
			},
			LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second,
			Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) {}, OnStoppedLeading: func() {}},
		})
	}
	for range time.Tick(time.Second) {
		fmt.Println(client.CoreV1().RESTClient().Get().AbsPath(path).Do(ctx).Error())
	}
	return nil
}

func writeProfile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "profile.yaml")
	NewWithT(t).Expect(os.WriteFile(path, []byte(text), 0o644)).To(Succeed())
	return path
}

func TestASubjectThatDoesNotReconcileIsToldWhy(t *testing.T) {
	testcluster.SkipIfShort(t)
	t.Parallel()
	for mistake, diagnosis := range map[string]string{
		"address":   `never connected.*KUBECONFIG`,
		"authority": `failed the TLS handshake \(.*certificate\).*certificate-authority-data`,
		"token":     `refused as unauthorized.*token`,
		"lease":     `waits for the lease agent-system/agent \(namespaces "agent-system" not found\).*leader election off`,
		"kind":      `a kind that doesn't exist.*/apis/example.com/v1/agents.*CRD`,
		"namespace": `only in the namespace monitoring.*all namespaces`,
	} {
		t.Run(mistake, func(t *testing.T) {
			t.Parallel()
			g := NewWithT(t)
			self, err := os.Executable()
			g.Expect(err).NotTo(HaveOccurred())
			profile := writeProfile(t, fmt.Sprintf("{name: stuck, command: [%q, stuck, %s]}", self, mistake))
			report, err := suites.Run(t.Context(), suites.Options{Controller: profile, Focus: "node-name", Out: t.TempDir()})
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(report.Stop.Cause).To(Equal(results.SubjectFailed))
			g.Expect(report.Stop.Message).To(MatchRegexp(`(?s)does not reconcile: a plain DaemonSet got no pod within 20s.*` + diagnosis))
		})
	}
}
