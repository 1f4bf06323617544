package results

import "slices"

// Verdict is a whole run in a word.
type Verdict string

// The verdicts.
const (
	// Conformant means that every core spec ran, and that no core, extended or observed spec failed.
	Conformant Verdict = "conformant"
	// Deviates is the same, except that some of those specs failed as known deviations.
	Deviates Verdict = "known-deviations"
	// Partial means that nothing which gates failed, but that specs were left out or not every core spec ran.
	Partial Verdict = "partial"
	// Failed is a verdict against the subject.
	Failed Verdict = "failed"
	// NoVerdict means that rollcall or its cluster failed, or that the run was cut short, judged nothing or was for debugging.
	NoVerdict Verdict = "no-verdict"
)

func (s *Spec) errored() bool {
	return s.Outcome != Pass && s.Outcome != Fail && s.Outcome != Unsupported && s.Outcome != Skipped
}

// Judge derives the verdict from the specs and from how the run ended.
func (r *Report) Judge() Verdict {
	if r.Settings.Debug {
		return NoVerdict
	}
	return r.weigh()
}

func (r *Report) weigh() Verdict {
	decisions := r.Decisions()
	switch {
	case r.stoppedBy(SubjectFailed) || slices.Contains(decisions, Gates):
		return Failed
	case r.Stop != nil || slices.Contains(decisions, Undecided) || r.judgedNothing():
		return NoVerdict
	case r.partial():
		return Partial
	case slices.ContainsFunc(r.Specs, func(s Spec) bool { return s.Outcome == Fail && s.Level != Advisory }):
		return Deviates
	}
	return Conformant
}

// judgedNothing reports whether the run could not have failed.
func (r *Report) judgedNothing() bool {
	if r.Exploration != nil && r.Exploration.Scenarios > 0 {
		return false // A scenario that breaks nothing leaves no spec.
	}
	return !slices.ContainsFunc(r.Decisions(), func(d Decision) bool { return d == Held || d == Excused || d == Gates })
}

// partial reports whether the run did less than the suite, or something else.
func (r *Report) partial() bool {
	coreLeftOut := slices.ContainsFunc(r.Specs, func(s Spec) bool { return s.Level == Core && s.Decide(false) == NotJudged })
	return coreLeftOut || r.NotSelected > 0 || r.Settings.Skip != "" || len(r.Specs) == 0 || len(r.Settings.Upgrade) > 0 || r.Exploration != nil
}

// Unanswered says why a run that came to its end, with no spec in error, has no verdict. It is "" for any other run.
func (r *Report) Unanswered() string {
	if r.weigh() != NoVerdict || r.Stop != nil || slices.ContainsFunc(r.Specs, func(s Spec) bool { return s.errored() }) {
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

// ExitCode is the command's: 130 if interrupted, 1 for a verdict against the subject, 3 for no verdict, else 0.
// A run for debugging exits as any other would.
func (r *Report) ExitCode() int {
	switch verdict := r.weigh(); {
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
