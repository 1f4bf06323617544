package explore

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/suites/internal/scenario"
)

// replays is how often a failure is played again, to see whether cutting it down can succeed.
const replays = 3

// cutter finds smaller scenarios with one symptom.
type cutter struct {
	want symptom
	play func(context.Context, *scenario.Scenario) *trial
	// width is how many it plays side by side.
	width int
	// failed has the texts of those that didn't show the symptom.
	failed map[string]bool
}

func (l *lab) cutter(want symptom) *cutter {
	play := func(wanted context.Context, s *scenario.Scenario) *trial { return l.play(wanted, order{Scenario: s}) }
	return &cutter{want, play, max(1, l.Parallel/2), map[string]bool{}}
}

// firstToShow returns the sighting of the earliest of the scenarios that shows the symptom. Once one has, it calls the
// later ones off.
func (c *cutter) firstToShow(wanted context.Context, scenarios []*scenario.Scenario) (first *sighting) {
	type ending struct {
		place int
		*trial
	}
	endings, running, end := make(chan ending), map[int]context.CancelFunc{}, len(scenarios)
	for next := 0; ; {
		for ; next < end && len(running) < c.width && wanted.Err() == nil; next++ {
			if _, busy := running[next-1]; busy && scenarios[next-1].NeedsOwnSubject() { // Those take turns.
				break
			}
			ctx, callOff := context.WithCancel(wanted)
			running[next] = callOff
			go func(place int) { endings <- ending{place, c.play(ctx, scenarios[place])} }(next)
		}
		if len(running) == 0 {
			return first
		}
		ended := <-endings
		running[ended.place]()
		delete(running, ended.place)
		if s := ended.shows(c.want); s != nil && ended.place < end {
			first, end = s, ended.place
			for place, callOff := range running {
				if place > end {
					callOff()
				}
			}
		} else if s == nil && ended.trial != nil {
			c.failed[ended.scenario.String()] = true
		}
	}
}

// shrink cuts until no cut shows the symptom any more, or wanted ends. It returns each sighting on the way, the smallest last.
func (c *cutter) shrink(wanted context.Context, lead *sighting) []*sighting {
	way := []*sighting{lead}
	next := c.firstToShow(wanted, slices.Concat(lead.cause.InitialShrinkCandidates(), slices.Repeat([]*scenario.Scenario{lead.cause}, replays)))
	for from := 0; next != nil; {
		way = append(way, next)
		// Until a step goes, the kinds of cut that have just failed come last.
		all, steps := next.cause.ShrinkCandidates(), len(next.cause.Steps)
		from = min(from, len(all))
		cuts := slices.DeleteFunc(slices.Concat(all[from:], all[:from]), func(cut *scenario.Scenario) bool { return c.failed[cut.String()] })
		next, from = c.firstToShow(wanted, cuts), 0
		if next != nil && len(next.cause.Steps) == steps {
			from = slices.Index(all, next.scenario)
		}
	}
	return way
}
