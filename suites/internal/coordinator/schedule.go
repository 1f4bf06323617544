package coordinator

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/rollcall/rollcall/internal/progress"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// startOrder puts first the specs that need an empty cluster, and last those that will wait for silence. Within a
// phase, specs with long timers go first, so that the run doesn't end on them.
func startOrder(a, b planned) int {
	phases := []harness.Phase{harness.Alone, harness.Shared, harness.Timed, harness.Quiet}
	return cmp.Or(cmp.Compare(slices.Index(phases, a.Phase), slices.Index(phases, b.Phase)), cmp.Compare(b.Timers, a.Timers))
}

func (r *run) runSpecs(ctx context.Context) error {
	queue := slices.DeleteFunc(slices.Clone(r.specs), func(p planned) bool { return p.skip != "" })
	slices.SortStableFunc(queue, startOrder)
	turns := newTurns(r.report.Settings.Parallel, r.leases.names)
	tracker := &tracker{step: progress.Begin(r.options.Progress, "Running %s", plural(len(queue), "spec")), total: len(queue), run: r}

	var working sync.WaitGroup
	for number := 1; len(queue) > 0; number++ {
		i, turn, err := turns.take(ctx, queue)
		if err != nil {
			break
		}
		spec := queue[i]
		queue = slices.Delete(queue, i, i+1)
		working.Go(func() {
			defer turn.end()
			outcome := r.work(ctx, spec.Spec, number, turn)
			if err := r.leases.restore(ctx, r.client, turn.kubelets); err != nil {
				r.abort(err)
			}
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
	turns.allTaken()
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
