package nightly

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/cluster"

	"github.com/kballard/go-shellquote"

	"github.com/rollcall/rollcall/bench"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites"
	"github.com/rollcall/rollcall/tools/internal/compare"
	"github.com/rollcall/rollcall/tools/internal/selftest"
)

func (o Options) controller(s step) string {
	return cmp.Or(o.Replace[s.who().Controller], s.who().Controller)
}

// localTarget returns the target for a controller on the local cluster.
func (o Options) localTarget(controller string) testenv.Target {
	target := o.Target.WithController(controller)
	target.Cluster = cluster.Options{}
	return target
}

func (o Options) get(ctx context.Context, controller string) error {
	return o.localTarget(controller).Check(ctx, o.Progress)
}

// commandLine returns a command with the target's flags, and with those of the pairs of flag and value that have a value.
func commandLine(name string, target testenv.Target, pairs ...string) []string {
	words := append([]string{name}, target.Args()...)
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			words = append(words, pair...)
		}
	}
	return words
}

func command(words ...string) string { return "rollcall " + shellquote.Join(words...) }

func (p *benchStep) rerun(o Options) []string {
	var nodes []string
	for _, n := range p.Nodes {
		nodes = append(nodes, strconv.Itoa(n))
	}
	words := commandLine("compare", o.localTarget(""), "--bench", strings.Join(p.Scenarios, ","), "--nodes", strings.Join(nodes, ","))
	if p.Repeat != 0 { // Without the flag, what is unclear gets a second look.
		words = append(words, "--repeat", strconv.Itoa(p.Repeat))
	}
	return append(words, "--no-specs", p.Baseline, o.controller(p))
}

func (p *benchStep) fetch(ctx context.Context, o Options) error {
	return errors.Join(o.get(ctx, p.Baseline), o.get(ctx, o.controller(p)))
}

func (p *benchStep) run(ctx context.Context, o Options, out string, s *Step) error {
	c, err := compare.Run(ctx, compare.Options{
		Old: p.Baseline, New: o.controller(p), NoSpecs: true, Threshold: compare.DefaultThreshold,
		Specs: suites.Options{Target: o.localTarget(""), Out: out, Progress: o.Progress},
		Bench: bench.Options{Scenarios: p.Scenarios, Nodes: p.Nodes, Repeat: p.Repeat},
	})
	if c == nil {
		return err
	} else if err != nil {
		s.trouble("not saved", err.Error())
	}
	s.Regressions, s.Improvements, s.Notes = c.Regressions, c.Improvements, c.Notes
	s.Tally = fmt.Sprintf("%s of %s compared with %s", spelling.Plural(len(c.Metrics), "metric"), c.New, c.Old)
	if c.Verdict != compare.NoRegression && c.Verdict != compare.Regression { // A step that could not have failed is not green.
		s.trouble(string(c.Verdict), strings.Join(c.Reasons, "\n"))
	}
	for _, dir := range slices.Concat(c.Old.Runs, c.New.Runs) {
		run, err := results.Load(dir)
		if err != nil {
			return err
		}
		s.runs = append(s.runs, run)
	}
	s.Since = since(s.runs[0], s.runs[len(s.runs)-1])
	return nil
}

type selftestStep struct {
	subject
	quick bool
}

func (p *selftestStep) rerun(o Options) []string {
	words := commandLine("selftest", o.localTarget(""), "--focus", o.Focus)
	if p.quick {
		words = append(words, "--quick")
	}
	return words
}

func (*selftestStep) fetch(ctx context.Context, o Options) error { return o.get(ctx, "reference") }

// run counts a spec that no longer catches its defect as a regression, of rollcall's own.
func (p *selftestStep) run(ctx context.Context, o Options, out string, s *Step) error {
	result, err := selftest.Run(ctx, selftest.Options{Target: o.localTarget(""), Quick: p.quick, Focus: o.Focus, Out: out, Progress: o.Progress})
	if err != nil {
		return err
	}
	s.Tally = spelling.Plural(len(result.Findings), "defect") + " planted"
	for _, f := range result.Findings {
		change := compare.Change{ID: "reference+" + f.Defect, Kind: compare.OfRun, New: "not caught", Why: f.Summary()}
		if f.Trouble {
			s.Troubles = append(s.Troubles, change)
		} else if !f.Sound() {
			s.Regressions = append(s.Regressions, change)
		}
	}
	if len(s.Regressions)+len(s.Troubles) == 0 {
		for _, id := range result.Unproven {
			s.Regressions = append(s.Regressions, compare.Change{ID: id, Kind: compare.OfSpec, New: "unproven", Why: "no planted defect fails it"})
		}
	}
	return nil
}

func (p *exploreStep) rerun(o Options) []string {
	return commandLine("explore", o.localTarget(o.controller(p)), "--seed", strconv.FormatUint(o.Seed, 10), "--duration", p.Duration)
}

func (p *exploreStep) fetch(ctx context.Context, o Options) error { return o.get(ctx, o.controller(p)) }

// run has no baseline but the subject's known deviations.
func (p *exploreStep) run(ctx context.Context, o Options, out string, s *Step) error {
	run, err := suites.Explore(ctx, suites.ExploreOptions{
		Target: o.localTarget(o.controller(p)), Seed: &o.Seed, Duration: p.duration, Out: out, Progress: o.Progress,
	})
	if run == nil {
		return err
	} else if err != nil {
		s.trouble("not saved", err.Error())
	}
	for _, finding := range run.Specs {
		if finding.Gates(false) {
			s.Regressions = append(s.Regressions, compare.Change{ID: finding.ID, Kind: compare.OfSpec, New: "found", Why: finding.Evidence[0].Message, Rerun: finding.Rerun})
		}
	}
	s.runs = []*results.Report{run}
	s.Tally = fmt.Sprintf("%s with the seed %d; %d known", spelling.Plural(run.Exploration.Scenarios, "scenario"), o.Seed, len(run.Specs)-len(s.Regressions))
	for _, e := range run.Evidence {
		s.Regressions = append(s.Regressions, compare.Change{ID: "subject", Kind: compare.OfRun, New: "breaks " + e.Invariant, Why: e.Message})
	}
	if stop := run.Stop; stop != nil && stop.Cause == results.SubjectFailed {
		s.Regressions = append(s.Regressions, compare.Change{ID: "subject", Kind: compare.OfRun, New: "failed", Why: stop.Message})
	} else if stop != nil {
		s.trouble("stopped early", stop.Message)
	}
	return nil
}
