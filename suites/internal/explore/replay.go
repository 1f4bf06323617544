package explore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/coordinator"
	"github.com/rollcall/rollcall/suites/internal/scenario"
)

// Replay is the playing of one file.
type Replay struct {
	File     string
	Scenario *scenario.Scenario
	Progress io.Writer
}

const replayID = "explore/replay"

// Run is a session's job. What a file says it shows fails the replay even if it is a known deviation; what else it
// shows, only if it isn't.
func (r Replay) Run(ctx context.Context, session *coordinator.Session) error {
	l, spec := &lab{Session: session}, results.Spec{ID: replayID, Level: results.Extended, Outcome: results.Pass}
	if i := slices.IndexFunc(r.Scenario.Requires(), func(c workload.Capability) bool { return !l.Profile.Mapping.HasCapability(c) }); i >= 0 {
		spec.Outcome, spec.Reason = results.Unsupported, "the subject lacks the capability "+string(r.Scenario.Requires()[i])
		return l.Update(func(report *results.Report) { report.Specs = []results.Spec{spec} })
	}
	l.SecondCluster = false // Nothing runs beside it.
	step := progress.Begin(r.Progress, "Playing %s %d times", r.File, tries)
	trials := l.playAll(ctx, true, slices.Repeat([]*scenario.Scenario{r.Scenario}, tries)...)
	step.End(context.Cause(ctx))
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	shown, judged := 0, 0
	for _, t := range trials {
		if t.Outcome == results.Error {
			if spec.Outcome == results.Pass {
				spec.Outcome, spec.Reason = results.Error, t.Reason
			}
			continue
		}
		judged++
		evidence := r.counting(t, l.Profile.KnownDeviations)
		if len(evidence) == 0 {
			continue
		}
		shown++
		var err error
		if spec, err = l.specOf(t, replayID, evidence, r.File); err != nil {
			return err
		}
	}
	spec.Promise = "The scenario breaks no guarantee."
	return errors.Join(l.tidy(nil), l.Update(func(report *results.Report) {
		report.Specs = []results.Spec{spec}
		report.Exploration.Scenarios, report.Exploration.Trials, report.Exploration.Errors, report.Exploration.Shown = judged, tries, tries-judged, shown
	}))
}

func (r Replay) counting(t *trial, deviations map[string]string) (evidence []results.Evidence) {
	for _, s := range t.sightings() {
		f := r.Scenario.Finding
		if _, reason := recognise(s.symptom, s.cause, deviations); f == nil || f.Guarantee == "" || f.Guarantee == s.guarantee || reason == "" {
			evidence = append(evidence, s.evidence)
			if !s.proven() {
				evidence[len(evidence)-1].Message = fmt.Sprintf("%s: %s", s.guarantee, s.evidence.Message)
			}
		}
	}
	return evidence
}
