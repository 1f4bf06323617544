// Package runner takes subjects through the trials of a benchmark run, and keeps their reports.
package runner

import (
	"context"
	"errors"
	"runtime/debug"
	"slices"
	"time"

	"github.com/rollcall/rollcall/bench/internal/kwok"
	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/output/telemetry"
	"github.com/rollcall/rollcall/internal/sys/interrupt"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
)

// runner is one benchmark job: the same trials for each side.
type runner struct {
	Options
	inputs
	scenarios []trial.Scenario
	sides     []*side
	status    *status
	live      *telemetry.Server
	task      *progress.Task
	kwok      kwok.Program
}

// Run measures each side, and returns their reports. For wrong usage it returns an error and no report. Any other failure is
// in the reports, except a failure to write or push them.
func Run(ctx context.Context, catalogue []trial.Scenario, o Options, sides []Side) ([]*results.Report, error) {
	r := &runner{Options: o.withDefaults()}
	if err := r.validate(len(sides)); err != nil {
		return nil, err
	}
	gateway, err := telemetry.ParseGateway(o.Pushgateway)
	if err != nil {
		return nil, err
	}
	if r.scenarios, err = r.selectScenarios(catalogue); err != nil {
		return nil, err
	}
	if r.inputs, err = interrupt.Read(ctx, func() (inputs, error) { return readInputs(r.Options, r.scenarios) }); err != nil {
		return nil, err
	}
	r.Nodes = r.miniature.Sizes
	r.status = &status{began: time.Now()}
	if r.live, err = telemetry.Serve(o.MetricsAddr, r.status.snapshot); err != nil {
		return nil, err
	}
	defer r.live.Close()

	r.sides = lists.Map(sides, func(given Side) *side { return newSide(r, given) })
	job := testenv.Job{Runs: lists.Map(r.sides, func(s *side) *testenv.Run { return s.Run }), Prepare: r.prepare, Work: r.work}
	reports, err := job.Execute(ctx)
	if err != nil || ctx.Err() != nil {
		return reports, err
	}
	for _, report := range reports {
		err = errors.Join(err, gateway.Push(ctx, report))
	}
	return reports, err
}

// prepare finds the subjects, and gives them all the newest of their control planes.
func (r *runner) prepare(ctx context.Context) error {
	for _, s := range r.sides {
		s.Report.Settings.Parallel = 1
		s.Report.Settings.Bench = &r.settings
	}
	var newest kubebin.Set
	for i, s := range r.sides {
		if err := s.prepare(ctx, false); err != nil {
			return err
		}
		if i == 0 || kubebin.IsNewer(s.target.Release.Version, newest.Version) {
			newest = s.target.Release
		}
	}
	// A published binary comes from another version of Go, whose speed would be put down to the patch.
	anyBuilt := slices.ContainsFunc(r.sides, func(s *side) bool { return s.Report.Subject.Source != nil })
	for _, s := range r.sides {
		if anyBuilt && s.Report.Subject.Source == nil && s.profile.Upstream {
			if err := s.prepare(ctx, true); err != nil {
				return err
			}
		}
		if err := s.useControlPlane(ctx, newest); err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) work(ctx context.Context) (err error) {
	r.sides[0].WarnOfMemory(ctx, slices.Max(r.Nodes)*len(r.miniature.DaemonSets))
	if r.live != nil {
		progress.Note(r.Progress, "live metrics are at %s", r.live.URL)
	}
	variants := lists.FlatMap(r.scenarios, func(s trial.Scenario) []trial.Variant { return s.Variants })
	if slices.ContainsFunc(variants, func(v trial.Variant) bool { return v.Kwok }) {
		if r.kwok, err = kwok.Get(ctx, r.Progress); err != nil {
			return err
		}
	}
	gcPercent := debug.SetGCPercent(200)
	defer debug.SetGCPercent(gcPercent)
	r.task = progress.Begin(r.Progress, "Measuring")
	r.task.Track(r.status.reading)
	defer func() { r.task.End(err) }()
	for _, s := range r.sides {
		s.Progress = r.task.Writer()
	}
	everything := func(string, string, int) bool { return true }
	if err := r.measure(ctx, r.rounds(everything), 1); err != nil || r.MeasureAgain == nil {
		return err
	}
	unclear := r.MeasureAgain(lists.Map(r.sides, func(s *side) *results.Report { return s.Report }))
	isUnclear := func(scenario, variant string, nodes int) bool {
		return slices.ContainsFunc(unclear, func(b *results.Benchmark) bool {
			return b.Scenario == scenario && b.Variant == variant && b.Nodes == nodes
		})
	}
	return r.measure(ctx, r.rounds(isUnclear), r.Repeat+1)
}

// round is the variants of one scenario at one size. A side runs all of them before the next side does.
type round struct {
	scenario trial.Scenario
	nodes    int
}

// rounds returns a round for each size and scenario, with the variants that are wanted.
func (r *runner) rounds(wanted func(scenario, variant string, nodes int) bool) (rounds []round) {
	for _, nodes := range r.Nodes {
		for _, s := range r.scenarios {
			s.Variants = lists.Filter(s.Variants, func(v trial.Variant) bool { return wanted(s.Name, v.Name, nodes) })
			if len(s.Variants) > 0 {
				rounds = append(rounds, round{s, nodes})
			}
		}
	}
	return rounds
}

// measure runs each round as often as the options say, and numbers those repeats from firstRepeat on.
func (r *runner) measure(ctx context.Context, rounds []round, firstRepeat int) error {
	r.status.expect(rounds, r.Repeat*len(r.sides))
	for _, round := range rounds {
		for repeat := firstRepeat; repeat < firstRepeat+r.Repeat; repeat++ {
			sides := slices.Clone(r.sides)
			if repeat%2 == 0 { // So that no side always comes first.
				slices.Reverse(sides)
			}
			for _, s := range sides {
				if err := s.runRound(ctx, round, repeat); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
