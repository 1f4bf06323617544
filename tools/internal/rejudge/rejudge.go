// Package rejudge checks the invariants over a stored run's histories, with no cluster.
package rejudge

import (
	"cmp"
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
	// Report is the stored report, with the invariants checked by this version of rollcall. The specs' own assertions are kept.
	Report *results.Report
	// Judged counts the histories that were checked. WithoutHistory names the specs and trials that keep their stored outcomes.
	Judged         int
	WithoutHistory []string
	// Changed describes each outcome that differs from the stored one.
	Changed []string
}

// Run loads the run at a path, and checks the invariants over its histories again. It writes nothing.
func Run(path string) (*Result, error) {
	report, err := results.Load(path)
	if err != nil {
		return nil, err
	}
	r := &Result{Report: report}
	for _, part := range []func() error{r.judgeSpecs, r.judgeTrials, r.judgeOtherHistories} {
		if err := part(); err != nil {
			return nil, err
		}
	}
	report.Derive()
	return r, nil
}

// loadHistory loads and counts the history of a spec or trial. It returns nil if the run's folder lacks that history.
func (r *Result) loadHistory(name, relative string) (*history.History, error) {
	if relative != "" && !filepath.IsLocal(relative) {
		return nil, usage.Errorf("%s: the report names no history inside the run's folder for %s", r.Report.Dir, name)
	}
	path := filepath.Join(r.Report.Dir, relative)
	h, err := history.Load(path)
	switch {
	case relative == "" || errors.Is(err, fs.ErrNotExist):
		r.WithoutHistory = append(r.WithoutHistory, name)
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

func (r *Result) judgeSpecs() error {
	for i := range r.Report.Specs {
		spec := &r.Report.Specs[i]
		if spec.Outcome != results.Pass && spec.Outcome != results.Fail {
			continue // The spec has no complete history.
		}
		h, err := r.loadHistory(spec.ID, spec.History)
		if err != nil {
			return err
		} else if h == nil {
			continue
		}
		before := spec.Outcome
		violations := slices.DeleteFunc(judge.Violations(h), func(e results.Evidence) bool { return r.isAnotherFinding(spec.ID, e) })
		replaceViolations(spec, h, violations)
		if spec.Outcome != before {
			r.Changed = append(r.Changed, fmt.Sprintf("%s: %s, where it was %s", spec.ID, spec.Outcome, before))
		}
	}
	return nil
}

// isAnotherFinding reports whether an exploration has filed a violation under other findings, and not under the finding id.
func (r *Result) isAnotherFinding(id string, e results.Evidence) bool {
	findings := cmp.Or(r.Report.Exploration, &results.Exploration{}).Findings
	return slices.ContainsFunc(findings, func(f results.Finding) bool { return f.Guarantee == e.Invariant }) &&
		!slices.ContainsFunc(findings, func(f results.Finding) bool { return f.Guarantee == e.Invariant && f.ID == id })
}

func replaceViolations(spec *results.Spec, h *history.History, violations []results.Evidence) {
	assertions := slices.DeleteFunc(spec.Evidence, func(e results.Evidence) bool { return e.Invariant != "" })
	spec.Evidence = slices.Concat(assertions, violations)
	if spec.Outcome == results.Fail { // A scenario that has passed keeps its timeline.
		spec.Timeline = nil
	}
	switch {
	case len(spec.Evidence) > 0:
		spec.Outcome = results.Fail
		spec.Timeline = judge.TimelineBeforeFailure(h, spec.Evidence)
	case spec.Reason != "": // The spec ended in an error, and failed only because of a violation.
		spec.Outcome = results.Error
	default:
		spec.Outcome = results.Pass
		judge.ApplyExpectation(spec)
	}
}

// judgeOtherHistories judges what the subject did outside the specs and trials. The stored evidence is replaced only if no
// history is missing. Data races and silences are in no history, so their evidence is always kept.
func (r *Result) judgeOtherHistories() error {
	var found []results.Evidence
	complete := len(r.Report.OtherHistories) > 0
	for _, path := range r.Report.OtherHistories {
		h, err := r.loadHistory(path, path)
		if err != nil {
			return err
		} else if h != nil {
			found = append(found, judge.FirstOfEachGuarantee(h)...)
		}
		complete = complete && h != nil
	}
	before := results.InvariantsOf(r.Report.Evidence)
	if complete {
		r.Report.Evidence = slices.DeleteFunc(r.Report.Evidence, func(e results.Evidence) bool {
			return e.Invariant != results.NoDataRace && e.Invariant != results.KeepsAnswering
		})
	}
	r.Report.AddEvidence(found...)
	r.recordChange("the run as a whole", before, results.InvariantsOf(r.Report.Evidence))
	return nil
}

func (r *Result) recordChange(name string, before, after []string) {
	if !slices.Equal(before, after) {
		r.Changed = append(r.Changed, fmt.Sprintf("%s: breaks %v, where it broke %v", name, after, before))
	}
}
