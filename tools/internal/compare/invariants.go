package compare

import (
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/results"
)

// breach is an invariant that was broken outside the specs: in a variant of a benchmark, or in the run as a whole.
type breach struct{ where, invariant, message string }

func (r Runs) breaches(terms Terms) (found []breach) {
	add := func(where string, evidence []results.Evidence) {
		for _, e := range evidence {
			if b := (breach{where, e.Invariant, e.Message}); !e.Known && !slices.ContainsFunc(found, b.same) {
				found = append(found, b)
			}
		}
	}
	for _, report := range r.all() {
		add("subject", report.Evidence)
		for i := range report.Trials {
			if t := &report.Trials[i]; t.Decide() == results.Gates && terms.Metric(t.Scenario, t.Variant) {
				add(fmt.Sprintf("%s/%s", t.Scenario, t.Variant), t.Evidence)
			}
		}
	}
	return found
}

func (b breach) same(other breach) bool {
	return b.where == other.where && b.invariant == other.invariant
}

// invariants needs no statistics: one breach that the old subject doesn't have is a regression.
func (c *Comparison) invariants(old, current Runs, terms Terms) {
	was, is := old.breaches(terms), current.breaches(terms)
	for _, b := range is {
		if slices.ContainsFunc(was, b.same) {
			c.Notes = append(c.Notes, fmt.Sprintf("both sides break %s (%s)", b.invariant, b.where))
		} else {
			c.Regressions = append(c.Regressions, Change{ID: b.where, Kind: OfRun, New: "breaks " + b.invariant, Why: b.message})
		}
	}
}
