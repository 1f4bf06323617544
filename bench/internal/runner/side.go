package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/oracle/invariants"
	"github.com/rollcall/rollcall/internal/subject/profile"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/terminal"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
)

// side is one subject's part in a benchmark job.
type side struct {
	*testenv.Run
	runner *runner
	// target and profile are set by prepare.
	target  *testenv.ResolvedTarget
	profile *profile.Profile
	// testbed is nil between clusters.
	testbed *testbed
}

func newSide(r *runner, given Side) *side {
	run := &testenv.Run{Target: r.Target.WithController(given.Controller), Out: given.Out, Progress: r.Progress}
	run.Target.Kubernetes = cmp.Or(given.Kubernetes, run.Target.Kubernetes)
	run.AfterSave = func() error {
		r.live.SetReport(run.Report)
		return nil
	}
	return &side{Run: run, runner: r}
}

// prepare finds the subject. buildRelease is as in fixtures.Resolver.
func (s *side) prepare(ctx context.Context, buildRelease bool) (err error) {
	o := s.runner.Options
	if s.Target.Race || s.Target.Cover {
		return usage.Errorf("--race and --cover slow the subject down, so benchmarks take neither")
	}
	if s.target, err = s.Resolve(ctx, s.Target, testenv.ResolveOptions{Footprint: s.runner.footprint(), BuildRelease: buildRelease}); err != nil {
		return err
	}
	if s.profile, err = s.target.Subject.Profile().ForBench(o.SubjectQPS); err != nil {
		return err
	}
	s.Report.Settings.SubjectQPS = s.profile.QPS
	s.Report.Subject.Args = s.profile.AllArgs()
	switch {
	case o.Pprof && s.profile.Bench.Pprof == "":
		return usage.Errorf("--pprof: the profile of %s has no bench.pprof, the URL of its profiles", s.profile.Name)
	case o.NoTap && s.profile.Image != "":
		return usage.Errorf("--no-tap: a subject that is an image reaches the API server only through the tap")
	case s.Target.Cluster.Can().Dedicated && s.profile.QPS == 0:
		progress.Note(o.Progress, "the profile of %s doesn't say what its client's rate limit is; if it has one, that may be all that is measured",
			s.profile.Name)
	}
	return nil
}

// useControlPlane sets the control plane that all sides share, and notes any resulting version skew.
func (s *side) useControlPlane(ctx context.Context, binaries kubebin.Set) error {
	if err := s.target.UseControlPlane(ctx, binaries); err != nil {
		return err
	}
	s.Report.Cluster = s.target.DescribeCluster()
	if s.runner.NoTap {
		s.Report.Cluster.Unchecked = invariants.RequiringTap()
	}
	notes := s.target.Subject.DescribeOn(s.target.ControlPlane.Version).Notes
	for _, note := range lists.Without(notes, s.Report.Subject.Notes...) {
		progress.Note(s.Progress, "%s", note)
	}
	s.Report.Subject.Notes = notes
	return nil
}

// runRound runs one repeat of a round. The next round gets a new cluster if that is cheap, or if another side runs in between.
func (s *side) runRound(ctx context.Context, round []Case) error {
	r := s.runner
	var metrics []results.Benchmark
	for _, c := range round {
		_, variant := r.lookUpCase(c)
		name := results.Trial{Scenario: c.Scenario, Variant: c.Variant, Nodes: c.Nodes, Repeat: r.repeats[c]}.Name()
		outcome, err := s.runTrial(ctx, name, c, trial.Params{
			Scenario: c.Scenario, Variant: variant, Events: r.Events, Nodes: c.Nodes, Duration: r.durationOf(variant),
			Miniature: r.miniature, Pprof: r.Pprof, FilePrefix: filepath.Join(s.Folder.Logs(), name),
		})
		if ctx.Err() == nil && outcome.History != nil { // The outcome of a trial whose run is ending means nothing.
			outcome.Repeat = r.repeats[c]
			metrics = append(metrics, outcome.Benchmarks...)
			recordErr := s.record(name, outcome)
			err = cmp.Or(err, recordErr)
		}
		if err := cmp.Or(context.Cause(ctx), err); err != nil {
			return err
		}
		r.status.endTrial()
		r.task.Println(terminal.Sanitize(s.progressLine(outcome)))
	}
	if scenario, _ := r.lookUpCase(round[0]); scenario.Derive != nil {
		for _, derived := range scenario.Derive(lookUp(metrics)) {
			derived.Scenario, derived.Nodes = scenario.Name+"-ratios", round[0].Nodes
			s.Report.Benchmarks = addRepeat(s.Report.Benchmarks, derived, r.repeats[round[0]])
		}
	}
	if s.Target.Cluster.Can().Disposable || len(r.sides) > 1 {
		return s.CloseEnvironments()
	}
	return nil
}

func (s *side) progressLine(o trial.Outcome) string {
	line := fmt.Sprintf("  %s/%s, %d nodes", o.Scenario, o.Variant, o.Nodes)
	if len(s.runner.sides) > 1 {
		line += ", " + strings.TrimSpace(s.Report.Subject.Name+" "+s.Report.Subject.Version)
	}
	if s.runner.Repeat > 1 || s.runner.Plan != nil {
		line += fmt.Sprintf(", repeat %d", o.Repeat)
	}
	if o.Skipped != "" {
		return line + ": skipped"
	}
	return fmt.Sprintf("%s (%.1fs)", line, o.Seconds)
}

// runTrial runs a trial, and repeats it if rollcall was suspended meanwhile.
func (s *side) runTrial(ctx context.Context, name string, c Case, params trial.Params) (outcome trial.Outcome, _ error) {
	config := params.Variant.ClusterConfig
	config.RealScheduler = config.RealScheduler || s.runner.Scheduler
	config.Untapped = config.Untapped || s.runner.NoTap
	if s.testbed != nil && s.testbed.Can.Configurable && (s.testbed.config != config || s.runner.shared != nil) {
		if err := s.CloseEnvironments(); err != nil {
			return outcome, err
		}
	}
	forgetTestbed := func(context.Context, *testenv.Attempt) error {
		s.testbed = nil
		return nil
	}
	err := s.Try(ctx, forgetTestbed, func(ctx context.Context, attempt *testenv.Attempt) (err error) {
		began := s.Clock().Now()
		s.runner.status.beginTrial(c)
		outcome = trial.Outcome{}
		if s.testbed == nil {
			err = s.startTestbed(ctx, attempt, name, config)
		} else {
			err = s.testbed.reset(ctx)
		}
		if err == nil {
			outcome, err = s.runOnTestbed(ctx, params, config)
		}
		if err == nil && s.runner.shared != nil {
			err = s.runner.shared.giveBack(ctx, s.testbed)
		}
		outcome.Seconds = s.Clock().Since(began).Round(time.Millisecond).Seconds()
		if s.testbed != nil && !attempt.Paused() {
			s.testbed.confirmObjects(ctx, err)
		}
		return err
	})
	return outcome, err
}

func (s *side) runOnTestbed(ctx context.Context, params trial.Params, config trial.ClusterConfig) (trial.Outcome, error) {
	if err := os.MkdirAll(filepath.Dir(params.FilePrefix), 0o755); err != nil {
		return trial.Outcome{}, err
	}
	s.testbed.RealScheduler = config.RealScheduler
	t, err := trial.New(ctx, &s.testbed.Testbed, params)
	if err != nil {
		return trial.Outcome{}, err
	}
	s.testbed.driver = t.Driver
	s.runner.status.follow(t)
	return t.Run()
}

// record adds a trial to the report, and saves that and the trial's history.
func (s *side) record(name string, outcome trial.Outcome) error {
	path, relative := s.Folder.History(name)
	outcome.Trial.History = filepath.ToSlash(relative)
	historyErr := outcome.History.Save(path)
	return errors.Join(historyErr, s.Update(func(report *results.Report) {
		report.Trials = append(report.Trials, outcome.Trial)
		for _, metric := range outcome.Benchmarks {
			report.Benchmarks = addRepeat(report.Benchmarks, metric, outcome.Repeat)
		}
		padRequests(report.Benchmarks, outcome.Trial)
		report.Growth = results.FitGrowth(report.Benchmarks)
	}))
}
