// Package rejudge checks the invariants over a stored run's histories, with no cluster.
package rejudge

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/rollcall/rollcall/internal/history"
	"github.com/rollcall/rollcall/internal/judge"
	"github.com/rollcall/rollcall/internal/usage"
	"github.com/rollcall/rollcall/results"
)

// Run returns the run's report with today's invariants in place of those that it was judged by, and names the specs
// whose outcome that changes. Their own assertions stand. Nothing is written.
func Run(path string) (report *results.Report, changed []string, err error) {
	if report, err = results.Load(path); err != nil {
		return nil, nil, err
	}
	for i := range report.Specs {
		spec := &report.Specs[i]
		if spec.Outcome != results.Pass && spec.Outcome != results.Fail {
			continue // It has no whole history.
		}
		h, err := historyOf(report, spec.ID, spec.History)
		if err != nil {
			return nil, nil, err
		}
		before := spec.Outcome
		if again(spec, h); spec.Outcome != before {
			changed = append(changed, fmt.Sprintf("%s: %s, where it was %s", spec.ID, spec.Outcome, before))
		}
	}
	more, err := trials(report)
	report.Verdict = report.Judge()
	return report, append(changed, more...), err
}

func historyOf(report *results.Report, name, relative string) (*history.History, error) {
	if !filepath.IsLocal(relative) {
		return nil, usage.Errorf("%s: the report names no history inside the run's folder for %s", report.Dir, name)
	}
	h, err := history.Load(filepath.Join(report.Dir, relative))
	if err != nil {
		return nil, usage.Errorf("%s can't be judged again: %w", name, err)
	} else if h.Name != name {
		return nil, usage.Errorf("%s is the history of %.80s, not of %s", filepath.Join(report.Dir, relative), h.Name, name)
	}
	return h, nil
}

// trials marks the figures of benchmarks anew. The flaws that aren't invariants stay.
func trials(report *results.Report) (changed []string, _ error) {
	type key struct {
		scenario, variant string
		nodes             int
	}
	was, is := map[key][]string{}, map[key][]string{}
	names := func(evidence []results.Evidence) (names []string) {
		for _, e := range evidence {
			names = append(names, e.Invariant)
		}
		return names
	}
	for i := range report.Trials {
		t := &report.Trials[i]
		h, err := historyOf(report, t.Scenario+"/"+t.Variant, t.History)
		if err != nil {
			return nil, err
		}
		k, before := key{t.Scenario, t.Variant, t.Nodes}, names(t.Evidence)
		t.Evidence = judge.EachGuarantee(h)
		if was[k], is[k] = append(was[k], before...), append(is[k], names(t.Evidence)...); !slices.Equal(before, names(t.Evidence)) {
			changed = append(changed, fmt.Sprintf("%s: breaks %v, where it broke %v", h.Name, names(t.Evidence), before))
		}
	}
	for i := range report.Benchmarks {
		b := &report.Benchmarks[i]
		k := key{b.Scenario, b.Variant, b.Nodes}
		kept := slices.DeleteFunc(b.Flaws, func(flaw string) bool { return slices.Contains(was[k], flaw) })
		b.Flaws = slices.Compact(slices.Sorted(slices.Values(append(kept, is[k]...))))
	}
	return changed, nil
}

func again(spec *results.Spec, h *history.History) {
	h.Sort()
	own := slices.DeleteFunc(spec.Evidence, func(e results.Evidence) bool { return e.Invariant != "" })
	spec.Evidence, spec.Timeline = slices.Concat(own, judge.Violations(h)), nil
	switch {
	case len(spec.Evidence) > 0:
		spec.Outcome, spec.Timeline = results.Fail, judge.LeadUp(h, spec.Evidence)
	case spec.Reason != "": // Only a violation made more of it than an error.
		spec.Outcome = results.Error
	default:
		spec.Outcome = results.Pass
		judge.Pin(spec)
	}
}
