package results

import "slices"

// Verdict is the result of a whole run, in one word.
type Verdict string

// The verdicts.
const (
	// Conformant means that every core spec ran that the subject has the capabilities for, and that no core, extended or observed spec failed.
	Conformant Verdict = "conformant"
	// Deviates is like Conformant, except that some specs failed as known deviations.
	Deviates Verdict = "known-deviations"
	// Partial means that nothing which gates failed, but that specs were left out or not every core spec ran.
	Partial Verdict = "partial"
	// Failed is a verdict against the subject.
	Failed Verdict = "failed"
	// NoVerdict means that rollcall or its cluster failed, or that the run was cut short, judged nothing or was for debugging.
	NoVerdict Verdict = "no-verdict"
)

func (s *Spec) errored() bool {
	return !slices.Contains([]Outcome{Pass, Fail, Unsupported, Skipped}, s.Outcome)
}

// Judge derives the verdict from the specs and from how the run ended.
func (r *Report) Judge() Verdict {
	if r.Settings.Debug {
		return NoVerdict
	}
	return r.verdictIgnoringDebug()
}

func (r *Report) verdictIgnoringDebug() Verdict {
	decisions := r.Decisions()
	// A run that judged nothing could not have failed. An explored scenario that breaks nothing leaves no spec.
	judged := slices.Contains(decisions, Held) || slices.Contains(decisions, Excused) || r.Exploration != nil && r.Exploration.Scenarios > 0
	switch {
	case r.stoppedBy(SubjectFailed) || slices.Contains(decisions, Gates):
		return Failed
	case r.Stop != nil || slices.Contains(decisions, Undecided) || !judged:
		return NoVerdict
	case r.IsPartial():
		return Partial
	case slices.ContainsFunc(r.Specs, func(s Spec) bool { return s.Outcome == Fail && s.Level != Advisory }):
		return Deviates
	}
	return Conformant
}

// IsPartial reports whether the run covered less than the whole suite, or was not a run of the suite.
func (r *Report) IsPartial() bool {
	coreLeftOut := slices.ContainsFunc(r.Specs, func(s Spec) bool { return s.leavesCoreOpen() })
	return coreLeftOut || r.NotSelected > 0 || r.Settings.Skip != "" || len(r.Specs) == 0 ||
		len(r.Settings.Upgrade) > 0 || r.Exploration != nil
}

// NoVerdictReason says why a run that came to its end, with no spec in error, has no verdict. It is "" for any other run.
func (r *Report) NoVerdictReason() string {
	if r.verdictIgnoringDebug() != NoVerdict || r.Stop != nil || slices.ContainsFunc(r.Specs, func(s Spec) bool { return s.errored() }) {
		return ""
	}
	for _, s := range r.Specs {
		if s.Decide(false) == Undecided {
			return "--expect pins " + s.ID + ", which did not run"
		}
	}
	for _, t := range r.Trials {
		if t.Decide() == Undecided {
			return "in " + t.Scenario + "/" + t.Variant + " " + t.Skipped
		}
	}
	return "nothing was judged, so the run could not have failed"
}

// ExitCode returns 130 if interrupted, 1 for a verdict against the subject, 3 for no verdict, and otherwise 0. --debug doesn't change it.
func (r *Report) ExitCode() int {
	switch verdict := r.verdictIgnoringDebug(); {
	case r.stoppedBy(Interrupted):
		return 130
	case verdict == Failed:
		return 1
	case verdict == NoVerdict:
		return 3
	}
	return 0
}

func (r *Report) stoppedBy(cause Cause) bool { return r.Stop != nil && r.Stop.Cause == cause }
