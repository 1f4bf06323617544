package existing_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/cluster/existing"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
)

func TestRegistration(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t)
	register := func(t *testing.T, run string, consent existing.Consent) (*existing.Registration, <-chan error) {
		lost := make(chan error, 100)
		registration, err := cluster.Register(t.Context(), run, consent, func(err error) { lost <- err })
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		NewWithT(t).Expect(registration.Confirm(t.Context())).To(Succeed())
		return registration, lost
	}

	t.Run("a lease that is gone stays lost", func(t *testing.T) {
		t.Parallel()
		g := NewWithT(t)
		registration, lost := register(t, "rollcall-lease", existing.Consent{})
		g.Expect(cluster.client.CoordinationV1().Leases("rollcall-lease").Delete(t.Context(), "rollcall-run", metav1.DeleteOptions{})).
			To(Succeed())
		g.Eventually(lost, "1m").Should(Receive(MatchError(objects.ErrLost)))
		g.Expect(registration.Confirm(t.Context())).To(MatchError(objects.ErrLost))
		g.Expect(registration.Unregister(nil)).To(Succeed())
	})

	t.Run("a namespace that is being deleted is lost", func(t *testing.T) {
		t.Parallel()
		g := NewWithT(t)
		registration, _ := register(t, "rollcall-space", existing.Consent{})
		g.Expect(cluster.client.CoreV1().Namespaces().Delete(t.Context(), "rollcall-space", metav1.DeleteOptions{})).To(Succeed())
		g.Expect(registration.Confirm(t.Context())).To(MatchError(objects.ErrLost))
		g.Expect(registration.Unregister(nil)).To(Succeed())
	})

	const untouched, terminating, gone = "untouched", "terminating", "gone"
	for run, c := range map[string]struct {
		consent existing.Consent
		// daemon and replica are what becomes of a DaemonSet's pod and of another.
		daemon, replica string
	}{
		"rollcall-unasked": {existing.Consent{}, untouched, untouched},
		"rollcall-allowed": {existing.Consent{ForeignPods: true}, gone, terminating},
	} {
		t.Run("foreign pods after "+run, func(t *testing.T) {
			t.Parallel()
			g := NewWithT(t)
			registration, lost := register(t, run, c.consent)
			node := run + "-node"
			cluster.add(t, objects.Node(node, run, run, objects.Isolate()))
			cluster.add(t, pod(run+"-daemon", "DaemonSet", boundTo(node)))
			cluster.add(t, pod(run+"-replica", "ReplicaSet", boundTo(node)))
			cluster.add(t, pod(run+"-elsewhere", "DaemonSet", boundTo("real")))
			var notes strings.Builder
			g.Expect(registration.Unregister(&notes)).To(Succeed())

			state := func(name string) string {
				found, err := cluster.client.CoreV1().Pods(corev1.NamespaceDefault).Get(t.Context(), run+name, metav1.GetOptions{})
				if apierrors.IsNotFound(err) {
					return gone
				}
				g.Expect(err).NotTo(HaveOccurred())
				if found.DeletionTimestamp != nil {
					return terminating
				}
				return untouched
			}
			g.Expect([]string{state("-daemon"), state("-replica"), state("-elsewhere")}).To(Equal([]string{c.daemon, c.replica, untouched}))
			g.Expect(notes.String()).To(ContainSubstring("default/" + run + "-replica"))
			_, err := cluster.client.CoreV1().Nodes().Get(t.Context(), node, metav1.GetOptions{})
			g.Expect(err).To(Satisfy(apierrors.IsNotFound))
			g.Expect(lost).NotTo(Receive(), "unregistering must not report a lost lease")
		})
	}
}
