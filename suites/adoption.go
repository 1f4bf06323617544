package suites

import (
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// claims lists the specs in which a pod or a revision gains or loses its owner during a quiet period.
func claims() []spec {
	return []spec{{
		ID: "ownership/new-orphan-adopted-unprompted", Level: extended, Source: controllerRefDesign, Phase: harness.Quiet,
		Requires: requires(adoption),
		Promise:  "A pod without an owner that appears and matches the selector is adopted, with no other event to help.",
		Run: func(t *test) {
			ds, orphan := setUpForAdoption(t)
			t.BeginQuietPeriod()
			t.CreatePod(orphan)
			t.WaitForPodCount(1, "adopted pod", ds.PodsEverSeen)
		},
	}, {
		ID: "ownership/relabelled-orphan-adopted-unprompted", Level: extended, Source: controllerRefDesign, Phase: harness.Quiet,
		Requires: requires(adoption),
		Promise:  "A pod without an owner that comes to match the selector is adopted, with no other event to help.",
		Run: func(t *test) {
			ds, orphan := setUpForAdoption(t)
			matching := orphan.Labels
			orphan.Labels = nil
			orphan = t.CreatePod(orphan)
			t.BeginQuietPeriod()
			t.UpdatePodMetadata(orphan, "puts the selected labels on", func(m *metav1.ObjectMeta) { maps.Copy(m.Labels, matching) })
			t.WaitForPodCount(1, "adopted pod", ds.PodsEverSeen)
		},
	}, {
		ID: "ownership/pod-changes-hands-unprompted", Level: extended, Source: controllerRefDesign, Phase: harness.Quiet,
		Requires: requires(adoption),
		Promise:  "A pod that another controller takes over is replaced, and is adopted again once that lets it go, each with no other event to help.",
		Run: func(t *test) {
			ds, nodes, pods := setUpAvailablePods(t, 1)
			t.BeginQuietPeriod()
			other := controllerRefTo(t.NodesByName()[nodes[0]])
			t.UpdatePodMetadata(pods[0], "gives another controller to", func(m *metav1.ObjectMeta) { m.OwnerReferences = []metav1.OwnerReference{other} })
			ds.WaitForReplacement(pods[0])
			t.BeginQuietPeriod()
			t.UpdatePodMetadata(pods[0], "takes the owner off", func(m *metav1.ObjectMeta) { m.OwnerReferences = nil })
			t.WaitForPodCount(2, "pods that the DaemonSet has or had", ds.PodsEverSeen)
		},
	}, {
		ID: "ownership/orphan-for-no-node", Level: observed, Source: controllerRefDesign, Behaviours: []string{"keeps", "deletes"},
		Requires: requires(adoption),
		Promise:  "A matching pod without an owner that is meant for no node is kept or deleted, and holds no rollout up.",
		Run: func(t *test) {
			ds, nodes, _ := setUpAvailablePods(t, 1)
			orphan := objects.Pod("orphan", "")
			orphan.Labels, orphan.Spec.SchedulerName = selectedLabels(t), "nobody"
			orphan = t.CreatePod(orphan)
			t.ResyncUntilStable()
			t.RecordBehaviour(ifElse(t.IsRemoved(orphan), "deletes", "keeps"))
			ds.UpdateTemplate("v2")
			waitForUpdatedPods(t, ds, nodes...)
		},
	}, {
		ID: "revisions/restored-unprompted", Level: advisory, Source: rollbackPage + "#understanding-daemonset-revisions",
		Phase: harness.Quiet, Needs: harness.OwnCluster,
		Requires: requires(controllerRevisions, adoption),
		Promise:  "The current template gets its revision back when that is deleted or loses its owner, each with no other event to help.",
		Run: func(t *test) {
			ds := t.CreateDaemonSet()
			waitForRevisions(t, ds, "v1=1")
			t.BeginQuietPeriod()
			t.DeleteRevision(revisionOf(ds, "v1"))
			waitForRevisions(t, ds, "v1=1")
			t.BeginQuietPeriod()
			t.UpdateRevisionMetadata(revisionOf(ds, "v1"), "takes the owner off", func(m *metav1.ObjectMeta) { m.OwnerReferences = nil })
			waitForRevisions(t, ds, "v1=1")
		},
	}, {
		ID: "revisions/orphans-adopted-unprompted", Level: advisory, Source: controllerRefDesign, Phase: harness.Quiet, Needs: harness.OwnCluster,
		Requires: requires(controllerRevisions, adoption),
		Promise:  "A revision without an owner is adopted when it appears, or comes to match the selector, each with no other event to help.",
		Run: func(t *test) {
			ds := updateThroughTemplates(t, t.CreateDaemonSet(), "v2", "v3")
			orphanOf := func(template string) *appsv1.ControllerRevision {
				old := revisionOf(ds, template)
				t.DeleteRevision(old)
				meta := metav1.ObjectMeta{Name: old.Name, Labels: maps.Clone(old.Labels)}
				return &appsv1.ControllerRevision{ObjectMeta: meta, Data: old.Data, Revision: old.Revision}
			}
			matching, unlabelled := orphanOf("v1"), orphanOf("v2")
			delete(unlabelled.Labels, objects.AppLabel)
			unlabelled = t.CreateRevision(unlabelled)
			t.BeginQuietPeriod()
			t.CreateRevision(matching)
			waitForRevisions(t, ds, "v1=1", "v3=3")
			t.BeginQuietPeriod()
			t.UpdateRevisionMetadata(unlabelled, "puts the selected label on", func(m *metav1.ObjectMeta) {
				m.Labels[objects.AppLabel] = matching.Labels[objects.AppLabel]
			})
			waitForRevisions(t, ds, "v1=1", "v2=2", "v3=3")
		},
	}}
}

// setUpForAdoption creates a DaemonSet, and builds an orphan that matches its selector. The orphan's node gets no daemon pod, and its
// kubelet sends no updates that could wake the subject.
func setUpForAdoption(t *test) (*harness.DaemonSet, *corev1.Pod) {
	orphan := objects.Pod("orphan", t.CreateNode(objects.Taint(dedicated, noSchedule), objects.IgnorePods()))
	orphan.Labels = selectedLabels(t)
	return t.CreateDaemonSet(), orphan
}
