package suites

import (
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// watchFaults lists the specs that disrupt the subject's watches. A watch covers all that the subject sees, so they are Disruptive.
func watchFaults() []spec {
	return allDisruptive(harness.Tap, []spec{{
		ID: "faults/pod-watch-delayed", Level: extended, Source: "kubernetes#134937",
		About:   about(onePodPerNode),
		Promise: "A controller that has not yet seen the pods that it created doesn't create them again.",
		Run:     expectUnseenPodsNotCreatedAgain,
	}, {
		ID: "faults/pod-watch-delayed-for-minutes", Level: extended, Source: "kubernetes#134937", Slow: true, ExtraTimeout: reconnectDelay,
		About:   about(onePodPerNode),
		Promise: "A controller doesn't create its pods again even when its watch of pods is more than five minutes behind.",
		Run: func(t *test) {
			ds, nodes := createWithPodWatchDelayed(t, 3)
			hasDuplicates := func() bool { return len(ds.PodsEverSeen()) > len(nodes) }
			for i := 0; i < 11 && !hasDuplicates(); i++ {
				t.ForceResync()
				t.HappensWithin(30*time.Second, hasDuplicates)
			}
			t.ForceResync()
			resumeAndExpectOnePodPerNode(t, ds, nodes)
		},
	}, {
		ID: "faults/create-refused-in-later-batch", Level: extended, Source: "kubernetes#74856", ExtraTimeout: retryDelay,
		About:   about(onePodPerNode),
		Promise: "When one of many creates is rejected while the others are still unseen, its node gets a pod later, and no node gets two.",
		Run: func(t *test) {
			nodes := t.CreateNodes(8)
			t.WaitForSubjectCacheSync()
			t.ControlWatches(tap.DelayEvents, history.Pods)
			t.InjectWriteFaults(tap.WriteFault{Kind: tap.Reject, Resource: history.Pods, Verb: history.Create, After: 3, Times: 1})
			ds := t.CreateDaemonSet()
			t.WaitForFaultHits(1)
			t.ForceResync()
			resumeAndExpectOnePodPerNode(t, ds, nodes)
		},
	}, {
		ID: "faults/revision-watch-delayed", Level: extended, Source: rollbackPage + "#understanding-daemonset-revisions", ExtraTimeout: retryDelay,
		Requires: requires(controllerRevisions),
		Promise:  "A controller that has not yet seen the revision that it created doesn't take it for a hash collision, and store the template again.",
		Run: func(t *test) {
			node := t.CreateNode()
			t.WaitForSubjectCacheSync()
			t.ControlWatches(tap.DelayEvents, history.Revisions)
			ds := t.CreateDaemonSet()
			waitForRevisions(t, ds, "v1=1")
			t.ForceResync()
			if n := len(ds.Revisions()); n > 1 {
				t.Failf("expected one revision for the one template, but there are %d", n)
			}
			t.ControlWatches(tap.ResumeEvents, history.Revisions)
			ds.WaitForReadyPods(node)
			expectPodCountAfterResync(t, 1, "pod ever created", ds.PodsEverSeen)
		},
	}, {
		ID: "faults/unseen-deletes-keep-budget", Level: extended, Source: "RollingUpdateDaemonSet.maxUnavailable", RealNodes: 2,
		About:   about(availabilityBudget),
		Promise: "A rollout counts the pod that it deleted against its budget before it has seen the deletion.",
		Run: func(t *test) {
			ds, _, _ := setUpAvailablePods(t, 2)
			t.ControlWatches(tap.DelayEvents, history.Pods)
			ds.UpdateTemplate("v2", objects.NeverReady())
			waitForAnyPod(t, "a deleted pod", deletedPodsOf(ds))
			t.ForceResync()
			t.ExpectPodCount(1, "deleted pod", ds.PodsEverSeen().Deleted())
			t.ControlWatches(tap.ResumeEvents, history.Pods)
			t.SetPodState(waitForRunningPods(t, ds, "v2")[0], script.Ready)
			waitForExactlyDeleted(t, ds, 2)
		},
	}, {
		ID: "faults/other-deletions-keep-budget", Level: advisory, Source: "RollingUpdateDaemonSet.maxUnavailable", ExtraTimeout: retryDelay,
		Requires: requires(maxUnavailable),
		About:    about(availabilityBudget),
		Promise:  "A rollout that waits to see its deletions doesn't mistake other pods' deletions for its own, and so spend its budget again.",
		Run: func(t *test) {
			// There is another deletion for each that the subject waits for. With this many pods left, one that chooses at random
			// doesn't choose the same twice.
			const budget = 4
			removed, remaining := t.CreateNodes(budget), t.CreateNodes(38)
			ds := t.CreateDaemonSet(objects.MaxUnavailable(strconv.Itoa(budget)))
			stranded := ds.WaitForAvailablePods(slices.Concat(removed, remaining)...).On(removed...)
			t.InjectWriteFaults(tap.WriteFault{Kind: tap.Throttle, Resource: history.Pods, Verb: history.Delete})
			ds.UpdateTemplate("v2", objects.NeverReady())
			t.WaitForFaultHits(1)
			for _, pod := range stranded {
				t.DeleteNode(pod.Spec.NodeName)
				t.DeletePod(pod, noGracePeriod)
			}
			t.WaitForPodsRemoved(stranded...)
			t.WaitForDelivery(history.Pods)
			t.ControlWatches(tap.DelayEvents, history.Pods)
			t.ClearWriteFaults()
			t.StartOverIfRetriesRanOut()
			deleted := func() podList { return ds.PodsEverSeen().On(remaining...).Deleted() }
			waitForAnyPod(t, "a deleted pod", deleted)
			t.ForceResync()
			if len(deleted()) > budget {
				t.Failf("expected at most %d pods to be deleted from the nodes that stay, but %d were", budget, len(deleted()))
			}
			t.ControlWatches(tap.ResumeEvents, history.Pods)
			t.WaitForPodCount(budget, "deleted pods", deleted)
		},
	}, {
		ID: "faults/generation-observed-once-acted-on", Level: extended, Source: "kubernetes#67251",
		Requires: requires(workload.Reports(workload.ObservedGeneration)),
		Promise:  "observedGeneration doesn't rise while the controller is still waiting for its watch, and has not acted on the change.",
		Run: func(t *test) {
			tainted := t.CreateNode(objects.Taint(dedicated, noSchedule))
			ds, nodes := createWithPodWatchDelayed(t, 1, objects.NeverReady())
			ds.UpdateTemplate("v2", objects.Healthy(), objects.Tolerating(tolerateDedicated))
			changed := ds.Object().Generation
			t.ForceResync()
			if ds.Object().Status.ObservedGeneration >= changed {
				t.ExpectPodCount(1, "pod for the node that the observed generation tolerates", ds.PodsEverSeen().On(tainted))
			}
			t.ControlWatches(tap.ResumeEvents, history.Pods)
			ds.WaitForReadyPods(nodes[0], tainted)
		},
	}, {
		ID: "faults/namesake-of-unseen-creates", Level: extended, Source: "kubernetes#91915",
		Promise: "A DaemonSet doesn't inherit the wait for the unseen pods of a deleted one with the same name.",
		Run: func(t *test) {
			first, nodes := createWithPodWatchDelayed(t, 2)
			expectNamesakeGetsPods(t, first, nodes, func() {})
		},
	}, {
		ID: "faults/namesake-found-by-relist", Level: extended, Source: "kubernetes#91915", ExtraTimeout: reconnectDelay,
		Promise: "A DaemonSet doesn't inherit the wait for the unseen pods of its predecessor, though the controller never saw that one deleted.",
		Run: func(t *test) {
			first, nodes := createWithPodWatchDelayed(t, 1)
			t.ControlWatches(tap.DelayEvents, history.DaemonSets)
			expectNamesakeGetsPods(t, first, nodes, func() { t.ControlWatches(tap.ExpireWatches, history.DaemonSets) })
		},
	}, {
		ID: "faults/orphans-not-adopted-from-stale-cache", Level: extended, Source: controllerRefDesign + "#adoption",
		Requires: requires(adoption),
		About:    about(ownObjectsOnly),
		Promise:  "Pods and revisions outlive a DaemonSet that is deleted with orphans, though the controller sees them orphaned before it sees the deletion.",
		Run: func(t *test) {
			ds, _, pods := setUpAvailablePods(t, 1)
			t.ResyncUntilStable()
			pod, stored := pods[0], ds.Revisions()
			t.ControlWatches(tap.DelayEvents, history.DaemonSets)
			ds.Delete(metav1.DeletePropagationOrphan)
			t.WaitForCluster("the orphaning of the pod", func() bool {
				return daemonset.OwnerOf(t.LatestPod(pod)) == "" || ds.AdoptedAgain(pod) || t.IsRemoved(pod)
			})
			expectNotAdoptedAgain(t, ds, pod, stored)
			t.WaitFor("the garbage collector to orphan the pods and revisions", func() error { return checkRemoved(t, ds) })
			t.ControlWatches(tap.ResumeEvents, history.DaemonSets)
			expectPodsSurviveResync(t, pods...)
		},
	}, {
		ID: "faults/orphans-not-adopted-for-predecessor", Level: extended, Source: controllerRefDesign + "#adoption",
		Requires: requires(adoption),
		About:    about(ownObjectsOnly),
		Promise:  "Orphaned pods and revisions go to the new DaemonSet of the same name, though the controller still has the deleted one in its cache.",
		Run: func(t *test) {
			first, nodes, pods := setUpAvailablePods(t, 1)
			t.ResyncUntilStable()
			stored := first.Revisions()
			t.ControlWatches(tap.DelayEvents, history.DaemonSets)
			first.Delete(metav1.DeletePropagationOrphan)
			t.WaitFor("the garbage collector to orphan the pods and revisions", func() error { return checkRemoved(t, first) })
			recreated := t.CreateDaemonSet()
			t.UpdatePodMetadata(pods[0], "puts a label on", func(m *metav1.ObjectMeta) { m.Labels[role] = "other" }) // This wakes the subject.
			expectNotAdoptedAgain(t, first, pods[0], stored)
			t.ControlWatches(tap.ResumeEvents, history.DaemonSets)
			expectPodsSurviveResync(t, pods...)
			if slices.ContainsFunc(stored, func(r *appsv1.ControllerRevision) bool { return t.IsRemoved(r) }) {
				t.Failf("expected the orphaned revision to stay, but it was deleted")
			}
			recreated.WaitForReadyPods(nodes...)
		},
	}, {
		ID: "faults/watches-closed", Level: extended, Source: watchesPage, ExtraTimeout: reconnectDelay,
		Promise: "When its watches are closed, the controller resumes them, and acts on what happened meanwhile.",
		Run:     func(t *test) { expectRecoveryFromBrokenWatches(t, tap.CloseWatches) },
	}, {
		ID: "faults/watches-expired", Level: extended, Source: watchesPage, ExtraTimeout: reconnectDelay,
		Promise: "When its watches have expired, the controller lists again, and acts on the objects that came and went unseen.",
		Run:     func(t *test) { expectRecoveryFromBrokenWatches(t, tap.ExpireWatches) },
	}, {
		ID: "faults/new-pod-first-seen-terminating", Level: observed, Source: "kubernetes#136932",
		Behaviours: []string{"replaces", "stalls"}, ExtraTimeout: reconnectDelay,
		Promise: "A new pod that is terminating when the controller first sees it blocks a replacement while it exists, and is then either replaced or not.",
		Run: func(t *test) {
			ds, nodes := createWithPodWatchDelayed(t, 1, objects.Lingering())
			pod := ds.WaitForReadyPods(nodes...)[0]
			t.DeletePod(pod, defaultGracePeriod)
			t.ControlWatches(tap.ExpireWatches, history.Pods)
			t.WaitUntilStable()
			t.ExpectPodCount(1, "pod while the first is terminating", ds.PodsEverSeen())
			t.DeletePod(pod, noGracePeriod)
			t.WaitUntilStable()
			t.RecordBehaviour(ifElse(len(ds.Pods()) > 0, "replaces", "stalls"))
			ds.Delete(metav1.DeletePropagationBackground) // A stalled subject would not pass the closing barrier.
		},
	}, {
		ID: "faults/new-pod-never-seen", Level: advisory, Source: watchesPage, ExtraTimeout: reconnectDelay,
		Promise: "A new pod that is gone again before the controller has seen it is replaced, once the controller has listed the pods anew.",
		Run: func(t *test) {
			ds, nodes := createWithPodWatchDelayed(t, 1)
			pod := ds.WaitForReadyPods(nodes...)[0]
			t.DeletePod(pod, noGracePeriod)
			t.WaitForPodsRemoved(pod)
			t.ControlWatches(tap.ExpireWatches, history.Pods)
			t.WaitUntilStable()
			t.HappensWithin(retryDelay, func() bool { return len(ds.PodsEverSeen()) > 1 }) // The subject may wait briefly for the pod to appear.
			t.ExpectPodCount(1, "replacement", ds.PodsEverSeen().Except(pod))
		},
	}})
}

// expectNotAdoptedAgain fails the spec if a subject that can't see the DaemonSet's deletion yet takes back what the deletion has orphaned.
func expectNotAdoptedAgain(t *test, deleted *harness.DaemonSet, pod *corev1.Pod, revisions []*appsv1.ControllerRevision) {
	t.LetSubjectReact()
	if deleted.AdoptedAgain(pod) {
		t.Failf("expected pod %s to stay an orphan, but it was adopted for the deleted DaemonSet", pod.Name)
	}
	for _, revision := range revisions {
		if deleted.AdoptedAgain(revision) {
			t.Failf("expected revision %s to stay an orphan, but it was adopted for the deleted DaemonSet", revision.Name)
		}
	}
}

// createWithPodWatchDelayed creates n nodes and a DaemonSet while the subject's pod watch is delayed, and waits for the first pod.
func createWithPodWatchDelayed(t *test, n int, options ...objects.DaemonSetOption) (*harness.DaemonSet, []string) {
	nodes := t.CreateNodes(n)
	t.WaitForSubjectCacheSync() // The subject must know all nodes first, since it may wait for its watch after the first creates.
	t.ControlWatches(tap.DelayEvents, history.Pods)
	ds := t.CreateDaemonSet(options...)
	waitForAnyPod(t, "a pod", ds.PodsEverSeen)
	return ds, nodes
}

// expectNamesakeGetsPods replaces a DaemonSet by a namesake, calls reveal, and lets the subject's delayed pod watch catch up.
//
// Until it learns of the deletion, a subject restores the revision that the garbage collector removes. A sync that is in that write when it
// does learn meets the race of faults/namesake-during-slow-write, so revisions are refused meanwhile, which ends such a sync.
func expectNamesakeGetsPods(t *test, first *harness.DaemonSet, nodes []string, reveal func()) {
	t.PreventWrites(tap.WriteFault{Kind: tap.Reject, Resource: history.Revisions, Verb: history.Create})
	first.Delete(metav1.DeletePropagationBackground)
	recreated := t.CreateDaemonSet(objects.Template("v2"))
	reveal()
	t.ForceResync()
	t.ClearWriteFaults()
	t.ForceResync()
	t.ControlWatches(tap.ResumeEvents, history.Pods)
	// A subject may fail every sync while its cache lags, and nothing bounds its back-off. The events that end the lag are
	// about the predecessor's pods, so they wake nothing. A wait for those pods outlasts this resync.
	t.WaitForSubjectCacheSync()
	t.ForceResync()
	recreated.WaitForReadyPods(nodes...)
}

func expectUnseenPodsNotCreatedAgain(t *test) {
	ds, nodes := createWithPodWatchDelayed(t, 3)
	t.ForceResync()
	resumeAndExpectOnePodPerNode(t, ds, nodes)
}

func resumeAndExpectOnePodPerNode(t *test, ds *harness.DaemonSet, nodes []string) {
	t.ExpectPodCount(0, "second pods for a node", ds.PodsEverSeen().Except(firstPodPerNode(ds.PodsEverSeen(), nodes)...))
	t.ControlWatches(tap.ResumeEvents, history.Pods)
	ds.WaitForReadyPods(nodes...)
	expectPodCountAfterResync(t, len(nodes), "pods ever created", ds.PodsEverSeen)
}

// expectRecoveryFromBrokenWatches breaks the subject's watches while the events for a new node and a removed pod are in flight.
func expectRecoveryFromBrokenWatches(t *test, fault tap.WatchFaultKind) {
	ds, nodes, pods := setUpAvailablePods(t, 2)
	t.BeginQuietPeriod()
	t.ControlWatches(tap.DelayEvents, history.Nodes, history.Pods)
	t.DeletePod(pods[0], noGracePeriod)
	t.WaitForPodsRemoved(pods[0])
	nodes = append(nodes, t.CreateNode())
	t.ControlWatches(fault, history.Nodes, history.Pods)
	ds.WaitForReadyPods(nodes...)
	t.ExpectNotDeleted(pods[1])
}
