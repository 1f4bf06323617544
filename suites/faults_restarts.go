package suites

import (
	"slices"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/subject/launch"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// starting is the longest that a subject may take to start, which includes waiting out the lease of its last process.
const starting = harness.ResponseLimit

func restartFaults() []spec {
	const alone, process = harness.Disruptive, harness.SubjectProcess
	return []spec{{
		ID: "faults/killed-between-creates", Level: extended, Ground: controllerGuidelines, Needs: process, Phase: alone, Timers: starting,
		About:   about(onePodPerNode),
		Promise: "A controller that is killed between two creates serves the remaining nodes when it is back, and no node twice.",
		Run: func(t *test) {
			nodes := t.Nodes(4)
			t.Inject(
				tap.WriteFault{Effect: tap.Withhold, Resource: history.Pods, Verb: history.Create, After: 1, Times: 1},
				tap.WriteFault{Effect: tap.Hang, Resource: history.Pods, Verb: history.Create})
			ds := t.DaemonSet()
			t.AwaitPods(2, "pods", ds.Pods)
			restart(t)
			ds.AwaitReady(nodes...)
			t.Settle()
			t.ExpectPods(4, "pods ever created", ds.Ever())
		},
	}, {
		ID: "faults/killed-in-rollout", Level: extended, Ground: "RollingUpdateDaemonSet.maxUnavailable", Needs: process, Phase: alone, Timers: starting, Kubelets: 2,
		About:   about(availabilityBudget),
		Promise: "A controller that is killed in the middle of a delete keeps to the rollout's budget when it is back, and finishes.",
		Run: func(t *test) {
			nodes := t.Nodes(2)
			ds := t.DaemonSet(objects.Lingering())
			old := ds.AwaitAvailable(nodes...)
			t.Inject(tap.WriteFault{Effect: tap.Withhold, Resource: history.Pods, Verb: history.Delete, Times: 1})
			ds.Roll("v2", objects.Healthy())
			awaitSome(t, "a deleted pod", func() harness.Pods { return ds.Ever().Deleted() })
			restart(t)
			awaitDeleted(t, ds, 1)
			t.Release(slices.Concat(old.Except(ds.Pods().Deleted()...), ds.Pods().Deleted())...)
			ds.AwaitReady(nodes...)
		},
	}, {
		ID: "faults/changes-while-down", Level: extended, Ground: controllerGuidelines, Needs: process, Phase: alone, Timers: starting,
		About:   about(healthyPodsStay),
		Promise: "A controller that starts acts on all that changed while it was down, and restarts no other pod.",
		Run: func(t *test) {
			gpu := objects.Label(role, "gpu")
			nodes := t.Nodes(3, gpu)
			ds := t.DaemonSet(objects.Selecting(role, "gpu"))
			pods := ds.AwaitAvailable(nodes...)
			t.Kill()
			t.Change(nodes[0], objects.Unlabel(role))
			t.DeleteWithin(pods[1], 0)
			nodes[0] = t.Node(gpu)
			t.Start(launch.Replica{})
			ds.AwaitReady(nodes...)
			t.Settle()
			t.ExpectUntouched(pods[2])
			t.ExpectPods(2, "new pods", ds.Ever().Except(pods...))
		},
	}, {
		ID: "faults/stale-list-after-restart", Level: observed, Ground: "kubernetes#54096", Behaviours: []string{"duplicates", "one-pod"},
		Needs: process, Phase: alone, Timers: starting,
		Promise: "A controller that starts from an old list of pods may create a second pod for a node, but leaves only one in the end.",
		Run: func(t *test) {
			node := t.Node()
			ds := t.DaemonSet()
			pod := ds.AwaitReady(node)[0]
			t.Kill()
			t.Rewind(pod)
			t.Start(launch.Replica{})
			t.Stir()
			t.Choose(len(ds.Ever()) > 1, "duplicates", "one-pod")
			t.Disturb(tap.Resume, history.Pods)
			t.Settle()
			ds.AwaitReady(node)
		},
	}, {
		ID: "faults/api-server-restarted", Level: extended, Ground: watchesPage, Needs: process, Phase: alone, Timers: starting,
		About:   about(healthyPodsStay),
		Promise: "After the API server's restart the controller goes on serving nodes, and restarts no pod.",
		Run: func(t *test) {
			nodes := t.Nodes(2)
			ds := t.DaemonSet()
			pods := ds.AwaitAvailable(nodes...)
			t.Settle()
			t.RestartAPIServer()
			t.Delete(pods[0])
			ds.AwaitReady(append(nodes, t.Node())...)
			t.Settle()
			t.ExpectUntouched(pods[1])
		},
	}, {
		ID: "faults/leader-failover", Level: extended, Ground: "https://kubernetes.io/docs/concepts/architecture/leases/#leader-election", Needs: process, Phase: alone, Timers: starting,
		Requires: requires(workload.LeaderElection),
		About:    about(onePodPerNode),
		Promise:  "Of two copies only the leader acts, and when it is killed the other takes over.",
		Run: func(t *test) {
			nodes := t.Nodes(1)
			t.Kill()
			t.Start(launch.Replica{Electing: true})
			ds := t.DaemonSet()
			ds.AwaitReady(nodes...)
			t.Start(launch.Replica{Electing: true, Second: true})
			t.CatchUp()
			for range 6 {
				nodes = append(nodes, t.Node())
				awaitSome(t, "a pod for the new node", func() harness.Pods { return ds.Ever().On(nodes[len(nodes)-1]) })
			}
			t.CatchUp()
			t.ExpectPods(len(nodes), "pods while both copies run", ds.Ever())
			t.Kill()
			ds.AwaitReady(append(nodes, t.Node())...)
			t.Settle()
			t.ExpectPods(len(nodes)+1, "pods ever created", ds.Ever())
		},
	}}
}

func restart(t *test) {
	t.Kill()
	t.Lift()
	t.Start(launch.Replica{})
}
