// Package harness is what a spec is written with: its declaration, its own namespace and nodes, stimuli that are
// recorded, and waits that follow watch events.
package harness

import (
	"time"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/invariants"
	"github.com/rollcall/rollcall/results"
)

// Spec declares one promised behaviour.
type Spec struct {
	// ID is "area/name", and never changes once released.
	ID    string
	Level results.Level
	// Promise says in a sentence what the subject must do, and Ground who promises that.
	Promise, Ground string
	// About lists the invariants that the promise restates. A known deviation or the advisory level excuses the
	// spec's own assertion and these. Any other invariant that is broken in the spec's history fails the run.
	About []invariants.Guarantee
	// Behaviours lists the allowed answers of an observed spec.
	Behaviours []string
	Phase      Phase
	// Timers is the longest timer that the subject or the cluster may rightly let pass before a step, such as
	// minReadySeconds or a back-off. Every wait is that much more patient.
	Timers time.Duration
	// Kubelets is how many of the spec's nodes are real where the cluster has such: the first that it adds, but for
	// those with a script. It stays 0 if the spec deletes a node, needs silence or has a daemon pod finish.
	Kubelets int
	// Needs is what only a cluster of rollcall's own has.
	Needs Need
	// Requires is the capabilities without which the spec is unsupported.
	Requires []workload.Capability
	// Slow specs need minutes of real time, and run only on request.
	Slow bool
	// Generated specs come from a scenario. They declare no needs, and their faults may meet nothing.
	Generated bool
	Run       func(*T)
}

// Need is something that a spec can't do without, worded to follow "it needs".
type Need string

// The needs.
const (
	Tap Need = "the tap"
	// SubjectProcess includes the tap.
	SubjectProcess Need = "to start and stop the subject or its API server"
	// NoNodeControllers is for a spec whose stimulus they would undo, or whose answer they would give.
	NoNodeControllers Need = "pod GC, taint eviction and the node lifecycle controller to be off"
	WholeCluster      Need = "every node of the cluster"
	ClusterObjects    Need = "to create objects that belong to the whole cluster"
)

// Phase says what may run beside a spec.
type Phase int

// The phases.
const (
	// Shared specs run side by side.
	Shared Phase = iota
	// Quiet specs set up side by side, and are alone from their call of Silence on.
	Quiet
	// Timed specs are Quiet ones that share one silence. It suits those that wait for a timer of the subject's,
	// seconds after their last stimulus: the others' stimuli come too early to hide a timer that was never set.
	Timed
	// Alone specs have the cluster to themselves: no other spec's node exists.
	Alone
	// Disruptive specs disturb the whole subject. They run last, one at a time.
	Disruptive
)

// Canary proves that the subject reconciles at all, and measures how fast. It runs before any spec.
func Canary() Spec {
	return Spec{
		ID:      "canary",
		Phase:   Alone,
		Promise: "A new DaemonSet gets a pod.",
		Run: func(t *T) {
			t.awaitSentinelPod() // This one waits for the subject's start too, so it measures nothing.
			began := time.Now()
			t.awaitSentinelPod()
			t.reaction = time.Since(began)
			if t.job.Debug { // The rest may have been spent at a breakpoint.
				t.reaction = min(t.reaction, time.Second)
			}
		},
	}
}
