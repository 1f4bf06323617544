package results

import (
	"cmp"
	"slices"

	"github.com/rollcall/rollcall/internal/sys/lists"
)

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
	// Known is true if the situation is one of the subject's known deviations.
	Known bool
	// Strict is the run's --strict. Pinned is true if --expect names the spec.
	Strict, Pinned bool
	// General is true if the subject stopped working altogether.
	General bool
	// Broken lists the invariants that the subject broke, and About the invariants that the spec declares it is about.
	Broken, About []string
}

// Decide is the one rule by which every command gates. A known deviation and the advisory level excuse a spec's own
// assertion and the invariants that the spec is about, and nothing else.
func (r Result) Decide() Decision {
	failed := r.Outcome == Fail || r.General || len(r.Broken) > 0
	excusable := (r.Known || r.Level == Advisory) && !r.Strict && !r.Pinned
	switch {
	case failed && excusable && len(r.inexcusable()) == 0:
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

// The failure modes that aren't invariants.
const (
	OwnAssertion   = "its own assertion"
	StoppedWorking = "ceasing to work"
)

// inexcusable returns the failure modes that the spec is not about.
func (r Result) inexcusable() []string {
	modes := lists.Without(r.Broken, r.About...)
	if r.General {
		modes = append(modes, StoppedWorking)
	}
	return modes
}

// withEvidence returns the result with General and Broken extended by the evidence.
func (r Result) withEvidence(evidence []Evidence) Result {
	for _, e := range evidence {
		r.General = r.General || e.General
		if e.Invariant != "" {
			r.Broken = lists.AppendUnique(r.Broken, e.Invariant)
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

// FailureModes returns the sorted names of the ways in which the spec failed. The invariants that the spec is about count as its own
// assertion, since which of them shows a defect first can be a matter of timing.
func (s *Spec) FailureModes() []string {
	if s.Outcome != Fail {
		return nil
	}
	modes := s.result(false).inexcusable()
	if len(modes) == 0 || slices.ContainsFunc(s.Evidence, s.isAbout) {
		modes = append(modes, OwnAssertion)
	}
	slices.Sort(modes)
	return modes
}

func (s *Spec) isAbout(e Evidence) bool {
	return !e.General && (e.Invariant == "" || slices.Contains(s.about(), e.Invariant))
}

// Decide applies Result.Decide to the trial. A trial asserts nothing of its own, so only an invariant can fail it.
func (t *Trial) Decide() Decision {
	excused := lists.Without(InvariantsOf(t.Evidence), t.Unexcused()...)
	r := Result{Outcome: Pass, Level: Core, Known: true, About: excused}
	if t.ClusterFailed {
		r.Outcome = Error
	} else if t.Skipped != "" {
		r.Outcome = Skipped
	}
	return r.withEvidence(t.Evidence).Decide()
}

// Unexcused returns the sorted names of the invariants that the trial broke other than through a known deviation.
func (t *Trial) Unexcused() []string {
	return InvariantsOf(lists.Filter(t.Evidence, func(e Evidence) bool { return !e.Known }))
}

// InvariantsOf returns the sorted, distinct invariants of the evidence.
func InvariantsOf(evidence []Evidence) []string {
	return lists.SortedUnion(lists.Map(evidence, func(e Evidence) string { return e.Invariant }))
}

// Decisions returns a decision for what the subject did outside any spec or trial, and one for each spec, trial and rehearsed DaemonSet.
func (r *Report) Decisions() []Decision {
	return slices.Concat(
		[]Decision{Result{Outcome: Skipped}.withEvidence(r.Evidence).Decide()},
		lists.Map(r.Specs, func(s Spec) Decision { return s.Decide(r.Settings.Strict) }),
		lists.Map(r.Trials, func(t Trial) Decision { return t.Decide() }),
		lists.Map(cmp.Or(r.Rehearsal, &Rehearsal{}).DaemonSets, RehearsedDaemonSet.decide),
	)
}
