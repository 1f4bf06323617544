package explore

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/suites/internal/scenario"
)

// reruns is how often a failing scenario is played again unchanged, to see whether shrinking it can succeed at all.
const reruns = 3

// shrinker finds smaller scenarios that show one symptom.
type shrinker struct {
	want symptom
	play func(context.Context, playRequest) *attempt
	// parallel is how many candidates it plays at once.
	parallel int
	// rejected holds the texts of the candidates that didn't show the symptom.
	rejected map[string]bool
}

// firstToShow plays the candidates in order, and returns the occurrence from the earliest that shows the symptom, or nil.
// Once a candidate has shown it, the later ones are cancelled.
func (s *shrinker) firstToShow(ctx context.Context, candidates []*scenario.Scenario) (first *occurrence) {
	attempts := make([]*attempt, len(candidates))
	finished := make(chan int)
	running := map[int]context.CancelFunc{}
	for next, end := 0, len(candidates); ; {
		for ; next < end && len(running) < s.parallel && ctx.Err() == nil; next++ {
			if running[next-1] != nil && candidates[next-1].NeedsOwnSubject() { // Such scenarios run one at a time.
				break
			}
			playCtx, cancel := context.WithCancel(ctx)
			running[next] = cancel
			go func(i int) {
				attempts[i] = s.play(playCtx, playRequest{Scenario: candidates[i]})
				finished <- i
			}(next)
		}
		if len(running) == 0 {
			return first
		}
		i := <-finished
		if o := find(attempts[i].occurrences(), s.want); o != nil && i < end {
			first, end = o, i
		} else if o == nil && attempts[i] != nil {
			s.rejected[candidates[i].String()] = true
		}
		for other, cancel := range running {
			if other == i || other > end {
				cancel()
			}
		}
		delete(running, i)
	}
}

// shrink simplifies a scenario until no candidate shows the symptom, or ctx ends. It returns the original occurrence
// and that of each simplification, the smallest last.
func (s *shrinker) shrink(ctx context.Context, original *occurrence) []*occurrence {
	path := []*occurrence{original}
	unchanged := slices.Repeat([]*scenario.Scenario{original.cause}, reruns)
	next := s.firstToShow(ctx, slices.Concat(original.cause.InitialShrinkCandidates(), unchanged))
	for from := 0; next != nil; {
		path = append(path, next)
		all, steps := next.cause.ShrinkCandidates(), len(next.cause.Steps)
		// Until a step is removed, the kinds of simplification that have just been rejected are tried last.
		from = min(from, len(all))
		rotated := slices.Concat(all[from:], all[:from])
		next = s.firstToShow(ctx, slices.DeleteFunc(rotated, func(c *scenario.Scenario) bool { return s.rejected[c.String()] }))
		from = 0
		if next != nil && len(next.cause.Steps) == steps {
			from = slices.Index(all, next.attempt.scenario)
		}
	}
	return path
}
