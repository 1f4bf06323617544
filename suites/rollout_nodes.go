package suites

import (
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// rolloutsPastIneligibleNodes lists the specs in which a rollout, with or without surge, meets a node that is tainted or gone.
func rolloutsPastIneligibleNodes() []spec {
	return []spec{{
		ID: "rollout/old-pod-on-untolerated-node", Level: observed, Source: updatePage, Behaviours: []string{"deletes", "keeps"}, RealNodes: 2,
		About:   about(eligibleNodesOnly),
		Promise: "A rollout either deletes or keeps the old pod on a node with an untolerated NoSchedule taint, gives it no new one, and updates the others.",
		Run: func(t *test) {
			ds, nodes, _ := setUpAvailablePods(t, 2)
			t.UpdateNode(nodes[0], objects.Taint(dedicated, noSchedule))
			t.WaitForSubjectCacheSync()
			ds.UpdateTemplate("v2")
			waitForUpdatedPods(t, ds, nodes[1])
			expectPodCountAfterResync(t, 1, "pod ever on the tainted node", func() podList { return ds.PodsEverSeen().On(nodes[0]) })
			t.RecordBehaviour(ifElse(hasOldPod(ds, nodes[0]), "keeps", "deletes"))
		},
	}, {
		ID: "rollout/percentage-of-eligible-nodes", Level: core, Source: "RollingUpdateDaemonSet.maxUnavailable",
		Requires: requires(maxUnavailable),
		About:    about(availabilityBudget),
		Promise:  "A percentage is taken of the nodes that should run a pod, and not of all nodes.",
		Run: func(t *test) {
			t.CreateNodes(2, objects.Taint(dedicated, noSchedule))
			startStalledRollout(t, 2, "50%", 1)
		},
	}, {
		ID: "rollout/percentage-of-no-nodes", Level: observed, Source: "RollingUpdateDaemonSet.maxUnavailable", Behaviours: []string{"deletes", "keeps"}, RealNodes: 1,
		Requires: requires(maxUnavailable),
		About:    about(eligibleNodesOnly),
		Promise:  "A rollout whose budget is a percentage of no nodes, since each has a NoSchedule taint, deletes or keeps the old pod, and creates none.",
		Run: func(t *test) {
			ds, nodes, _ := setUpAvailablePods(t, 1, objects.MaxUnavailable("50%"))
			t.UpdateNode(nodes[0], objects.Taint(dedicated, noSchedule))
			t.WaitForSubjectCacheSync()
			ds.UpdateTemplate("v2")
			expectPodCountAfterResync(t, 1, "pod ever created", ds.PodsEverSeen)
			t.RecordBehaviour(ifElse(hasOldPod(ds, nodes[0]), "keeps", "deletes"))
		},
	}, {
		ID: "surge/node-tainted-in-mid-surge", Level: extended, Source: "RollingUpdateDaemonSet.maxSurge", RealNodes: 1,
		Requires: requires(maxSurge),
		Promise:  "A node that gets a NoSchedule taint in the middle of its surge doesn't keep two available pods, though no node is left to take a percentage of.",
		Run: func(t *test) {
			nodes := t.CreateNodes(1)
			ds, _ := startStalledSurge(t, nodes, "50%", 1)
			t.UpdateNode(nodes[0], objects.Taint(dedicated, noSchedule))
			t.ResyncUntilStable()
			for _, successor := range ds.Pods().OfTemplate("v2").Live() {
				t.SetPodState(successor, script.Ready)
			}
			t.WaitForPodCount(1, "live pod", func() podList { return ds.Pods().Live() })
		},
	}, {
		ID: "rollout/beside-pod-of-deleted-node", Level: extended, Source: "kubernetes#76060", Needs: harness.NoNodeControllers,
		Requires: requires(maxUnavailable),
		Promise:  "A rollout with budget to spare finishes while pod GC has yet to remove the pod of a deleted node.",
		Run:      func(t *test) { expectRolloutBesidePodOfDeletedNode(t, objects.MaxUnavailable("2")) },
	}, {
		ID: "surge/rollout-beside-pod-of-deleted-node", Level: advisory, Source: "kubernetes#118261", Needs: harness.NoNodeControllers,
		Requires: requires(maxSurge),
		Promise:  "A rollout with surge finishes while pod GC has yet to remove the pod of a deleted node.",
		Run:      func(t *test) { expectRolloutBesidePodOfDeletedNode(t, objects.MaxSurge("2")) },
	}, {
		ID: "surge/old-pod-on-untolerated-node", Level: observed, Source: "kubernetes#119317",
		Behaviours: []string{"deletes-at-once", "deletes-once-covered", "deletes-last", "keeps"},
		Requires:   requires(maxSurge),
		About:      about(eligibleNodesOnly),
		Promise: "An available old pod on a node that the new template doesn't tolerate goes at once, when as many other pods are available as are desired, " +
			"when the others are updated, or never.",
		Run: func(t *test) {
			ds, tainted, nodes := setUpBesideToleratedTaint(t, 2)
			t.SetPodState(ds.Pods().On(nodes[0])[0], script.NeverReady)
			t.WaitForSubjectCacheSync()
			ds.UpdateTemplate("v2", objects.Tolerating(), objects.NeverReady())
			started := t.WaitForPodCount(2, "running v2 pods", func() podList { return ds.Pods().OfTemplate("v2").On(nodes...).Running() })
			stayed := 0 // This counts the stages at which the pod was still there.
			look := func() {
				t.ResyncUntilStable()
				stayed += len(ds.Pods().On(tainted).OfTemplate("v1").Live())
			}
			look()
			for _, node := range nodes {
				t.SetPodState(started.On(node)[0], script.Ready)
				waitForUpdatedPods(t, ds, node)
				look()
			}
			t.RecordBehaviour([]string{"deletes-at-once", "deletes-once-covered", "deletes-last", "keeps"}[stayed])
		},
	}, {
		ID: "surge/unready-old-pod-on-untolerated-node", Level: observed, Source: "kubernetes#119317", Behaviours: []string{"deletes", "keeps"}, RealNodes: 2,
		Requires: requires(maxSurge),
		About:    about(eligibleNodesOnly),
		Promise:  "An old pod that isn't Ready, on a node that the new template doesn't tolerate, is deleted or kept, and gets no successor.",
		Run: func(t *test) {
			ds, tainted, nodes := setUpBesideToleratedTaint(t, 1)
			t.SetPodState(ds.Pods().On(tainted)[0], script.NeverReady)
			t.WaitForSubjectCacheSync()
			ds.UpdateTemplate("v2", objects.Tolerating())
			waitForUpdatedPods(t, ds, nodes...)
			expectPodCountAfterResync(t, 1, "pod ever on the tainted node", func() podList { return ds.PodsEverSeen().On(tainted) })
			t.RecordBehaviour(ifElse(hasOldPod(ds, tainted), "keeps", "deletes"))
		},
	}, {
		ID: "surge/evicted-pod-stays-gone", Level: extended, Source: taintsPage, RealNodes: 1,
		Requires: requires(maxSurge),
		About:    about(eligibleNodesOnly),
		Promise:  "With surge too, a pod that is evicted from a node with an untolerated NoSchedule taint gets no replacement while it stops.",
		Run: func(t *test) {
			ds, nodes, pods := setUpReadyPods(t, 1, objects.MaxSurge("1"), objects.Lingering())
			t.UpdateNode(nodes[0], objects.Taint(dedicated, noSchedule))
			t.WaitForSubjectCacheSync()
			t.EvictPod(pods[0])
			expectPodCountAfterResync(t, 1, "pod ever created", ds.PodsEverSeen)
		},
	}}
}

// setUpBesideToleratedTaint runs a DaemonSet with ample surge on n plain nodes, and on one whose NoSchedule taint it tolerates.
func setUpBesideToleratedTaint(t *test, n int) (ds *harness.DaemonSet, tainted string, others []string) {
	tainted, others = t.CreateNode(objects.Taint(dedicated, noSchedule)), t.CreateNodes(n)
	ds = t.CreateDaemonSet(objects.MaxSurge("3"), objects.Tolerating(tolerateDedicated))
	ds.WaitForAvailablePods(append([]string{tainted}, others...)...)
	return ds, tainted, others
}

func expectRolloutBesidePodOfDeletedNode(t *test, strategy objects.DaemonSetOption) {
	ds, nodes, pods := setUpAvailablePods(t, 3, strategy)
	t.DeleteNode(nodes[0])
	t.WaitForSubjectCacheSync()
	ds.UpdateTemplate("v2")
	waitForUpdatedPods(t, ds, nodes[1:]...)
	if !t.IsRemoved(pods[0]) {
		t.DeletePod(pods[0], noGracePeriod) // Pod GC comes at last. Until then, a subject may go on trying to replace the pod.
	}
}

// waitForUpdatedPods waits until each of the nodes has a Ready pod of template v2 and no live old one. Other nodes may have any pods.
func waitForUpdatedPods(t *test, ds *harness.DaemonSet, nodes ...string) {
	t.WaitForPodCount(len(nodes), "Ready v2 pods on the eligible nodes", func() podList { return ds.Pods().OfTemplate("v2").On(nodes...).Ready() })
	t.WaitForPodCount(0, "live v1 pods on the eligible nodes", func() podList { return ds.Pods().OfTemplate("v1").On(nodes...).Live() })
}

func hasOldPod(ds *harness.DaemonSet, node string) bool {
	return len(ds.Pods().On(node).OfTemplate("v1").Live()) > 0
}
