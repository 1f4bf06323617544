package trial

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/bench/internal/crowd"
	"github.com/rollcall/rollcall/bench/internal/shards"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/judge"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sim/placement"
	"github.com/rollcall/rollcall/results"
)

// T is the state of one trial. A method that fails ends the trial with a panic, which Run recovers, so call such methods only
// from the variant's own goroutine.
type T struct {
	*bulk.Driver
	// Nodes is the desired state of the simulated nodes, which ApplyNodes writes. A nil entry is a node that doesn't exist.
	Nodes    []*corev1.Node
	Timeouts Timeouts

	ctx     context.Context
	testbed *Testbed
	params  Params
	// background counts the calls of Go, whose context is backgroundCtx.
	background    sync.WaitGroup
	backgroundCtx context.Context
	// random has the same seed for every subject.
	random         *rand.Rand
	outcome        Outcome
	invalidReasons []string
	phase          atomic.Pointer[string]
	// forecast predicts the workload's Pending pods on the initial Nodes.
	forecast *placement.Forecast
	// binding has the option that makes the fleet bind the pods, unless kube-scheduler does.
	binding []objects.DaemonSetOption
	idle    idleRate
	// earlierCPU is the CPU time of the subject's processes before its last restart.
	earlierCPU  time.Duration
	fleetMemory uint64
	// requests holds the subject's writes, and its reads in the trial's namespace.
	requests []history.Event
}

// New creates a trial and its namespace. The caller must close the trial's Driver.
func New(ctx context.Context, testbed *Testbed, params Params) (_ *T, err error) {
	t := &T{ctx: ctx, testbed: testbed, params: params, random: rand.New(rand.NewPCG(1, 2))}
	t.setPhase("starting")
	for i, shape := range params.Miniature.Models[params.Nodes].Shapes {
		t.Nodes = append(t.Nodes, testbed.Bulk.NewNode(shards.NodeName(testbed.Name, i, params.Nodes, testbed.Shards), shape.ApplyTo))
	}
	t.outcome.Trial = results.Trial{Scenario: params.Scenario, Variant: params.Variant.Name, Nodes: len(t.Nodes)}
	workload := placement.NewWorkload(params.Miniature.DaemonSets)
	t.forecast = workload.Predict(t.Nodes)
	// A shard knows only its own nodes, so it can't schedule pods whose rules depend on other nodes.
	realScheduler := testbed.RealScheduler || testbed.Shards > 1 && workload.SpansNodes()
	if !realScheduler {
		t.binding = []objects.DaemonSetOption{bulk.BoundByFleet()}
	}
	t.Timeouts = newTimeouts(len(t.Nodes), testbed.Profile.QPS, realScheduler)
	t.Driver, err = testbed.Bulk.NewDriver(ctx, params.Scenario+"/"+params.Variant.Name)
	return t, err
}

// abort is the panic value that ends a trial early. err is nil for a skipped trial.
type abort struct{ err error }

// Run runs the variant and checks its history. If the trial fails, the outcome still has what was measured until then.
func (t *T) Run() (Outcome, error) {
	err := t.runVariant()
	t.setPhase("checking the invariants")
	t.outcome.History = t.History()
	if t.testbed.Tap != nil {
		t.outcome.History.AddRequests(t.requests, t.testbed.Scope(t.Namespace))
	}
	t.outcome.Evidence = judge.TrialEvidence(t.outcome.History, t.testbed.Profile.KnownDeviations)
	t.finishReport(t.outcome.Unexcused())
	return t.outcome, err
}

func (t *T) runVariant() (err error) {
	defer func() {
		caught := recover()
		if aborted, ok := caught.(abort); ok {
			err = aborted.err
		} else if caught != nil { // A crash would leave the cluster running, and Go's exit code 2 means wrong usage here.
			err = fmt.Errorf("a bug in rollcall: %v\n%s", caught, debug.Stack())
		}
	}()
	backgroundCtx, stopBackground := context.WithCancel(t.ctx)
	t.backgroundCtx = backgroundCtx
	defer t.background.Wait()
	defer stopBackground()
	for _, capability := range t.params.Variant.Requires {
		if !t.Mapping.HasCapability(capability) {
			t.Skip("the subject lacks the capability %s", capability)
		}
	}
	if t.params.Variant.Crowd != crowd.None && !t.testbed.Can.Configurable {
		t.Skip("its %d pods need a local cluster", crowd.Size)
	}
	t.params.Variant.Run(t)
	if !slices.Contains(t.invalidReasons, Stalled) {
		t.waitForStatus()
	}
	t.takeRequests()
	for _, ds := range t.params.Miniature.DaemonSets {
		for _, pending := range t.PendingPods(ds.Name) {
			t.outcome.Pending = append(t.outcome.Pending, pending)
			t.Warn(pending.String())
		}
	}
	return nil
}

// waitForStatus waits until every status is correct. If that takes a forced resync, the measurements are invalid.
func (t *T) waitForStatus() {
	t.setPhase("waiting for the status")
	_, correct := t.WaitFor(t.Timeouts.Progress, t.StatusErrors)
	resynced, err := t.RecordClosingBarrier(t.ctx, t.Timeouts.Progress)
	t.Must(err)
	if resynced && !correct {
		t.MarkInvalid(staleStatus)
	}
}

// Must fails the trial, and with it the run, if err is not nil.
func (t *T) Must(err error) {
	if err != nil {
		panic(abort{err})
	}
}

// Skip ends a trial that can't measure anything in this run, and discards its metrics.
func (t *T) Skip(format string, args ...any) {
	t.outcome.Benchmarks, t.outcome.Rollouts = nil, nil
	t.outcome.Skipped = fmt.Sprintf(format, args...)
	panic(abort{})
}

// Context returns the context to pass to the Driver's methods.
func (t *T) Context() context.Context { return t.ctx }

// Phase describes what the trial is doing. It is safe to call from any goroutine.
func (t *T) Phase() string { return *t.phase.Load() }

func (t *T) setPhase(phase string) { t.phase.Store(&phase) }
