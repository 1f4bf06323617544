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

func TestPresence(t *testing.T) {
	t.Parallel()
	h := startHost(t)
	enter := func(t *testing.T, run string, consent existing.Consent) (*existing.Presence, <-chan error) {
		lost := make(chan error, 100)
		presence, err := h.Enter(t.Context(), run, consent, func(err error) { lost <- err })
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		NewWithT(t).Expect(presence.Confirm(t.Context())).To(Succeed())
		return presence, lost
	}

	t.Run("a lease that is gone stays lost", func(t *testing.T) {
		t.Parallel()
		g := NewWithT(t)
		presence, lost := enter(t, "rollcall-lease", existing.Consent{})
		g.Expect(h.client.CoordinationV1().Leases("rollcall-lease").Delete(t.Context(), "rollcall-run", metav1.DeleteOptions{})).To(Succeed())
		g.Eventually(lost, "1m").Should(Receive(MatchError(objects.ErrLost)))
		g.Expect(presence.Confirm(t.Context())).To(MatchError(objects.ErrLost))
		g.Expect(presence.Leave(nil)).To(Succeed())
	})

	t.Run("a namespace that is being deleted is lost", func(t *testing.T) {
		t.Parallel()
		g := NewWithT(t)
		presence, _ := enter(t, "rollcall-space", existing.Consent{})
		g.Expect(h.client.CoreV1().Namespaces().Delete(t.Context(), "rollcall-space", metav1.DeleteOptions{})).To(Succeed())
		g.Expect(presence.Confirm(t.Context())).To(MatchError(objects.ErrLost))
		g.Expect(presence.Leave(nil)).To(Succeed())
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
		t.Run("the pods of others after "+run, func(t *testing.T) {
			t.Parallel()
			g := NewWithT(t)
			presence, lost := enter(t, run, c.consent)
			node := run + "-node"
			h.add(t, objects.Node(node, run, run, objects.Guard()))
			h.add(t, pod(run+"-daemon", "DaemonSet", boundTo(node)))
			h.add(t, pod(run+"-replica", "ReplicaSet", boundTo(node)))
			h.add(t, pod(run+"-elsewhere", "DaemonSet", boundTo("real")))
			var notes strings.Builder
			g.Expect(presence.Leave(&notes)).To(Succeed())

			state := func(name string) string {
				found, err := h.client.CoreV1().Pods(corev1.NamespaceDefault).Get(t.Context(), run+name, metav1.GetOptions{})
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
			_, err := h.client.CoreV1().Nodes().Get(t.Context(), node, metav1.GetOptions{})
			g.Expect(err).To(Satisfy(apierrors.IsNotFound))
			g.Expect(lost).NotTo(Receive(), "leaving is no loss")
		})
	}
}
