package compare

import (
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/results"
)

// brokenInvariant is an invariant that was broken outside the specs: in a benchmark variant, or in the run as a whole.
type brokenInvariant struct{ where, invariant, message string }

func (r Runs) brokenInvariants(criteria Criteria) (found []brokenInvariant) {
	add := func(where string, evidence []results.Evidence) {
		for _, e := range evidence {
			b := brokenInvariant{where, e.Invariant, e.Message}
			if !e.Known && !slices.ContainsFunc(found, b.same) {
				found = append(found, b)
			}
		}
	}
	for _, report := range r.reports() {
		add("subject", report.Evidence)
		for _, t := range report.Trials {
			if t.Decide() == results.Gates && criteria.IncludesVariant(t.Scenario, t.Variant) {
				add(t.Scenario+"/"+t.Variant, t.Evidence)
			}
		}
	}
	return found
}

func (b brokenInvariant) same(other brokenInvariant) bool {
	return b.where == other.where && b.invariant == other.invariant
}

// compareInvariants counts an invariant that only the new subject breaks as a regression, however rarely it does so.
func (c *Comparison) compareInvariants(old, current Runs, criteria Criteria) {
	baseline := old.brokenInvariants(criteria)
	for _, b := range current.brokenInvariants(criteria) {
		if slices.ContainsFunc(baseline, b.same) {
			c.Notes = append(c.Notes, fmt.Sprintf("both sides break %s (%s)", b.invariant, b.where))
		} else {
			c.Regressions = append(c.Regressions, Change{ID: b.where, Kind: KindRun, New: "breaks " + b.invariant, Why: b.message})
		}
	}
}
