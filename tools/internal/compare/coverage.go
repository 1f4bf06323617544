package compare

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites"
)

// coverage makes the comparison inconclusive if a spec was judged on one side only, or if a pinned one wasn't judged on
// both: a regression there could not have shown.
func (c *Comparison) coverage(old, current *results.Report, terms Terms) {
	lacking := func(side string, ids []string) {
		if len(ids) > 0 {
			c.doubt(Inconclusive, "the %s run lacks %s that the other judged, such as %s; --focus and --skip narrow the comparison", side, spelling.Plural(len(ids), "spec"), ids[0])
		}
	}
	if old.Stop == nil && current.Stop == nil { // A stop says it once for all.
		lacking("new", leftOut(current, old, terms))
		lacking("old", slices.DeleteFunc(leftOut(old, current, terms), func(id string) bool { return addedSince(old, current, id) }))
	}
	for _, id := range slices.Sorted(maps.Keys(terms.Expect)) {
		if !judgedIn(old, id) || !judgedIn(current, id) {
			c.doubt(Inconclusive, "--expect pins %s, which was not judged on both sides", id)
		}
	}
}

// leftOut is the specs that a run skipped or doesn't have, and that the other judged. A slow spec is missed only if the
// run asked for those.
func leftOut(run, other *results.Report, terms Terms) (ids []string) {
	catalogue, _ := suites.List("", "") // Only a wrong expression is refused.
	for _, judged := range other.Specs {
		slow := slices.ContainsFunc(catalogue, func(s suites.Info) bool { return s.ID == judged.ID && s.Slow })
		own := specIn(run, judged.ID)
		if terms.Spec(judged.ID) && isJudged(&judged) && (own == nil || own.Outcome == results.Skipped) && (!slow || run.Settings.Slow) {
			ids = append(ids, judged.ID)
		}
	}
	return ids
}

// addedSince reports whether a spec is newer than a whole run by an earlier rollcall, and holds nothing against the
// new subject.
func addedSince(old, current *results.Report, id string) bool {
	whole := old.NotSelected == 0 && 2*len(old.Specs) > len(current.Specs)
	return whole && old.Rollcall != current.Rollcall && specIn(old, id) == nil && !specIn(current, id).Gates(false)
}

func specIn(run *results.Report, id string) *results.Spec {
	if i := slices.IndexFunc(run.Specs, func(s results.Spec) bool { return s.ID == id }); i >= 0 {
		return &run.Specs[i]
	}
	return nil
}

func isJudged(s *results.Spec) bool {
	return s != nil && (s.Outcome == results.Pass || s.Outcome == results.Fail)
}

func judgedIn(run *results.Report, id string) bool { return isJudged(specIn(run, id)) }

// variantCoverage does the same for benchmarks. A variant that the old subject can't run leaves nothing to be worse than.
func (c *Comparison) variantCoverage(old, current *results.Report, terms Terms) {
	if old.Stop != nil || current.Stop != nil || len(old.Benchmarks)+len(current.Benchmarks) == 0 {
		return
	}
	was, is := measuredVariants(old, terms), measuredVariants(current, terms)
	for _, t := range old.Trials {
		name := variantName(t.Scenario, t.Variant, t.Nodes)
		if t.Skipped != "" && !t.ClusterFailed && !slices.Contains(was, name) {
			is = without(is, []string{name})
		}
	}
	for i, names := range [][]string{without(was, is), without(is, was)} {
		if len(names) > 0 {
			c.doubt(Inconclusive, "the %s run lacks %s that the other measured, such as %s; --bench narrows the comparison",
				[]string{"new", "old"}[i], spelling.Plural(len(names), "variant"), names[0])
		}
	}
}

func measuredVariants(run *results.Report, terms Terms) (names []string) {
	for i := range run.Benchmarks {
		if b := &run.Benchmarks[i]; !b.Informative && terms.Metric(b.Scenario, b.Variant) {
			names = append(names, variantName(b.Scenario, b.Variant, b.Nodes))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func variantName(scenario, variant string, nodes int) string {
	return fmt.Sprintf("%s/%s on %d nodes", scenario, variant, nodes)
}
