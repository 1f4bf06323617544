package runner

import (
	"context"
	"slices"
	"time"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/sys/lists"
)

// cases returns all that there is to measure, the smaller sizes of a sweep first.
func (r *runner) cases() (all []Case) {
	for _, s := range r.scenarios {
		for _, v := range s.Variants {
			for _, size := range r.sizesOf(v) {
				nodes := len(r.miniature.Models[size].Shapes)
				estimate := 4*time.Second + v.Estimate + r.durationOf(v) + time.Duration(nodes*len(r.miniature.DaemonSets))*5*time.Millisecond
				all = lists.AppendUnique(all, Case{s.Name, v.Name, nodes, estimate})
			}
		}
	}
	if len(r.Nodes) > 1 {
		slices.SortStableFunc(all, func(a, b Case) int { return a.Nodes - b.Nodes })
	}
	return all
}

// lookUpCase returns the scenario and the variant of a case.
func (r *runner) lookUpCase(c Case) (trial.Scenario, trial.Variant) {
	s := r.scenarios[slices.IndexFunc(r.scenarios, func(s trial.Scenario) bool { return s.Name == c.Scenario })]
	return s, s.Variants[slices.IndexFunc(s.Variants, func(v trial.Variant) bool { return v.Name == c.Variant })]
}

// rounds groups the cases that a side runs before the next side does. A round has the variants of one scenario, to save starting clusters.
// Where the sides share a cluster that costs nothing, so they take turns after each trial.
func (r *runner) rounds(cases []Case) [][]Case {
	return lists.GroupBy(cases, func(c Case) Case {
		key := Case{Scenario: c.Scenario}
		if scenario, _ := r.lookUpCase(c); r.shared != nil && scenario.Derive == nil {
			return c
		} else if len(r.Nodes) > 1 {
			key.Nodes = c.Nodes
		}
		return key
	})
}

// measure gives each case that many more repeats on each side.
func (r *runner) measure(ctx context.Context, cases []Case, repeats int) error {
	r.status.expect(cases, repeats*len(r.sides))
	for _, round := range r.rounds(cases) {
		for range repeats {
			for _, c := range round {
				r.repeats[c]++
				r.settings.Repeat = max(r.settings.Repeat, r.repeats[c])
			}
			sides := slices.Clone(r.sides)
			if r.repeats[round[0]]%2 == 0 { // So that no side always comes first.
				slices.Reverse(sides)
			}
			for _, s := range sides {
				if err := s.runRound(ctx, round); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
