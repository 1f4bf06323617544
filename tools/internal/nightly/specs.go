package nightly

import (
	"cmp"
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

func (p *specsStep) options(o Options) suites.Options {
	target := o.localTarget(o.controller(p))
	target.Kubernetes = p.Kubernetes
	target.Cluster.Type = p.Cluster
	if target.Cluster.Can().RunsContainers {
		target.Cluster.NodeImage = o.Target.Cluster.NodeImage
	}
	return suites.Options{Target: target, Slow: p.Slow, Focus: o.Focus, Progress: o.Progress}
}

func (p *specsStep) rerun(o Options) []string {
	s := p.options(o)
	words := commandLine("conformance", s.Target, "--focus", s.Focus)
	if s.Slow {
		words = append(words, "--slow")
	}
	return words
}

func (p *specsStep) fetch(ctx context.Context, o Options) error {
	return p.options(o).Target.Check(ctx, o.Progress)
}

func (p *specsStep) run(ctx context.Context, o Options, out string, s *Step) error {
	baseline, baselineErr := interrupt.Read(ctx, func() (*results.Report, error) { return results.Load(filepath.Join(o.Published, p.Baseline)) })
	options := p.options(o)
	options.Out = out
	run, err := suites.Run(ctx, options)
	if run == nil {
		if baseline != nil {
			s.Since = since(baseline, testenv.BlankReport(ctx, options.Target, ""))
		}
		return err
	} else if err != nil {
		s.trouble("not saved", err.Error())
	}
	s.runs, s.Publishes = []*results.Report{run}, p.Baseline == p.Name && options.Target.Controller == p.Controller
	s.against(baseline, run)
	if errors.Is(baselineErr, fs.ErrNotExist) {
		s.trouble("no baseline", filepath.Join(o.Published, p.Baseline)+" doesn't exist; make accept publishes a night's runs")
	} else if baselineErr != nil {
		s.trouble("no baseline", baselineErr.Error())
	}
	return nil
}

// against judges a run. It is stricter than a comparison: whatever the baseline showed to work must be shown again.
// Without a baseline, only how the run ended counts.
func (s *Step) against(baseline, run *results.Report) {
	if baseline != nil {
		s.Since = since(baseline, run)
	}
	known := baseline != nil
	baseline = cmp.Or(baseline, &results.Report{})
	selected := regexp.MustCompile(run.Settings.Focus).MatchString // The run has checked it.
	c := compare.Judge(compare.Runs{Specs: baseline}, compare.Runs{Specs: run}, compare.Terms{Spec: selected, Metric: func(_, _ string) bool { return true }})
	s.Regressions, s.Improvements, s.Changed, s.Tally = c.Regressions, c.Improvements, c.Changed, spelling.Plural(c.Specs, "spec")+" compared"
	if stop := run.Stop; stop != nil && stop.Cause != results.SubjectFailed {
		what := "stopped early"
		if !slices.ContainsFunc(run.Specs, func(s results.Spec) bool { return s.Seconds > 0 }) {
			what = "never ran"
		}
		s.trouble(what, stop.Message)
	}
	if known && (baseline.Stop != nil || len(baseline.Specs) == 0) {
		s.trouble("no baseline", baseline.Dir+" is not a whole run of the specs")
	}
	before := map[string]results.Outcome{}
	for _, spec := range baseline.Specs {
		before[spec.ID] = spec.Outcome
	}
	for _, spec := range run.Specs {
		change := compare.Change{ID: spec.ID, Kind: compare.OfSpec, Old: string(before[spec.ID]), New: string(spec.Outcome), Why: spec.Reason, Rerun: spec.Rerun}
		if known && slices.Contains(c.OnlyNew, spec.ID) {
			s.New = append(s.New, change)
		}
		skipped := spec.Outcome == results.Skipped && run.Stop == nil // A stop says it once for all.
		switch was := before[spec.ID]; {
		case spec.Outcome == results.Error, skipped && was == results.Pass:
			s.Troubles = append(s.Troubles, change)
		case spec.Outcome != results.Fail || was != "" && was != results.Skipped && was != results.Error:
		case known && spec.Gates(false): // The baseline has not accepted this failure.
			change.Why = compare.Why(&spec, nil)
			s.Regressions = append(s.Regressions, change)
		case was != "":
			s.Changed = append(s.Changed, change)
		}
	}
	if why := run.Unanswered(); why != "" {
		s.trouble("no verdict", why)
	}
	for _, id := range c.OnlyOld {
		s.Troubles = append(s.Troubles, compare.Change{ID: id, Kind: compare.OfSpec, Old: string(before[id]), New: "absent", Why: fmt.Sprintf("rollcall %s has no such spec", run.Rollcall)})
	}
}
