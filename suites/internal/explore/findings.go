package explore

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/judge"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/coordinator"
	"github.com/rollcall/rollcall/suites/internal/scenario"
)

// defect is one cause of failures, with the smallest scenario that shows it. The report has a results.Finding for each.
type defect struct {
	reproduction
	name string
	// otherCauses holds the other shrunk scenarios that were attributed to this defect.
	otherCauses []*scenario.Scenario
	// seen counts the generated scenarios that were attributed to this defect.
	seen       int
	foundAfter time.Duration
	// like is the ID of the spec whose signature the defect has. deviation is the reason, if that spec is a known deviation.
	like, deviation string
	// saved is the occurrence that was last written to the run folder, and spec represents it in the report.
	saved *occurrence
	spec  results.Spec
}

// explains reports whether an occurrence has the defect's symptom, and every feature of one of its shrunk scenarios.
func (d *defect) explains(o *occurrence) bool {
	contained := func(shrunk *scenario.Scenario) bool {
		return sets.New(o.cause.Features()...).HasAll(shrunk.Features()...)
	}
	return d.symptom == o.symptom && (contained(d.cause) || slices.ContainsFunc(d.otherCauses, contained))
}

// sameCause reports whether two shrunk defects should be reported as one.
func (d *defect) sameCause(other *defect) bool {
	return d.symptom == other.symptom && d.like == other.like &&
		(d.like != "" || d.cause.Trigger() == other.cause.Trigger() || d.explains(other.occurrence) || other.explains(d.occurrence))
}

// merge absorbs a defect with the same cause, and takes its scenario if that is smaller and as reliable, or the first to be reproduced.
func (d *defect) merge(other *defect) {
	d.otherCauses = append(d.otherCauses, d.cause, other.cause)
	d.seen++
	if other.cause.Size() < d.cause.Size() && other.reproduced >= d.reproduced || other.reproduced > 0 && d.reproduced == 0 {
		d.reproduction = other.reproduction
	}
}

// title is the base of the occurrence's file name and spec ID.
func (o *occurrence) title() string {
	name := o.guarantee + "-after-" + string(o.cause.Trigger())
	if o.missedWakeUp {
		name += "-until-poked"
	}
	return name
}

// scenarioFile returns the path of a scenario file, relative to the run folder.
func scenarioFile(dir, name string) string { return filepath.Join(dir, name+".yaml") }

func (r *runner) writeScenario(file string, s *scenario.Scenario) error {
	return r.Folder.Write(file, func(w io.Writer) error {
		_, err := fmt.Fprint(w, "# rollcall explore --replay FILE plays this against any subject.\n", s)
		return err
	})
}

// writeOccurrence writes an occurrence's scenario, with a record of how it failed.
func (r *runner) writeOccurrence(file string, o *occurrence, reproduced string) error {
	s := o.cause.Clone()
	s.Finding = &scenario.RecordedFailure{
		Guarantee: o.guarantee, MissedWakeUp: o.missedWakeUp, Message: o.evidence.Message,
		Subject: strings.TrimSpace(r.Profile.Name + " " + r.Profile.Version), Reproduced: reproduced,
	}
	return r.writeScenario(file, s)
}

// saveUnconfirmed keeps an occurrence that is no finding, so that the user can replay it.
func (e *explorer) saveUnconfirmed(o *occurrence, reproduced string) {
	file := scenarioFile(coordinator.UnconfirmedDir, fmt.Sprintf("%d-%s", len(e.unconfirmed)+1, o.title()))
	e.unconfirmed = append(e.unconfirmed, file)
	err := e.writeOccurrence(file, o, reproduced)
	e.writeErr = cmp.Or(e.writeErr, err)
}

// saveDefect writes a defect's scenario and history unless they are up to date, and sets its spec.
func (r *runner) saveDefect(d *defect) (err error) {
	if d.saved == d.occurrence {
		return nil
	}
	file := scenarioFile(coordinator.FindingsDir, d.name)
	if err := r.writeOccurrence(file, d.occurrence, fmt.Sprintf("%d of %d", d.reproduced, d.tried)); err != nil {
		return err
	}
	d.saved = d.occurrence
	d.spec, err = r.saveAsSpec(d.attempt, "explore/"+d.name, []results.Evidence{d.evidence}, filepath.Join(r.Folder.Dir, file))
	d.spec.Promise = "The guarantee " + d.guarantee + " holds, unprompted."
	d.spec.Known, d.spec.Deviation = d.deviation != "", d.deviation
	if d.proven() { // Any other invariant that the scenario violates is a finding of its own.
		d.spec.About = []string{d.evidence.Invariant}
	}
	return err
}

// saveAsSpec copies an attempt's history to the path for a spec ID, and returns a spec that replays the scenario file. It has failed if there is evidence.
func (r *runner) saveAsSpec(a *attempt, id string, evidence []results.Evidence, file string) (results.Spec, error) {
	from, _ := r.Folder.History(a.id)
	h, err := history.Load(from)
	if err != nil {
		return results.Spec{}, err
	}
	h.Name = id
	h.Sort()
	to, relative := r.Folder.History(id)
	outcome, moments := results.Fail, judge.TimelineBeforeFailure(h, evidence)
	if len(evidence) == 0 {
		outcome, moments = results.Pass, judge.Timeline(h, nil)
	}
	return results.Spec{
		ID: id, Level: results.Extended, Outcome: outcome, Nodes: results.Fleet, Seconds: judge.Seconds(h, h.Events[len(h.Events)-1].At),
		Evidence: evidence, Timeline: moments, History: filepath.ToSlash(relative),
		Rerun: shellquote.Join(append(r.Rerun("explore"), "--replay", file)...),
	}, h.Save(to)
}

// report saves the defects, and puts them and the counts into the report. Known deviations come last.
func (e *explorer) report() (err error) {
	for _, d := range e.defects {
		err = errors.Join(err, e.saveDefect(d))
	}
	knownLast := func(a, b *defect) int { return cmp.Compare(min(len(a.deviation), 1), min(len(b.deviation), 1)) }
	return errors.Join(err, e.Update(func(r *results.Report) {
		x := r.Exploration
		x.Scenarios, x.Errors, x.Trials = e.scenarios, e.errored, int(e.attempts.Load())
		x.Unconfirmed, x.Steered = slices.Clone(e.unconfirmed), e.steering.steeredCount()
		for _, a := range e.firstErrors[len(x.FirstErrors):] {
			x.FirstErrors = append(x.FirstErrors, a.id+": "+a.Reason)
		}
		r.Specs, x.Findings = []results.Spec{}, []results.Finding{}
		for _, d := range slices.SortedStableFunc(slices.Values(e.defects), knownLast) {
			r.Specs = append(r.Specs, d.spec)
			x.Findings = append(x.Findings, results.Finding{
				ID: d.spec.ID, File: filepath.ToSlash(scenarioFile(coordinator.FindingsDir, d.name)),
				Guarantee: d.guarantee, MissedWakeUp: d.missedWakeUp, Trigger: string(d.cause.Trigger()), Steps: len(d.cause.Steps),
				Seen: d.seen, Reproduced: d.reproduced, Tries: d.tried, Seconds: d.foundAfter.Seconds(), Like: d.like, Known: d.deviation != "",
			})
		}
	}))
}
