package compare

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites"
)

// checkSpecCoverage makes the comparison inconclusive if a spec was judged on one side only, or if a pinned spec wasn't judged
// on both sides. A regression in such a spec could not have shown.
func (c *Comparison) checkSpecCoverage(old, current *results.Report, criteria Criteria) {
	if old.Stop == nil && current.Stop == nil { // checkStops reports a run that stopped early.
		onlyNew := slices.DeleteFunc(missingSpecs(old, current, criteria), func(id string) bool { return addedSince(old, current, id) })
		c.reportMissing(missingSpecs(current, old, criteria), onlyNew, "spec", "judged", "--focus and --skip narrow")
	}
	for _, id := range slices.Sorted(maps.Keys(criteria.Expect)) {
		if !isJudged(findSpec(old, id)) || !isJudged(findSpec(current, id)) {
			c.downgrade(Inconclusive, "--expect pins %s, which was not judged on both sides", id)
		}
	}
}

// missingSpecs returns the specs that a run skipped or lacks, and that the other run judged. Slow specs count only under --slow.
func missingSpecs(run, other *results.Report, criteria Criteria) (ids []string) {
	catalogue, _ := suites.List("", "") // List fails only for an invalid pattern.
	for _, judged := range other.Specs {
		slow := slices.ContainsFunc(catalogue, func(s suites.Info) bool { return s.ID == judged.ID && s.Slow })
		spec := findSpec(run, judged.ID)
		if criteria.IncludesSpec(judged.ID) && isJudged(&judged) && (spec == nil || spec.Outcome == results.Skipped) && (!slow || run.Settings.Slow) {
			ids = append(ids, judged.ID)
		}
	}
	return ids
}

// addedSince reports whether a spec is absent from the old run only because that was a whole run by another version of rollcall,
// and doesn't count against the new subject.
func addedSince(old, current *results.Report, id string) bool {
	whole := old.NotSelected == 0 && 2*len(old.Specs) > len(current.Specs)
	return whole && old.Rollcall != current.Rollcall && findSpec(old, id) == nil && !findSpec(current, id).Gates(false)
}

func findSpec(run *results.Report, id string) *results.Spec {
	if i := slices.IndexFunc(run.Specs, func(s results.Spec) bool { return s.ID == id }); i >= 0 {
		return &run.Specs[i]
	}
	return nil
}

func isJudged(s *results.Spec) bool {
	return s != nil && (s.Outcome == results.Pass || s.Outcome == results.Fail)
}

// checkVariantCoverage makes the comparison inconclusive if a benchmark variant was measured on one side only.
// A variant that the old subject can't run is exempt, since it has no baseline.
func (c *Comparison) checkVariantCoverage(old, current *results.Report, criteria Criteria) {
	if old.Stop != nil || current.Stop != nil {
		return
	}
	oldVariants, newVariants := measuredVariants(old, criteria), measuredVariants(current, criteria)
	onlyNew := lists.Without(newVariants, oldVariants...)
	for _, t := range old.Trials {
		if t.Skipped != "" && !t.ClusterFailed {
			onlyNew = lists.Without(onlyNew, variantName(t.Scenario, t.Variant, t.Nodes))
		}
	}
	c.reportMissing(lists.Without(oldVariants, newVariants...), onlyNew, "variant", "measured", "--bench narrows")
}

func (c *Comparison) reportMissing(onlyOld, onlyNew []string, noun, verb, hint string) {
	for i, names := range [][]string{onlyOld, onlyNew} {
		if len(names) > 0 {
			c.downgrade(Inconclusive, "the %s run lacks %s that the other %s, such as %s; %s the comparison",
				[]string{"new", "old"}[i], spelling.Plural(len(names), noun), verb, names[0], hint)
		}
	}
}

func measuredVariants(run *results.Report, criteria Criteria) []string {
	compared := lists.Filter(run.Benchmarks, criteria.compares)
	return lists.SortedUnion(lists.Map(compared, func(b results.Benchmark) string { return variantName(b.Scenario, b.Variant, b.Nodes) }))
}

func variantName(scenario, variant string, nodes int) string {
	return fmt.Sprintf("%s/%s on %d nodes", scenario, variant, nodes)
}
