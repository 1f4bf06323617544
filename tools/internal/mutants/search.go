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

// groupsAtOnce is how many groups are tried side by side. Each runs most of the suite, with copies of the subject.
const groupsAtOnce = 2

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

func (r *run) tryRecordedCatchers(ctx context.Context) error {
	catchers := recordedCatchers()
	pending := lists.Filter(r.verdicts, func(v *Verdict) bool { return slices.Contains(r.untried(v), catchers[v.ID]) })
	return forEach(ctx, r, "Trying each mutant with the spec that caught it before", pending, runsAtOnce(ctx), func(ctx context.Context, v *Verdict) error {
		return r.tryAlone(ctx, v, []string{catchers[v.ID]})
	})
}

func (r *run) tryLikeliestSpecs(ctx context.Context) error {
	reasons := recordedReasons()
	pending := lists.Filter(r.verdicts, func(v *Verdict) bool { return reasons[v.ID] == "" && len(v.Tried) < batch && len(r.untried(v)) > 0 })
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
		err := forEach(ctx, r, title, groups, min(groupsAtOnce, runsAtOnce(ctx)), func(ctx context.Context, group []*Verdict) error {
			return r.tryTogether(ctx, group, lists.FlatMap(group, r.untried))
		})
		if err != nil {
			return err
		}
	}
}

// tryTogether runs specs with all of the mutants on. Those that pass count as tried for each. The first few of the others are run
// with each half of the group, and so on until they pass or one mutant is left. The rest wait for the next round.
func (r *run) tryTogether(ctx context.Context, group []*Verdict, specs []string) error {
	unanswered := func(v *Verdict) []string {
		return lists.Filter(r.untried(v), func(spec string) bool { return slices.Contains(specs, spec) })
	}
	group = lists.Filter(group, func(v *Verdict) bool { return len(unanswered(v)) > 0 })
	switch len(group) {
	case 0:
		return nil
	case 1:
		return r.tryUntilCaught(ctx, group[0], unanswered(group[0]))
	}
	report, err := r.runSpecs(ctx, plant.EnabledVariable, idsOf(group), lists.SortedUnion(lists.FlatMap(group, unanswered)))
	if err != nil {
		return fmt.Errorf("trying %s: %w", idsOf(group), err)
	}
	if err := os.RemoveAll(report.Dir); err != nil {
		return err
	}
	var failed, notRun []string
	for _, s := range report.Specs {
		switch {
		case s.Outcome == results.Skipped: // The run has stopped early.
			notRun = append(notRun, s.ID)
		case s.Outcome != results.Pass || s.Observed != r.baselineOf(s.ID).Observed || len(report.Evidence) > 0:
			failed = append(failed, s.ID)
		}
	}
	for _, v := range group {
		answered := lists.Without(unanswered(v), slices.Concat(failed, notRun)...)
		if err := r.update(v, func() { v.Tried = append(v.Tried, answered...) }); err != nil {
			return err
		}
	}
	for _, half := range deal(group, 2) {
		if err := r.tryTogether(ctx, half, firstBatch(slices.Concat(failed, notRun))); err != nil {
			return err
		}
	}
	return nil
}

// tryUntilCaught tries a mutant alone with ever more of the specs.
func (r *run) tryUntilCaught(ctx context.Context, v *Verdict, specs []string) error {
	for size := batch; len(specs) > 0 && v.Catch == nil; size *= 2 {
		n := min(size, len(specs))
		if err := r.tryAlone(ctx, v, specs[:n]); err != nil {
			return err
		}
		specs = specs[n:]
	}
	return nil
}
