package suites

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// writeFaults lists the specs that make the subject's writes fail. A write fault affects only one spec's objects, so these
// specs run in parallel with others, unless the fault blocks the whole subject.
func writeFaults() []spec {
	failCreates := func(effect tap.WriteFaultKind, times int) tap.WriteFault {
		return tap.WriteFault{Kind: effect, Resource: history.Pods, Verb: history.Create, Times: times}
	}
	failFirstDelete := func(effect tap.WriteFaultKind) tap.WriteFault {
		return tap.WriteFault{Kind: effect, Resource: history.Pods, Verb: history.Delete, Times: 1}
	}
	return []spec{{
		ID: "faults/refused-create-retried", Level: extended, Source: controllerGuidelines,
		Needs: harness.Tap, Phase: harness.Quiet, ExtraTimeout: 3 * retryDelay,
		Promise: "A create that is rejected three times is tried until it works, with no other event to help.",
		Run: func(t *test) {
			ds := t.CreateDaemonSet()
			t.BeginQuietPeriod()
			t.InjectWriteFaults(failCreates(tap.Reject, 3))
			waitForPodCreated(t, ds, t.CreateNode())
		},
	}, {
		ID: "faults/refused-delete-retried", Level: extended, Source: controllerGuidelines,
		Needs: harness.Tap, Phase: harness.Quiet, ExtraTimeout: 3 * retryDelay,
		Promise: "A delete that is rejected three times is tried until it works, with no other event to help.",
		Run: func(t *test) {
			ds, nodes, _ := setUpReadyPodsOnGPUNodes(t, 1, selectGPU)
			t.BeginQuietPeriod()
			t.InjectWriteFaults(tap.WriteFault{Kind: tap.Reject, Resource: history.Pods, Verb: history.Delete, Times: 3})
			t.UpdateNode(nodes[0], objects.Unlabel(role))
			waitForNoLivePods(t, ds)
		},
	}, {
		ID: "faults/create-timed-out", Level: observed, Source: "kubernetes#72155", Behaviours: []string{"retries", "waits-for-an-event"},
		Needs: harness.Tap, Phase: harness.Quiet, ExtraTimeout: 3 * retryDelay,
		Promise: "A create that times out and stores nothing is tried again, by itself or at the next event.",
		Run: func(t *test) {
			ds := t.CreateDaemonSet()
			t.BeginQuietPeriod()
			// The subject's own status write wakes it once, so a single timeout would prove nothing.
			t.InjectWriteFaults(failCreates(tap.TimeOut, 3))
			node := t.CreateNode()
			err := t.TryWaitFor(3*retryDelay, func() error { return ds.Pods().CheckCount(1) })
			t.RecordBehaviour(ifElse(err == nil, "retries", "waits-for-an-event"))
			t.EndQuietPeriod()
			if len(ds.Pods()) == 0 {
				t.ClearWriteFaults()
				t.ResyncUntilStable()
			}
			ds.WaitForReadyPods(node)
		},
	}, {
		ID: "faults/create-reply-lost", Level: extended, Source: controllerGuidelines, Needs: harness.Tap, ExtraTimeout: retryDelay, RealNodes: 1,
		Promise: "A create that is stored, but answered with a time-out, leaves the node with one pod in the end.",
		Run: func(t *test) {
			node := t.CreateNode()
			t.InjectWriteFaults(failCreates(tap.LoseReply, 1))
			ds := t.CreateDaemonSet()
			t.WaitForFaultHits(1)
			t.ResyncUntilStable()
			ds.WaitForReadyPods(node)
		},
	}, {
		ID: "faults/delete-reply-lost", Level: extended, Source: controllerGuidelines, Needs: harness.Tap, ExtraTimeout: retryDelay, RealNodes: 1,
		Promise: "A rollout goes on after a delete that was carried out, but answered with a time-out.",
		Run:     func(t *test) { expectRolloutDespite(t, failFirstDelete(tap.LoseReply)) },
	}, {
		ID: "faults/delete-timed-out", Level: extended, Source: controllerGuidelines, Needs: harness.Tap, ExtraTimeout: retryDelay, RealNodes: 1,
		Promise: "A delete that times out and changes nothing is not treated as done.",
		Run:     func(t *test) { expectRolloutDespite(t, failFirstDelete(tap.TimeOut)) },
	}, {
		ID: "faults/throttled-rollout", Level: extended, Source: flowControlPage, Needs: harness.Tap, ExtraTimeout: retryDelay, RealNodes: 1,
		Promise: "A rollout finishes though the API server answers a write with 429 Too Many Requests.",
		Run:     func(t *test) { expectRolloutDespite(t, failFirstDelete(tap.Throttle)) },
	}, {
		ID: "faults/delete-finds-pod-gone", Level: extended, Source: "kubernetes#91008", Needs: harness.Tap, ExtraTimeout: retryDelay, RealNodes: 1,
		Promise: "A delete that finds its pod gone counts as done, and the next node gets its pod at once.",
		Run: func(t *test) {
			ds, node := expectRolloutDespite(t, failFirstDelete(tap.DeleteFirst))
			ds.WaitForReadyPods(node, t.CreateNode())
		},
	}, {
		ID: "faults/revision-refused", Level: extended, Source: rollbackPage, Needs: harness.Tap, ExtraTimeout: 2 * retryDelay, RealNodes: 1,
		Requires: requires(controllerRevisions),
		Promise:  "A ControllerRevision that is rejected at first is stored later, and its rollout goes ahead. Its renumbering and its deletion are retried too.",
		Run: func(t *test) {
			ds, node := expectRolloutDespite(t, tap.WriteFault{Kind: tap.Reject, Resource: history.Revisions, Verb: history.Create, Times: 2})
			waitForRevisions(t, ds, "v1=1", "v2=2")
			refuseOnce := func() {
				t.ResyncUntilStable()
				t.InjectWriteFaults(tap.WriteFault{Kind: tap.Reject, Resource: history.Revisions, Times: 1})
			}
			refuseOnce()
			ds.RollBackTo("v1")
			waitForRevisions(t, ds, "v2=2", "v1=3")
			ds.WaitForReadyPods(node)
			refuseOnce()
			ds.Update("revisionHistoryLimit to 0", objects.HistoryLimit(0))
			waitForRevisions(t, ds, "v1=3")
		},
	}, {
		ID: "faults/namesake-during-slow-write", Level: advisory, Source: "kubernetes#91915",
		Needs: harness.Tap, Phase: harness.Disruptive, ExtraTimeout: retryDelay,
		Requires: requires(controllerRevisions),
		Promise:  "A DaemonSet gets its pods though the controller was still at work on a deleted one with the same name.",
		Run: func(t *test) {
			node := t.CreateNode()
			t.WaitForSubjectCacheSync()
			t.InjectWriteFaults(tap.WriteFault{Kind: tap.Throttle, Resource: history.Revisions, Verb: history.Create})
			first := t.CreateDaemonSet()
			t.WaitForFaultHits(1)
			first.Delete(metav1.DeletePropagationBackground)
			recreated := t.CreateDaemonSet(objects.Template("v2"))
			t.WaitForDelivery(history.DaemonSets)
			t.StartOverIfRetriesRanOut()
			t.WaitForFaultHits(t.FaultHits() + 2) // Between two retries, the subject handles the deletion while its write is pending.
			t.ClearWriteFaults()
			recreated.WaitForReadyPods(node)
		},
	}, {
		ID: "faults/namesake-keeps-own-status", Level: advisory, Source: "DaemonSetStatus.observedGeneration",
		Needs: harness.Tap, ExtraTimeout: retryDelay,
		Requires: requires(workload.Reports(workload.ObservedGeneration)),
		About:    about(generationNeverBack),
		Promise:  "A status write for a DaemonSet that has since been deleted doesn't land on a new one with the same name.",
		Run: func(t *test) {
			first := t.CreateDaemonSet()
			first.WaitForObservedGeneration()
			t.InjectWriteFaults(tap.WriteFault{Kind: tap.Throttle, Resource: history.DaemonSets})
			first.UpdateTemplate("v2")
			t.WaitForFaultHits(1)
			first.Delete(metav1.DeletePropagationBackground)
			recreated := t.CreateDaemonSet()
			t.ClearWriteFaults()
			t.StartOverIfRetriesRanOut()
			hasStaleStatus := func() bool { return recreated.Object().Status.ObservedGeneration > recreated.Object().Generation }
			// Nothing shows whether a subject has abandoned the write, so wait for as long as a retry may take.
			if t.HappensWithin(retryDelay, hasStaleStatus) {
				t.Failf("expected the new DaemonSet, at generation %d, to have a status of its own, but it says that generation %d was observed",
					recreated.Object().Generation, recreated.Object().Status.ObservedGeneration)
			}
			recreated.WaitForObservedGeneration()
		},
	}, {
		ID: "faults/status-conflict-retried", Level: extended, Source: "kubernetes#99398",
		Needs: harness.Tap, Phase: harness.Quiet, ExtraTimeout: 3 * retryDelay,
		Promise: "A status write that gets a conflict is retried, with no other event to help.",
		Run: func(t *test) {
			ds, _, pods := setUpAvailablePods(t, 1)
			t.BeginQuietPeriod()
			t.InjectWriteFaults(tap.WriteFault{Kind: tap.Conflict, Resource: history.DaemonSets, Times: 3})
			t.SetPodState(pods[0], script.NeverReady)
			ds.WaitForStatusField(workload.Ready, 0)
		},
	}, {
		ID: "faults/pods-served-without-status", Level: extended, Source: daemonSetPage, Needs: harness.Tap, ExtraTimeout: retryDelay, RealNodes: 2,
		Promise: "Nodes get their pods while every status write is rejected.",
		Run: func(t *test) {
			ds, nodes, _ := setUpAvailablePods(t, 1)
			t.InjectWriteFaults(tap.WriteFault{Kind: tap.Reject, Resource: history.DaemonSets})
			second := t.CreateNode()
			t.WaitForFaultHits(1)
			ds.WaitForReadyPods(nodes[0], second, t.CreateNode())
			t.ClearWriteFaults()
		},
	}}
}

// expectRolloutDespite injects a fault, and waits for a rollout on one node to finish. It returns the DaemonSet and the node.
func expectRolloutDespite(t *test, fault tap.WriteFault) (*harness.DaemonSet, string) {
	ds, nodes, _ := setUpAvailablePods(t, 1)
	t.InjectWriteFaults(fault)
	rollOutAndWait(ds, "v2", nodes)
	return ds, nodes[0]
}
