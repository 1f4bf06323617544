package suites

import (
	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// kubectl lists the specs in which kubectl's own code reads what the subject has written.
func kubectl() []spec {
	return []spec{{
		ID: "revisions/kubectl-rollout-status", Level: extended, Source: updatePage, RealNodes: 1,
		Requires: requires(workload.Kubectl),
		Promise:  "kubectl rollout status waits while the new pod is not Ready, and reports success once it is.",
		Run: func(t *test) {
			ds, _, _ := setUpAvailablePods(t, 1)
			ds.UpdateTemplate("v2", objects.NeverReady())
			pod := waitForRunningPods(t, ds, "v2")[0]
			t.ResyncUntilStable()
			if output, done := ds.KubectlRolloutStatus(); done {
				t.Failf("expected kubectl rollout status to wait, but it says: %s", output)
			}
			t.SetPodState(pod, script.Ready)
			t.WaitFor("kubectl rollout status to report success", func() error {
				output, done := ds.KubectlRolloutStatus()
				return harness.ErrorUnless(done, "it says: %s", output)
			})
		},
	}, {
		ID: "revisions/kubectl-rollout-history", Level: extended, Source: rollbackPage,
		Requires: requires(workload.Kubectl, controllerRevisions),
		Promise:  "kubectl rollout history lists each revision with its change cause, and shows its template.",
		Run: func(t *test) {
			withCause := func(cause string) objects.DaemonSetOption {
				return func(ds *appsv1.DaemonSet) { metav1.SetMetaDataAnnotation(&ds.ObjectMeta, daemonset.ChangeCause, cause) }
			}
			ds := t.CreateDaemonSet(withCause("first cause"))
			waitForRevisions(t, ds, "v1=1")
			t.WaitForSubjectCacheSync()
			ds.UpdateTemplate("v2", withCause("second cause"))
			waitForRevisions(t, ds, "v1=1", "v2=2")
			t.Expect(ds.KubectlRolloutHistory(0)).To(gomega.MatchRegexp(`\n1 +first cause\n2 +second cause\n`),
				"kubectl rollout history lacks a revision or its cause")
			t.Expect(ds.KubectlRolloutHistory(1)).To(gomega.ContainSubstring(daemonset.TemplateLabel+"=v1"),
				"kubectl rollout history shows another template for revision 1")
		},
	}, {
		ID: "revisions/kubectl-rollout-undo", Level: extended, Source: rollbackPage, RealNodes: 1,
		Requires: requires(workload.Kubectl, controllerRevisions),
		Promise:  "kubectl rollout undo restores the previous template exactly, even with a revisionHistoryLimit of 1, and the pods follow.",
		Run: func(t *test) {
			ds := updateThroughTemplates(t, t.CreateDaemonSet(), "v2")
			t.WaitForSubjectCacheSync() // No pod is created from the oldest revision, so nothing keeps it from being pruned.
			node := t.CreateNode()
			ds.WaitForAvailablePods(node)
			previous := ds.Object().Spec.Template
			ds.UpdateTemplate("v3", objects.Tolerating(tolerateDedicated))
			ds.WaitForAvailablePods(node)
			t.ResyncUntilStable() // While the old pod exists, the subject may keep the revision just for that pod.
			ds.Update("revisionHistoryLimit to 1", objects.HistoryLimit(1))
			waitForRevisions(t, ds, "v2=2", "v3=3")
			ds.KubectlRolloutUndo()
			t.Expect(ds.Object().Spec.Template).To(gomega.BeComparableTo(previous), "kubectl rollout undo restored the wrong template")
			ds.WaitForReadyPods(node)
		},
	}, {
		ID: "revisions/kubectl-rollout-restart", Level: extended, Source: rolloutRestartPage, RealNodes: 1,
		Requires: requires(workload.Kubectl),
		Promise:  "kubectl rollout restart, which changes only an annotation of the template, replaces the pods.",
		Run: func(t *test) {
			ds, nodes, _ := setUpAvailablePods(t, 1)
			ds.KubectlRolloutRestart()
			ds.WaitForReadyPods(nodes...)
		},
	}, {
		ID: "scaledown/kubectl-drain", Level: extended, Source: drainPage, RealNodes: 1,
		Requires: requires(workload.Kubectl),
		About:    about(healthyPodsStay),
		Promise:  "kubectl drain recognises a daemon pod, which keeps running while the node's other pods are evicted.",
		Run: func(t *test) {
			_, nodes, pods := setUpReadyPods(t, 1)
			other := objects.Pod("other", nodes[0])
			other.Labels = map[string]string{objects.PoolLabel: t.NodePool()}
			other = t.CreatePod(other)
			t.UpdateNode(nodes[0], objects.Cordon())
			t.KubectlDrain(nodes[0])
			t.WaitForPodsRemoved(other)
			expectPodsSurviveResync(t, pods...)
		},
	}}
}
