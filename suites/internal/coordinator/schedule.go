package coordinator

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/internal/sys/terminal"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// startOrder puts first the specs that need an empty cluster, then the others, with those last that will wait for silence or disturb the subject. Within a
// phase, specs with long timers go first, so that the run doesn't end on them.
func startOrder(a, b planned) int {
	phases := []harness.Phase{harness.Alone, harness.Shared, harness.Timed, harness.Quiet, harness.Disruptive}
	if a.Phase == harness.Disruptive && b.Phase == a.Phase {
		return 0
	}
	return cmp.Or(cmp.Compare(slices.Index(phases, a.Phase), slices.Index(phases, b.Phase)), cmp.Compare(b.Timers, a.Timers))
}

func (r *run) runSpecs(ctx context.Context) error {
	queue := slices.DeleteFunc(slices.Clone(r.specs), func(p planned) bool { return p.skip != "" || r.recorded[p.ID] })
	if len(queue) == 0 {
		return nil
	}
	slices.SortStableFunc(queue, startOrder)
	tracker := &tracker{step: progress.Begin(r.options.Progress, "Running %s", spelling.Plural(len(queue), "spec")), total: len(queue), run: r}
	together := slices.IndexFunc(queue, func(p planned) bool { return r.options.Debug || p.Phase == harness.Disruptive })
	if together < 0 {
		together = len(queue)
	}
	inTurn, begun := queue[together:], func() {}
	var apart sync.WaitGroup
	if r.wantsAnnex(together, len(inTurn)) {
		disruptive := inTurn
		inTurn, begun = nil, func() { apart.Go(func() { r.apart().runInTurn(ctx, disruptive, tracker) }) }
	}
	r.runTogether(ctx, slices.Clone(queue[:together]), tracker, begun)
	if ctx.Err() == nil && !r.options.Debug { // A restart of the subject would lose them.
		r.saveMetrics(ctx)
	}
	r.runInTurn(ctx, inTurn, tracker)
	apart.Wait()
	tracker.step.End(context.Cause(ctx))
	return context.Cause(ctx)
}

func (r *run) runInTurn(ctx context.Context, specs []planned, tracker *tracker) {
	for _, spec := range specs {
		r.runTogether(ctx, []planned{spec}, tracker, func() {})
	}
}

// runTogether calls begun once the last spec has started.
func (r *run) runTogether(ctx context.Context, queue []planned, tracker *tracker, begun func()) {
	turns := newTurns(r.report.Settings.Parallel, r.leases.names)
	var working sync.WaitGroup
	for len(queue) > 0 {
		i, turn, err := turns.take(ctx, queue)
		if err != nil {
			break
		}
		spec := queue[i]
		queue = slices.Delete(queue, i, i+1)
		working.Go(func() {
			defer turn.end()
			r.runSpec(ctx, spec.Spec, turn, tracker)
		})
	}
	turns.allTaken()
	begun()
	working.Wait()
}

func (r *run) runSpec(ctx context.Context, spec harness.Spec, turn *turn, tracker *tracker) {
	if r.options.Debug {
		tracker.step.Detail("%s", spec.ID)
	}
	outcome := r.work(ctx, spec, turn, script{})
	if err := r.leases.restore(ctx, r.Client, turn.kubelets); err != nil {
		r.abort(err)
	}
	// What a spec makes of a run that is collapsing around it says nothing.
	if r.attempt.Paused() || ctx.Err() != nil {
		return
	}
	r.attempts.Finished()
	tracker.finished(r.record(spec, outcome))
	if r.options.Debug && outcome.Outcome != results.Pass {
		tracker.step.Println(terminal.Plain(fmt.Sprintf("      its objects stay in the namespace %s, and are saved in %s", outcome.job.Namespace, outcome.job.Objects)))
	}
	switch {
	case spec.Phase == harness.Disruptive:
		if err := r.recover(ctx, outcome.Outcome != results.Pass); err != nil {
			r.abort(err)
		}
	case outcome.Unresponsive && outcome.Outcome == results.Fail:
		r.abort(r.Unresponsive("stopped reconciling", outcome.Evidence[0].Message))
	}
}
