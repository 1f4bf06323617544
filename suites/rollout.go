package suites

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/oracle/timeline"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

func rollout() []spec {
	return []spec{{
		ID: "rollout/replaces-every-pod", Level: core, Source: updatePage, RealNodes: 3,
		Promise: "By default a new template replaces every pod, each once.",
		Run:     func(t *test) { expectEachPodReplacedOnce(t) },
	}, {
		ID: "rollout/on-delete", Level: core, Source: updatePage, RealNodes: 2,
		Requires: requires(onDelete),
		About:    about(availabilityBudget),
		Promise:  "With OnDelete a new template replaces only the pods that someone deletes, until the strategy is changed.",
		Run: func(t *test) {
			ds, nodes, pods := setUpAvailablePods(t, 2, objects.OnDelete())
			ds.UpdateTemplate("v2")
			expectPodsSurviveResync(t, pods...)
			t.DeletePod(pods[0], defaultGracePeriod)
			t.ExpectPodCount(1, "replacement of the new template", podList{ds.WaitForReplacement(pods[0])}.OfTemplate("v2"))
			expectPodsSurviveResync(t, pods[1])
			ds.Update("the strategy to RollingUpdate", objects.MaxUnavailable("1"))
			ds.WaitForReadyPods(nodes...)
		},
	}, {
		ID: "rollout/max-unavailable", Level: core, Source: "RollingUpdateDaemonSet.maxUnavailable", RealNodes: 4,
		Requires: requires(maxUnavailable),
		About:    about(availabilityBudget),
		Promise:  "A rollout takes down no more than maxUnavailable pods, and goes on when their replacements are available.",
		Run: func(t *test) {
			ds, _, _ := setUpAvailablePods(t, 4, objects.MaxUnavailable("2"), objects.Lingering())
			ds.UpdateTemplate("v2", objects.NeverReady())
			first := waitForAtMostDeleted(t, ds, 2)
			t.LetPodsTerminate(first...)
			started := t.WaitForPodCount(len(first), "running v2 pods", func() podList { return ds.Pods().OfTemplate("v2").Running() })
			waitForAtMostDeleted(t, ds, 2)
			for i, pod := range started {
				t.SetPodState(pod, script.Ready)
				waitForAtMostDeleted(t, ds, 2+i+1)
			}
			waitForAnyPod(t, "the deletion of a further old pod", func() podList { return ds.PodsEverSeen().Deleted().Except(first...) })
		},
	}, {
		// The API promises only an upper bound. The capability promises that the whole budget is used.
		ID: "rollout/percentage-rounds-up", Level: extended, Source: "RollingUpdateDaemonSet.maxUnavailable",
		Requires: requires(maxUnavailable),
		About:    about(availabilityBudget),
		Promise:  "A maxUnavailable of 25% on five nodes is a budget of two, and each new pod that becomes available frees one slot.",
		Run: func(t *test) {
			ds := startStalledRollout(t, 5, "25%", 2)
			t.LetPodsTerminate(ds.Pods().Deleted()[0])
			t.SetPodState(waitForRunningPods(t, ds, "v2")[0], script.Ready)
			waitForExactlyDeleted(t, ds, 3)
		},
	}, {
		ID: "rollout/min-ready-seconds", Level: core, Source: "DaemonSetSpec.minReadySeconds", ExtraTimeout: minReadyDelay, RealNodes: 2,
		Requires: requires(minReadySeconds),
		About:    about(availabilityBudget),
		Promise:  "A rollout moves on only when the new pod has been Ready for minReadySeconds.",
		Run: func(t *test) {
			ds, _, old := setUpAvailablePods(t, 2, objects.MinReady(minReady))
			ds.UpdateTemplate("v2")
			first := t.WaitForPodCount(1, "Ready pod of the new template", func() podList { return ds.Pods().OfTemplate("v2").Ready() })[0]
			t.WaitForPodCount(2, "deleted old pods", func() podList { return ds.PodsEverSeen().OfTemplate("v1").Deleted() })
			expectMinReadyPassed(t, ds, first, old.NotOn(daemonset.NodeOf(first)), 0, minReady)
		},
	}, {
		ID: "rollout/budget-across-bad-templates", Level: core, Source: "RollingUpdateDaemonSet.maxUnavailable", RealNodes: 3,
		Concerns: concerns(harness.MaxUnavailable),
		About:    about(availabilityBudget, healthyPodsStay),
		Promise:  "Three templates in a row that never get Ready take down only one old pod in total.",
		Run: func(t *test) {
			ds, _, _ := setUpAvailablePods(t, 3, objects.MaxUnavailable("1"))
			for _, template := range []string{"v2", "v3", "v4"} {
				ds.UpdateTemplate(template, objects.NeverReady())
				waitForRunningPods(t, ds, template)
				t.ResyncUntilStable()
				t.ExpectPodCount(2, "old pods still Ready after template "+template, ds.Pods().OfTemplate("v1").Live().Ready())
			}
		},
	}, {
		ID: "rollout/unready-old-pods-replaced", Level: core, Source: updatePage + "#broken-rollout", RealNodes: 3,
		Promise: "A rollout replaces old pods that aren't available, even when they are more than its budget.",
		Run: func(t *test) {
			nodes := t.CreateNodes(3)
			ds := t.CreateDaemonSet(objects.NeverReady())
			t.WaitForPodCount(3, "running pods", func() podList { return ds.Pods().Running() })
			rollOutAndWait(ds, "v2", nodes, objects.Healthy())
		},
	}, {
		ID: "rollout/unready-old-pod-uses-budget", Level: core, Source: "RollingUpdateDaemonSet.maxUnavailable", RealNodes: 2,
		Requires: requires(maxUnavailable),
		About:    about(availabilityBudget),
		Promise:  "An old pod that isn't available counts against maxUnavailable, so no available pod is taken down beside it.",
		Run: func(t *test) {
			ds, _, pods := setUpAvailablePods(t, 2, objects.MaxUnavailable("1"))
			t.SetPodState(pods[0], script.NeverReady)
			t.WaitForSubjectCacheSync()
			ds.UpdateTemplate("v2", objects.NeverReady())
			expectPodsSurviveResync(t, pods[1])
		},
	}, {
		ID: "rollout/passes-a-dead-node", Level: extended, Source: "kubernetes#77773", Needs: harness.NoNodeControllers,
		Requires: requires(maxUnavailable),
		Promise:  "A pod that stays terminating on a dead node counts as one against the budget, and the rollout continues on the other nodes.",
		Run: func(t *test) {
			ds, nodes, pods := setUpAvailablePods(t, 3, objects.MaxUnavailable("2"))
			t.UpdateNode(nodes[0], objects.StopKubelet())
			t.ResyncUntilStable()
			t.DeletePod(pods[0], defaultGracePeriod)
			t.ResyncUntilStable()
			rollOutAndWait(ds, "v2", nodes[1:])
			if t.IsRemoved(pods[0]) {
				t.Failf("expected %s to stay terminating on its dead node, but it was removed by force", timeline.Pod(pods[0]))
			}
		},
	}, {
		ID: "rollout/passes-a-lingering-finished-pod", Level: extended, Source: "kubernetes#118716", ExtraTimeout: backOffDelay, RealNodes: 2,
		Concerns: concerns(harness.RollingUpdate),
		Promise:  "An old pod that has stopped, but whose object a finalizer keeps, doesn't block a rollout.",
		Run: func(t *test) {
			ds, nodes, pods := setUpAvailablePods(t, 2)
			for _, pod := range pods {
				addFinalizer(t, pod)
			}
			rollOutAndWait(ds, "v2", nodes)
		},
	}, {
		ID: "rollout/rollback-without-restarts", Level: core, Source: rollbackPage, RealNodes: 3,
		About:   about(healthyPodsStay),
		Promise: "Going back from a template that never gets Ready replaces its pod, and restarts none of the others.",
		Run: func(t *test) {
			ds, nodes, _ := setUpAvailablePods(t, 3)
			ds.UpdateTemplate("v2", objects.NeverReady())
			t.WaitForPodCount(1, "running pod of the new template", func() podList { return ds.Pods().OfTemplate("v2").Running() })
			t.ResyncUntilStable()
			remaining := ds.Pods().OfTemplate("v1").Live()
			t.ExpectPodCount(2, "old pods left", remaining)
			ds.RollBackTo("v1")
			ds.WaitForReadyPods(nodes...)
			expectPodsSurviveResync(t, remaining...)
		},
	}, {
		ID: "rollout/other-changes-restart-nothing", Level: core, Source: updatePage, RealNodes: 2,
		Requires: requires(maxUnavailable),
		About:    about(healthyPodsStay),
		Promise:  "Changes to a DaemonSet outside its template restart no pod.",
		Run: func(t *test) {
			ds, _, pods := setUpAvailablePods(t, 2)
			ds.Update("the labels, the annotations and maxUnavailable", objects.MaxUnavailable("2"), func(ds *appsv1.DaemonSet) {
				metav1.SetMetaDataLabel(&ds.ObjectMeta, "team", "platform")
				metav1.SetMetaDataAnnotation(&ds.ObjectMeta, "kubernetes.io/change-cause", "no real change")
			})
			expectPodsSurviveResync(t, pods...)
		},
	}, {
		ID: "rollout/node-joins-in-mid-rollout", Level: core, Source: daemonSetPage, RealNodes: 3,
		Promise: "A node that joins while a rollout is stalled gets a pod of the new template.",
		Run: func(t *test) {
			ds := startStalledRollout(t, 2, "1", 1)
			joined := t.CreateNode()
			t.WaitForPodCount(1, "pod of the new template on the new node", func() podList { return ds.Pods().On(joined).OfTemplate("v2") })
		},
	}, {
		ID: "rollout/budget-raised-in-mid-rollout", Level: extended, Source: "RollingUpdateDaemonSet.maxUnavailable", RealNodes: 3,
		Requires: requires(maxUnavailable),
		About:    about(availabilityBudget),
		Promise:  "A stalled rollout continues immediately when maxUnavailable is raised, as far as the new budget.",
		Run: func(t *test) {
			ds := startStalledRollout(t, 3, "1", 1)
			ds.Update("maxUnavailable to 2", objects.MaxUnavailable("2"))
			waitForExactlyDeleted(t, ds, 2)
		},
	}, {
		ID: "rollout/passes-a-failing-node", Level: extended, Source: "kubernetes#78170", ExtraTimeout: backOffDelay,
		Requires: requires(maxUnavailable),
		Promise:  "A node on which every pod fails doesn't keep a rollout with budget to spare from the other nodes.",
		Run: func(t *test) {
			ds, nodes, pods := setUpAvailablePods(t, 3, objects.MaxUnavailable("3"))
			t.UpdateNode(nodes[0], objects.DefaultBehaviour(script.Fail))
			t.WaitForCluster("the failure of a pod", func() bool { return daemonset.Finished(t.LatestPod(pods[0])) })
			t.WaitForSubjectCacheSync()
			ds.UpdateTemplate("v2")
			t.WaitForPodCount(2, "Ready v2 pods", func() podList { return ds.Pods().OfTemplate("v2").On(nodes[1:]...).Ready() })
			ds.Delete(metav1.DeletePropagationBackground) // The failing node would keep the DaemonSet from ever becoming stable.
		},
	}, {
		ID: "rollout/after-failed-pods", Level: extended, Source: "kruise#815", ExtraTimeout: backOffDelay,
		Promise: "A pod that has failed, and whose replacement is backing off, doesn't keep a new template from its node.",
		Run: func(t *test) {
			ds, nodes, pods := setUpReadyPods(t, 1)
			t.SetPodState(pods[0], script.Fail)
			t.SetPodState(ds.WaitForReplacement(pods[0]), script.Fail)
			rollOutAndWait(ds, "v2", nodes)
		},
	}, {
		ID: "rollout/old-pods-turn-unready-together", Level: observed, Source: "kubernetes#111073",
		Behaviours: []string{"all-at-once", "paced"}, RealNodes: 3,
		Promise: "Old pods that turn unready while a rollout is stalled are replaced all at once or at its pace, and a good template finishes it.",
		Run: func(t *test) {
			ds, nodes, _ := setUpAvailablePods(t, 3)
			ds.UpdateTemplate("v2", objects.NeverReady())
			waitForRunningPods(t, ds, "v2")
			for _, pod := range ds.Pods().OfTemplate("v1").Live() {
				t.SetPodState(pod, script.NeverReady)
			}
			t.ResyncUntilStable()
			t.RecordBehaviour(ifElse(len(ds.Pods().OfTemplate("v1").Live()) == 0, "all-at-once", "paced"))
			rollOutAndWait(ds, "v3", nodes, objects.Healthy())
		},
	}, {
		ID: "rollout/dead-node-and-default-budget", Level: observed, Source: "kubernetes#117204",
		Behaviours: []string{"stops", "goes-on"}, Needs: harness.NoNodeControllers,
		Promise: "An unreachable node either stops a rollout whose budget is one or doesn't, and the rollout finishes once that node is removed.",
		Run: func(t *test) {
			ds, nodes, pods := setUpAvailablePods(t, 3)
			t.SetPodState(pods[0], script.NeverReady)
			t.UpdateNode(nodes[0], objects.Unreachable())
			t.ResyncUntilStable()
			ds.UpdateTemplate("v2")
			t.ResyncUntilStable()
			t.RecordBehaviour(ifElse(len(ds.Pods().On(nodes[1:]...).OfTemplate("v1").Live()) > 0, "stops", "goes-on"))
			t.DeleteNode(nodes[0])
			t.WaitForSubjectCacheSync()
			t.DeletePod(pods[0], noGracePeriod)
			ds.WaitForReadyPods(nodes[1:]...)
		},
	}, {
		ID: "rollout/change-before-pods-are-available", Level: observed, Source: "kruise#1323",
		Behaviours: []string{"all-at-once", "paced"}, RealNodes: 2,
		Requires: requires(minReadySeconds),
		Promise:  "Pods that are Ready but not yet available are replaced all at once or at the rollout's pace, and it finishes once they can be.",
		Run: func(t *test) {
			ds, nodes, _ := setUpReadyPods(t, 2, objects.MinReady(time.Hour))
			t.WaitForSubjectCacheSync()
			ds.UpdateTemplate("v2")
			t.ResyncUntilStable()
			t.RecordBehaviour(ifElse(len(ds.Pods().OfTemplate("v1").Live()) == 0, "all-at-once", "paced"))
			ds.Update("minReadySeconds to 0", objects.MinReady(0))
			ds.WaitForReadyPods(nodes...)
		},
	}}
}

func expectEachPodReplacedOnce(t *test, options ...objects.DaemonSetOption) {
	ds, nodes, _ := setUpAvailablePods(t, 3, options...)
	rollOutAndWait(ds, "v2", nodes)
	t.ExpectPodCount(3, "pods of the new template ever created", ds.PodsEverSeen().OfTemplate("v2"))
}

// startStalledRollout starts a rollout on new nodes. Its old pods keep terminating and its new pods don't turn Ready, so it
// stalls once it has deleted exactly budget pods.
func startStalledRollout(t *test, nodes int, maxUnavailable string, budget int) *harness.DaemonSet {
	ds, _, _ := setUpAvailablePods(t, nodes, objects.MaxUnavailable(maxUnavailable), objects.Lingering())
	ds.UpdateTemplate("v2", objects.NeverReady())
	waitForExactlyDeleted(t, ds, budget)
	return ds
}

// waitForExactlyDeleted waits until n pods have been deleted, and fails the spec if the subject then deletes more.
func waitForExactlyDeleted(t *test, ds *harness.DaemonSet, n int) {
	t.WaitForPodCount(n, "deleted pods", deletedPodsOf(ds))
	expectPodCountAfterResync(t, n, "deleted pods", deletedPodsOf(ds))
}

// waitForAtMostDeleted waits until the subject is stable after deleting 1 to n pods, and returns the deleted pods.
func waitForAtMostDeleted(t *test, ds *harness.DaemonSet, n int) podList {
	waitForAnyPod(t, "a deleted pod", deletedPodsOf(ds))
	t.ResyncUntilStable()
	deleted := ds.PodsEverSeen().Deleted()
	if len(deleted) > n {
		t.Failf("expected at most %d deleted pods, but %v", n, deleted.CheckCount(n))
	}
	return deleted
}

// expectMinReadyPassed fails the spec if one of the old pods was removed before the new pod had been Ready for minReady, corrected for its
// node's clock skew. The timestamp is rounded down, and a removal counts from when it was seen, so a slow machine never counts against the subject.
func expectMinReadyPassed(t *test, ds *harness.DaemonSet, newPod *corev1.Pod, oldPods podList, skew, minReady time.Duration) {
	readySince, _ := daemonset.ReadySince(newPod)
	for _, old := range oldPods {
		at, removed := ds.RemovalTime(old)
		if ready := at.Sub(readySince.Add(-skew)); removed && ready < minReady {
			t.Failf("the subject treated %s as available when it had been Ready for at most %v; minReadySeconds is %.0f",
				timeline.Pod(newPod), max(ready, 0).Round(100*time.Millisecond), minReady.Seconds())
		}
	}
}
