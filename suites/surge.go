package suites

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

func surge() []spec {
	const source = "RollingUpdateDaemonSet.maxSurge"
	return []spec{{
		ID: "surge/replaces-every-pod", Level: extended, Source: source, RealNodes: 3,
		Requires: requires(maxSurge),
		Promise:  "A rollout with surge ends with one new pod on each node, each created once.",
		Run:      func(t *test) { expectEachPodReplacedOnce(t, objects.MaxSurge("1")) },
	}, {
		ID: "surge/old-pod-waits-for-successor", Level: extended, Source: source, RealNodes: 4,
		Requires: requires(maxSurge),
		About:    about(availabilityBudget, surgeBudget),
		Promise:  "maxSurge nodes get a second pod; an old pod goes, and the next node follows, only once its successor is available.",
		Run: func(t *test) {
			ds, started := startStalledSurge(t, t.CreateNodes(4), "2", 2)
			t.SetPodState(started[0], script.Ready)
			waitForExactlySurged(t, ds, 3)
			t.WaitForPodCount(1, "deleted pod", deletedPodsOf(ds))
			t.ExpectPodCount(1, "deleted pod on the node whose new pod is Ready", ds.PodsEverSeen().Deleted().On(daemonset.NodeOf(started[0])))
		},
	}, {
		ID: "surge/percentage-rounds-up", Level: extended, Source: source,
		Requires: requires(maxSurge),
		About:    about(surgeBudget),
		Promise:  "A maxSurge of 25% on five nodes is a budget of two.",
		Run:      func(t *test) { startStalledSurge(t, t.CreateNodes(5), "25%", 2) },
	}, {
		ID: "surge/min-ready-seconds", Level: extended, Source: source, ExtraTimeout: minReadyDelay, RealNodes: 1,
		Requires: requires(maxSurge, minReadySeconds),
		About:    about(availabilityBudget),
		Promise:  "An old pod stays until its successor has been Ready for minReadySeconds.",
		Run: func(t *test) {
			ds, nodes, old := setUpAvailablePods(t, 1, objects.MaxSurge("1"), objects.MinReady(minReady))
			successor := rollOutAndWait(ds, "v2", nodes)[0]
			expectMinReadyPassed(t, ds, successor, old, 0, minReady)
		},
	}, {
		ID: "surge/unready-old-pod-is-outside-budget", Level: extended, Source: source, RealNodes: 3,
		Requires: requires(maxSurge),
		Promise:  "A node whose old pod turns unready gets its new pod at once, though the surge budget is used up.",
		Run: func(t *test) {
			ds, started := startStalledSurge(t, t.CreateNodes(3), "1", 1)
			waiting := ds.Pods().OfTemplate("v1").NotOn(daemonset.NodeOf(started[0]))[0]
			t.SetPodState(waiting, script.NeverReady)
			node := daemonset.NodeOf(waiting)
			t.WaitForPodCount(1, "new pod on the node whose old one is unready", func() podList { return ds.Pods().OfTemplate("v2").On(node) })
		},
	}, {
		ID: "surge/successor-of-unready-old-pod", Level: observed, Source: source, Behaviours: []string{"creates-first", "deletes-first"}, RealNodes: 1,
		Needs: harness.Tap, Requires: requires(maxSurge),
		Promise: "An old pod that isn't Ready is replaced, and its successor is created before it is deleted, or after.",
		Run: func(t *test) {
			ds, nodes, pods := setUpAvailablePods(t, 1, objects.MaxSurge("1"))
			t.SetPodState(pods[0], script.NeverReady)
			t.ResyncUntilStable()
			earlier := len(ds.Writes())
			rollOutAndWait(ds, "v2", nodes)
			t.WaitForSubjectCacheSync()
			writes := lists.Filter(ds.Writes()[earlier:], func(r *history.Request) bool { return r.Verb == history.Create || r.Verb == history.Delete })
			t.RecordBehaviour(ifElse(len(writes) > 0 && writes[0].Verb == history.Create, "creates-first", "deletes-first"))
		},
	}, {
		ID: "surge/terminating-old-pod-is-outside-budget", Level: extended, Source: source, RealNodes: 2,
		Requires: requires(maxSurge),
		Promise:  "A node whose old pod is evicted gets its new pod at once, though the old one is still stopping and the surge budget is used up.",
		Run: func(t *test) {
			ds, started := startStalledSurge(t, t.CreateNodes(2), "1", 1, objects.Lingering())
			waiting := ds.Pods().NotOn(daemonset.NodeOf(started[0]))[0]
			t.EvictPod(waiting)
			waitForPodCreated(t, ds, daemonset.NodeOf(waiting))
		},
	}, {
		ID: "surge/unready-old-pod-beside-unready-successor", Level: observed, Source: source, Behaviours: []string{"deletes", "keeps"}, RealNodes: 1,
		Requires: requires(maxSurge),
		Promise:  "An old pod that turns unready beside a successor that isn't Ready is deleted either at once, or when the successor is.",
		Run: func(t *test) {
			node := t.CreateNode()
			ds, started := startStalledSurge(t, []string{node}, "1", 1)
			t.SetPodState(ds.Pods().OfTemplate("v1")[0], script.NeverReady)
			expectPodsSurviveResync(t, started...)
			t.RecordBehaviour(ifElse(hasOldPod(ds, node), "keeps", "deletes"))
			t.SetPodState(started[0], script.Ready)
			waitForNoLiveV1Pods(t, ds)
		},
	}, {
		ID: "surge/survives-deleted-pods", Level: extended, Source: source, RealNodes: 2,
		Requires: requires(maxSurge),
		About:    about(availabilityBudget),
		Promise:  "A surge pod that is deleted is replaced, and no old pod goes in the meantime.",
		Run: func(t *test) {
			ds, started := startStalledSurge(t, t.CreateNodes(2), "1", 1)
			old := ds.Pods().OfTemplate("v1")
			t.DeletePod(started[0], defaultGracePeriod)
			t.WaitForPodCount(1, "other live v2 pod", func() podList { return ds.Pods().OfTemplate("v2").Live().Except(started...) })
			expectPodsSurviveResync(t, old...)
			t.ExpectPodCount(1, "live pod of the new template", ds.Pods().OfTemplate("v2").Live())
		},
	}, {
		ID: "surge/skips-untolerated-node", Level: extended, Source: "kubernetes#119317", RealNodes: 3,
		Requires: requires(maxSurge),
		About:    about(eligibleNodesOnly),
		Promise:  "When the new template drops a toleration, the tainted node gets no surge pod and the others are updated.",
		Run: func(t *test) {
			tainted, others := t.CreateNode(objects.Taint(dedicated, noSchedule)), t.CreateNodes(2)
			ds := t.CreateDaemonSet(objects.MaxSurge("1"), objects.Tolerating(tolerateDedicated))
			ds.WaitForAvailablePods(append([]string{tainted}, others...)...)
			ds.UpdateTemplate("v2", objects.Tolerating())
			misplaced := func() podList { return ds.PodsEverSeen().OfTemplate("v2").On(tainted) }
			t.WaitFor("the other nodes to be updated", func() error {
				if len(misplaced()) > 0 {
					return nil
				}
				return ds.Pods().OfTemplate("v2").Ready().On(others...).CheckCount(2)
			})
			expectPodCountAfterResync(t, 0, "pods of the new template for the tainted node", misplaced)
		},
	}, {
		ID: "surge/old-pod-goes-unprompted", Level: extended, Source: "kruise#1014", Phase: harness.SharedQuiet, ExtraTimeout: minReadyDelay,
		Requires: requires(maxSurge, minReadySeconds),
		Promise:  "An old pod is deleted when its successor has been Ready for minReadySeconds, with no other event to help.",
		Run: func(t *test) {
			ds, _, _ := setUpAvailablePods(t, 1, objects.MaxSurge("1"), objects.MinReady(minReady))
			t.BeginQuietPeriod()
			ds.UpdateTemplate("v2")
			waitForNoLiveV1Pods(t, ds)
		},
	}, {
		ID: "surge/staggered-successors", Level: extended, Source: source, Phase: harness.SharedQuiet, ExtraTimeout: 4 * minReady,
		Requires: requires(maxSurge, minReadySeconds),
		Promise:  "Both old pods go, with no other event to help, when one successor turns Ready while the other is waiting out minReadySeconds.",
		Run: func(t *test) {
			// The late pod turns Ready before the early pod is available, and becomes available well after that. The old pods
			// linger, since the removal of the first would wake the subject.
			const readyFor, lag = 8 * time.Second, 5 * time.Second
			ds, started := startStalledSurge(t, t.CreateNodes(2), "2", 2, objects.MinReady(readyFor), objects.Lingering())
			t.BeginQuietPeriod()
			began := time.Now()
			t.SetPodState(started[0], script.Ready)
			t.LetTimePass(lag)
			t.SetPodState(started[1], script.Ready)
			t.StartOverIfLate("making both new pods Ready", time.Since(began), readyFor)
			waitForNoLiveV1Pods(t, ds)
		},
	}, {
		ID: "surge/available-one-of-two-old-pods-stays", Level: advisory, Source: source, RealNodes: 1,
		Requires: requires(maxSurge, adoption),
		About:    about(availabilityBudget),
		Promise:  "A node with two old pods keeps the one that is available until the new pod is, though the other is older.",
		Run: func(t *test) {
			node := t.CreateNode()
			createOrphan := func(name string, state script.Behaviour) *corev1.Pod {
				pod := objects.Pod(name, node)
				pod.Labels = selectedLabels(t)
				pod = t.CreatePod(pod)
				t.SetPodState(pod, state)
				return pod
			}
			createOrphan("older", script.NeverReady) // If the creation timestamps are equal, its name sorts first too.
			available := createOrphan("younger", script.Ready)
			t.WaitForSubjectCacheSync()
			ds := t.CreateDaemonSet(objects.MaxSurge("1"), objects.NeverReady())
			waitForRunningPods(t, ds, "v1")
			expectPodsSurviveResync(t, available)
		},
	}, {
		ID: "surge/template-changed-in-mid-rollout", Level: extended, Source: source, ExtraTimeout: minReadyDelay, RealNodes: 2,
		Requires: requires(maxSurge, minReadySeconds),
		About:    about(availabilityBudget),
		Promise:  "A good template takes over from one whose surge pod never gets Ready, and no node goes without an available pod.",
		Run: func(t *test) {
			nodes := t.CreateNodes(2)
			ds, _ := startStalledSurge(t, nodes, "1", 1, distinctCreationTimes())
			rollOutAndWait(ds, "v3", nodes, objects.Healthy(), objects.MinReady(0))
		},
	}, {
		ID: "surge/budget-lowered-in-mid-rollout", Level: extended, Source: source, RealNodes: 3,
		Requires: requires(maxSurge),
		About:    about(surgeBudget),
		Promise:  "When maxSurge falls below the number of nodes with two pods, no other node gets a second pod until there is room again.",
		Run: func(t *test) {
			ds, started := startStalledSurge(t, t.CreateNodes(3), "2", 2)
			ds.Update("maxSurge to 1", objects.MaxSurge("1"))
			t.ResyncUntilStable()
			t.SetPodState(started[0], script.Ready)
			waitForExactlySurged(t, ds, 2)
			t.SetPodState(started[1], script.Ready)
			waitForExactlySurged(t, ds, 3)
		},
	}, {
		ID: "surge/turned-off-in-mid-rollout", Level: extended, Source: source, RealNodes: 1,
		Requires: requires(maxSurge),
		Promise:  "When maxSurge is set to 0 while a node has two pods, the node is left with one, of the new template.",
		Run: func(t *test) {
			ds, _ := startStalledSurge(t, t.CreateNodes(1), "1", 1)
			ds.Update("the strategy to no surge", objects.MaxUnavailable("1"))
			waitForNoLiveV1Pods(t, ds)
			t.WaitForPodCount(1, "live pod", func() podList { return ds.Pods().Live() })
		},
	}}
}

// distinctCreationTimes keeps a pod and its successor from being created within the same second. With equal timestamps,
// a subject that orders pods by age would choose between them at random.
func distinctCreationTimes() objects.DaemonSetOption { return objects.MinReady(time.Second) }

// startStalledSurge starts a rollout whose new pods don't turn Ready, so that it stalls once it has created exactly budget
// pods. It returns those pods.
func startStalledSurge(t *test, nodes []string, maxSurge string, budget int, options ...objects.DaemonSetOption) (*harness.DaemonSet, podList) {
	ds := t.CreateDaemonSet(append(options, objects.MaxSurge(maxSurge))...)
	old := ds.WaitForAvailablePods(nodes...)
	ds.UpdateTemplate("v2", objects.NeverReady())
	waitForExactlySurged(t, ds, budget)
	t.ExpectNotDeleted(old...)
	return ds, ds.Pods().OfTemplate("v2")
}

// waitForExactlySurged waits until n pods of template v2 are running, and fails the spec if the subject then creates more.
func waitForExactlySurged(t *test, ds *harness.DaemonSet, n int) {
	t.WaitForPodCount(n, "running pods of the new template", func() podList { return ds.Pods().OfTemplate("v2").Running() })
	t.ResyncUntilStable()
	t.ExpectPodCount(n, "pods of the new template ever created", ds.PodsEverSeen().OfTemplate("v2"))
}
