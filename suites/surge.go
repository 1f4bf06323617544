package suites

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemon"
	"github.com/rollcall/rollcall/internal/objects"
	"github.com/rollcall/rollcall/internal/script"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

func surge() []spec {
	const ground = "RollingUpdateDaemonSet.maxSurge"
	return []spec{{
		ID: "surge/replaces-every-pod", Level: extended, Ground: ground, Kubelets: 3,
		Promise: "A rollout with surge ends with one new pod on each node, each created once.",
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
		Promise: "maxSurge nodes get a second pod; an old pod goes, and the next node follows, only once its successor is available.",
		Run: func(t *test) {
			ds, started := stallSurge(t, t.Nodes(4), "2", 2)
			t.Make(started[0], script.Ready)
			awaitSurged(t, ds, 3)
			t.AwaitPods(1, "deleted pod", func() harness.Pods { return ds.Ever().Deleted() })
			t.ExpectPods(1, "deleted pod on the node whose new pod is Ready", ds.Ever().Deleted().On(daemon.NodeOf(started[0])))
		},
	}, {
		ID: "surge/percentage-rounds-up", Level: extended, Ground: ground,
		Promise: "A maxSurge of 25% on five nodes is a budget of two.",
		Run:     func(t *test) { stallSurge(t, t.Nodes(5), "25%", 2) },
	}, {
		ID: "surge/min-ready-seconds", Level: extended, Ground: ground, Timers: minReadyTimers, Kubelets: 1,
		Promise: "An old pod stays until its successor has been Ready for minReadySeconds.",
		Run: func(t *test) {
			node := t.Node()
			ds := t.DaemonSet(objects.MaxSurge("1"), objects.MinReady(minReady))
			ds.AwaitAvailable(node)
			ds.Roll("v2")
			expectMinReadyPassed(t, ds.AwaitReady(node)[0], 0, minReady)
		},
	}, {
		ID: "surge/unready-old-pod-is-outside-budget", Level: extended, Ground: ground, Kubelets: 3,
		Promise: "A node whose old pod turns unready gets its new pod at once, though the surge budget is used up.",
		Run: func(t *test) {
			ds, started := stallSurge(t, t.Nodes(3), "1", 1)
			waiting := ds.Pods().Of("v1").Except(ds.Pods().On(daemon.NodeOf(started[0]))...)[0]
			t.Make(waiting, script.NeverReady)
			t.AwaitPods(1, "new pod on the node whose old one is unready", func() harness.Pods { return ds.Pods().Of("v2").On(daemon.NodeOf(waiting)) })
		},
	}, {
		ID: "surge/survives-deleted-pods", Level: extended, Ground: ground, Kubelets: 2,
		Promise: "A surge pod that is deleted is made up for, and no old pod goes in the meantime.",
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
		Promise: "When the new template drops a toleration, the tainted node gets no surge pod and the others are updated.",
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
	}}
}

// stallSurge begins a rollout whose new pods aren't Ready, so that it stands still at exactly its budget. It
// returns those pods.
func stallSurge(t *test, nodes []string, maxSurge string, budget int) (*harness.DaemonSet, harness.Pods) {
	ds := t.DaemonSet(objects.MaxSurge(maxSurge))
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
