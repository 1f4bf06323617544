// Package explore plays generated scenarios against a subject, judges them by the invariants and the model, and shrinks
// each failing scenario to its cause. docs/explore.md describes it for users.
//
// Search and Replay run in the coordinator, and hand each scenario to a worker as a generated spec.
// The code that runs in the worker is in play.go, steps.go, faults.go, state.go and observed.go.
package explore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/internal/sys/terminal"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/coordinator"
)

const (
	// shrinkOvertime is how long shrinking may continue after the last scenario has been generated.
	shrinkOvertime = 2 * time.Minute
	// shrinkers is how many occurrences are shrunk at once.
	shrinkers = 3
	// sharedPerExclusive is how many ordinary scenarios are generated for each that needs a subject of its own,
	// unless a second cluster keeps those from blocking all others.
	sharedPerExclusive = 25
	maxKeptErrors      = 5
)

// Search explores with generated scenarios.
type Search struct {
	Seed     uint64
	Duration time.Duration
	// FailFast ends the search at the first finding that isn't a known deviation.
	FailFast bool
	Progress io.Writer
}

// explorer is the state of a running Search.
type explorer struct {
	Search
	*runner
	task     *progress.Task
	started  time.Time
	cancel   context.CancelFunc
	steering steering

	// mu guards the fields below, and changed is signalled after each update of them.
	mu                 sync.Mutex
	changed            *sync.Cond
	generating         bool
	scenarios, errored int
	// firstErrors holds the first attempts that gave no verdict.
	firstErrors []*attempt
	// backlog holds the occurrences that wait for a shrinker, and shrinking the symptoms that are being shrunk.
	backlog   []*occurrence
	shrinking []symptom
	defects   []*defect
	// unconfirmed lists the scenario files of the occurrences that were not reproduced.
	unconfirmed []string
	writeErr    error
}

// Run searches in a session, and puts the findings into the session's report.
func (search Search) Run(ctx context.Context, session *coordinator.Session) error {
	searchCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	e := &explorer{Search: search, runner: &runner{Session: session}, started: time.Now(), cancel: cancel, generating: true}
	e.changed = sync.NewCond(&e.mu)
	e.task = progress.Begin(e.Progress, "Exploring for %v with the seed %d", e.Duration, e.Seed)
	generateCtx, stopGenerating := e.Clock.WithTimeout(searchCtx, e.Duration)
	defer stopGenerating()
	shrinkCtx, stopShrinking := e.Clock.WithTimeout(searchCtx, e.Duration+shrinkOvertime)
	defer stopShrinking()

	var shrinking sync.WaitGroup
	for range shrinkers {
		shrinking.Go(func() { e.drainBacklog(searchCtx, shrinkCtx) })
	}
	e.generate(searchCtx, generateCtx)
	e.update(func() { e.generating = false })
	shrinking.Wait()
	err := cmp.Or(context.Cause(ctx), e.writeErr, e.checkErrorRate())
	e.task.End(err)
	// If the run had to stop, one of the scenarios that were running may have crashed the subject.
	for i, s := range e.interrupted {
		err = errors.Join(err, e.writeScenario(scenarioFile(coordinator.UnconfirmedDir, fmt.Sprintf("under-way-%d", i+1)), s))
	}
	return errors.Join(err, e.report(), e.removeAttemptFiles(e.firstErrors...))
}

// update changes the state under the lock, shows the progress, and wakes the goroutines that wait for a change.
func (e *explorer) update(change func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change()
	e.task.SetDetail("%s, %s, %d to shrink",
		spelling.Plural(e.scenarios, "scenario"), spelling.Plural(len(e.defects), "finding"), len(e.backlog)+len(e.shrinking))
	e.changed.Broadcast()
}

// generate keeps every slot busy with new scenarios until generateCtx ends. Scenarios that have begun run until ctx ends.
func (e *explorer) generate(ctx, generateCtx context.Context) {
	play := func(number uint64, ownSubject bool) {
		if generateCtx.Err() != nil {
			return
		}
		if a := e.playNext(ctx, number, ownSubject); a != nil {
			e.update(func() { e.recordAttempt(a) })
		}
	}
	var shared, exclusive atomic.Uint64
	var slots sync.WaitGroup
	if e.Covered {
		slots.Go(func() { e.followCoverage(generateCtx) })
	}
	for slot := range e.Parallel {
		slots.Go(func() {
			for generateCtx.Err() == nil {
				e.yieldToShrinkers(slot)
				number := shared.Add(1)
				play(number, false)
				if number%sharedPerExclusive == 0 && !e.SecondCluster {
					play(exclusive.Add(1), true)
				}
			}
		})
	}
	for e.SecondCluster && generateCtx.Err() == nil {
		e.yieldToShrinkers(0)
		play(exclusive.Add(1), true)
	}
	slots.Wait()
}

// yieldToShrinkers blocks most slots while a shrinker works, since each of its rounds must wait for the previous one.
// Under FailFast it blocks all slots, since the shrinker may be about to end the search.
func (e *explorer) yieldToShrinkers(slot int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for len(e.shrinking) > 0 && (e.FailFast || slot > e.Parallel/3) {
		e.changed.Wait()
	}
}

// recordAttempt counts a generated scenario, and adds the occurrences that no defect explains to the backlog.
func (e *explorer) recordAttempt(a *attempt) {
	e.scenarios++
	if a.Outcome == results.Error {
		e.errored++
		if len(e.firstErrors) < maxKeptErrors {
			e.firstErrors = append(e.firstErrors, a)
		}
	}
	for _, o := range a.occurrences() {
		// A second cause could hide behind the features of the first, so a few explained occurrences are shrunk as well.
		if d := e.explanation(o); d == nil || slices.Contains([]int{5, 25, 125}, d.seen+1) {
			e.backlog = append(e.backlog, o)
		} else {
			d.seen++
		}
	}
}

// explanation returns the first defect that explains an occurrence, or nil.
func (e *explorer) explanation(o *occurrence) *defect {
	if i := slices.IndexFunc(e.defects, func(d *defect) bool { return d.explains(o) }); i >= 0 {
		return e.defects[i]
	}
	return nil
}

// rank orders the backlog, lowest first: new symptoms, then other unexplained occurrences, then explained ones. In the first
// two groups small scenarios come first, and those that need a subject of their own last.
func (e *explorer) rank(o *occurrence) int {
	if e.explanation(o) != nil {
		return 1 << 30
	}
	rank := o.cause.Size()
	if o.cause.NeedsOwnSubject() {
		rank += 1 << 28
	}
	if slices.ContainsFunc(e.defects, func(d *defect) bool { return d.symptom == o.symptom }) {
		rank += 1 << 29
	}
	return rank
}

// nextToShrink waits for an occurrence whose symptom isn't being shrunk, and takes it from the backlog. It returns nil once none can come.
func (e *explorer) nextToShrink() *occurrence {
	e.mu.Lock()
	defer e.mu.Unlock()
	for e.generating || len(e.backlog) > 0 {
		slices.SortStableFunc(e.backlog, func(a, b *occurrence) int { return cmp.Compare(e.rank(a), e.rank(b)) })
		for i, o := range e.backlog {
			if !slices.Contains(e.shrinking, o.symptom) {
				e.backlog = slices.Delete(e.backlog, i, i+1)
				e.shrinking = append(e.shrinking, o.symptom)
				return o
			}
		}
		e.changed.Wait()
	}
	return nil
}

// drainBacklog shrinks and confirms occurrences. After shrinkCtx has ended it still confirms them, so that none is lost.
func (e *explorer) drainBacklog(ctx, shrinkCtx context.Context) {
	for o := e.nextToShrink(); o != nil; o = e.nextToShrink() {
		d := &defect{}
		if ctx.Err() == nil {
			d = e.investigate(ctx, shrinkCtx, o)
		}
		e.update(func() {
			e.shrinking = slices.DeleteFunc(e.shrinking, func(s symptom) bool { return s == o.symptom })
			switch explained := e.explanation(o); {
			case d.reproduced == 0 && explained != nil:
				explained.seen++
			case d.reproduced == 0 && ctx.Err() != nil:
				e.saveUnconfirmed(o, "not tried")
			case d.reproduced > 0 || d.proven():
				e.recordDefect(d)
			default:
				e.saveUnconfirmed(o, "never")
			}
		})
	}
}

// investigate shrinks an occurrence and tries to reproduce the result. The smallest scenario may have shown the symptom
// by chance, so it falls back on the two before it, and then on the original.
func (e *explorer) investigate(ctx, shrinkCtx context.Context, original *occurrence) *defect {
	s := shrinker{want: original.symptom, play: e.play, parallel: max(1, e.Parallel/2), rejected: map[string]bool{}}
	path := s.shrink(shrinkCtx, original)
	d := &defect{reproduction: reproduction{occurrence: path[len(path)-1]}, seen: 1}
	for _, o := range slices.Backward(slices.Concat(path[:1], path[max(1, len(path)-3):])) {
		r := e.confirm(ctx, o)
		if r.reproduced > 0 {
			d.reproduction = r
			break
		}
		d.tried = cmp.Or(d.tried, r.tried)
	}
	d.like, d.deviation = recognise(d.symptom, d.cause, e.Profile.KnownDeviations)
	d.foundAfter = e.Clock.Since(e.started).Round(time.Second)
	return d
}

// recordDefect adds a defect or merges it into one with the same cause, drops what is explained from the backlog, and updates the report.
func (e *explorer) recordDefect(d *defect) {
	if i := slices.IndexFunc(e.defects, d.sameCause); i >= 0 {
		e.defects[i].merge(d)
	} else {
		e.addDefect(d)
	}
	e.backlog = slices.DeleteFunc(e.backlog, func(o *occurrence) bool {
		explained := e.explanation(o)
		if explained != nil {
			explained.seen++
		}
		return explained != nil
	})
	err := e.report()
	e.writeErr = cmp.Or(e.writeErr, err)
}

// addDefect gives a new defect a unique name, and announces it.
func (e *explorer) addDefect(d *defect) {
	d.name = d.title()
	for n := 2; slices.ContainsFunc(e.defects, func(other *defect) bool { return other.name == d.name }); n++ {
		d.name = fmt.Sprintf("%s-%d", d.title(), n)
	}
	e.defects = append(e.defects, d)
	line := fmt.Sprintf("  found %s, in %s", d.name, spelling.Plural(len(d.cause.Steps), "step"))
	if d.deviation != "" {
		line += ", known as " + d.like
	} else if e.FailFast {
		e.cancel()
	}
	e.task.Println(terminal.Sanitize(line))
}

// checkErrorRate keeps a search that could judge almost nothing from passing.
func (e *explorer) checkErrorRate() error {
	switch {
	case e.scenarios == 0:
		return errors.New("no scenario was played to its end; give --duration more time")
	case e.errored > 1+e.scenarios/10 || e.errored == e.scenarios:
		return fmt.Errorf("%d of %d scenarios ended in error, the first with: %s", e.errored, e.scenarios, e.firstErrors[0].Reason)
	}
	return nil
}
