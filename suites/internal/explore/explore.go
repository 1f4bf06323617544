// Package explore plays generated scenarios against a subject, judges them by the invariants and the model, and cuts
// what fails down to its cause.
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
	"github.com/rollcall/rollcall/suites/internal/scenario"
)

const (
	// overtime is how long cutting may go on after the last scenario has been made up.
	overtime = 2 * time.Minute
	// cutters is how many findings are cut down at a time.
	cutters = 3
	// sharedPerSolo paces the solo scenarios where they hold all others up.
	sharedPerSolo = 25
	maxKeptErrors = 5
)

// Search is one exploration.
type Search struct {
	Seed     uint64
	Duration time.Duration
	// FailFast ends it with the first finding that isn't known.
	FailFast bool
	Progress io.Writer
}

type explorer struct {
	Search
	*lab
	step  *progress.Task
	began time.Time
	// giveUp calls everything off.
	giveUp context.CancelFunc

	mu                 sync.Mutex
	changed            *sync.Cond
	scenarios, errored int
	// errors is the first trials that gave no verdict.
	errors []*trial
	// leads is the sightings that no finding explains, and cutting the symptoms that are being worked on.
	leads       []*sighting
	cutting     []symptom
	making      bool
	findings    []*finding
	unconfirmed []string
	trouble     error
}

// Run is a session's job.
func (search Search) Run(ctx context.Context, session *coordinator.Session) error {
	e := &explorer{Search: search, lab: &lab{Session: session}, began: time.Now(), making: true}
	e.changed = sync.NewCond(&e.mu)
	e.step = progress.Begin(e.Progress, "Exploring for %v with the seed %d", e.Duration, e.Seed)
	var wanted context.Context
	wanted, e.giveUp = context.WithCancel(ctx)
	defer e.giveUp()
	making, stopMaking := e.Clock.WithTimeout(wanted, e.Duration)
	defer stopMaking()
	cutting, stopCutting := e.Clock.WithTimeout(wanted, e.Duration+overtime)
	defer stopCutting()

	var cut sync.WaitGroup
	for range cutters {
		cut.Go(func() { e.cut(wanted, cutting) })
	}
	e.make(wanted, making)
	e.locked(func() { e.making = false })
	cut.Wait()
	err := cmp.Or(context.Cause(ctx), e.trouble, e.tooManyErrors())
	e.step.End(err)
	return errors.Join(err, e.finish())
}

func (e *explorer) locked(do func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	do()
	e.step.SetDetail("%s, %s, %d to be cut down", spelling.Plural(e.scenarios, "scenario"), spelling.Plural(len(e.findings), "finding"), len(e.leads)+len(e.cutting))
	e.changed.Broadcast()
}

// make keeps every place busy with new scenarios.
func (e *explorer) make(wanted, making context.Context) {
	source := scenario.Generator{Seed: e.Seed, Can: e.Profile.Mapping.HasCapability}
	var shared, solo atomic.Uint64
	try := func(counter *atomic.Uint64) (number uint64) {
		number = counter.Add(1)
		if making.Err() != nil {
			return number
		}
		if t := e.play(wanted, order{Scenario: source.Generate(number, counter == &solo)}); t != nil {
			e.locked(func() { e.note(t) })
		}
		return number
	}
	var makers sync.WaitGroup
	for maker := range e.Parallel {
		makers.Go(func() {
			for making.Err() == nil {
				e.giveWay(maker)
				if try(&shared)%sharedPerSolo == 0 && !e.SecondCluster {
					try(&solo)
				}
			}
		})
	}
	for e.SecondCluster && making.Err() == nil {
		e.giveWay(0)
		try(&solo)
	}
	makers.Wait()
}

// giveWay leaves most places to the cutters, each of whose tries waits for the one before, and all if they may be about to end the run.
func (e *explorer) giveWay(maker int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for len(e.cutting) > 0 && (e.FailFast || maker > e.Parallel/3) {
		e.changed.Wait()
	}
}

func (e *explorer) note(t *trial) {
	e.scenarios++
	if t.Outcome == results.Error {
		e.errored++
		if len(e.errors) < maxKeptErrors {
			e.errors = append(e.errors, t)
		}
	}
	for _, s := range t.sightings() {
		// A second cause could hide behind the features of the first, so a few that are explained are cut down as well.
		if f := e.explanation(s); f == nil || slices.Contains([]int{5, 25, 125}, f.seen+1) {
			e.leads = append(e.leads, s)
		} else {
			f.seen++
		}
	}
}

func (e *explorer) explanation(s *sighting) *finding {
	if i := slices.IndexFunc(e.findings, func(f *finding) bool { return f.explains(s) }); i >= 0 {
		return e.findings[i]
	}
	return nil
}

// nextLead waits for one whose symptom nobody is working on. A new symptom comes first, then what nothing explains, and
// among those the smallest, with the solo ones last.
func (e *explorer) nextLead() *sighting {
	e.mu.Lock()
	defer e.mu.Unlock()
	for e.making || len(e.leads) > 0 {
		rank := func(s *sighting) int {
			size := s.cause.Size()
			if s.cause.NeedsOwnSubject() {
				size += 1 << 28
			}
			switch {
			case e.explanation(s) != nil:
				return 1 << 30
			case slices.ContainsFunc(e.findings, func(f *finding) bool { return f.symptom == s.symptom }):
				return 1<<29 + size
			}
			return size
		}
		slices.SortStableFunc(e.leads, func(a, b *sighting) int { return cmp.Compare(rank(a), rank(b)) })
		if i := slices.IndexFunc(e.leads, func(s *sighting) bool { return !slices.Contains(e.cutting, s.symptom) }); i >= 0 {
			lead := e.leads[i]
			e.leads, e.cutting = slices.Delete(e.leads, i, i+1), append(e.cutting, lead.symptom)
			return lead
		}
		e.changed.Wait()
	}
	return nil
}

// cut follows leads. Once cutting has ended they are only confirmed, so that none is lost.
func (e *explorer) cut(wanted, cutting context.Context) {
	for lead := e.nextLead(); lead != nil; lead = e.nextLead() {
		f := &finding{sighting: lead}
		if wanted.Err() == nil {
			f = e.follow(wanted, cutting, lead)
		}
		e.locked(func() {
			e.cutting = slices.DeleteFunc(e.cutting, func(s symptom) bool { return s == lead.symptom })
			switch explained := e.explanation(lead); {
			case f.shown == 0 && explained != nil:
				explained.seen++
			case f.shown == 0 && wanted.Err() != nil:
				e.shelve(lead, "not tried")
			case f.shown > 0 || f.proven():
				e.file(f)
			default:
				e.shelve(lead, "never")
			}
		})
	}
}

// follow falls back on longer scenarios if the shortest showed the symptom only by chance.
func (e *explorer) follow(wanted, cutting context.Context, lead *sighting) *finding {
	way := e.cutter(lead.symptom).shrink(cutting, lead)
	f := &finding{sighting: way[len(way)-1], seen: 1}
	fallbacks := slices.Concat(way[:1], way[max(1, len(way)-3):])
	for _, s := range slices.Backward(fallbacks) {
		again, shown, of := e.confirm(wanted, s)
		f.of = cmp.Or(f.of, of)
		if again != nil {
			f.sighting, f.shown, f.of = again, shown, of
			break
		}
	}
	f.like, f.reason = recognise(f.symptom, f.cause, e.Profile.KnownDeviations)
	f.seconds = e.Clock.Since(e.began).Round(time.Second).Seconds()
	return f
}

// file adds a finding, or joins it to one with the same cause.
func (e *explorer) file(f *finding) {
	if i := slices.IndexFunc(e.findings, f.sameCause); i >= 0 {
		earlier := e.findings[i]
		earlier.forms = append(earlier.forms, earlier.cause, f.cause)
		earlier.seen++
		if f.cause.Size() < earlier.cause.Size() && f.shown >= earlier.shown || f.shown > 0 && earlier.shown == 0 {
			earlier.sighting, earlier.shown, earlier.of = f.sighting, f.shown, f.of
		}
	} else {
		f.name = f.title()
		for n := 2; slices.ContainsFunc(e.findings, func(other *finding) bool { return other.name == f.name }); n++ {
			f.name = fmt.Sprintf("%s-%d", f.title(), n)
		}
		e.findings = append(e.findings, f)
		line := fmt.Sprintf("  found %s, in %s", f.name, spelling.Plural(len(f.cause.Steps), "step"))
		if f.reason != "" {
			line += ", known as " + f.like
		} else if e.FailFast {
			e.giveUp()
		}
		e.step.Println(terminal.Sanitize(line))
	}
	e.leads = slices.DeleteFunc(e.leads, func(lead *sighting) bool {
		explained := e.explanation(lead)
		if explained != nil {
			explained.seen++
		}
		return explained != nil
	})
	e.trouble = cmp.Or(e.trouble, e.report())
}

// shelve keeps a sighting that is no finding, in case someone wants to try it again.
func (e *explorer) shelve(s *sighting, reproduced string) {
	file, err := e.writeScenario(coordinator.UnconfirmedDir, fmt.Sprintf("%d-%s", len(e.unconfirmed)+1, s.title()), e.annotated(s, reproduced))
	e.unconfirmed, e.trouble = append(e.unconfirmed, file), cmp.Or(e.trouble, err)
}

func (e *explorer) report() error {
	return e.publish(e.findings, func(x *results.Exploration) {
		x.Scenarios, x.Errors, x.Trials, x.Unconfirmed = e.scenarios, e.errored, int(e.played.Load()), slices.Clone(e.unconfirmed)
		for _, t := range e.errors[len(x.FirstErrors):] {
			x.FirstErrors = append(x.FirstErrors, t.id+": "+t.Reason)
		}
	})
}

// tooManyErrors keeps a search that could judge next to nothing from passing.
func (e *explorer) tooManyErrors() error {
	switch {
	case e.scenarios == 0:
		return errors.New("no scenario was played to its end; give --duration more time")
	case e.errored > 1+e.scenarios/10 || e.errored == e.scenarios:
		return fmt.Errorf("%d of %d scenarios ended in error, the first with: %s", e.errored, e.scenarios, e.errors[0].Reason)
	}
	return nil
}

// finish keeps what the run was in the middle of if it had to stop: one of those scenarios may have made the subject crash.
func (e *explorer) finish() error {
	errs, keep := []error{}, []string{}
	for _, t := range e.errors {
		keep = append(keep, t.id)
	}
	for i, s := range e.cutShort {
		_, err := e.writeScenario(coordinator.UnconfirmedDir, fmt.Sprintf("under-way-%d", i+1), s)
		errs = append(errs, err)
	}
	return errors.Join(append(errs, e.report(), e.tidy(keep))...)
}
