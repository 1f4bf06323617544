package nightly

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/rollcall/rollcall/internal/sys/interrupt"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites"
	"github.com/rollcall/rollcall/tools/internal/compare"
)

func (s *specsStep) target(o Options) testenv.Target {
	target := o.localTarget(s.subject(o))
	target.Kubernetes = s.Kubernetes
	target.Cluster.Type = s.Cluster
	if target.Cluster.Can().RunsContainers {
		target.Cluster.NodeImage = o.Target.Cluster.NodeImage
	}
	return target
}

func (s *specsStep) rerunArgs(o Options) []string {
	return slices.Concat([]string{"conformance"}, s.target(o).Args(), flagArgs("--focus", o.Focus), flagArgs("--slow", s.Slow))
}

func (s *specsStep) targets(o Options) []testenv.Target { return []testenv.Target{s.target(o)} }

func (s *specsStep) run(ctx context.Context, o Options, out string, result *StepResult) error {
	baselineDir := filepath.Join(o.Published, s.Baseline)
	baseline, baselineErr := interrupt.Read(ctx, func() (*results.Report, error) { return results.Load(baselineDir) })
	run, err := suites.Run(ctx, suites.Options{Target: s.target(o), Slow: s.Slow, Focus: o.Focus, Out: out, Progress: o.Progress})
	if run == nil {
		if baseline != nil {
			result.BaselineDiff = diffBaseline(baseline, testenv.BlankReport(ctx, s.target(o), ""))
		}
		return err
	}
	result.addError("not saved", err)
	result.Publishable = s.Baseline == s.Name && s.subject(o) == s.Controller
	result.addConformanceRun(baseline, run)
	if errors.Is(baselineErr, fs.ErrNotExist) {
		baselineErr = fmt.Errorf("%s doesn't exist; make accept publishes a nightly run as the baselines", baselineDir)
	}
	result.addError("no baseline", baselineErr)
	return nil
}

// addConformanceRun judges a run against its baseline. It is stricter than rollcall compare: every spec that passed in the
// baseline must pass again. If baseline is nil, only how the run ended counts.
func (s *StepResult) addConformanceRun(baseline, run *results.Report) {
	s.reports = []*results.Report{run}
	hasBaseline := baseline != nil
	if hasBaseline {
		s.BaselineDiff = diffBaseline(baseline, run)
	} else {
		baseline = &results.Report{}
	}
	c := compare.Judge(compare.Runs{Specs: baseline}, compare.Runs{Specs: run}, compare.Criteria{
		IncludesSpec:    regexp.MustCompile(run.Settings.Focus).MatchString, // The run has validated the expression.
		IncludesVariant: func(_, _ string) bool { return true },
	})
	s.Regressions, s.Improvements, s.Changed = c.Regressions, c.Improvements, c.Changed
	s.Summary = spelling.Plural(c.Specs, "spec") + " compared"
	if stop := run.Stop; stop != nil && stop.Cause != results.SubjectFailed {
		id := "stopped early"
		if !slices.ContainsFunc(run.Specs, func(s results.Spec) bool { return s.Seconds > 0 }) {
			id = neverRan
		}
		s.addInfraFailure(id, stop.Message)
	}
	if hasBaseline && (baseline.Stop != nil || len(baseline.Specs) == 0) {
		s.addInfraFailure("no baseline", baseline.Dir+" is not a complete run of the specs")
	}
	before := map[string]results.Outcome{}
	for _, spec := range baseline.Specs {
		before[spec.ID] = spec.Outcome
	}
	for _, spec := range run.Specs {
		if hasBaseline && slices.Contains(c.OnlyNew, spec.ID) {
			s.New = append(s.New, specChange("", spec))
		}
		s.addUncomparedSpec(before[spec.ID], spec, hasBaseline, run.Stop != nil)
	}
	if why := run.NoVerdictReason(); why != "" {
		s.addInfraFailure("no verdict", why)
	}
	for _, id := range c.OnlyOld {
		absent := results.Spec{ID: id, Outcome: "absent", Reason: "rollcall " + run.Rollcall + " has no such spec"}
		s.InfraFailures = append(s.InfraFailures, specChange(before[id], absent))
	}
}

// addUncomparedSpec judges a spec that compare.Judge leaves out, since one side has no verdict on it. It ignores any other spec.
func (s *StepResult) addUncomparedSpec(before results.Outcome, spec results.Spec, hasBaseline, stopped bool) {
	change := specChange(before, spec)
	lostPass := before == results.Pass && spec.Outcome == results.Skipped && !stopped // A stop is reported once, for all specs.
	newFailure := spec.Outcome == results.Fail && (before == "" || before == results.Skipped || before == results.Error)
	switch {
	case spec.Outcome == results.Error || lostPass:
		s.InfraFailures = append(s.InfraFailures, change)
	case newFailure && hasBaseline && spec.Gates(false): // The baseline has not accepted this failure.
		change.Why = compare.EvidenceLine(&spec, nil)
		s.Regressions = append(s.Regressions, change)
	case newFailure && before != "":
		s.Changed = append(s.Changed, change)
	}
}

func specChange(before results.Outcome, s results.Spec) compare.Change {
	return compare.Change{ID: s.ID, Kind: compare.KindSpec, Old: string(before), New: string(s.Outcome), Why: s.Reason, Rerun: s.Rerun}
}
