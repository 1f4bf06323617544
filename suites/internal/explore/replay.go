package explore

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/coordinator"
	"github.com/rollcall/rollcall/suites/internal/scenario"
)

// Replay plays one scenario file several times.
type Replay struct {
	File     string
	Scenario *scenario.Scenario
	Progress io.Writer
}

const (
	replayID       = "explore/replay"
	defaultPromise = "The scenario breaks no guarantee."
)

// Run replays in a session, and puts the outcome into the session's report as one spec.
func (replay Replay) Run(ctx context.Context, session *coordinator.Session) (err error) {
	r := &runner{Session: session, keepsPasses: true}
	spec := results.Spec{ID: replayID, Level: results.Extended, Outcome: results.Pass}
	unsupported := func(reason string) error {
		spec.Outcome, spec.Reason = results.Unsupported, reason
		return errors.Join(r.removeAttemptFiles(), r.Update(func(report *results.Report) { report.Specs = []results.Spec{spec} }))
	}
	if lacking := r.Profile.Mapping.Lacks(replay.Scenario.Requires()...); len(lacking) > 0 {
		return unsupported(r.Profile.Mapping.ExplainLack(lacking...))
	}
	r.SecondCluster = false // No other scenario runs that this one could block.
	task := progress.Begin(replay.Progress, "Playing %s %d times", replay.File, tries)
	attempts := r.repeat(ctx, playRequest{Scenario: replay.Scenario, LongTimeouts: true}, tries)
	task.End(context.Cause(ctx))
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	failed, errored := 0, 0
	for _, a := range attempts {
		if a.Outcome == results.Unsupported {
			return unsupported(a.Reason)
		} else if a.Outcome == results.Error {
			errored++
			if spec.Outcome == results.Pass {
				spec.Outcome, spec.Reason = results.Error, a.Reason
			}
		} else if evidence := replayEvidence(a, r.Profile.KnownDeviations); len(evidence) > 0 {
			failed++
			if spec, err = r.saveAsSpec(a, replayID, evidence, replay.File); err != nil {
				return err
			}
		}
	}
	if spec.Outcome == results.Pass {
		if spec, err = r.saveAsSpec(attempts[0], replayID, nil, replay.File); err != nil {
			return err
		}
	}
	spec.Promise = cmp.Or(replay.Scenario.Promise, defaultPromise)
	return errors.Join(r.removeAttemptFiles(), r.Update(func(report *results.Report) {
		report.Specs = []results.Spec{spec}
		x := report.Exploration
		x.Scenarios, x.Trials, x.Errors, x.Shown = tries-errored, tries, errored, failed
		x.Remarks = lists.SortedUnion(lists.FlatMap(attempts, func(a *attempt) []string { return a.Remarks }))
	}))
}

// replayEvidence returns the evidence that fails a replay. If the scenario file names the guarantee that it breaks,
// known deviations from other guarantees are left out.
func replayEvidence(a *attempt, deviations map[string]string) (all []results.Evidence) {
	recorded := cmp.Or(a.scenario.Finding, &scenario.RecordedFailure{}).Guarantee
	for _, o := range a.occurrences() {
		if _, deviation := recognise(o.symptom, o.cause, deviations); recorded == "" || recorded == o.guarantee || deviation == "" {
			if !o.proven() { // Only an invariant's evidence names its guarantee.
				o.evidence.Message = o.guarantee + ": " + o.evidence.Message
			}
			all = append(all, o.evidence)
		}
	}
	return all
}
