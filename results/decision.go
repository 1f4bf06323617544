package results

import "slices"

// Decision is what one result means for the command that found it.
type Decision int

// The decisions.
const (
	// NotJudged means that nothing was asked of the subject.
	NotJudged Decision = iota
	// Held means that the subject kept the promise.
	Held
	// Excused is a failure that doesn't gate.
	Excused
	// Undecided means that an answer was due, and that rollcall could not get it.
	Undecided
	// Gates is a verdict against the subject.
	Gates
)

// Result is all that decides whether a spec, a benchmark's trial or a finding gates.
type Result struct {
	Outcome Outcome
	Level   Level
	// Known says that what was staged is one of the subject's known deviations.
	Known bool
	// Strict is the run's --strict, and Pinned says that --expect names the spec.
	Strict, Pinned bool
	// General says that the subject stopped working altogether.
	General bool
	// Broken is the invariants that the subject broke, and About those that the spec declares it is about.
	Broken, About []string
}

// Decide is the one rule by which every command gates. A known deviation and the advisory level excuse a spec's own
// assertion and the invariants that the spec is about, and nothing else.
func (r Result) Decide() Decision {
	failed := r.Outcome == Fail || r.General || len(r.Broken) > 0
	excusable := (r.Known || r.Level == Advisory) && !r.Strict && !r.Pinned
	switch {
	case failed && excusable && len(r.beyondScope()) == 0:
		return Excused
	case failed:
		return Gates
	case r.Outcome == Pass:
		return Held
	case (r.Outcome == Skipped || r.Outcome == Unsupported) && !r.Pinned:
		return NotJudged
	}
	return Undecided
}

// The ways of failing that aren't invariants.
const (
	OwnAssertion   = "its own assertion"
	StoppedWorking = "ceasing to work"
)

// beyondScope names the ways of failing that the spec is not about.
func (r Result) beyondScope() []string {
	ways := slices.DeleteFunc(slices.Clone(r.Broken), func(invariant string) bool { return slices.Contains(r.About, invariant) })
	if r.General {
		ways = append(ways, StoppedWorking)
	}
	return ways
}

// withEvidence adds what the evidence shows.
func (r Result) withEvidence(evidence []Evidence) Result {
	for _, e := range evidence {
		r.General = r.General || e.General
		if e.Invariant != "" && !slices.Contains(r.Broken, e.Invariant) {
			r.Broken = append(r.Broken, e.Invariant)
		}
	}
	return r
}

func (s *Spec) result(strict bool) Result {
	r := Result{Outcome: s.Outcome, Level: s.Level, Known: s.Known, Strict: strict, Pinned: s.Expected != "", About: s.about()}
	return r.withEvidence(s.Evidence)
}

// Decide applies Result.Decide to the spec.
func (s *Spec) Decide(strict bool) Decision { return s.result(strict).Decide() }

// Gates reports whether the spec's result is a verdict against the subject.
func (s *Spec) Gates(strict bool) bool { return s.Decide(strict) == Gates }

// Ways names the ways in which the spec failed, in order. The invariants that it is about count as its own assertion,
// since which of them shows a defect first can be a matter of timing.
func (s *Spec) Ways() []string {
	if s.Outcome != Fail {
		return nil
	}
	ways := s.result(false).beyondScope()
	if len(ways) == 0 || slices.ContainsFunc(s.Evidence, s.isAbout) {
		ways = append(ways, OwnAssertion)
	}
	slices.Sort(ways)
	return ways
}

func (s *Spec) isAbout(e Evidence) bool {
	return !e.General && (e.Invariant == "" || slices.Contains(s.about(), e.Invariant))
}

// Decide applies Result.Decide to the trial. A trial asserts nothing of its own, so only an invariant can fail it.
func (t *Trial) Decide() Decision {
	r := Result{Outcome: Pass, Level: Core}
	if t.ClusterFailed {
		r.Outcome = Error
	} else if t.Skipped != "" {
		r.Outcome = Skipped
	}
	unexcused := t.Unexcused()
	for _, e := range t.Evidence {
		if !slices.Contains(unexcused, e.Invariant) {
			r.Known, r.About = true, append(r.About, e.Invariant)
		}
	}
	return r.withEvidence(t.Evidence).Decide()
}

// Unexcused names, in order, the invariants that the trial broke other than through a known deviation.
func (t *Trial) Unexcused() []string {
	return InvariantsOf(slices.DeleteFunc(slices.Clone(t.Evidence), func(e Evidence) bool { return e.Known }))
}

// InvariantsOf names the invariant of each piece of evidence, in order and each once.
func InvariantsOf(evidence []Evidence) (names []string) {
	for _, e := range evidence {
		names = append(names, e.Invariant)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Decisions has one for each spec and trial, and one for what the subject did outside them.
func (r *Report) Decisions() []Decision {
	all := []Decision{Result{Outcome: Skipped}.withEvidence(r.Evidence).Decide()}
	for i := range r.Specs {
		all = append(all, r.Specs[i].Decide(r.Settings.Strict))
	}
	for i := range r.Trials {
		all = append(all, r.Trials[i].Decide())
	}
	return all
}
