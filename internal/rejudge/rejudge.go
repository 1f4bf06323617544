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
		if !filepath.IsLocal(spec.History) {
			return nil, nil, usage.Errorf("%s: the report names no history inside the run's folder for %s", path, spec.ID)
		}
		h, err := history.Load(filepath.Join(report.Dir, spec.History))
		if err != nil {
			return nil, nil, usage.Errorf("%s can't be judged again: %w", spec.ID, err)
		} else if h.Name != spec.ID {
			return nil, nil, usage.Errorf("%s is the history of %.80s, not of %s", filepath.Join(report.Dir, spec.History), h.Name, spec.ID)
		}
		before := spec.Outcome
		if again(spec, h); spec.Outcome != before {
			changed = append(changed, fmt.Sprintf("%s: %s, where it was %s", spec.ID, spec.Outcome, before))
		}
	}
	report.Verdict = report.Judge()
	return report, changed, nil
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
