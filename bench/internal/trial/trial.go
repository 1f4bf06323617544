package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/judge"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sim/placement"
	"github.com/rollcall/rollcall/internal/subject/launch"
	"github.com/rollcall/rollcall/internal/sys/proc/meter"
	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/results"
)

// T is one trial. Its methods end it, by a panic that Run recovers, when they fail.
type T struct {
	*bulk.Driver
	// Fleet is the trial's nodes, as they are unless the variant says otherwise.
	Fleet []*corev1.Node

	ctx     context.Context
	testbed *Testbed
	order   Order
	// random is seeded alike for every subject.
	random  *rand.Rand
	outcome Outcome
	flaws   []string
	phase   atomic.Pointer[string]
	// forecast is of the workload on the Fleet as it was at first.
	forecast *placement.Forecast
	// spansShards is true if the fleet's shards can't schedule the workload, since each knows only its own nodes.
	spansShards bool
	idle        idleRate
	// carried is the CPU time of the subject's earlier processes.
	carried     time.Duration
	fleetMemory uint64
	// requests is the subject's writes, and its reads in the trial's namespace.
	requests []history.Event
}

// New opens the trial's namespace. The rig must be closed.
func New(ctx context.Context, venue *Testbed, order Order) (_ *T, err error) {
	t := &T{ctx: ctx, testbed: venue, order: order, random: rand.New(rand.NewPCG(1, 2))}
	t.enter("starting")
	for i, shape := range order.Cluster.Models[order.Nodes].Shapes {
		t.Fleet = append(t.Fleet, venue.Site.Node(order.NodeName(i), shape.On))
	}
	t.outcome.Trial = results.Trial{Scenario: order.Scenario, Variant: order.Variant.Name, Nodes: len(t.Fleet)}
	workload := placement.NewWorkload(t.Given())
	t.forecast, t.spansShards = workload.Predict(t.Fleet), venue.Sharded && workload.SpansNodes()
	t.Driver, err = venue.Site.Open(ctx, order.Scenario+"/"+order.Variant.Name)
	return t, err
}

// ending is the panic that ends a trial. With no error, it is skipped.
type ending struct{ err error }

// Run returns what was found, also if the trial failed after it had measured.
func (t *T) Run() (_ Outcome, err error) {
	func() {
		defer func() {
			if caught := recover(); caught != nil {
				end, is := caught.(ending)
				if !is { // The cluster must still be taken down, and Go's own exit code means wrong usage.
					end.err = fmt.Errorf("a bug in rollcall: %v\n%s", caught, debug.Stack())
				}
				err = end.err
			}
		}()
		for _, c := range t.order.Variant.Requires {
			if !t.Mapping.Can(c) {
				t.Skip("the subject lacks the capability %s", c)
			}
		}
		t.order.Variant.Run(t)
		if !slices.Contains(t.flaws, stalled) {
			t.awaitStatus()
		}
		t.takeRequests()
		t.reportPending()
	}()
	t.judge()
	return t.outcome, err
}

// awaitStatus gives the subject the chance to put each status right by itself, and then after a poke.
func (t *T) awaitStatus() {
	t.enter("waiting for the status")
	_, unprompted := t.Until(t.Patience(), t.Misreported)
	poked, err := t.Conclude(t.ctx, t.Patience())
	t.Must(err)
	if poked && !unprompted {
		t.Flaw(staleStatus)
	}
}

// judge marks every figure if the history breaks an invariant.
func (t *T) judge() {
	t.enter("judging the history")
	h := t.History()
	if t.testbed.Tap != nil {
		h.AddRequests(t.requests, t.testbed.Scope(t.Namespace))
	}
	t.outcome.History, t.outcome.Evidence = h, judge.Trial(h, t.testbed.Profile.KnownDeviations)
	if len(t.outcome.Figures) > 0 {
		t.Report(Cost("invariants_broken", stats.Count), float64(len(t.outcome.Unexcused())))
		t.Report(Fact("harness_memory", stats.Bytes), float64(meter.OwnPeak()+t.fleetMemory))
	}
	for _, invariant := range t.outcome.Unexcused() {
		t.Flaw(invariant)
	}
	for i := range t.outcome.Figures {
		t.outcome.Figures[i].Flaws, t.outcome.Figures[i].FlawedRepeats = t.flaws, min(1, len(t.flaws))
	}
}

// Must ends the trial if there is an error.
func (t *T) Must(err error) {
	if err != nil {
		panic(ending{err})
	}
}

// Skip ends a trial that makes no sense here.
func (t *T) Skip(format string, args ...any) {
	t.outcome.Figures, t.outcome.Rollouts = nil, nil
	t.outcome.Skipped = fmt.Sprintf(format, args...)
	panic(ending{})
}

// Context ends with the run.
func (t *T) Context() context.Context { return t.ctx }

// Phase says what the trial is doing. Any goroutine may ask.
func (t *T) Phase() string { return *t.phase.Load() }

func (t *T) enter(phase string) { t.phase.Store(&phase) }

// Events is how many a stream should have that needs a node for each, and leaves half of the nodes alone.
func (t *T) Events() int { return max(1, min(t.order.Events, len(t.Fleet)/2)) }

// Scheduled reports whether the real scheduler binds the pods.
func (t *T) Scheduled() bool { return t.testbed.Scheduler || t.spansShards }

// Patience is how long the subject may make no headway.
func (t *T) Patience() time.Duration {
	// A client with a rate limit may send a whole batch before any of it shows as progress.
	limited := 500 * time.Second / time.Duration(cmp.Or(t.testbed.Profile.QPS, 20))
	return 10*time.Second + limited + time.Duration(len(t.Fleet))*2*time.Millisecond
}

// Until returns when left came to 0, or when it gave up and false.
func (t *T) Until(patience time.Duration, left func(*census.Census) int) (at time.Time, reached bool) {
	at, err := t.Await(t.ctx, patience, left)
	if !errors.Is(err, bulk.ErrStalled) {
		t.Must(err)
	}
	return at, err == nil
}

// Pause lets time pass that is part of what is simulated or measured.
func (t *T) Pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-t.ctx.Done():
		t.Must(context.Cause(t.ctx))
	}
}

// Restart kills the subject, lets something happen, and starts it again. It returns when it began to do that.
func (t *T) Restart(meanwhile func()) time.Time {
	t.carried, _ = t.subjectCPU()
	t.testbed.Replicas.KillAll()
	t.Narrate(history.Stimulus{Text: "kills the subject", Restarts: true})
	meanwhile()
	began := time.Now()
	t.Must(t.testbed.Replicas.Start(t.ctx, launch.Replica{}))
	return began
}
