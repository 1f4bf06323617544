package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/oracle/judge"
	"github.com/rollcall/rollcall/results"
)

// Behaviour is what a subject did in a spec, whatever the run had pinned.
func Behaviour(s *results.Spec) (outcome results.Outcome, observed string) {
	if s.Outcome == results.Fail && s.Expected != "" && s.Observed != "" && s.Observed != s.Expected &&
		len(s.Evidence) == 1 && strings.Contains(s.Evidence[0].Message, judge.Pinned) {
		return results.Pass, s.Observed
	}
	if s.Outcome != results.Pass {
		return cmp.Or(s.Outcome, results.Error), ""
	}
	return s.Outcome, s.Observed
}

func (c *Comparison) specs(old, current *results.Report, terms Terms) {
	before := map[string]*results.Spec{}
	for i := range old.Specs {
		before[old.Specs[i].ID] = &old.Specs[i]
	}
	for i := range current.Specs {
		now := &current.Specs[i]
		switch was := before[now.ID]; {
		case !terms.Spec(now.ID):
		case was == nil:
			c.OnlyNew = append(c.OnlyNew, now.ID)
		default:
			c.spec(was, now, cmp.Or(terms.Expect[now.ID], now.Expected, was.Expected), old.Stop != nil || current.Stop != nil)
		}
		delete(before, now.ID)
	}
	for _, spec := range old.Specs {
		if before[spec.ID] != nil && terms.Spec(spec.ID) {
			c.OnlyOld = append(c.OnlyOld, spec.ID)
		}
	}
	c.coverage(old, current, terms)
	if c.Specs > 0 && old.Cluster.Kind != current.Cluster.Kind {
		c.Notes = append(c.Notes, fmt.Sprintf("the specs ran on different kinds of cluster, %s and %s; outcomes don't depend on that", old.Cluster.Kind, current.Cluster.Kind))
	}
	if c.Specs > 0 && old.Rollcall != current.Rollcall {
		c.Notes = append(c.Notes, fmt.Sprintf("the specs were judged by different versions of rollcall, %s and %s, so a change may be the spec's own", old.Rollcall, current.Rollcall))
	}
}

// spec passes over what a run that stopped early never came to, since the stop says that once for all.
func (c *Comparison) spec(was, now *results.Spec, pin string, stopped bool) {
	oldOutcome, oldSeen := Behaviour(was)
	newOutcome, newSeen := Behaviour(now)
	change := Change{ID: now.ID, Kind: OfSpec, Old: cmp.Or(oldSeen, string(oldOutcome)), New: cmp.Or(newSeen, string(newOutcome))}
	judged := []results.Outcome{results.Pass, results.Fail, results.Unsupported}
	if !slices.Contains(judged, oldOutcome) || !slices.Contains(judged, newOutcome) {
		change.Why = cmp.Or(now.Reason, was.Reason)
		onlySkipped := append(slices.Clone(judged), results.Skipped)
		if !slices.Contains(onlySkipped, oldOutcome) || !slices.Contains(onlySkipped, newOutcome) {
			c.doubt(NoVerdict, "a spec ended in error, which says nothing about the subject")
		} else if oldOutcome == newOutcome || stopped {
			return
		}
		c.NotCompared = append(c.NotCompared, change)
		return
	}
	if oldOutcome == results.Unsupported && newOutcome == results.Unsupported {
		return
	}
	c.Specs++
	fresh := without(now.Ways(), was.Ways())
	switch {
	case oldOutcome == results.Fail && newOutcome == results.Fail && len(fresh) > 0:
		change.New, change.Why, change.Rerun = "fail in a new way", "it now fails by "+strings.Join(fresh, " and ")+": "+Why(now, fresh), now.Rerun
		c.Regressions = append(c.Regressions, change)
	case change.Old == change.New:
	case oldOutcome == results.Pass && newOutcome != results.Pass, oldOutcome == results.Unsupported && now.Gates(false):
		change.Why, change.Rerun = Why(now, nil), now.Rerun
		c.Regressions = append(c.Regressions, change)
	case newOutcome == results.Pass && (oldOutcome != results.Pass || pin != "" && newSeen == pin):
		c.Improvements = append(c.Improvements, change)
	case newOutcome == results.Pass && pin != "":
		change.Why = "--expect pins " + pin
		c.Regressions = append(c.Regressions, change)
	default:
		c.Changed = append(c.Changed, change)
	}
}

// Why is the first line of a spec's evidence, by preference that of one of the given invariants.
func Why(s *results.Spec, invariants []string) string {
	if len(s.Evidence) == 0 {
		return s.Reason
	}
	shown := max(0, slices.IndexFunc(s.Evidence, func(e results.Evidence) bool { return slices.Contains(invariants, e.Invariant) }))
	line, _, _ := strings.Cut(s.Evidence[shown].Message, "\n")
	return line
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(one string) bool { return slices.Contains(some, one) })
}
