package coordinator

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/rollcall/rollcall/internal/progress"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// startOrder puts first the specs that need an empty cluster, and last those that will wait for silence. Within a
// phase, specs with long timers go first, so that the run doesn't end on them.
func startOrder(a, b planned) int {
	phases := []harness.Phase{harness.Alone, harness.Shared, harness.Quiet}
	return cmp.Or(cmp.Compare(slices.Index(phases, a.Phase), slices.Index(phases, b.Phase)), cmp.Compare(b.Timers, a.Timers))
}

// turns decides who is active. A spec holds one seat, or all of them to be alone.
type turns struct {
	seats *semaphore.Weighted
	all   int64
	// started is closed once every spec has had a seat.
	started chan struct{}
}

// turn is the seats that one spec holds.
type turn struct {
	*turns
	mu   sync.Mutex
	held int64
}

func (ts *turns) take(ctx context.Context, phase harness.Phase) (*turn, error) {
	t := &turn{turns: ts, held: 1}
	if phase == harness.Alone {
		t.held = ts.all
	}
	return t, ts.seats.Acquire(ctx, t.held)
}

// silence gives up the spec's seat, so that the others can set up too, and then waits for all seats.
func (t *turn) silence(ctx context.Context) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.held == t.all { // Nothing else is active, and nothing can start.
		return nil
	}
	t.seats.Release(t.held)
	t.held = 0
	select {
	case <-t.started:
	case <-ctx.Done():
	}
	if err := t.seats.Acquire(ctx, t.all); err != nil {
		return err
	}
	t.held = t.all
	return nil
}

// end follows the end of the context that silence was given.
func (t *turn) end() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.seats.Release(t.held)
	t.held = 0
}

func (r *run) runSpecs(ctx context.Context) error {
	queue := slices.DeleteFunc(slices.Clone(r.specs), func(p planned) bool { return p.skip != "" })
	slices.SortStableFunc(queue, startOrder)
	seats := int64(r.report.Settings.Parallel)
	ts := &turns{seats: semaphore.NewWeighted(seats), all: seats, started: make(chan struct{})}
	tracker := &tracker{step: progress.Begin(r.options.Progress, "Running %s", plural(len(queue), "spec")), total: len(queue), run: r}

	var working sync.WaitGroup
	for i, spec := range queue {
		turn, err := ts.take(ctx, spec.Phase)
		if err != nil {
			break
		}
		working.Go(func() {
			defer turn.end()
			own, cancel := context.WithCancel(ctx)
			defer cancel()
			outcome := r.work(own, spec.Spec, i+1, func() error { return turn.silence(own) })
			// What a spec makes of a run that is collapsing around it says nothing.
			if ctx.Err() != nil {
				return
			}
			tracker.finished(r.record(spec.Spec, outcome))
			if outcome.Unresponsive && outcome.Outcome == results.Fail {
				r.abort(r.unresponsive("stopped reconciling", outcome.Evidence))
			}
		})
	}
	close(ts.started)
	working.Wait()
	tracker.step.End(context.Cause(ctx))
	return context.Cause(ctx)
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
