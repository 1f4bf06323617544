package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/oracle/judge"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/results"
)

// failsAnew is the new side of a spec that fails in both runs, but not in the same way.
const failsAnew = "fail in a new way"

// UnpinnedOutcome returns a spec's outcome and observed behaviour as they would be without --expect. A stored report marks a failure
// that is due to --expect only by its message.
func UnpinnedOutcome(s *results.Spec) (outcome results.Outcome, observed string) {
	if s.Outcome == results.Fail && s.Expected != "" && s.Observed != "" && s.Observed != s.Expected &&
		len(s.Evidence) == 1 && strings.Contains(s.Evidence[0].Message, judge.ExpectationMismatch) {
		return results.Pass, s.Observed
	}
	if s.Outcome != results.Pass {
		return cmp.Or(s.Outcome, results.Error), ""
	}
	return s.Outcome, s.Observed
}

func (c *Comparison) compareSpecs(old, current *results.Report, criteria Criteria) {
	stopped := old.Stop != nil || current.Stop != nil
	for _, after := range current.Specs {
		switch before := findSpec(old, after.ID); {
		case !criteria.IncludesSpec(after.ID):
		case before == nil:
			c.OnlyNew = append(c.OnlyNew, after.ID)
		default:
			c.compareSpec(before, &after, cmp.Or(criteria.Expect[after.ID], after.Expected, before.Expected), stopped)
		}
	}
	for _, spec := range old.Specs {
		if findSpec(current, spec.ID) == nil && criteria.IncludesSpec(spec.ID) {
			c.OnlyOld = append(c.OnlyOld, spec.ID)
		}
	}
	c.checkSpecCoverage(old, current, criteria)
	if c.Specs > 0 && old.Cluster.Kind != current.Cluster.Kind {
		c.Notes = append(c.Notes, fmt.Sprintf("the specs ran on different kinds of cluster, %s and %s; outcomes don't depend on that",
			old.Cluster.Kind, current.Cluster.Kind))
	}
	if c.Specs > 0 && old.Rollcall != current.Rollcall {
		c.Notes = append(c.Notes, fmt.Sprintf("the specs were judged by different versions of rollcall, %s and %s, "+
			"so a change may be the spec's own", old.Rollcall, current.Rollcall))
	}
}

// compareSpec classifies the change in one spec. pin is the expected behaviour, if any, and stopped says that a run stopped early.
func (c *Comparison) compareSpec(before, after *results.Spec, pin string, stopped bool) {
	oldOutcome, oldObserved := UnpinnedOutcome(before)
	newOutcome, newObserved := UnpinnedOutcome(after)
	change := Change{ID: after.ID, Kind: KindSpec, Old: cmp.Or(oldObserved, string(oldOutcome)), New: cmp.Or(newObserved, string(newOutcome))}
	unjudged := lists.Without([]results.Outcome{oldOutcome, newOutcome}, results.Pass, results.Fail, results.Unsupported)
	if len(unjudged) > 0 {
		if len(lists.Without(unjudged, results.Skipped)) > 0 {
			c.downgrade(NoVerdict, "a spec ended in error, which says nothing about the subject")
		} else if oldOutcome == newOutcome || stopped { // checkStops reports a run that stopped early.
			return
		}
		change.Why = cmp.Or(after.Reason, before.Reason)
		c.NotCompared = append(c.NotCompared, change)
		return
	}
	if oldOutcome == results.Unsupported && newOutcome == results.Unsupported {
		return
	}
	c.Specs++
	earlier := *before
	earlier.About = after.About // What a spec is about can change between versions of rollcall, which says nothing about the subject.
	newModes := lists.Without(after.FailureModes(), earlier.FailureModes()...)
	switch {
	case oldOutcome == results.Fail && newOutcome == results.Fail && len(newModes) > 0:
		change.New = failsAnew
		change.Why, change.Rerun = "it now fails by "+strings.Join(newModes, " and ")+": "+EvidenceLine(after, newModes), after.Rerun
		c.Regressions = append(c.Regressions, change)
	case change.Old == change.New:
	case oldOutcome == results.Pass && newOutcome != results.Pass, oldOutcome == results.Unsupported && after.Gates(false):
		change.Why, change.Rerun = EvidenceLine(after, nil), after.Rerun
		c.Regressions = append(c.Regressions, change)
	case newOutcome == results.Pass && (oldOutcome != results.Pass || pin != "" && newObserved == pin):
		c.Improvements = append(c.Improvements, change)
	case newOutcome == results.Pass && pin != "":
		change.Why = "--expect pins " + pin
		c.Regressions = append(c.Regressions, change)
	default:
		c.Changed = append(c.Changed, change)
	}
}

// isRegression reports whether a spec's result is worse than in the old run.
func isRegression(old *results.Report, after results.Spec) bool {
	var c Comparison
	if before := findSpec(old, after.ID); before != nil {
		c.compareSpec(before, &after, cmp.Or(after.Expected, before.Expected), false)
	}
	return len(c.Regressions) > 0
}

// EvidenceLine returns the first line of a spec's evidence, preferring evidence of the given invariants, or its reason if it has no evidence.
func EvidenceLine(s *results.Spec, invariants []string) string {
	if len(s.Evidence) == 0 {
		return s.Reason
	}
	shown := max(0, slices.IndexFunc(s.Evidence, func(e results.Evidence) bool { return slices.Contains(invariants, e.Invariant) }))
	line, _, _ := strings.Cut(s.Evidence[shown].Message, "\n")
	return line
}
