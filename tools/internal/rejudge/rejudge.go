// Package rejudge checks the invariants over a stored run's histories, with no cluster.
package rejudge

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/judge"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
)

// Result is a run that has been judged again.
type Result struct {
	// Report has today's invariants in place of those that the run was judged by. The specs' own assertions stand.
	Report *results.Report
	// Judged counts the histories. Lacking names what has none, and so keeps its stored outcome.
	Judged  int
	Lacking []string
	// Changed tells of each outcome that is another now.
	Changed []string
}

// Run writes nothing.
func Run(path string) (*Result, error) {
	report, err := results.Load(path)
	if err != nil {
		return nil, err
	}
	r := &Result{Report: report}
	for _, part := range []func() error{r.specs, r.trials, r.outside} {
		if err := part(); err != nil {
			return nil, err
		}
	}
	report.Verdict = report.Judge()
	return r, nil
}

// load returns nil for a history that the run's folder lacks.
func (r *Result) load(name, relative string) (*history.History, error) {
	if relative != "" && !filepath.IsLocal(relative) {
		return nil, usage.Errorf("%s: the report names no history inside the run's folder for %s", r.Report.Dir, name)
	}
	path := filepath.Join(r.Report.Dir, relative)
	h, err := history.Load(path)
	switch {
	case relative == "" || errors.Is(err, fs.ErrNotExist):
		r.Lacking = append(r.Lacking, name)
		return nil, nil
	case err != nil:
		return nil, usage.Errorf("%s can't be judged again: %w", name, err)
	case h.Name != name && name != relative:
		return nil, usage.Errorf("%s is the history of %.80s, not of %s", path, h.Name, name)
	}
	r.Judged++
	h.Sort()
	return h, nil
}

func (r *Result) specs() error {
	for i := range r.Report.Specs {
		spec := &r.Report.Specs[i]
		if spec.Outcome != results.Pass && spec.Outcome != results.Fail {
			continue // It has no whole history.
		}
		h, err := r.load(spec.ID, spec.History)
		if err != nil {
			return err
		} else if h == nil {
			continue
		}
		before := spec.Outcome
		again(spec, h, slices.DeleteFunc(judge.Violations(h), func(e results.Evidence) bool { return r.isAnotherFinding(spec.ID, e) }))
		if spec.Outcome != before {
			r.Changed = append(r.Changed, fmt.Sprintf("%s: %s, where it was %s", spec.ID, spec.Outcome, before))
		}
	}
	return nil
}

// isAnotherFinding reports whether an exploration has filed a breach under other findings than the one of that ID.
func (r *Result) isAnotherFinding(id string, e results.Evidence) bool {
	if r.Report.Exploration == nil {
		return false
	}
	alike := slices.DeleteFunc(slices.Clone(r.Report.Exploration.Findings), func(f results.Finding) bool { return f.Guarantee != e.Invariant })
	return len(alike) > 0 && !slices.ContainsFunc(alike, func(f results.Finding) bool { return f.ID == id })
}

func again(spec *results.Spec, h *history.History, violations []results.Evidence) {
	own := slices.DeleteFunc(spec.Evidence, func(e results.Evidence) bool { return e.Invariant != "" })
	spec.Evidence, spec.Timeline = slices.Concat(own, violations), nil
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

// outside judges what the subject did outside the specs and trials. Its data races are in no history, so they stand.
func (r *Result) outside() error {
	var found []results.Evidence
	whole := len(r.Report.OtherHistories) > 0
	for _, path := range r.Report.OtherHistories {
		h, err := r.load(path, path)
		if err != nil {
			return err
		} else if h == nil {
			whole = false
			continue
		}
		found = append(found, judge.EachGuarantee(h)...)
	}
	before := results.InvariantsOf(r.Report.Evidence)
	if whole {
		r.Report.Evidence = slices.DeleteFunc(r.Report.Evidence, func(e results.Evidence) bool { return e.Invariant != results.NoDataRace })
	}
	r.Report.AddEvidence(found...)
	r.noteChange("the run as a whole", before, results.InvariantsOf(r.Report.Evidence))
	return nil
}

func (r *Result) noteChange(name string, before, now []string) {
	if !slices.Equal(before, now) {
		r.Changed = append(r.Changed, fmt.Sprintf("%s: breaks %v, where it broke %v", name, now, before))
	}
}
