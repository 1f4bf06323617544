package suites

import (
	"errors"

	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
)

// kubectl has the real kubectl's code read what the subject wrote.
func kubectl() []spec {
	return []spec{{
		ID: "revisions/kubectl-rollout-status", Level: extended, Ground: updatePage, Kubelets: 1,
		Requires: requires(workload.Kubectl),
		Promise:  "kubectl rollout status waits while the new pod is not Ready, and reports success once it is.",
		Run: func(t *test) {
			node := t.Node()
			ds := t.DaemonSet()
			ds.AwaitAvailable(node)
			ds.Roll("v2", objects.NeverReady())
			pod := awaitRunning(t, ds, "v2")[0]
			t.Settle()
			if says, done := ds.Kubectl().RolloutStatus(); done {
				t.Failf("expected kubectl rollout status to wait, but it says: %s", says)
			}
			t.Make(pod, script.Ready)
			t.Await("kubectl rollout status to report success", func() error {
				if says, done := ds.Kubectl().RolloutStatus(); !done {
					return errors.New("it says: " + says)
				}
				return nil
			})
		},
	}, {
		ID: "revisions/kubectl-rollout-history", Level: extended, Ground: rollbackPage,
		Requires: requires(workload.Kubectl, keepsHistory),
		Promise:  "kubectl rollout history lists each revision with its change cause, and shows its template.",
		Run: func(t *test) {
			because := func(cause string) objects.SetOption {
				return func(ds *appsv1.DaemonSet) { metav1.SetMetaDataAnnotation(&ds.ObjectMeta, daemonset.ChangeCause, cause) }
			}
			ds := t.DaemonSet(because("first cause"))
			awaitRevisions(t, ds, "v1=1")
			t.CatchUp()
			ds.Roll("v2", because("second cause"))
			awaitRevisions(t, ds, "v1=1", "v2=2")
			t.Expect(ds.Kubectl().History(0)).To(gomega.MatchRegexp(`\n1 +first cause\n2 +second cause\n`), "kubectl rollout history lacks a revision or its cause")
			t.Expect(ds.Kubectl().History(1)).To(gomega.ContainSubstring(daemonset.TemplateLabel+"=v1"), "kubectl rollout history shows another template for revision 1")
		},
	}, {
		ID: "revisions/kubectl-rollout-undo", Level: extended, Ground: rollbackPage, Kubelets: 1,
		Requires: requires(workload.Kubectl, keepsHistory),
		Promise:  "kubectl rollout undo restores the previous template exactly, even with a revisionHistoryLimit of 1, and the pods follow.",
		Run: func(t *test) {
			ds := rollThrough(t, t.DaemonSet(), "v2")
			t.CatchUp() // No pod is made from the oldest revision, so none keeps it from being pruned.
			node := t.Node()
			ds.AwaitAvailable(node)
			previous := ds.Object().Spec.Template
			ds.Roll("v3", objects.Tolerating(corev1.Toleration{Key: dedicated, Operator: corev1.TolerationOpExists}))
			ds.AwaitAvailable(node)
			t.Settle() // Until the old pod is gone, it could be what keeps its revision.
			ds.Update("revisionHistoryLimit to 1", objects.HistoryLimit(1))
			awaitRevisions(t, ds, "v2=2", "v3=3")
			ds.Kubectl().Undo()
			t.Expect(ds.Object().Spec.Template).To(gomega.BeComparableTo(previous), "kubectl rollout undo gave another template than the previous one")
			ds.AwaitReady(node)
		},
	}, {
		ID: "revisions/kubectl-rollout-restart", Level: extended, Ground: "https://kubernetes.io/docs/reference/kubectl/generated/kubectl_rollout/kubectl_rollout_restart/", Kubelets: 1,
		Requires: requires(workload.Kubectl),
		Promise:  "kubectl rollout restart, which changes only an annotation of the template, replaces the pods.",
		Run: func(t *test) {
			node := t.Node()
			ds := t.DaemonSet()
			ds.AwaitAvailable(node)
			ds.Kubectl().Restart()
			ds.AwaitReady(node)
		},
	}, {
		ID: "scaledown/kubectl-drain", Level: extended, Ground: "https://kubernetes.io/docs/tasks/administer-cluster/safely-drain-node/", Kubelets: 1,
		Requires: requires(workload.Kubectl),
		About:    about(healthyPodsStay),
		Promise:  "kubectl drain knows a daemon pod for one, and it keeps running while the node's other pods are evicted.",
		Run: func(t *test) {
			node := t.Node()
			pods := t.DaemonSet().AwaitReady(node)
			other := objects.Pod("other", node)
			other.Labels = map[string]string{objects.PoolLabel: t.Pool()}
			other = t.Plant(other)
			t.Change(node, objects.Cordon())
			t.Drain(node)
			t.EnsureGone(other)
			t.Settle()
			t.ExpectUntouched(pods...)
		},
	}}
}
