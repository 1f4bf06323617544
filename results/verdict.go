package results

// Verdict is a whole run in a word.
type Verdict string

// The verdicts.
const (
	// Conformant means that every core spec ran, and that no core, extended or observed spec failed.
	Conformant Verdict = "conformant"
	// Deviates is the same, except that some of those specs failed as known deviations.
	Deviates Verdict = "known-deviations"
	// Partial means that nothing which gates failed, but not every core spec ran.
	Partial Verdict = "partial"
	// Failed is a verdict against the subject.
	Failed Verdict = "failed"
	// NoVerdict means that rollcall or its cluster failed, or that the run was cut short or was for debugging.
	NoVerdict Verdict = "no-verdict"
)

// Gates reports whether the spec's result is a verdict against the subject.
func (s *Spec) Gates(strict bool) bool {
	pinned := s.Expected != ""
	return s.Outcome == Fail && (strict || pinned || !s.Known && s.Level != Advisory)
}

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
	failed, errored := r.stoppedBy(SubjectFailed), r.Stop != nil
	partial, deviates := r.NotSelected > 0 || len(r.Specs) == 0 || len(r.Settings.Upgrade) > 0 || r.Exploration != nil, false
	for i := range r.Specs {
		s := &r.Specs[i]
		failed = failed || s.Gates(r.Settings.Strict)
		errored = errored || s.errored()
		partial = partial || s.Level == Core && (s.Outcome == Skipped || s.Outcome == Unsupported)
		deviates = deviates || s.Outcome == Fail && s.Level != Advisory
	}
	switch {
	case failed:
		return Failed
	case errored:
		return NoVerdict
	case partial:
		return Partial
	case deviates:
		return Deviates
	}
	return Conformant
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
