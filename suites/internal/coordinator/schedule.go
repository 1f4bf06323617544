package coordinator

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/internal/sys/lists"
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

// longestFirst is startOrder where specs have copies of their own, and so need not be kept to phases.
func longestFirst(a, b planned) int {
	rank := func(p planned) int {
		switch {
		case p.Phase == harness.Serial:
			return 0
		case p.Slow:
			return 1
		default:
			return 2
		}
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(b.ExtraTimeout, a.ExtraTimeout), cmp.Compare(b.Phase, a.Phase))
}

// worthSecondTestbed is how many disruptive specs, and how many others, it takes for a second cluster to save time.
const worthSecondTestbed = 5

// unfinished returns the selected specs that have no outcome yet, and need no feature gate. No spec may be running.
func (c *coordinator) unfinished() []planned {
	return lists.Filter(c.specs, func(p planned) bool { return p.skip == "" && !c.recorded[p.ID] && p.withGate == nil })
}

// runSpecs runs the selected specs that have no outcome yet.
func (b *testbed) runSpecs(ctx context.Context) error {
	gated := lists.Filter(b.specs, func(p planned) bool { return p.withGate != nil && !b.recorded[p.ID] })
	total := len(b.unfinished()) + len(gated)
	if total == 0 {
		return nil
	}
	copies, err := b.allowedCopies(ctx)
	if err != nil {
		return err
	}
	tracker := &tracker{options: b.options, total: total}
	tracker.task = progress.Begin(b.options.Progress, "Running %s", spelling.Plural(total, "spec"))
	b.runRounds(ctx, copies, tracker)
	if err := b.settleDoubts(ctx, tracker, func() { b.runRounds(ctx, copies, tracker) }); err != nil {
		b.Attempt.Abort(err)
	}
	b.runWithGates(ctx, gated, tracker)
	tracker.task.End(context.Cause(ctx))
	return context.Cause(ctx)
}

// runRounds runs the specs that have no outcome yet, and need no feature gate. That takes one round, and more if some have to start over.
func (b *testbed) runRounds(ctx context.Context, copies int, tracker *tracker) {
	for ctx.Err() == nil && len(b.unfinished()) > 0 {
		if copies > 0 && !b.copies.givenUp.Load() {
			b.runWithCopies(ctx, copies, tracker)
		}
		if !b.shift.over() {
			b.runInPhases(ctx, tracker)
		}
		b.recoverFromIncident(ctx, tracker)
	}
}

// runWithCopies runs specs side by side, with up to the given number on copies of their own. It leaves those that would need a copy after
// copies have been given up, and the disruptive ones that no copy can serve, unless they restart the API server and get a second cluster.
func (b *testbed) runWithCopies(ctx context.Context, copies int, tracker *tracker) {
	unfinished := b.unfinished()
	queue := lists.Filter(unfinished, func(p planned) bool { return p.Phase != harness.Disruptive || canUseCopy(p.Spec) })
	restarting := lists.Filter(unfinished, func(p planned) bool { return p.RestartsAPIServer })
	slices.SortStableFunc(queue, longestFirst)
	b.numberNamespaces(queue)
	if b.restartsOnSecond {
		defer b.startOnSecond(ctx, restarting, tracker)()
	}
	l := limits{active: b.options.mostActive(), shared: b.parallel, copies: copies, spill: b.sharesRateLimit()}
	b.startSpecs(ctx, queue, l, tracker)()
}

// runInPhases runs the specs that have no outcome yet with no further copy of the subject on this cluster, so they take turns.
func (b *testbed) runInPhases(ctx context.Context, tracker *tracker) {
	queue := b.unfinished()
	slices.SortStableFunc(queue, startOrder)
	firstSerial := slices.IndexFunc(queue, func(p planned) bool { return b.options.Debug || p.Phase == harness.Disruptive })
	if firstSerial < 0 {
		firstSerial = len(queue)
	}
	parallel, serial := queue[:firstSerial], queue[firstSerial:]
	useSecond := b.allowsSecondTestbed() && min(len(parallel), len(serial)) >= worthSecondTestbed

	wait := b.startSpecs(ctx, parallel, limits{active: b.parallel, shared: b.parallel}, tracker)
	if useSecond {
		defer b.startOnSecond(ctx, serial, tracker)()
	}
	wait()
	if b.shift.over() {
		return
	}
	if ctx.Err() == nil && !b.options.Debug { // A restart of the subject would lose its metrics.
		b.saveMetrics(ctx)
	}
	if !useSecond {
		b.runSerially(ctx, serial, tracker)
	}
}

// startOnSecond runs specs one after the other on the second testbed, in the background.
func (b *testbed) startOnSecond(ctx context.Context, specs []planned, tracker *tracker) (wait func()) {
	var running sync.WaitGroup
	running.Go(func() {
		if second := b.second(); second != nil {
			second.runSerially(ctx, specs, tracker)
		}
	})
	return running.Wait
}

func (b *testbed) runSerially(ctx context.Context, specs []planned, tracker *tracker) {
	for _, spec := range specs {
		wait := b.startSpecs(ctx, []planned{spec}, limits{active: 1, shared: 1}, tracker)
		wait()
		b.recoverFromIncident(ctx, tracker)
	}
}

// startSpecs starts each spec as soon as there is a slot for it, and returns once the last has started, or the main copy has had an incident.
func (b *testbed) startSpecs(ctx context.Context, specs []planned, l limits, tracker *tracker) (wait func()) {
	slots := newSlots(l, b.Cluster.Kubelets())
	var running sync.WaitGroup
	for queue := slices.Clone(specs); len(queue) > 0; {
		i, slot, err := slots.acquire(b.shift.ctx, queue)
		if err != nil {
			break
		}
		spec := queue[i]
		queue = slices.Delete(queue, i, i+1)
		running.Go(func() {
			defer slot.release()
			b.runSpec(ctx, spec, slot, tracker)
		})
	}
	slots.markAllStarted()
	return running.Wait
}

func (b *testbed) runSpec(ctx context.Context, spec planned, slot *slot, tracker *tracker) {
	if b.options.Debug {
		tracker.task.SetDetail("%s", spec.ID)
	}
	outcome, ran := b.runInSlot(ctx, spec.Spec, slot, tracker)
	if err := b.kubelets.restore(ctx, b.Client, slot.kubelets); err != nil {
		b.Attempt.Abort(err)
	}
	if !ran || b.Attempt.Paused() || ctx.Err() != nil { // The outcome of a spec whose run is ending means nothing.
		return
	}
	outcome.attributeIncident()
	if !slot.ownCopy && b.canRestartSubject() && !b.shift.settle(spec, outcome, tracker) {
		return
	}
	stopsRun := false
	if b.startOvers.grant(spec, outcome) {
		tracker.task.Println(terminal.Sanitize(fmt.Sprintf("note: %s starts over: %s", spec.ID, outcome.Reason)))
	} else {
		stopsRun = b.finishSpec(spec, outcome, tracker)
	}
	switch {
	case stopsRun:
		b.Attempt.Abort(fmt.Errorf("%w after %s", testenv.ErrFailedFast, spec.ID))
	case spec.Phase == harness.Disruptive && slot.ownCopy: // The disruption has ended with the copy.
	case spec.Phase == harness.Disruptive && !b.shift.over():
		if err := b.undoDisruption(ctx, outcome.Outcome != results.Pass); err != nil {
			b.Attempt.Abort(err)
		}
	case outcome.Stalled && b.canRestartSubject(): // Its copy has ended, or is about to be restarted.
	case outcome.Unresponsive && outcome.Outcome == results.Fail:
		b.Attempt.Abort(outcome.subject.Unresponsive("stopped reconciling", outcome.failure()))
	}
}

// finishSpec records and announces an outcome, and reports whether the run is to stop there.
func (b *testbed) finishSpec(spec planned, o outcome, tracker *tracker) (stopsRun bool) {
	b.Attempt.MarkProgress()
	recorded := b.record(spec.Spec, o)
	if !b.mayRunAgain(spec) || !b.doubtful.hold(recorded) {
		tracker.finished(recorded)
	}
	if b.options.Debug && o.Outcome != results.Pass {
		line := fmt.Sprintf("      its objects stay in the namespace %s, and are saved in %s", o.assignment.Namespace, o.assignment.ObjectsFile)
		tracker.task.Println(terminal.Sanitize(line))
	}
	return b.options.StopAt != nil && b.options.StopAt(recorded)
}

// runInSlot runs a spec on the copy of the subject that its slot is for. If there can be no such copy, the spec has not run.
func (b *testbed) runInSlot(ctx context.Context, spec harness.Spec, slot *slot, tracker *tracker) (_ outcome, ran bool) {
	if shift := b.shift; !slot.ownCopy {
		shift.specs.Add(1)
		onLoop := func(loop tap.Loop) { shift.end(tracker, "the subject "+loop.String()+", in "+spec.ID) }
		return b.runOnMainCopy(ctx, job{spec: spec, slot: slot, wanted: shift.ctx, onLoop: onLoop}), true
	}
	if b.copies.givenUp.Load() {
		return outcome{}, false
	}
	o, obstacle, err := b.runOnCopy(ctx, spec, slot)
	if err != nil {
		b.Attempt.Abort(err)
	} else if obstacle != "" && ctx.Err() == nil {
		b.giveUpCopies(obstacle)
	}
	return o, obstacle == "" && err == nil
}
