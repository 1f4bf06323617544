package coordinator

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rollcall/rollcall/internal/oracle/judge"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/terminal"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// An incident is a subject that loops, or stops answering. It fails the spec that causes it, and no other: the specs that shared the
// subject then are stopped, and run again once it has been restarted.

const (
	// maxRestarts is how many incidents the main copy may have before the run stops.
	maxRestarts = 20
	// spareObjects is how many revisions, or other objects of one kind, a spec may need. A scenario may need one for each step.
	spareObjects, spareObjectsInScenario = 40, 140
)

// shift is the time from one start of the main copy to its next incident.
type shift struct {
	// ctx ends at the incident.
	ctx    context.Context
	cancel context.CancelFunc
	// specs counts those that have begun in the shift.
	specs atomic.Int32

	mu sync.Mutex
	// incident is "" until there is one. blamed is true once a spec has failed for it.
	incident string
	blamed   bool
	// interrupted is the specs that have to run again.
	interrupted []planned
}

func (b *testbed) beginShift(ctx context.Context) {
	b.shift = &shift{}
	b.shift.ctx, b.shift.cancel = context.WithCancel(ctx)
}

// canRestartSubject is false if the subject is someone else's to start, or is being debugged.
func (b *testbed) canRestartSubject() bool { return b.Can.Dedicated && !b.options.Debug }

func (s *shift) over() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.incident != ""
}

// end stops the shift's specs, and tells the user of the incident, unless there has been one already.
func (s *shift) end(tracker *tracker, incident string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.incident == "" {
		s.incident = judge.ShortenNames(incident)
		tracker.task.Println(terminal.Sanitize("note: " + s.incident + "; it is restarted, and the specs that shared it run again"))
		s.cancel()
	}
}

// settle reports whether an outcome on the main copy stands. If not, the spec has to run again. Any spec may be the first to notice that
// the subject has stopped, so that counts only against one that has had the subject to itself since its start, or has disrupted it.
func (s *shift) settle(spec planned, o outcome, tracker *tracker) (stands bool) {
	disrupted := o.Disrupted && o.Stalled
	if (o.Stalled || o.Runaway) && !disrupted {
		s.end(tracker, o.failure()+", in "+spec.ID)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case o.loop != nil, o.Runaway, o.Stalled && s.specs.Load() == 1:
		s.blamed = s.incident != ""
	case s.incident != "" && o.Outcome != results.Pass:
		s.interrupted = append(s.interrupted, spec)
		return false
	}
	return true
}

// attributeIncident gives an outcome its cause, and turns that of a spec which was stopped for a loop into a failure.
func (o *outcome) attributeIncident() {
	o.Stalled, o.Runaway = o.Stalled && o.Outcome == results.Fail, o.Runaway && o.Outcome == results.Fail
	switch {
	case o.loop != nil:
		evidence := results.Evidence{General: true, Message: judge.ShortenNames("the subject " + o.loop.String())}
		if len(o.Timeline) > 0 {
			evidence.Seconds = o.Timeline[len(o.Timeline)-1].Seconds
		}
		o.Outcome, o.Reason, o.Evidence = results.Fail, "", slices.Insert(o.Evidence, 0, evidence)
		o.cause = "the subject loops over " + string(o.loop.Resource)
	case o.Runaway:
		o.cause = "the subject loops over pods"
		o.Evidence[o.failureIndex()].General = true
	case o.Stalled:
		o.cause = "the subject stops answering"
		o.Evidence[o.failureIndex()].General = !o.Disrupted
	}
}

// failureIndex returns where the assertion that a spec has failed is in its evidence.
func (o *outcome) failureIndex() int {
	return max(0, slices.IndexFunc(o.Evidence, func(e results.Evidence) bool { return e.Invariant == "" }))
}

func (o *outcome) failure() string { return o.Evidence[o.failureIndex()].Message }

// watchForLoops has the tap watch the job's namespaces, if the job asks for that. stop returns the loop that it has seen, or nil.
func (s *service) watchForLoops(stopSpec func()) (stop func() *tap.Loop) {
	// A disruptive spec has no bystanders. With its watch held back, a correct subject may restore without end what the garbage collector removes.
	if s.onLoop == nil || !s.testbed.canRestartSubject() || s.spec.Phase == harness.Disruptive {
		return func() *tap.Loop { return nil }
	}
	spare := spareObjects
	if s.spec.Generated {
		spare = spareObjectsInScenario
	}
	var seen *tap.Loop
	stopWatching := s.subject.Tap.WatchForLoops(s.assignment.Namespaces(), spare, func(loop tap.Loop) {
		seen = &loop
		s.onLoop(loop)
		stopSpec()
	})
	return func() *tap.Loop {
		stopWatching()
		return seen
	}
}

// recoverFromIncident restarts the main copy if its shift is over, and sees to it that the incident counts. No spec may be running on it.
func (b *testbed) recoverFromIncident(ctx context.Context, tracker *tracker) {
	ended := b.shift
	if !ended.over() || ctx.Err() != nil {
		return
	}
	if err := b.restartAfter(ctx, ended.incident); err != nil {
		b.Attempt.Abort(err)
		return
	}
	// One at a time, the specs show which of them stops the subject. Once that is known, the others can run side by side again.
	blamed := ended.blamed
	for _, spec := range ended.interrupted {
		if blamed {
			return
		}
		restarts := b.restarts
		b.runSerially(ctx, []planned{spec}, tracker)
		blamed = b.restarts > restarts
	}
	if !blamed && ctx.Err() == nil {
		ids := lists.Map(ended.interrupted, func(p planned) string { return p.ID })
		message := fmt.Sprintf("%s; none of the specs that were running makes it do so alone: %s", ended.incident, strings.Join(ids, ", "))
		if err := b.run.Update(func(r *results.Report) {
			r.AddEvidence(results.Evidence{Invariant: results.KeepsAnswering, Message: message})
		}); err != nil {
			b.Attempt.Abort(err)
		}
	}
}

func (b *testbed) restartAfter(ctx context.Context, incident string) error {
	b.restarts++
	if b.restarts > maxRestarts {
		return b.Unresponsive(fmt.Sprintf("has been restarted %d times, and still doesn't keep working", maxRestarts), incident)
	}
	b.beginShift(ctx)
	if err := b.undoDisruption(ctx, true); err != nil {
		return err
	}
	return b.runCanary(ctx, progress.Silent())
}
