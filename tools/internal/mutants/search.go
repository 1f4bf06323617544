package mutants

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/tools/internal/mutants/plant"
)

// Most mutants fall to one of a few specs that are easy to guess. Most of the others survive every spec, and that is far cheaper to
// show for several at once. A catch is always seen with one mutant alone, so two that hide each other can only lower the suite's score.

// batch is how many specs one mutant is tried with at a time. They run side by side, and a catch ends the mutant's turn after them.
const batch = 4

// untried returns the specs that pass with no mutant on, reach a mutant, and have not yet been tried with it. The likeliest to catch it
// come first: by turns those that have caught its neighbours, and those whose steps it affects more than it does other specs'.
func (r *run) untried(v *Verdict) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if v.Catch != nil {
		return nil
	}
	specs := lists.Filter(r.baselines, func(b *baseline) bool {
		return b.Outcome == results.Pass && b.Reaches[v.ID] > 0 && !slices.Contains(v.Tried, b.Spec)
	})
	nearby, share := map[string]float64{}, map[string]float64{}
	for _, other := range r.verdicts {
		if other.Catch != nil && other.File == v.File {
			nearby[other.Catch.Spec] += 1 / float64(1+max(other.Line-v.Line, v.Line-other.Line))
		}
	}
	for _, b := range specs {
		for _, n := range b.Reaches {
			share[b.Spec] += float64(n)
		}
		share[b.Spec] = float64(b.Reaches[v.ID]) / share[b.Spec]
	}
	ranked := func(score map[string]float64) []string {
		ids := lists.Map(specs, func(b *baseline) string { return b.Spec })
		slices.SortFunc(ids, func(a, b string) int {
			return cmp.Or(cmp.Compare(score[b], score[a]), cmp.Compare(share[b], share[a]), cmp.Compare(a, b))
		})
		return ids
	}
	var order []string
	byShare := ranked(share)
	for i, id := range ranked(nearby) {
		order = lists.AppendUnique(order, id, byShare[i])
	}
	return order
}

func firstBatch(specs []string) []string { return specs[:min(len(specs), batch)] }

func (r *run) tryLikeliestSpecs(ctx context.Context) error {
	pending := lists.Filter(r.verdicts, func(v *Verdict) bool { return len(v.Tried) == 0 && len(r.untried(v)) > 0 })
	// Neighbours are judged far apart in time, so that the later can learn from the earlier.
	pending = slices.Concat(deal(pending, 7)...)
	return forEach(ctx, r, "Trying each mutant with its likeliest specs", pending, runsAtOnce(ctx), func(ctx context.Context, v *Verdict) error {
		return r.tryAlone(ctx, v, firstBatch(r.untried(v)))
	})
}

// deal splits items into n hands, round-robin.
func deal[T any](items []T, n int) [][]T {
	hands := make([][]T, min(n, len(items)))
	for i, item := range items {
		hands[i%n] = append(hands[i%n], item)
	}
	return hands
}

// tryRemainingSpecs goes on in rounds until each mutant is caught, or has been tried with every spec that reaches it. A group whose
// members break the controller only together would get nowhere, so from the third round on the groups shrink.
func (r *run) tryRemainingSpecs(ctx context.Context) error {
	for round := 1; ; round++ {
		pending := lists.Filter(r.verdicts, func(v *Verdict) bool { return len(r.untried(v)) > 0 })
		if len(pending) == 0 {
			return nil
		}
		size := max(1, r.Group>>max(0, round-2))
		title := fmt.Sprintf("Trying %s with their other specs, up to %d at once", spelling.Plural(len(pending), "mutant"), size)
		groups := deal(pending, (len(pending)+size-1)/size) // Neighbours in the code, which could hide each other, end up apart.
		if err := forEach(ctx, r, title, groups, runsAtOnce(ctx), r.tryTogether); err != nil {
			return err
		}
	}
}

// tryTogether runs the specs that any of the mutants has left with all of them on. Those that pass count as tried for each. Each
// mutant is then tried alone with the likeliest of the others.
func (r *run) tryTogether(ctx context.Context, group []*Verdict) error {
	if len(group) == 1 {
		return r.tryUntilCaught(ctx, group[0])
	}
	specs := lists.SortedUnion(lists.FlatMap(group, r.untried))
	report, err := r.runSpecs(ctx, plant.EnabledVariable, idsOf(group), specs)
	if err != nil {
		return fmt.Errorf("trying %s: %w", idsOf(group), err)
	}
	if err := os.RemoveAll(report.Dir); err != nil {
		return err
	}
	var passed, failed []string
	for _, s := range report.Specs {
		if s.Outcome == results.Pass && s.Observed == r.baselineOf(s.ID).Observed && len(report.Evidence) == 0 {
			passed = append(passed, s.ID)
		} else if s.Outcome != results.Skipped {
			failed = append(failed, s.ID)
		}
	}
	for _, v := range group {
		left := r.untried(v)
		suspects := lists.Without(left, passed...)
		if err := r.update(v, func() { v.Tried = append(v.Tried, lists.Without(left, suspects...)...) }); err != nil {
			return err
		}
		notRun := lists.Without(suspects, failed...) // The run may have stopped early.
		if err := r.tryAlone(ctx, v, firstBatch(append(lists.Without(suspects, notRun...), notRun...))); err != nil {
			return err
		}
	}
	return nil
}

// tryUntilCaught tries a mutant alone with ever more of its specs.
func (r *run) tryUntilCaught(ctx context.Context, v *Verdict) error {
	for size, left := batch, r.untried(v); len(left) > 0; size, left = 2*size, r.untried(v) {
		if err := r.tryAlone(ctx, v, left[:min(size, len(left))]); err != nil {
			return err
		}
	}
	return nil
}
