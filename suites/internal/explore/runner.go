package explore

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/coordinator"
	"github.com/rollcall/rollcall/suites/internal/link"
	"github.com/rollcall/rollcall/suites/internal/model"
	"github.com/rollcall/rollcall/suites/internal/scenario"
)

// tries is how often a scenario is played before it is reported.
const tries = 5

// trial is one play of a scenario, on a fresh pool.
type trial struct {
	id       string
	scenario *scenario.Scenario
	link.Result
}

// sighting is one symptom of a trial.
type sighting struct {
	symptom
	*trial
	evidence results.Evidence
	// cause is the trial's scenario, as far as it had come.
	cause *scenario.Scenario
}

// sightings has the first of each symptom. A nil trial has none.
func (t *trial) sightings() (all []*sighting) {
	if t == nil {
		return nil
	}
	for _, s := range t.Symptoms {
		seen := symptom{cmp.Or(s.Guarantee, model.KeepsWorking), s.MissedWakeUp}
		if !slices.ContainsFunc(all, func(other *sighting) bool { return other.symptom == seen }) {
			cause := t.scenario.Clone()
			cause.Steps = cause.Steps[:s.Steps]
			all = append(all, &sighting{seen, t, s.Evidence, cause})
		}
	}
	return all
}

func (t *trial) shows(want symptom) *sighting {
	for _, s := range t.sightings() {
		if s.symptom == want {
			return s
		}
	}
	return nil
}

// proven reports whether the history alone shows it. All else rests on a wait that ran out, and must happen again.
func (s *sighting) proven() bool { return s.evidence.Invariant != "" }

// lab plays scenarios.
type lab struct {
	*coordinator.Session
	played atomic.Int64

	mu sync.Mutex
	// cutShort is the scenarios that were under way when the run had to stop.
	cutShort []*scenario.Scenario
}

// play returns nil if the trial didn't take place, or says nothing since it was called off or the run is ending.
func (l *lab) play(wanted context.Context, o order) *trial {
	script, _ := json.Marshal(o) // It has only numbers, texts and booleans.
	t := &trial{id: fmt.Sprintf("trials/%d", l.played.Add(1)), scenario: o.Scenario}
	var err error
	t.Result, err = l.Play(wanted, o.spec(t.id), script)
	if err == nil {
		if t.Outcome == results.Pass {
			_ = l.RemoveFiles(t.id) // What stays only takes room.
		} else if wanted.Err() != nil {
			return nil
		}
		return t
	}
	if t.Outcome != "" {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.cutShort = append(l.cutShort, o.Scenario)
	}
	return nil
}

// playAll plays side by side, as far as there is room.
func (l *lab) playAll(wanted context.Context, patient bool, scenarios ...*scenario.Scenario) []*trial {
	trials := make([]*trial, len(scenarios))
	var playing sync.WaitGroup
	for i, s := range scenarios {
		playing.Go(func() { trials[i] = l.play(wanted, order{s, patient}) })
	}
	playing.Wait()
	return trials
}

// confirm plays a sighting's cause again, with more patience if it rests on a wait. It returns how often it showed, and one such sighting.
func (l *lab) confirm(ctx context.Context, s *sighting) (again *sighting, shown, of int) {
	times := tries
	if s.cause.NeedsOwnSubject() {
		times = 3
	}
	for _, t := range l.playAll(ctx, !s.proven(), slices.Repeat([]*scenario.Scenario{s.cause}, times)...) {
		if seen := t.shows(s.symptom); seen != nil {
			again, shown, of = seen, shown+1, of+1
		} else if t != nil && t.Outcome != results.Error {
			of++
		}
	}
	return again, shown, of
}
