package suites

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// retryPause is the longest that a subject may take before it repeats a write that has failed.
const retryPause = 5 * time.Second

// writeFaults are aimed at one spec's objects, so these specs run beside the others, unless they hold the subject up.
func writeFaults() []spec {
	creates := func(effect tap.Effect, times int) tap.WriteFault {
		return tap.WriteFault{Effect: effect, Resource: history.Pods, Verb: history.Create, Times: times}
	}
	firstDelete := func(effect tap.Effect) tap.WriteFault {
		return tap.WriteFault{Effect: effect, Resource: history.Pods, Verb: history.Delete, Times: 1}
	}
	return []spec{{
		ID: "faults/refused-create-retried", Level: extended, Ground: controllerGuidelines, Needs: harness.Tap, Phase: harness.Quiet, Timers: 3 * retryPause,
		Promise: "A create that is refused three times is tried until it works, with no other event to help.",
		Run: func(t *test) {
			ds := t.DaemonSet()
			t.Silence()
			t.Inject(creates(tap.Refuse, 3))
			awaitCreated(t, ds, t.Node())
		},
	}, {
		ID: "faults/create-timed-out", Level: observed, Ground: "kubernetes#72155", Behaviours: []string{"retries", "waits-for-an-event"},
		Needs: harness.Tap, Phase: harness.Quiet, Timers: 3 * retryPause,
		Promise: "A create that times out and stores nothing is tried again, by itself or at the next event.",
		Run: func(t *test) {
			ds := t.DaemonSet()
			t.Silence()
			// The subject's own status write wakes it once, so one time-out would show nothing.
			t.Inject(creates(tap.TimeOut, 3))
			node := t.Node()
			t.Choose(t.Whether(func() error { return ds.Pods().Number(1) }), "retries", "waits-for-an-event")
			t.EndSilence()
			if len(ds.Pods()) == 0 {
				t.Lift()
				t.Settle()
			}
			ds.AwaitReady(node)
		},
	}, {
		ID: "faults/create-reply-lost", Level: extended, Ground: controllerGuidelines, Needs: harness.Tap, Timers: retryPause, Kubelets: 1,
		Promise: "A create that is stored, but answered with a time-out, leaves the node with one pod in the end.",
		Run: func(t *test) {
			node := t.Node()
			t.Inject(creates(tap.LoseReply, 1))
			ds := t.DaemonSet()
			t.AwaitHits(1)
			t.Settle()
			ds.AwaitReady(node)
		},
	}, {
		ID: "faults/delete-reply-lost", Level: extended, Ground: controllerGuidelines, Needs: harness.Tap, Timers: retryPause, Kubelets: 1,
		Promise: "A rollout goes on after a delete that was carried out, but answered with a time-out.",
		Run:     func(t *test) { rollsDespite(t, firstDelete(tap.LoseReply)) },
	}, {
		ID: "faults/delete-timed-out", Level: extended, Ground: controllerGuidelines, Needs: harness.Tap, Timers: retryPause, Kubelets: 1,
		Promise: "A delete that times out and changes nothing is not taken for done.",
		Run:     func(t *test) { rollsDespite(t, firstDelete(tap.TimeOut)) },
	}, {
		ID: "faults/throttled-rollout", Level: extended, Ground: "https://kubernetes.io/docs/concepts/cluster-administration/flow-control/", Needs: harness.Tap, Timers: retryPause, Kubelets: 1,
		Promise: "A rollout finishes though the API server answers a write with 429 Too Many Requests.",
		Run:     func(t *test) { rollsDespite(t, firstDelete(tap.Throttle)) },
	}, {
		ID: "faults/delete-finds-pod-gone", Level: extended, Ground: "kubernetes#91008", Needs: harness.Tap, Timers: retryPause,
		Promise: "A delete that finds its pod gone counts as done, and the next node gets its pod at once.",
		Run: func(t *test) {
			ds, node := rollsDespite(t, firstDelete(tap.Overtake))
			ds.AwaitReady(node, t.Node())
		},
	}, {
		ID: "faults/revision-refused", Level: extended, Ground: rollbackPage, Needs: harness.Tap, Timers: 2 * retryPause, Kubelets: 1,
		Requires: requires(keepsHistory),
		Promise:  "A ControllerRevision that is refused at first is stored later, and its rollout goes ahead.",
		Run: func(t *test) {
			ds, _ := rollsDespite(t, tap.WriteFault{Effect: tap.Refuse, Resource: history.Revisions, Verb: history.Create, Times: 2})
			awaitRevisions(t, ds, "v1=1", "v2=2")
		},
	}, {
		ID: "faults/namesake-during-slow-write", Level: advisory, Ground: "kubernetes#91915", Needs: harness.Tap, Phase: harness.Disruptive, Timers: retryPause,
		Requires: requires(keepsHistory),
		Promise:  "A DaemonSet gets its pods though the controller was still at work on a deleted one with the same name.",
		Run: func(t *test) {
			node := t.Node()
			t.CatchUp()
			t.Inject(tap.WriteFault{Effect: tap.Throttle, Resource: history.Revisions, Verb: history.Create})
			first := t.DaemonSet()
			t.AwaitHits(1)
			first.Delete(metav1.DeletePropagationBackground)
			namesake := t.DaemonSet(objects.Template("v2"))
			t.AwaitHits(t.Hits() + 2) // The pause between them lets it see the deletion while its write is still open.
			t.Lift()
			namesake.AwaitReady(node)
		},
	}, {
		ID: "faults/namesake-keeps-own-status", Level: advisory, Ground: "DaemonSetStatus.observedGeneration", Needs: harness.Tap, Timers: retryPause,
		Requires: requires(workload.Reports(workload.ObservedGeneration)),
		About:    about(generationNeverBack),
		Promise:  "A status write for a DaemonSet that has since been deleted doesn't land on a new one with the same name.",
		Run: func(t *test) {
			first := t.DaemonSet()
			first.AwaitObserved()
			t.Inject(tap.WriteFault{Effect: tap.Throttle, Resource: history.DaemonSets})
			first.Roll("v2")
			t.AwaitHits(1)
			first.Delete(metav1.DeletePropagationBackground)
			namesake := t.DaemonSet()
			t.Lift()
			foreign := func() bool { return namesake.Object().Status.ObservedGeneration > namesake.Object().Generation }
			// Nothing shows whether a subject has given the write up, so its time to come again must pass.
			if t.Within(retryPause, foreign) {
				t.Failf("expected the new DaemonSet, at generation %d, to have a status of its own, but it says that generation %d was observed",
					namesake.Object().Generation, namesake.Object().Status.ObservedGeneration)
			}
			namesake.AwaitObserved()
		},
	}, {
		ID: "faults/status-conflict-retried", Level: extended, Ground: "kubernetes#99398", Needs: harness.Tap, Phase: harness.Quiet, Timers: 3 * retryPause,
		Promise: "A status write that meets a conflict is repeated, with no other event to help.",
		Run: func(t *test) {
			node := t.Node()
			ds := t.DaemonSet()
			pod := ds.AwaitAvailable(node)[0]
			t.Silence()
			t.Inject(tap.WriteFault{Effect: tap.Conflict, Resource: history.DaemonSets, Times: 3})
			t.Make(pod, script.NeverReady)
			ds.AwaitCounter(workload.Ready, 0)
		},
	}, {
		ID: "faults/pods-served-without-status", Level: extended, Ground: daemonSetPage, Needs: harness.Tap, Timers: retryPause, Kubelets: 2,
		Promise: "Nodes get their pods while every status write is refused.",
		Run: func(t *test) {
			first := t.Node()
			ds := t.DaemonSet()
			ds.AwaitAvailable(first)
			t.Inject(tap.WriteFault{Effect: tap.Refuse, Resource: history.DaemonSets})
			second := t.Node()
			t.AwaitHits(1)
			ds.AwaitReady(first, second, t.Node())
			t.Lift()
		},
	}}
}

// rollsDespite has a fault meet the rollout on one node.
func rollsDespite(t *test, fault tap.WriteFault) (*harness.DaemonSet, string) {
	node := t.Node()
	ds := t.DaemonSet()
	ds.AwaitAvailable(node)
	t.Inject(fault)
	ds.Roll("v2")
	ds.AwaitReady(node)
	return ds, node
}
