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

// minReady is long enough to show, though Ready's timestamp loses up to a second.
const minReady = 3 * time.Second

// minReadyTimers allows for a subject that looks again only every minReady.
const minReadyTimers = 2*minReady + time.Second

func rollout() []spec {
	return []spec{{
		ID: "rollout/replaces-every-pod", Level: core, Ground: updatePage, Kubelets: 3,
		Promise: "By default a new template replaces every pod, each once.",
		Run: func(t *test) {
			nodes := t.Nodes(3)
			ds := t.DaemonSet()
			ds.AwaitAvailable(nodes...)
			ds.Roll("v2")
			ds.AwaitReady(nodes...)
			t.ExpectPods(3, "pods of the new template ever created", ds.Ever().Of("v2"))
		},
	}, {
		ID: "rollout/on-delete", Level: core, Ground: updatePage, Kubelets: 2,
		Requires: requires(onDelete),
		About:    about(availabilityBudget),
		Promise:  "With OnDelete a new template replaces only the pods that someone deletes, until the strategy is changed.",
		Run: func(t *test) {
			nodes := t.Nodes(2)
			ds := t.DaemonSet(objects.OnDelete())
			pods := ds.AwaitAvailable(nodes...)
			ds.Roll("v2")
			t.Settle()
			t.ExpectUntouched(pods...)
			t.Delete(pods[0])
			t.ExpectPods(1, "replacement of the new template", harness.Pods{ds.AwaitReplacement(pods[0])}.Of("v2"))
			t.Settle()
			t.ExpectUntouched(pods[1])
			ds.Update("the strategy to RollingUpdate", objects.MaxUnavailable("1"))
			ds.AwaitReady(nodes...)
		},
	}, {
		ID: "rollout/max-unavailable", Level: core, Ground: "RollingUpdateDaemonSet.maxUnavailable", Kubelets: 4,
		Requires: requires(anyBudget),
		About:    about(availabilityBudget),
		Promise:  "A rollout takes down no more than maxUnavailable pods, and goes on when their replacements are available.",
		Run: func(t *test) {
			nodes := t.Nodes(4)
			ds := t.DaemonSet(objects.MaxUnavailable("2"), objects.Lingering())
			ds.AwaitAvailable(nodes...)
			ds.Roll("v2", objects.NeverReady())
			first := awaitDeletedAtMost(t, ds, 2)
			t.Release(first...)
			started := t.AwaitPods(len(first), "running pods of the new template", func() harness.Pods { return ds.Pods().Of("v2").Running() })
			awaitDeletedAtMost(t, ds, 2)
			for i, pod := range started {
				t.Make(pod, script.Ready)
				awaitDeletedAtMost(t, ds, 2+i+1)
			}
			awaitSome(t, "the deletion of a further old pod", func() harness.Pods { return ds.Ever().Deleted().Except(first...) })
		},
	}, {
		// The API promises only an upper bound. That the budget is used in full is the promise of the capability.
		ID: "rollout/percentage-rounds-up", Level: extended, Ground: "RollingUpdateDaemonSet.maxUnavailable",
		Requires: requires(anyBudget),
		About:    about(availabilityBudget),
		Promise:  "A maxUnavailable of 25% on five nodes is a budget of two, and each new pod that becomes available frees one of it.",
		Run: func(t *test) {
			ds := stallRollout(t, t.Nodes(5), "25%", 2)
			t.Release(ds.Pods().Deleted()[0])
			t.Make(awaitRunning(t, ds, "v2")[0], script.Ready)
			awaitDeleted(t, ds, 3)
		},
	}, {
		ID: "rollout/min-ready-seconds", Level: core, Ground: "DaemonSetSpec.minReadySeconds", Timers: minReadyTimers, Kubelets: 2,
		Requires: requires(minReadiness),
		About:    about(availabilityBudget),
		Promise:  "A rollout moves on only when the new pod has been Ready for minReadySeconds.",
		Run: func(t *test) {
			nodes := t.Nodes(2)
			ds := t.DaemonSet(objects.MinReady(minReady))
			ds.AwaitAvailable(nodes...)
			ds.Roll("v2")
			first := t.AwaitPods(1, "Ready pod of the new template", func() harness.Pods { return ds.Pods().Of("v2").Ready() })[0]
			t.AwaitPods(2, "deleted pods", func() harness.Pods { return ds.Ever().Deleted() })
			expectMinReadyPassed(t, first, 0, minReady)
		},
	}, {
		ID: "rollout/budget-across-bad-templates", Level: core, Ground: "RollingUpdateDaemonSet.maxUnavailable", Kubelets: 3,
		About:   about(availabilityBudget, healthyPodsStay),
		Promise: "Three templates in a row that never get Ready cost one old pod between them.",
		Run: func(t *test) {
			nodes := t.Nodes(3)
			ds := t.DaemonSet(objects.MaxUnavailable("1"))
			ds.AwaitAvailable(nodes...)
			for _, template := range []string{"v2", "v3", "v4"} {
				ds.Roll(template, objects.NeverReady())
				awaitRunning(t, ds, template)
				t.Settle()
				t.ExpectPods(2, "old pods still Ready after template "+template, ds.Pods().Of("v1").Live().Ready())
			}
		},
	}, {
		ID: "rollout/unready-old-pods-replaced", Level: core, Ground: updatePage + "#broken-rollout", Kubelets: 3,
		Promise: "A rollout replaces old pods that aren't available, even when they are more than its budget.",
		Run: func(t *test) {
			nodes := t.Nodes(3)
			ds := t.DaemonSet(objects.NeverReady())
			t.AwaitPods(3, "running pods", func() harness.Pods { return ds.Pods().Running() })
			ds.Roll("v2", objects.Healthy())
			ds.AwaitReady(nodes...)
		},
	}, {
		ID: "rollout/passes-a-dead-node", Level: extended, Ground: "kubernetes#77773", Needs: harness.NoNodeControllers,
		Requires: requires(anyBudget),
		Promise:  "A pod that stays terminating on a dead node takes one of the budget, and the rest goes on.",
		Run: func(t *test) {
			nodes := t.Nodes(3)
			ds := t.DaemonSet(objects.MaxUnavailable("2"))
			pods := ds.AwaitAvailable(nodes...)
			t.Change(nodes[0], objects.Dead())
			t.Settle()
			t.Delete(pods[0])
			t.Settle()
			ds.Roll("v2")
			ds.AwaitReady(nodes[1:]...)
			if t.Gone(pods[0]) {
				t.Failf("expected %s to stay terminating on its dead node, but it was removed by force", timeline.Pod(pods[0]))
			}
		},
	}, {
		ID: "rollout/passes-a-lingering-finished-pod", Level: extended, Ground: "kubernetes#118716", Timers: backOff, Kubelets: 2,
		Promise: "An old pod that has stopped, but whose object lingers, doesn't hold a rollout up.",
		Run: func(t *test) {
			nodes := t.Nodes(2)
			ds := t.DaemonSet()
			for _, pod := range ds.AwaitAvailable(nodes...) {
				t.Hold(pod)
			}
			ds.Roll("v2")
			ds.AwaitReady(nodes...)
		},
	}, {
		ID: "rollout/rollback-without-restarts", Level: core, Ground: rollbackPage, Kubelets: 3,
		About:   about(healthyPodsStay),
		Promise: "Going back from a template that never gets Ready replaces its pod, and restarts none of the others.",
		Run: func(t *test) {
			nodes := t.Nodes(3)
			ds := t.DaemonSet()
			ds.AwaitAvailable(nodes...)
			ds.Roll("v2", objects.NeverReady())
			t.AwaitPods(1, "running pod of the new template", func() harness.Pods { return ds.Pods().Of("v2").Running() })
			t.Settle()
			survivors := ds.Pods().Of("v1").Live()
			t.ExpectPods(2, "old pods left", survivors)
			ds.RollBack("v1")
			ds.AwaitReady(nodes...)
			t.Settle()
			t.ExpectUntouched(survivors...)
		},
	}, {
		ID: "rollout/other-changes-restart-nothing", Level: core, Ground: updatePage, Kubelets: 2,
		Requires: requires(anyBudget),
		About:    about(healthyPodsStay),
		Promise:  "Changes to a DaemonSet outside its template restart no pod.",
		Run: func(t *test) {
			nodes := t.Nodes(2)
			ds := t.DaemonSet()
			pods := ds.AwaitAvailable(nodes...)
			ds.Update("the labels, the annotations and maxUnavailable", objects.MaxUnavailable("2"), func(ds *appsv1.DaemonSet) {
				metav1.SetMetaDataLabel(&ds.ObjectMeta, "team", "platform")
				metav1.SetMetaDataAnnotation(&ds.ObjectMeta, "kubernetes.io/change-cause", "no real change")
			})
			t.Settle()
			t.ExpectUntouched(pods...)
		},
	}, {
		ID: "rollout/node-joins-in-mid-rollout", Level: core, Ground: daemonSetPage, Kubelets: 3,
		Promise: "A node that joins while a rollout stands still gets a pod of the new template.",
		Run: func(t *test) {
			ds := stallRollout(t, t.Nodes(2), "1", 1)
			joined := t.Node()
			t.AwaitPods(1, "pod of the new template on the new node", func() harness.Pods { return ds.Pods().On(joined).Of("v2") })
		},
	}, {
		ID: "rollout/budget-raised-in-mid-rollout", Level: extended, Ground: "RollingUpdateDaemonSet.maxUnavailable", Kubelets: 3,
		Requires: requires(anyBudget),
		About:    about(availabilityBudget),
		Promise:  "A rollout that stands still goes on at once when maxUnavailable is raised, as far as the new budget.",
		Run: func(t *test) {
			ds := stallRollout(t, t.Nodes(3), "1", 1)
			ds.Update("maxUnavailable to 2", objects.MaxUnavailable("2"))
			awaitDeleted(t, ds, 2)
		},
	}, {
		ID: "rollout/passes-a-failing-node", Level: extended, Ground: "kubernetes#78170", Timers: backOff,
		Requires: requires(anyBudget),
		Promise:  "A node on which every pod fails doesn't keep a rollout with budget to spare from the other nodes.",
		Run: func(t *test) {
			nodes := t.Nodes(3)
			ds := t.DaemonSet(objects.MaxUnavailable("3"))
			pods := ds.AwaitAvailable(nodes...)
			t.Change(nodes[0], objects.Dooming(script.Fail))
			t.Ensure("the failure of a pod", func() bool { return daemonset.Finished(t.Latest(pods[0])) })
			t.CatchUp()
			ds.Roll("v2")
			t.AwaitPods(2, "Ready pods of the new template", func() harness.Pods { return ds.Pods().On(nodes[1:]...).Of("v2").Ready() })
			ds.Delete(metav1.DeletePropagationBackground) // It would never come to rest.
		},
	}, {
		ID: "rollout/after-failed-pods", Level: extended, Ground: "kruise#815", Timers: backOff,
		Promise: "A pod that has failed, and whose replacement is backing off, doesn't keep a new template from its node.",
		Run: func(t *test) {
			node := t.Node()
			ds := t.DaemonSet()
			first := ds.AwaitReady(node)[0]
			t.Make(first, script.Fail)
			t.Make(ds.AwaitReplacement(first), script.Fail)
			ds.Roll("v2")
			ds.AwaitReady(node)
		},
	}, {
		ID: "rollout/old-pods-turn-unready-together", Level: observed, Ground: "kubernetes#111073", Behaviours: []string{"all-at-once", "paced"}, Kubelets: 3,
		Promise: "Old pods that turn unready while a rollout stands still are replaced all at once or at its pace, and a good template finishes it.",
		Run: func(t *test) {
			nodes := t.Nodes(3)
			ds := t.DaemonSet()
			ds.AwaitAvailable(nodes...)
			ds.Roll("v2", objects.NeverReady())
			awaitRunning(t, ds, "v2")
			for _, pod := range ds.Pods().Of("v1").Live() {
				t.Make(pod, script.NeverReady)
			}
			t.Settle()
			t.Choose(len(ds.Pods().Of("v1").Live()) == 0, "all-at-once", "paced")
			ds.Roll("v3", objects.Healthy())
			ds.AwaitReady(nodes...)
		},
	}, {
		ID: "rollout/dead-node-and-default-budget", Level: observed, Ground: "kubernetes#117204", Behaviours: []string{"stops", "goes-on"}, Needs: harness.NoNodeControllers,
		Promise: "An unreachable node either stops a rollout whose budget is one or doesn't, and the rollout finishes once that node is removed.",
		Run: func(t *test) {
			nodes := t.Nodes(3)
			ds := t.DaemonSet()
			pods := ds.AwaitAvailable(nodes...)
			t.Make(pods[0], script.NeverReady)
			t.Change(nodes[0], objects.Unreachable())
			t.Settle()
			ds.Roll("v2")
			t.Settle()
			t.Choose(len(ds.Pods().On(nodes[1:]...).Of("v1").Live()) > 0, "stops", "goes-on")
			t.DeleteNode(nodes[0])
			t.CatchUp()
			t.DeleteWithin(pods[0], 0)
			ds.AwaitReady(nodes[1:]...)
		},
	}, {
		ID: "rollout/change-before-pods-are-available", Level: observed, Ground: "kruise#1323", Behaviours: []string{"all-at-once", "paced"}, Kubelets: 2,
		Requires: requires(minReadiness),
		Promise:  "Pods that are Ready but not yet available are replaced all at once or at the rollout's pace, and it finishes once they can be.",
		Run: func(t *test) {
			nodes := t.Nodes(2)
			ds := t.DaemonSet(objects.MinReady(time.Hour))
			ds.AwaitReady(nodes...)
			t.CatchUp()
			ds.Roll("v2")
			t.Settle()
			t.Choose(len(ds.Pods().Of("v1").Live()) == 0, "all-at-once", "paced")
			ds.Update("minReadySeconds to 0", objects.MinReady(0))
			ds.AwaitReady(nodes...)
		},
	}}
}

// stallRollout begins a rollout whose old pods linger and whose new ones aren't Ready, so that it stands still at
// exactly its budget.
func stallRollout(t *test, nodes []string, maxUnavailable string, budget int) *harness.DaemonSet {
	ds := t.DaemonSet(objects.MaxUnavailable(maxUnavailable), objects.Lingering())
	ds.AwaitAvailable(nodes...)
	ds.Roll("v2", objects.NeverReady())
	awaitDeleted(t, ds, budget)
	return ds
}

// awaitDeleted expects a rollout to delete n pods and no more.
func awaitDeleted(t *test, ds *harness.DaemonSet, n int) {
	t.AwaitPods(n, "deleted pods", func() harness.Pods { return ds.Ever().Deleted() })
	t.Settle()
	t.ExpectPods(n, "deleted pods", ds.Ever().Deleted())
}

// awaitDeletedAtMost expects a rollout to delete some pods, but no more than n, and returns them.
func awaitDeletedAtMost(t *test, ds *harness.DaemonSet, n int) harness.Pods {
	awaitSome(t, "a deleted pod", func() harness.Pods { return ds.Ever().Deleted() })
	t.Settle()
	deleted := ds.Ever().Deleted()
	if len(deleted) > n {
		t.Failf("expected at most %d deleted pods, but %v", n, deleted.Number(n))
	}
	return deleted
}

func awaitRunning(t *test, ds *harness.DaemonSet, template string) harness.Pods {
	return awaitSome(t, "a running pod of template "+template, func() harness.Pods { return ds.Pods().Of(template).Running() })
}

func awaitSome(t *test, what string, choose func() harness.Pods) harness.Pods {
	t.Await(what, func() error {
		if pods := choose(); len(pods) == 0 {
			return pods.Number(1)
		}
		return nil
	})
	return choose()
}

// expectMinReadyPassed fails the spec unless the pod has truly been Ready for that long. It is called after the
// subject has acted, and the timestamp is rounded down, so a slow machine can only favour the subject.
func expectMinReadyPassed(t *test, pod *corev1.Pod, clock, wait time.Duration) {
	stamp, _ := daemonset.ReadySince(pod)
	if ready := time.Since(stamp.Add(-clock)); ready < wait {
		t.Failf("the subject took %s for available when it had been Ready for at most %v; minReadySeconds is %.0f",
			timeline.Pod(pod), ready.Round(100*time.Millisecond), wait.Seconds())
	}
}
