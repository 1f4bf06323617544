// Package runner takes subjects through the trials of a benchmark run, and keeps their reports.
package runner

import (
	"context"
	"errors"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/rollcall/rollcall/bench/internal/kwok"
	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/output/telemetry"
	"github.com/rollcall/rollcall/internal/sys/about"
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
	// repeats counts the repeats that each case has begun.
	repeats map[Case]int
	// shared is nil unless the sides take turns on one cluster.
	shared *sharedCluster
}

// Run measures each side, and returns their reports. For wrong usage it returns an error and no report. Any other failure is
// in the reports, except a failure to write or push them.
func Run(ctx context.Context, catalogue []trial.Scenario, o Options, sides []Side) ([]*results.Report, error) {
	r := &runner{Options: o.withDefaults(), repeats: map[Case]int{}}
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
	r.status = &status{began: time.Now(), openEnded: o.Plan != nil}
	if r.live, err = telemetry.Serve(o.MetricsAddr, r.status.snapshot); err != nil {
		return nil, err
	}
	defer r.live.Close()

	r.sides = lists.Map(sides, func(given Side) *side { return newSide(r, given) })
	job := testenv.Job{Runs: lists.Map(r.sides, func(s *side) *testenv.Run { return s.Run }), Prepare: r.prepare, Work: r.work}
	reports, err := job.Execute(ctx)
	if r.shared != nil {
		err = errors.Join(err, r.shared.Stop())
	}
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
		s.Report.Settings.Bench, s.Report.Notes = &r.settings, r.miniature.Notes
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
	if canShareCluster(r.sides) {
		r.shared = &sharedCluster{}
	}
	return nil
}

func (r *runner) work(ctx context.Context) (err error) {
	r.sides[0].WarnOfMemory(ctx, slices.Max(r.miniature.Sizes)*len(r.miniature.DaemonSets))
	if r.live != nil {
		progress.Note(r.Progress, "live metrics are at %s", r.live.URL)
	}
	if slices.ContainsFunc(variantsOf(r.scenarios), func(v trial.Variant) bool { return v.Kwok }) {
		if r.kwok, err = kwok.Get(ctx, r.Progress); err != nil {
			return err
		}
	}
	gcPercent := debug.SetGCPercent(50) // The peak of memory comes while a history is judged. A trial raises this while it measures.
	defer debug.SetGCPercent(gcPercent)
	threads := runtime.GOMAXPROCS(max(1, about.Cores()/2)) // Idle threads spin.
	defer runtime.GOMAXPROCS(threads)
	r.task = progress.Begin(r.Progress, "Measuring")
	r.task.Track(r.status.reading)
	defer func() { r.task.End(err) }()
	for _, s := range r.sides {
		s.Progress = r.task.Writer()
	}
	all := r.cases()
	if r.Plan == nil {
		return r.measure(ctx, all, r.Repeat)
	}
	for {
		next, repeats := r.Plan(all, lists.Map(r.sides, func(s *side) *results.Report { return s.Report }))
		if len(next) == 0 {
			return nil
		}
		if err := r.measure(ctx, next, repeats); err != nil {
			return err
		}
	}
}
