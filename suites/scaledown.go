package suites

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/oracle/timeline"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

func scaledown() []spec {
	// This is how the cluster autoscaler marks a node that it is about to remove.
	toBeDeleted := objects.TaintValue("ToBeDeletedByClusterAutoscaler", "1700000000", noSchedule)
	return []spec{{
		ID: "scaledown/evicted-pod-stays-gone", Level: core, Source: taintsPage, RealNodes: 3,
		About:   about(eligibleNodesOnly),
		Promise: "A pod that is evicted from a node with an untolerated NoSchedule taint doesn't come back.",
		Run: func(t *test) {
			t.ExpectPodCount(0, "new pods for the tainted node", updateNodeAndEvictPod(t, toBeDeleted))
		},
	}, {
		ID: "scaledown/wildcard-toleration", Level: observed, Source: taintsPage, Behaviours: []string{"recreates", "stays-gone"}, RealNodes: 3,
		Promise: "A pod that tolerates everything and is evicted from a node that is being removed either comes back once, or not at all.",
		Run: func(t *test) {
			recreated := updateNodeAndEvictPod(t, toBeDeleted, objects.Tolerating(corev1.Toleration{Operator: corev1.TolerationOpExists}))
			if len(recreated) > 0 {
				t.ExpectPodCount(1, "new pod for the tainted node", recreated)
				t.ExpectNotDeleted(recreated...)
			}
			t.RecordBehaviour(ifElse(len(recreated) > 0, "recreates", "stays-gone"))
		},
	}, {
		ID: "scaledown/cordon-alone-does-not-keep-pod-off", Level: core, Source: daemonSetPage, RealNodes: 3,
		Promise: "A pod that is evicted from a node that is only cordoned comes back.",
		Run: func(t *test) {
			t.ExpectPodCount(1, "new pod for the cordoned node", updateNodeAndEvictPod(t, objects.Cordon()))
		},
	}, {
		ID: "scaledown/many-nodes-at-once", Level: core, Source: podsPage, RealNodes: 4,
		About:   about(eligibleNodesOnly),
		Promise: "Pods that are evicted from several leaving nodes together keep their grace period, none returns, and the status follows.",
		Run: func(t *test) {
			removed, remaining := t.CreateNodes(4), t.CreateNodes(2)
			ds := t.CreateDaemonSet(objects.Lingering())
			pods := ds.WaitForAvailablePods(append(removed, remaining...)...)
			for _, node := range removed {
				t.UpdateNode(node, toBeDeleted)
			}
			expectPodsSurviveResync(t, pods...)
			evicted := pods.On(removed...)
			for _, pod := range evicted {
				t.EvictPod(pod)
			}
			t.ResyncUntilStable()
			expectFullGracePeriod(t, evicted...)
			t.LetPodsTerminate(evicted...)
			t.WaitForPodsRemoved(evicted...)
			abortUnlessExitedOnSIGTERM(t, evicted)
			t.ResyncUntilStable()
			t.ExpectPodCount(0, "new pods", ds.PodsEverSeen().Except(pods...))
			ds.WaitForStatus(daemonset.Counts{Desired: 2, Current: 2, Updated: 2, Ready: 2, Available: 2})
		},
	}, {
		ID: "scaledown/terminating-node-keeps-pod", Level: extended, Source: finalizersPage, Needs: harness.NoNodeControllers,
		About:   about(healthyPodsStay, statusMatchesPods),
		Promise: "A node that is being deleted keeps its pod for as long as a finalizer keeps the node, as Karpenter's does during a drain.",
		Run: func(t *test) {
			node := t.CreateNode(func(node *corev1.Node) { node.Finalizers = []string{harness.Finalizer} })
			pods := t.CreateDaemonSet().WaitForReadyPods(node)
			t.DeleteNode(node)
			expectPodsSurviveResync(t, pods...)
		},
	}, {
		ID: "scaledown/no-pending-pod-for-removed-node", Level: extended, Source: "kubernetes#73401",
		Promise: "At its next sync, the controller deletes an unscheduled pod whose node is gone.",
		Run: func(t *test) {
			node, ds := createUnscheduledPod(t)
			t.DeleteNode(node)
			t.ResyncUntilStable()
			waitForNoUnscheduledPods(t, ds)
		},
	}, {
		ID: "scaledown/pending-pod-removed-unprompted", Level: advisory, Source: "kubernetes#71349", Phase: harness.Quiet,
		Promise: "An unscheduled pod is deleted when its node goes, with no other event to help.",
		Run: func(t *test) {
			node, ds := createUnscheduledPod(t)
			t.BeginQuietPeriod()
			t.DeleteNode(node)
			waitForNoUnscheduledPods(t, ds)
		},
	}, {
		ID: "scaledown/new-node-served-afterwards", Level: extended, Source: "kubernetes#76060",
		Promise: "After a node and its pod are removed at about the same time, a new node gets its pod at once.",
		Run: func(t *test) {
			ds, nodes, pods := setUpReadyPods(t, 2)
			t.DeleteNode(nodes[0])
			t.DeletePod(pods[0], noGracePeriod)
			ds.WaitForReadyPods(nodes[1], t.CreateNode())
		},
	}}
}

// updateNodeAndEvictPod updates one of three nodes, evicts its pod once the subject has seen the update, and returns the
// pods that were created for that node afterwards.
func updateNodeAndEvictPod(t *test, update objects.NodeOption, options ...objects.DaemonSetOption) podList {
	ds, nodes, pods := setUpReadyPods(t, 3, options...)
	t.UpdateNode(nodes[0], update)
	t.ResyncUntilStable()
	t.EvictPod(pods[0])
	t.WaitForPodsRemoved(pods[0])
	expectPodsSurviveResync(t, pods[1:]...)
	return ds.PodsEverSeen().Except(pods...).On(nodes[0])
}

// abortUnlessExitedOnSIGTERM aborts the spec unless each pod's container reports that it got SIGTERM and exited cleanly.
func abortUnlessExitedOnSIGTERM(t *test, pods podList) {
	for _, pod := range pods {
		terminated := t.LatestPod(pod).Status.ContainerStatuses[0].State.Terminated
		if terminated == nil || terminated.Message != script.Signalled || terminated.ExitCode != 0 {
			t.Abortf("%s did not exit by itself after SIGTERM: %v", timeline.Pod(pod), terminated)
		}
	}
}

// createUnscheduledPod creates a node and a DaemonSet whose pod is never scheduled, because its scheduler doesn't exist.
// A full node wouldn't do, since a subject need not create a pod for it.
func createUnscheduledPod(t *test) (string, *harness.DaemonSet) {
	node := t.CreateNode()
	ds := t.CreateDaemonSet(objects.Spec(func(spec *corev1.PodSpec) { spec.SchedulerName = "nobody" }))
	t.WaitForPodCount(1, "pod for the node", func() podList { return ds.Pods().On(node) })
	return node, ds
}

func waitForNoUnscheduledPods(t *test, ds *harness.DaemonSet) {
	scheduled := func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" }
	t.WaitForPodCount(0, "unscheduled pods", func() podList { return slices.DeleteFunc(ds.Pods(), scheduled) })
}
