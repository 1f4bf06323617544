package suites

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

func surge() []spec {
	const ground = "RollingUpdateDaemonSet.maxSurge"
	return []spec{{
		ID: "surge/replaces-every-pod", Level: extended, Ground: ground, Kubelets: 3,
		Requires: requires(surging),
		Promise:  "A rollout with surge ends with one new pod on each node, each created once.",
		Run: func(t *test) {
			nodes := t.Nodes(3)
			ds := t.DaemonSet(objects.MaxSurge("1"))
			ds.AwaitAvailable(nodes...)
			ds.Roll("v2")
			ds.AwaitReady(nodes...)
			t.ExpectPods(3, "pods of the new template ever created", ds.Ever().Of("v2"))
		},
	}, {
		ID: "surge/old-pod-waits-for-successor", Level: extended, Ground: ground, Kubelets: 4,
		Requires: requires(surging),
		About:    about(availabilityBudget, surgeBudget),
		Promise:  "maxSurge nodes get a second pod; an old pod goes, and the next node follows, only once its successor is available.",
		Run: func(t *test) {
			ds, started := stallSurge(t, t.Nodes(4), "2", 2)
			t.Make(started[0], script.Ready)
			awaitSurged(t, ds, 3)
			t.AwaitPods(1, "deleted pod", func() harness.Pods { return ds.Ever().Deleted() })
			t.ExpectPods(1, "deleted pod on the node whose new pod is Ready", ds.Ever().Deleted().On(daemonset.NodeOf(started[0])))
		},
	}, {
		ID: "surge/percentage-rounds-up", Level: extended, Ground: ground,
		Requires: requires(surging),
		About:    about(surgeBudget),
		Promise:  "A maxSurge of 25% on five nodes is a budget of two.",
		Run:      func(t *test) { stallSurge(t, t.Nodes(5), "25%", 2) },
	}, {
		ID: "surge/min-ready-seconds", Level: extended, Ground: ground, Timers: minReadyTimers, Kubelets: 1,
		Requires: requires(surging, minReadiness),
		About:    about(availabilityBudget),
		Promise:  "An old pod stays until its successor has been Ready for minReadySeconds.",
		Run: func(t *test) {
			node := t.Node()
			ds := t.DaemonSet(objects.MaxSurge("1"), objects.MinReady(minReady))
			ds.AwaitAvailable(node)
			ds.Roll("v2")
			expectMinReadyPassed(t, ds.AwaitReady(node)[0], 0, minReady)
		},
	}, {
		ID: "surge/unready-old-pod-is-outside-budget", Level: extended, Ground: ground, Kubelets: 3,
		Requires: requires(surging),
		Promise:  "A node whose old pod turns unready gets its new pod at once, though the surge budget is used up.",
		Run: func(t *test) {
			ds, started := stallSurge(t, t.Nodes(3), "1", 1)
			waiting := ds.Pods().Of("v1").Except(ds.Pods().On(daemonset.NodeOf(started[0]))...)[0]
			t.Make(waiting, script.NeverReady)
			t.AwaitPods(1, "new pod on the node whose old one is unready", func() harness.Pods { return ds.Pods().Of("v2").On(daemonset.NodeOf(waiting)) })
		},
	}, {
		ID: "surge/survives-deleted-pods", Level: extended, Ground: ground, Kubelets: 2,
		Requires: requires(surging),
		About:    about(availabilityBudget),
		Promise:  "A surge pod that is deleted is made up for, and no old pod goes in the meantime.",
		Run: func(t *test) {
			ds, started := stallSurge(t, t.Nodes(2), "1", 1)
			old := ds.Pods().Of("v1")
			t.Delete(started[0])
			t.AwaitPods(1, "other live pod of the new template", func() harness.Pods { return ds.Pods().Of("v2").Live().Except(started...) })
			t.Settle()
			t.ExpectUntouched(old...)
			t.ExpectPods(1, "live pod of the new template", ds.Pods().Of("v2").Live())
		},
	}, {
		ID: "surge/skips-untolerated-node", Level: extended, Ground: "kubernetes#119317", Kubelets: 3,
		Requires: requires(surging),
		About:    about(eligibleNodesOnly),
		Promise:  "When the new template drops a toleration, the tainted node gets no surge pod and the others are updated.",
		Run: func(t *test) {
			tainted, others := t.Node(objects.Taint(dedicated, noSchedule)), t.Nodes(2)
			ds := t.DaemonSet(objects.MaxSurge("1"), objects.Tolerating(corev1.Toleration{Key: dedicated, Operator: corev1.TolerationOpExists}))
			ds.AwaitAvailable(append([]string{tainted}, others...)...)
			ds.Roll("v2", objects.Tolerating())
			misplaced := func() harness.Pods { return ds.Ever().Of("v2").On(tainted) }
			t.Await("the other nodes to be updated", func() error {
				if len(misplaced()) > 0 {
					return nil
				}
				return ds.Pods().Of("v2").Ready().On(others...).Number(2)
			})
			t.Settle()
			t.ExpectPods(0, "pods of the new template for the tainted node", misplaced())
		},
	}, {
		ID: "surge/old-pod-goes-unprompted", Level: extended, Ground: "kruise#1014", Phase: harness.Timed, Timers: minReadyTimers,
		Requires: requires(surging, minReadiness),
		Promise:  "An old pod is deleted when its successor has been Ready for minReadySeconds, with no other event to help.",
		Run: func(t *test) {
			node := t.Node()
			ds := t.DaemonSet(objects.MaxSurge("1"), objects.MinReady(minReady))
			ds.AwaitAvailable(node)
			t.Silence()
			ds.Roll("v2")
			t.AwaitPods(0, "live pods of the old template", func() harness.Pods { return ds.Pods().Of("v1").Live() })
		},
	}, {
		ID: "surge/staggered-successors", Level: extended, Ground: ground, Phase: harness.Timed, Timers: 2 * minReady,
		Requires: requires(surging, minReadiness),
		Promise:  "Both old pods go, with no other event to help, when one successor turns Ready while the other is waiting out minReadySeconds.",
		Run: func(t *test) {
			// The late one turns Ready well before the early one is available, and is available well after that.
			const wait, lag = minReady + time.Second, minReady + time.Second/2
			nodes := t.Nodes(2)
			ds := t.DaemonSet(objects.MaxSurge("2"), objects.MinReady(wait))
			ds.AwaitAvailable(nodes...)
			t.Change(nodes[1], objects.Slow(lag, 0))
			t.Silence()
			ds.Roll("v2")
			t.AwaitPods(0, "live pods of the old template", func() harness.Pods { return ds.Pods().Of("v1").Live() })
		},
	}, {
		ID: "surge/available-one-of-two-old-pods-stays", Level: advisory, Ground: ground, Kubelets: 1,
		Requires: requires(surging, adoption),
		About:    about(availabilityBudget),
		Promise:  "A node with two old pods keeps the one that is available until the new pod is, though the other is older.",
		Run: func(t *test) {
			node := t.Node()
			orphan := func(name string, fate script.Fate) *corev1.Pod {
				pod := objects.Pod(name, node)
				pod.Labels = objects.DaemonSet("daemon", t.Pool()).Spec.Template.Labels
				pod = t.Plant(pod)
				t.Make(pod, fate)
				return pod
			}
			orphan("older", script.NeverReady) // Within one second, its name makes it the first as well.
			available := orphan("younger", script.Ready)
			t.CatchUp()
			ds := t.DaemonSet(objects.MaxSurge("1"), objects.NeverReady())
			awaitRunning(t, ds, "v1")
			t.Settle()
			t.ExpectUntouched(available)
		},
	}, {
		ID: "surge/template-changed-in-mid-rollout", Level: extended, Ground: ground, Timers: minReadyTimers, Kubelets: 2,
		Requires: requires(surging, minReadiness),
		About:    about(availabilityBudget),
		Promise:  "A good template takes over from one whose surge pod never gets Ready, and no node goes without an available pod.",
		Run: func(t *test) {
			nodes := t.Nodes(2)
			ds, _ := stallSurge(t, nodes, "1", 1, distinctAges())
			ds.Roll("v3", objects.Healthy(), objects.MinReady(0))
			ds.AwaitReady(nodes...)
		},
	}, {
		ID: "surge/turned-off-in-mid-rollout", Level: extended, Ground: ground, Kubelets: 1,
		Requires: requires(surging),
		Promise:  "When maxSurge is set to 0 while a node has two pods, the node is left with one, of the new template.",
		Run: func(t *test) {
			ds, _ := stallSurge(t, t.Nodes(1), "1", 1)
			ds.Update("the strategy to no surge", objects.MaxUnavailable("1"))
			t.AwaitPods(0, "live pods of the old template", func() harness.Pods { return ds.Pods().Of("v1").Live() })
			t.AwaitPods(1, "live pod", func() harness.Pods { return ds.Pods().Live() })
		},
	}}
}

// distinctAges keeps a pod and its successor from being created within one second. Their timestamps would then be
// equal, and a subject that goes by age would choose between them by chance.
func distinctAges() objects.SetOption { return objects.MinReady(time.Second) }

// stallSurge begins a rollout whose new pods aren't Ready, so that it stands still at exactly its budget. It
// returns those pods.
func stallSurge(t *test, nodes []string, maxSurge string, budget int, options ...objects.SetOption) (*harness.DaemonSet, harness.Pods) {
	ds := t.DaemonSet(append(options, objects.MaxSurge(maxSurge))...)
	old := ds.AwaitAvailable(nodes...)
	ds.Roll("v2", objects.NeverReady())
	awaitSurged(t, ds, budget)
	t.ExpectUntouched(old...)
	return ds, ds.Pods().Of("v2")
}

// awaitSurged expects a rollout to create n pods and no more.
func awaitSurged(t *test, ds *harness.DaemonSet, n int) {
	t.AwaitPods(n, "running pods of the new template", func() harness.Pods { return ds.Pods().Of("v2").Running() })
	t.Settle()
	t.ExpectPods(n, "pods of the new template ever created", ds.Ever().Of("v2"))
}
