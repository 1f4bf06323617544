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
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// startOrder compares specs by when they start: first those that need an empty cluster, and last those that wait for a quiet
// period or disrupt the subject. Within a phase, specs with long timers go first, so that the run doesn't end on them.
func startOrder(a, b planned) int {
	phases := []harness.Phase{harness.Serial, harness.Parallel, harness.SharedQuiet, harness.Quiet, harness.Disruptive}
	if a.Phase == harness.Disruptive && b.Phase == a.Phase {
		return 0
	}
	return cmp.Or(cmp.Compare(slices.Index(phases, a.Phase), slices.Index(phases, b.Phase)), cmp.Compare(b.ExtraTimeout, a.ExtraTimeout))
}

// worthSecondTestbed is how many disruptive specs, and how many others, it takes for a second cluster to save time.
const worthSecondTestbed = 5

// runSpecs runs the selected specs that have no outcome yet.
func (b *testbed) runSpecs(ctx context.Context) error {
	queue := slices.DeleteFunc(slices.Clone(b.specs), func(p planned) bool { return p.skip != "" || b.recorded[p.ID] })
	if len(queue) == 0 {
		return nil
	}
	slices.SortStableFunc(queue, startOrder)
	tracker := &tracker{options: b.options, total: len(queue)}
	tracker.task = progress.Begin(b.options.Progress, "Running %s", spelling.Plural(len(queue), "spec"))
	firstSerial := slices.IndexFunc(queue, func(p planned) bool { return b.options.Debug || p.Phase == harness.Disruptive })
	if firstSerial < 0 {
		firstSerial = len(queue)
	}
	parallel, serial := queue[:firstSerial], queue[firstSerial:]
	useSecond := b.allowsSecondTestbed() && min(len(parallel), len(serial)) >= worthSecondTestbed

	var onSecond sync.WaitGroup
	wait := b.startSpecs(ctx, parallel, tracker)
	if useSecond {
		onSecond.Go(func() {
			if second := b.second(); second != nil {
				second.runSerially(ctx, serial, tracker)
			}
		})
	}
	wait()
	if ctx.Err() == nil && !b.options.Debug { // A restart of the subject would lose its metrics.
		b.saveMetrics(ctx)
	}
	if !useSecond {
		b.runSerially(ctx, serial, tracker)
	}
	onSecond.Wait()
	tracker.task.End(context.Cause(ctx))
	return context.Cause(ctx)
}

func (b *testbed) runSerially(ctx context.Context, specs []planned, tracker *tracker) {
	for _, spec := range specs {
		wait := b.startSpecs(ctx, []planned{spec}, tracker)
		wait()
	}
}

// startSpecs starts each spec as soon as there is a slot for it, and returns once the last has started.
func (b *testbed) startSpecs(ctx context.Context, specs []planned, tracker *tracker) (wait func()) {
	slots := newSlots(b.parallel, b.Cluster.Kubelets())
	var running sync.WaitGroup
	for queue := slices.Clone(specs); len(queue) > 0; {
		i, slot, err := slots.acquire(ctx, queue)
		if err != nil {
			break
		}
		spec := queue[i]
		queue = slices.Delete(queue, i, i+1)
		running.Go(func() {
			defer slot.release()
			b.runSpec(ctx, spec.Spec, slot, tracker)
		})
	}
	slots.markAllStarted()
	return running.Wait
}

func (b *testbed) runSpec(ctx context.Context, spec harness.Spec, slot *slot, tracker *tracker) {
	if b.options.Debug {
		tracker.task.SetDetail("%s", spec.ID)
	}
	outcome := b.runWorker(ctx, spec, slot, generated{})
	if err := b.kubelets.restore(ctx, b.Client, slot.kubelets); err != nil {
		b.Attempt.Abort(err)
	}
	if b.Attempt.Paused() || ctx.Err() != nil { // The outcome of a spec whose run is ending means nothing.
		return
	}
	b.Attempt.MarkProgress()
	recorded := b.record(spec, outcome)
	tracker.finished(recorded)
	if b.options.Debug && outcome.Outcome != results.Pass {
		line := fmt.Sprintf("      its objects stay in the namespace %s, and are saved in %s", outcome.assignment.Namespace, outcome.assignment.ObjectsFile)
		tracker.task.Println(terminal.Sanitize(line))
	}
	switch {
	case b.options.StopAt != nil && b.options.StopAt(recorded):
		b.Attempt.Abort(fmt.Errorf("%w after %s", testenv.ErrFailedFast, spec.ID))
	case spec.Phase == harness.Disruptive:
		if err := b.undoDisruption(ctx, outcome.Outcome != results.Pass); err != nil {
			b.Attempt.Abort(err)
		}
	case outcome.Unresponsive && outcome.Outcome == results.Fail:
		b.Attempt.Abort(b.Unresponsive("stopped reconciling", outcome.Evidence[0].Message))
	}
}
