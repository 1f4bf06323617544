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

// restartFaults lists the specs that restart the subject or the API server.
func restartFaults() []spec {
	return allDisruptive(harness.SubjectProcess, []spec{{
		ID: "faults/killed-between-creates", Level: extended, Source: controllerGuidelines, ExtraTimeout: startupDelay,
		About:   about(onePodPerNode),
		Promise: "A controller that is killed between two pod creations makes the remaining pods after its restart, and no duplicates.",
		Run: func(t *test) {
			nodes := t.CreateNodes(4)
			t.InjectWriteFaults(
				tap.WriteFault{Kind: tap.WithholdReply, Resource: history.Pods, Verb: history.Create, After: 1, Times: 1},
				tap.WriteFault{Kind: tap.Hang, Resource: history.Pods, Verb: history.Create})
			ds := t.CreateDaemonSet()
			t.WaitForPodCount(2, "pods", ds.Pods)
			restartSubject(t)
			ds.WaitForReadyPods(nodes...)
			expectPodCountAfterResync(t, 4, "pods ever created", ds.PodsEverSeen)
		},
	}, {
		ID: "faults/killed-in-rollout", Level: extended, Source: "RollingUpdateDaemonSet.maxUnavailable", ExtraTimeout: startupDelay, RealNodes: 2,
		About:   about(availabilityBudget),
		Promise: "A controller that is killed in the middle of a delete keeps to the rollout's budget when it is back, and finishes.",
		Run: func(t *test) {
			ds, nodes, old := setUpAvailablePods(t, 2, objects.Lingering())
			t.InjectWriteFaults(tap.WriteFault{Kind: tap.WithholdReply, Resource: history.Pods, Verb: history.Delete, Times: 1})
			ds.UpdateTemplate("v2", objects.Healthy())
			waitForAnyPod(t, "a deleted pod", deletedPodsOf(ds))
			restartSubject(t)
			waitForExactlyDeleted(t, ds, 1)
			t.LetPodsTerminate(slices.Concat(old.Except(ds.Pods().Deleted()...), ds.Pods().Deleted())...)
			ds.WaitForReadyPods(nodes...)
		},
	}, {
		ID: "faults/changes-while-down", Level: extended, Source: controllerGuidelines, ExtraTimeout: startupDelay,
		About:   about(healthyPodsStay),
		Promise: "A controller that starts acts on all that changed while it was down, and restarts no other pod.",
		Run: func(t *test) {
			ds, nodes, _ := setUpReadyPodsOnGPUNodes(t, 3, selectGPU)
			pods := ds.WaitForAvailablePods(nodes...)
			t.KillSubject()
			t.UpdateNode(nodes[0], objects.Unlabel(role))
			t.DeletePod(pods[1], noGracePeriod)
			nodes[0] = t.CreateNode(gpuLabel)
			t.StartSubject(launch.Replica{})
			ds.WaitForReadyPods(nodes...)
			expectPodsSurviveResync(t, pods[2])
			t.ExpectPodCount(2, "new pods", ds.PodsEverSeen().Except(pods...))
		},
	}, {
		ID: "faults/stale-list-after-restart", Level: observed, Source: "kubernetes#54096",
		Behaviours: []string{"duplicates", "one-pod"}, ExtraTimeout: startupDelay,
		Promise: "A controller that starts from an old list of pods may create a second pod for a node, but leaves only one in the end.",
		Run: func(t *test) {
			ds, nodes, pods := setUpReadyPods(t, 1)
			t.KillSubject()
			t.ServePodListsFromBefore(pods[0])
			t.StartSubject(launch.Replica{})
			t.ForceResync()
			t.RecordBehaviour(ifElse(len(ds.PodsEverSeen()) > 1, "duplicates", "one-pod"))
			t.ControlWatches(tap.ResumeEvents, history.Pods)
			t.ResyncUntilStable()
			ds.WaitForReadyPods(nodes...)
		},
	}, {
		ID: "faults/api-server-restarted", Level: extended, Source: watchesPage, ExtraTimeout: startupDelay, RestartsAPIServer: true,
		About:   about(healthyPodsStay),
		Promise: "After the API server's restart the controller keeps creating pods for nodes, and restarts no pod.",
		Run: func(t *test) {
			ds, nodes, pods := setUpAvailablePods(t, 2)
			t.ResyncUntilStable()
			t.RestartAPIServer()
			t.DeletePod(pods[0], defaultGracePeriod)
			ds.WaitForReadyPods(append(nodes, t.CreateNode())...)
			expectPodsSurviveResync(t, pods[1])
		},
	}, {
		ID: "faults/leader-failover", Level: extended, Source: leaderElectionPage, ExtraTimeout: startupDelay,
		Requires: requires(workload.LeaderElection),
		About:    about(onePodPerNode),
		Promise:  "Of two replicas only the leader acts, and when it is killed the other takes over.",
		Run: func(t *test) {
			nodes := t.CreateNodes(1)
			t.KillSubject()
			t.StartSubject(launch.Replica{LeaderElection: true})
			ds := t.CreateDaemonSet()
			ds.WaitForReadyPods(nodes...)
			t.StartSubject(launch.Replica{LeaderElection: true, Second: true})
			t.WaitForSubjectCacheSync()
			for range 6 {
				nodes = append(nodes, t.CreateNode())
				waitForAnyPod(t, "a pod for the new node", func() podList { return ds.PodsEverSeen().On(nodes[len(nodes)-1]) })
			}
			t.WaitForSubjectCacheSync()
			t.ExpectPodCount(len(nodes), "pods while both replicas run", ds.PodsEverSeen())
			t.KillSubject()
			ds.WaitForReadyPods(append(nodes, t.CreateNode())...)
			expectPodCountAfterResync(t, len(nodes)+1, "pods ever created", ds.PodsEverSeen)
		},
	}})
}

func restartSubject(t *test) {
	t.KillSubject()
	t.ClearWriteFaults()
	t.StartSubject(launch.Replica{})
}
