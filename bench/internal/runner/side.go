package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/bench/internal/kwok"
	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/fixtures"
	"github.com/rollcall/rollcall/internal/output/runfolder"
	"github.com/rollcall/rollcall/internal/subject/profile"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/terminal"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
)

// side is one subject's part in a run.
type side struct {
	run        *run
	controller string
	folder     *runfolder.Folder
	report     *results.Report
	plan       *testenv.Plan
	profile    *profile.Profile
	// venue is nil between clusters.
	venue *venue
	// kwok is the path of its executable, and then of its stages, if a variant needs them.
	kwok, kwokStages string
}

func newSide(ctx context.Context, r *run, controller string, folder *runfolder.Folder) *side {
	report := testenv.BlankReport(ctx, controller, r.Cluster, folder.Dir)
	report.Settings.Parallel, report.Settings.Bench = 1, &r.settings
	return &side{run: r, controller: controller, folder: folder, report: report, plan: &testenv.Plan{}}
}

func (s *side) prepare(ctx context.Context) (err error) {
	o := s.run.Options
	place := o.place()
	place.Footprint = s.run.footprint()
	if s.plan, err = testenv.Prepare(ctx, place, fixtures.Choice{Controller: s.controller, Kubernetes: o.Kubernetes, Binaries: o.Binaries, Progress: o.Progress}); err != nil {
		return err
	}
	if s.profile, err = s.plan.Subject.Profile().ForBench(o.SubjectQPS); err != nil {
		return err
	}
	s.report.Subject, s.report.Settings.SubjectQPS = s.plan.Subject.Describe(), s.profile.QPS
	s.report.Subject.Args = slices.Concat(s.report.Subject.Args, s.profile.ExtraArgs)
	switch {
	case o.Pprof && s.profile.Bench.Pprof == "":
		return usage.Errorf("--pprof: the profile of %s has no bench.pprof, the URL of its profiles", s.profile.Name)
	case o.NoTap && s.profile.Image != "":
		return usage.Errorf("--no-tap: a subject that is an image reaches the API server only through the tap")
	case s.plan.Guest == nil && s.profile.QPS == 0:
		progress.Note(o.Progress, "the profile of %s doesn't say what its client's rate limit is; if it has one, that may be all that is measured", s.profile.Name)
	}
	return nil
}

func (s *side) fetchKwok(ctx context.Context) (err error) {
	for _, scenario := range s.run.scenarios {
		if slices.ContainsFunc(scenario.Variants, func(v trial.Variant) bool { return v.Kwok }) {
			s.kwok, s.kwokStages, err = kwok.Get(ctx, s.run.Progress)
		}
	}
	return err
}

func (s *side) stages() []*testenv.Environment {
	if s.venue == nil || s.venue.attempt.Paused() { // What has become of the stage since says nothing.
		return nil
	}
	return []*testenv.Environment{s.venue.Environment}
}

// leave takes the cluster down.
func (s *side) leave() error {
	v := s.venue
	s.venue = nil
	if v == nil {
		return nil
	}
	defer v.attempt.End()
	return v.StrikeInto(s.report, s.folder, v.folder)
}

func (s *side) save() error {
	s.run.attempts.SetTimes(s.report)
	s.report.Growth = growth(s.report.Benchmarks)
	if err := s.folder.Save(s.report); err != nil {
		return fmt.Errorf("writing the report: %w", err)
	}
	s.run.live.Show(s.report)
	return nil
}

// takeTurn runs one repeat of a scenario's variants. A local cluster is fresh for each turn.
func (s *side) takeTurn(ctx context.Context, scenario trial.Scenario, nodes, repeat int) error {
	r := s.run
	var figures []results.Benchmark
	for _, variant := range scenario.Variants {
		name := fmt.Sprintf("%s/%s-%d-%d", scenario.Name, variant.Name, nodes, repeat)
		outcome, err := s.tryUnpaused(ctx, name, trial.Order{
			Scenario: scenario.Name, Variant: variant, Events: r.Events, Nodes: nodes, Cluster: r.mini, Pprof: r.Pprof,
			Files: filepath.Join(s.folder.Logs(), name),
		})
		// What a trial makes of a run that is collapsing around it says nothing.
		if ctx.Err() == nil && outcome.History != nil {
			outcome.Repeat, figures = repeat, append(figures, outcome.Figures...)
			err = cmp.Or(err, s.record(name, outcome))
		}
		err = cmp.Or(err, context.Cause(ctx))
		if err != nil {
			return err
		}
		r.gauge.end()
		r.step.Println(terminal.Plain(s.finished(outcome)))
	}
	if scenario.Conclude != nil {
		for _, derived := range scenario.Conclude(lookUp(figures)) {
			derived.Scenario, derived.Nodes = scenario.Name+"-ratios", nodes
			s.report.Benchmarks = absorb(s.report.Benchmarks, derived, repeat)
		}
	}
	if r.Cluster == testenv.Local || len(r.sides) > 1 {
		return s.leave()
	}
	return nil
}

func (s *side) finished(o trial.Outcome) string {
	line := fmt.Sprintf("  %s/%s, %d nodes", o.Scenario, o.Variant, o.Nodes)
	if len(s.run.sides) > 1 {
		line += ", " + strings.TrimSpace(s.report.Subject.Name+" "+s.report.Subject.Version)
	}
	if s.run.Repeat > 1 {
		line += fmt.Sprintf(", repeat %d", o.Repeat)
	}
	if o.Skipped != "" {
		return line + ": skipped"
	}
	return fmt.Sprintf("%s (%.1fs)", line, o.Seconds)
}

// tryUnpaused returns the outcome of a trial during which rollcall has not stood still.
func (s *side) tryUnpaused(ctx context.Context, name string, order trial.Order) (trial.Outcome, error) {
	r := s.run
	for {
		began := r.attempts.Clock.Now()
		r.gauge.begin(order.Scenario, order.Variant, order.Nodes)
		outcome, err := s.try(ctx, name, order)
		outcome.Seconds = r.attempts.Clock.Since(began).Round(time.Millisecond).Seconds()
		v := s.venue
		if v != nil && !v.attempt.Paused() {
			s.confirm(ctx, err)
		}
		if ctx.Err() != nil || v == nil || !v.attempt.Paused() {
			r.attempts.Finished()
			return outcome, err
		}
		if err := r.attempts.Again(ctx, v.attempt, v.Environment, r.step.Lines()); err != nil {
			return trial.Outcome{}, err
		}
		if err := s.leave(); err != nil {
			return trial.Outcome{}, err
		}
	}
}

// try gives the trial a fresh process of the subject, on a cluster that has no pods of earlier trials.
func (s *side) try(ctx context.Context, name string, order trial.Order) (outcome trial.Outcome, err error) {
	setting := order.Variant.Setting
	setting.Scheduler, setting.Untapped = setting.Scheduler || s.run.Scheduler, setting.Untapped || s.run.NoTap
	if s.venue != nil && s.venue.Local != nil && s.venue.setting != setting {
		err = s.leave()
	}
	switch {
	case err != nil:
	case s.venue == nil:
		err = s.open(ctx, name, setting)
	default:
		err = s.venue.reset(s.venue.life)
	}
	err = cmp.Or(err, os.MkdirAll(filepath.Dir(order.Files), 0o755))
	if err != nil {
		return outcome, err
	}
	v := s.venue
	v.Scheduler, order.NodeName = setting.Scheduler, func(i int) string { return v.nodeName(i, order.Nodes, s.run.FleetShards) }
	t, err := trial.New(v.life, &v.Testbed, order)
	if err != nil {
		return outcome, err
	}
	v.rig = t.Driver
	s.run.gauge.follow(t)
	return t.Run()
}

func (s *side) record(name string, outcome trial.Outcome) error {
	path, relative := s.folder.History(name)
	outcome.Trial.History = filepath.ToSlash(relative)
	s.report.Trials = append(s.report.Trials, outcome.Trial)
	for _, figure := range outcome.Figures {
		s.report.Benchmarks = absorb(s.report.Benchmarks, figure, outcome.Repeat)
	}
	padRequests(s.report.Benchmarks, outcome.Trial)
	return errors.Join(outcome.History.Save(path), s.save())
}
