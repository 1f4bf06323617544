package suites

import (
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// revisionUpkeep lists the specs in which the history is long, or holds revisions that the subject has not made.
func revisionUpkeep() []spec {
	return []spec{{
		ID: "revisions/newest-are-kept", Level: advisory, Source: rollbackPage + "#understanding-daemonset-revisions",
		Requires: requires(controllerRevisions),
		Promise:  "Ten templates get the numbers 1 to 10, and a lower revisionHistoryLimit then keeps the newest of them.",
		Run: func(t *test) {
			var templates []string
			for i := 2; i <= 10; i++ { // With this many, a subject that takes them in any order is unlikely to be right.
				templates = append(templates, fmt.Sprint("v", i))
			}
			ds := updateThroughTemplates(t, t.CreateDaemonSet(), templates...)
			ds.Update("revisionHistoryLimit to 4", objects.HistoryLimit(4))
			waitForRevisions(t, ds, "v6=6", "v7=7", "v8=8", "v9=9", "v10=10")
		},
	}, {
		ID: "revisions/which-duplicate-stays", Level: observed, Source: "kubernetes#45924", Behaviours: []string{"the-newest", "all", "another"}, RealNodes: 1,
		Requires: requires(controllerRevisions, onDelete),
		Promise:  "Of several revisions with the current template, the one with the highest number stays, or all, or another; and the next template rolls out.",
		Run: func(t *test) {
			ds, nodes, _ := setUpAvailablePods(t, 1)
			waitForRevisions(t, ds, "v1=1")
			newest, onlyNewest, numbers := revisionOf(ds, "v1"), true, []int64{0, 5, 2, 3}
			withRolloutHeld(t, ds, func() {
				for _, number := range numbers {
					if added := createDuplicateRevision(t, newest, number); number > newest.Revision {
						newest = added
					}
					t.ResyncUntilStable()
					onlyNewest = onlyNewest && len(ds.Revisions()) == 1 && ds.Revisions()[0].UID == newest.UID
				}
			})
			t.RecordBehaviour(ifElse(onlyNewest, "the-newest", ifElse(len(ds.Revisions()) > len(numbers), "all", "another")))
			rollOutAndWait(ds, "v2", nodes)
		},
	}, {
		ID: "revisions/duplicate-while-pod-watch-lags", Level: advisory, Source: "kubernetes#45924",
		Phase: harness.Disruptive, Needs: harness.Tap,
		Requires: requires(controllerRevisions),
		About:    about(healthyPodsStay),
		Promise:  "A second revision with the current template restarts no pod, even before the controller has seen a pod that it has relabelled.",
		Run: func(t *test) {
			ds, _, pods := setUpAvailablePods(t, 1)
			waitForRevisions(t, ds, "v1=1")
			t.ResyncUntilStable()
			t.ControlWatches(tap.DelayEvents, history.Pods)
			createDuplicateRevision(t, revisionOf(ds, "v1"), 2)
			t.ForceResync()
			t.ControlWatches(tap.ResumeEvents, history.Pods)
			expectPodsSurviveResync(t, pods...)
		},
	}, {
		ID: "revisions/second-hash-collision", Level: extended, Source: "DaemonSetStatus.collisionCount", RealNodes: 1,
		Requires: requires(controllerRevisions),
		Promise:  "A template whose revision's name is taken a second time is stored under a third, and the rollout goes ahead.",
		Run:      func(t *test) { expectRolloutDespiteCollisions(t, 2) },
	}, {
		ID: "isolation/others-revisions-come-and-go", Level: extended, Source: controllerRefDesign,
		Phase: harness.Disruptive, Needs: harness.Tap, ExtraTimeout: reconnectDelay,
		Requires: requires(controllerRevisions),
		Promise:  "A rollout works after other owners' revisions have changed, lost their owner and gone, one of them while the watch was broken.",
		Run: func(t *test) {
			ds, nodes, _ := setUpAvailablePods(t, 1)
			waitForRevisions(t, ds, "v1=1")
			t.CreateDaemonSet(objects.Name("second"), selectGPU) // It has no pods, but its selector matches the orphan below too.
			other := objects.UnknownOwner(t.NodePool())
			other.Controller = new(true)
			create := func(name string) *appsv1.ControllerRevision {
				meta := metav1.ObjectMeta{Name: name, OwnerReferences: []metav1.OwnerReference{other}}
				return t.CreateRevision(&appsv1.ControllerRevision{ObjectMeta: meta, Data: revisionOf(ds, "v1").Data, Revision: 7})
			}
			seen, unseen := create("seen"), create("unseen")
			t.UpdateRevisionMetadata(seen, "puts a label on", func(m *metav1.ObjectMeta) { metav1.SetMetaDataLabel(m, role, "other") })
			t.UpdateRevisionMetadata(seen, "takes the owner off", func(m *metav1.ObjectMeta) { m.OwnerReferences = nil })
			t.DeleteRevision(seen)
			t.WaitForSubjectCacheSync()
			t.ControlWatches(tap.DelayEvents, history.Revisions)
			t.DeleteRevision(unseen)
			t.ControlWatches(tap.ExpireWatches, history.Revisions)
			// A subject that adopts this orphan has listed the revisions again. One that doesn't is given the time to.
			meta := metav1.ObjectMeta{Name: "orphan", Labels: selectedLabels(t)} // Not being the subject's work, it has no hash.
			orphan := t.CreateRevision(&appsv1.ControllerRevision{ObjectMeta: meta, Data: revisionOf(ds, "v1").Data})
			t.HappensWithin(retryDelay, func() bool { return t.IsRemoved(orphan) || daemonset.OwnerOf(t.LatestRevision(orphan)) != "" })
			rollOutAndWait(ds, "v2", nodes)
		},
	}, {
		ID: "revisions/rollback-before-revision-is-seen", Level: advisory, Source: rollbackPage + "#understanding-daemonset-revisions",
		Phase: harness.Disruptive, Needs: harness.Tap, ExtraTimeout: retryDelay,
		Requires: requires(controllerRevisions),
		Promise:  "A template that returns before the controller has seen its successor's revision gets the next number, once it has seen that.",
		Run: func(t *test) {
			ds := t.CreateDaemonSet()
			waitForRevisions(t, ds, "v1=1")
			t.ResyncUntilStable()
			t.ControlWatches(tap.DelayEvents, history.Revisions)
			ds.UpdateTemplate("v2")
			waitForRevisions(t, ds, "v1=1", "v2=2")
			ds.RollBackTo("v1")
			t.ForceResync()
			t.ControlWatches(tap.ResumeEvents, history.Revisions)
			waitForRevisions(t, ds, "v2=2", "v1=3")
		},
	}}
}

// expectRolloutDespiteCollisions gives the name of the revision of template v2 to other content, and then rolls v2 out. It does so several times.
func expectRolloutDespiteCollisions(t *test, times int) {
	node := t.CreateNode(objects.Taint(dedicated, noSchedule))
	ds := updateThroughTemplates(t, t.CreateDaemonSet(), "v2")
	t.WaitForSubjectCacheSync()
	for i := range times {
		numbered := func(template string, n int) string { return fmt.Sprintf("%s=%d", template, n+2*i) }
		ds.RollBackTo("v1")
		waitForRevisions(t, ds, numbered("v2", 2), numbered("v1", 3))
		if i == 0 {
			t.UpdateNode(node, objects.Untaint(dedicated))
		}
		ds.WaitForAvailablePods(node)
		needed := revisionOf(ds, "v2")
		t.DeleteRevision(needed)
		sameName := metav1.ObjectMeta{Name: needed.Name}
		t.CreateRevision(&appsv1.ControllerRevision{ObjectMeta: sameName, Data: revisionOf(ds, "v1").Data, Revision: 1})
		t.ResyncUntilStable()
		ds.RollBackTo("v2")
		ds.WaitForReadyPods(node)
		waitForRevisions(t, ds, numbered("v1", 3), numbered("v2", 4))
	}
}

// withRolloutHeld runs steps that may make the subject relabel its pods, with the strategy OnDelete until it has seen the new labels.
// A subject that rolls a pod on its stale label then fails revisions/duplicate-while-pod-watch-lags every time, and no other spec by chance.
func withRolloutHeld(t *test, ds *harness.DaemonSet, steps func()) {
	strategy := ds.Object().Spec.UpdateStrategy
	ds.Update("the strategy to OnDelete", objects.OnDelete())
	t.WaitForSubjectCacheSync()
	steps()
	t.ResyncUntilStable()
	t.WaitForSubjectCacheSync()
	ds.Update("the strategy back to RollingUpdate", func(ds *appsv1.DaemonSet) { ds.Spec.UpdateStrategy = strategy })
}

func createDuplicateRevision(t *test, original *appsv1.ControllerRevision, number int64) *appsv1.ControllerRevision {
	hash := fmt.Sprint("copy", number)
	meta := metav1.ObjectMeta{Name: "daemon-" + hash, Labels: maps.Clone(original.Labels)}
	meta.Annotations, meta.OwnerReferences = original.Annotations, slices.Clone(original.OwnerReferences)
	metav1.SetMetaDataLabel(&meta, appsv1.DefaultDaemonSetUniqueLabelKey, hash)
	return t.CreateRevision(&appsv1.ControllerRevision{ObjectMeta: meta, Data: original.Data, Revision: number})
}
