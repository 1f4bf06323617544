package compare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/results"
)

// LeftOut is a benchmark variant that got too few repeats within the budget for any change to be significant.
type LeftOut struct {
	// ID is SCENARIO/VARIANT, as --bench takes it.
	ID string `json:"id"`
	// Nodes is 0 for a variant that never ran, unless several sizes were asked for.
	Nodes   int `json:"nodes,omitempty"`
	Repeats int `json:"repeats"`
	// LooksWorse and LooksBetter name the metrics that those repeats put past the threshold.
	LooksWorse  []string `json:"looksWorse,omitempty"`
	LooksBetter []string `json:"looksBetter,omitempty"`
}

// leaveOut returns the pairs that have had a look, and records the variants of the others, and those that never ran. A variant that
// still looks worse may hide a regression.
func (c *Comparison) leaveOut(pairs []pair, current *results.Report, tests int, criteria Criteria) (judged []pair) {
	limit := criteria.maxRatio()
	c.sweep = criteria.Sweep
	variantOf := func(p pair) string { return p.newMetric.Scenario + "/" + p.newMetric.Variant }
	for _, group := range lists.GroupBy(pairs, func(p pair) string { return fmt.Sprint(variantOf(p), " ", p.newMetric.Nodes) }) {
		out := LeftOut{ID: variantOf(group[0]), Nodes: group[0].newMetric.Nodes}
		for _, p := range group {
			out.Repeats = max(out.Repeats, p.repeats())
			if p.leaning(worseSide, limit) > 0 {
				out.LooksWorse = lists.AppendUnique(out.LooksWorse, p.newMetric.Metric)
			} else if p.leaning(betterSide, limit) > 0 {
				out.LooksBetter = lists.AppendUnique(out.LooksBetter, p.newMetric.Metric)
			}
		}
		if out.Repeats >= stats.MinSampleSize(tests) {
			judged, out.LooksWorse = append(judged, group...), nil
			for _, p := range group {
				if p.isSuspect(tests, limit) && p.leaning(worseSide, limit) > 0 {
					out.LooksWorse = append(out.LooksWorse, p.newMetric.Metric)
				}
			}
		} else {
			c.LeftOut = append(c.LeftOut, out)
			c.checkNewlyInvalid(group[0])
		}
		if len(out.LooksWorse) > 0 {
			c.downgrade(Inconclusive, "the budget ran out while %s looked worse in %s, after %s; pass --bench %[2]s, or a larger --budget",
				out.LooksWorse[0], out.ID, spelling.Plural(out.Repeats, "repeat"))
		}
	}
	if current.Settings.Bench != nil {
		sizes := []int{0}
		if criteria.Sweep {
			sizes = current.Settings.Bench.Nodes
		}
		for _, id := range current.Settings.Bench.Variants {
			for _, nodes := range sizes {
				ran := func(t results.Trial) bool { return t.Scenario+"/"+t.Variant == id && (nodes == 0 || t.Nodes == nodes) }
				if !slices.ContainsFunc(current.Trials, ran) {
					c.LeftOut = append(c.LeftOut, LeftOut{ID: id, Nodes: nodes})
				}
			}
		}
	}
	if len(judged) == 0 && len(pairs) > 0 {
		c.downgrade(Inconclusive, "no variant got its %d repeats within the budget; pass a larger --budget", stats.MinSampleSize(tests))
	}
	return judged
}

// leftOutLines names the variants that were left out, in a line for each thing that is known of them.
func (c *Comparison) leftOutLines() []string {
	known := func(out LeftOut) string {
		switch {
		case out.Repeats == 0:
			return "not measured"
		case len(out.LooksWorse) > 0:
			return "looking worse"
		case len(out.LooksBetter) > 0:
			return "looking better"
		}
		return "with no steady cost past the threshold, and no time far past it"
	}
	name := func(out LeftOut) string {
		if c.sweep {
			return fmt.Sprintf("%s (%d nodes)", out.ID, out.Nodes)
		}
		return out.ID
	}
	return lists.Map(lists.GroupBy(c.LeftOut, known), func(group []LeftOut) string {
		return known(group[0]) + ": " + strings.Join(lists.Distinct(group, name), ", ")
	})
}
