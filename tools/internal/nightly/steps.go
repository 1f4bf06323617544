package nightly

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/bench"
	"github.com/rollcall/rollcall/internal/cluster"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites"
	"github.com/rollcall/rollcall/tools/internal/compare"
	"github.com/rollcall/rollcall/tools/internal/mutants"
	"github.com/rollcall/rollcall/tools/internal/selftest"
)

// subject returns the step's controller, or the subject that --replace puts in its place.
func (c *stepConfig) subject(o Options) string { return cmp.Or(o.Replace[c.Controller], c.Controller) }

// targets returns the step's subject on the local cluster. The selftest step's subject is the reference controller.
func (c *stepConfig) targets(o Options) []testenv.Target {
	return []testenv.Target{o.localTarget(cmp.Or(c.subject(o), "reference"))}
}

func (o Options) localTarget(controller string) testenv.Target {
	target := o.Target.WithController(controller)
	target.Cluster = cluster.Options{}
	return target
}

// flagArgs returns the arguments that set a flag, or none for the zero value.
func flagArgs(flag string, value any) []string {
	switch value {
	case "", 0, false:
		return nil
	case true:
		return []string{flag}
	}
	return []string{flag, fmt.Sprint(value)}
}

// rerunArgs has --repeat only if the plan sets it, since without the flag compare measures an unclear metric again.
func (s *benchStep) rerunArgs(o Options) []string {
	nodes := lists.Map(s.Nodes, strconv.Itoa)
	return slices.Concat([]string{"compare"}, o.localTarget("").Args(), flagArgs("--bench", strings.Join(s.Scenarios, ",")),
		flagArgs("--nodes", strings.Join(nodes, ",")), flagArgs("--repeat", s.Repeat), []string{"--no-specs", s.Baseline, s.subject(o)})
}

func (s *benchStep) targets(o Options) []testenv.Target {
	return []testenv.Target{o.localTarget(s.Baseline), o.localTarget(s.subject(o))}
}

func (s *benchStep) run(ctx context.Context, o Options, out string, result *StepResult) error {
	c, err := compare.Run(ctx, compare.Options{
		Old: s.Baseline, New: s.subject(o), NoSpecs: true, Threshold: compare.DefaultThreshold,
		Specs: suites.Options{Target: o.localTarget(""), Out: out, Progress: o.Progress},
		Bench: bench.Options{Scenarios: s.Scenarios, Nodes: s.Nodes, Repeat: s.Repeat},
	})
	if c == nil {
		return err
	}
	result.addError("not saved", err)
	result.addComparison(c)
	for _, dir := range slices.Concat(c.Old.Runs, c.New.Runs) {
		report, err := results.Load(dir)
		if err != nil {
			return err
		}
		result.reports = append(result.reports, report)
	}
	result.BaselineDiff = diffBaseline(result.reports[0], result.reports[len(result.reports)-1])
	return nil
}

// addComparison judges a comparison of benchmarks. One that could not have shown a regression is not green.
func (s *StepResult) addComparison(c *compare.Comparison) {
	s.Regressions, s.Improvements, s.Notes = c.Regressions, c.Improvements, c.Answer().Warnings
	s.Summary = fmt.Sprintf("%s of %s compared with %s", spelling.Plural(len(c.Metrics), "metric"), c.New, c.Old)
	if c.Verdict != compare.NoRegression && c.Verdict != compare.Regression {
		s.addInfraFailure(string(c.Verdict), strings.Join(c.Reasons, "\n"))
	}
}

func (s *selftestStep) rerunArgs(o Options) []string {
	return slices.Concat([]string{"selftest"}, o.localTarget("").Args(), flagArgs("--focus", o.Focus), flagArgs("--quick", s.quick))
}

func (s *selftestStep) run(ctx context.Context, o Options, out string, result *StepResult) error {
	r, err := selftest.Run(ctx, selftest.Options{Target: o.localTarget(""), Quick: s.quick, Focus: o.Focus, Out: out, Progress: o.Progress})
	if err == nil {
		result.addSelftest(r)
	}
	return err
}

// addSelftest counts a spec that no longer catches its defect as a regression of rollcall itself.
func (s *StepResult) addSelftest(r *selftest.Result) {
	s.Summary = spelling.Plural(len(r.Defects), "defect") + " planted"
	for _, d := range r.Defects {
		change := compare.Change{ID: "reference+" + d.Switches, Kind: compare.KindRun, New: "not caught", Why: d.Summary()}
		if d.HarnessFailed {
			s.InfraFailures = append(s.InfraFailures, change)
		} else if !d.Passed() {
			s.Regressions = append(s.Regressions, change)
		}
	}
	if len(s.Regressions)+len(s.InfraFailures) == 0 {
		for _, id := range r.Unproven {
			s.Regressions = append(s.Regressions, compare.Change{ID: id, Kind: compare.KindSpec, New: "unproven", Why: "no planted defect fails it"})
		}
	}
}

func (s *mutantsStep) shard(o Options) string {
	return fmt.Sprintf("%d/%d", o.Seed%uint64(s.Shards)+1, s.Shards)
}

func (s *mutantsStep) rerunArgs(o Options) []string {
	return []string{"mutants", "--shard", s.shard(o)}
}

func (*mutantsStep) targets(Options) []testenv.Target { return []testenv.Target{mutants.Target()} }

// run counts a mutant that survives without a recorded reason as a regression of rollcall itself.
func (s *mutantsStep) run(ctx context.Context, o Options, out string, result *StepResult) error {
	r, err := mutants.Run(ctx, mutants.Options{Shard: s.shard(o), Group: mutants.DefaultGroup, Out: out, Progress: o.Progress})
	if r == nil {
		return err
	}
	result.Summary = fmt.Sprintf("%s, part %s", spelling.Plural(len(r.Mutants), "mutant"), s.shard(o))
	for _, v := range r.Unexplained() {
		result.Regressions = append(result.Regressions, compare.Change{ID: v.ID, Kind: compare.KindRun, New: "not caught", Why: v.Describe()})
	}
	return err
}

func (s *exploreStep) rerunArgs(o Options) []string {
	target := o.localTarget(s.subject(o))
	return slices.Concat([]string{"explore"}, target.Args(), []string{"--seed", strconv.FormatUint(o.Seed, 10), "--duration", s.Duration})
}

func (s *exploreStep) run(ctx context.Context, o Options, out string, result *StepResult) error {
	run, err := suites.Explore(ctx, suites.ExploreOptions{
		Target: o.localTarget(s.subject(o)), Seed: &o.Seed, Duration: s.duration, Out: out, Progress: o.Progress,
	})
	if run == nil {
		return err
	}
	result.addError("not saved", err)
	result.addExploration(run)
	return nil
}

// addExploration judges a run of explore. Its only baseline is the subject's known deviations.
func (s *StepResult) addExploration(run *results.Report) {
	s.reports = []*results.Report{run}
	for _, finding := range run.Specs {
		if finding.Gates(false) {
			change := compare.Change{ID: finding.ID, Kind: compare.KindSpec, New: "found", Why: finding.Evidence[0].Message, Rerun: finding.Rerun}
			s.Regressions = append(s.Regressions, change)
		}
	}
	s.Summary = fmt.Sprintf("%s with the seed %d; %d known",
		spelling.Plural(run.Exploration.Scenarios, "scenario"), run.Exploration.Seed, len(run.Specs)-len(s.Regressions))
	for _, e := range run.Evidence {
		s.Regressions = append(s.Regressions, compare.Change{ID: "subject", Kind: compare.KindRun, New: "breaks " + e.Invariant, Why: e.Message})
	}
	if stop := run.Stop; stop != nil && stop.Cause == results.SubjectFailed {
		s.Regressions = append(s.Regressions, compare.Change{ID: "subject", Kind: compare.KindRun, New: "failed", Why: stop.Message})
	} else if stop != nil {
		s.addInfraFailure("stopped early", stop.Message)
	}
}
