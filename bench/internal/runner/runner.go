// Package runner takes subjects through the trials of a benchmark run, and keeps their reports.
package runner

import (
	"context"
	"errors"
	"runtime/debug"
	"slices"
	"time"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/oracle/invariants"
	"github.com/rollcall/rollcall/internal/output/runfolder"
	"github.com/rollcall/rollcall/internal/output/telemetry"
	"github.com/rollcall/rollcall/internal/sys/interrupt"
	"github.com/rollcall/rollcall/internal/sys/pause"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
)

type run struct {
	Options
	inputs
	scenarios []trial.Scenario
	sides     []*side
	gauge     *gauge
	live      *telemetry.Live
	step      *progress.Step
	attempts  *testenv.Attempts
	// abort ends the run early. The first cause counts.
	abort context.CancelCauseFunc
}

// Run returns an error, and no report, for wrong usage. Whatever else goes wrong is in the reports, except a failure
// to write or push them.
func Run(ctx context.Context, catalogue []trial.Scenario, o Options, sides []Side) (_ []*results.Report, err error) {
	r := &run{Options: o}
	if err := r.settle(len(sides)); err != nil {
		return nil, err
	}
	gateway, err := telemetry.ParseGateway(o.Pushgateway)
	if err != nil {
		return nil, err
	}
	if r.scenarios, err = r.choose(catalogue); err != nil {
		return nil, err
	}
	if r.inputs, err = interrupt.Read(ctx, func() (inputs, error) { return readInputs(r.Options, r.scenarios) }); err != nil {
		return nil, err
	}
	r.Nodes = r.mini.Sizes
	r.attempts = &testenv.Attempts{Clock: pause.Start()}
	defer r.attempts.Clock.Stop()
	r.gauge = &gauge{began: time.Now()}
	if r.live, err = telemetry.Serve(o.MetricsAddr, r.gauge.status); err != nil {
		return nil, err
	}
	defer r.live.Close()

	err = r.prepare(ctx, sides)
	defer func() {
		for _, s := range r.sides {
			err = errors.Join(err, s.plan.Close())
		}
	}()
	if usage.Is(err) && ctx.Err() == nil {
		for _, s := range slices.Backward(r.sides) {
			s.folder.Release()
		}
		return nil, err
	}
	var culprit *side
	if err == nil {
		culprit, err = r.conduct(ctx)
	}
	return r.conclude(ctx, culprit, err, gateway)
}

// prepare claims the folders, and finds the subjects and the one control plane for all.
func (r *run) prepare(ctx context.Context, sides []Side) error {
	for _, given := range sides {
		folder, err := runfolder.Claim(given.Out)
		if err != nil {
			return err
		}
		r.sides = append(r.sides, newSide(ctx, r, given.Controller, folder))
	}
	var newest *side
	for _, s := range r.sides {
		if err := s.prepare(ctx); err != nil {
			return err
		}
		if newest == nil || kubebin.Newer(s.plan.Plane.Version, newest.plan.Plane.Version) {
			newest = s
		}
	}
	for _, s := range r.sides {
		s.plan.Plane = newest.plan.Plane
		s.report.Cluster = s.plan.Describe()
		if r.NoTap {
			s.report.Cluster.Unchecked = invariants.NeedTap()
		}
		noted := s.report.Subject.Notes
		s.report.Subject.Notes = s.plan.Subject.DescribeOn(s.plan.Plane.Version).Notes
		for _, note := range s.report.Subject.Notes {
			if !slices.Contains(noted, note) {
				progress.Note(r.Progress, "%s", note)
			}
		}
	}
	return nil
}

// conduct returns why the run ended early, if it did, and in whose turn.
func (r *run) conduct(ctx context.Context) (_ *side, err error) {
	testenv.WarnOfMemory(ctx, r.Progress, r.Cluster, slices.Max(r.Nodes)*len(r.mini.Sets))
	if r.live != nil {
		progress.Note(r.Progress, "live metrics are at %s", r.live.URL)
	}
	for _, s := range r.sides {
		if err := errors.Join(s.save(), s.fetchKwok(ctx)); err != nil {
			return nil, err
		}
	}
	defer debug.SetGCPercent(debug.SetGCPercent(200))
	ctx, r.abort = context.WithCancelCause(ctx)
	defer r.abort(nil)
	r.step = progress.Begin(r.Progress, "Measuring")
	r.step.Track(r.gauge.reading)
	defer func() { r.step.End(err) }()
	if culprit, err := r.measure(ctx, r.rounds(nil), 1); err != nil || r.Again == nil {
		return culprit, err
	}
	var soFar []*results.Report
	for _, s := range r.sides {
		soFar = append(soFar, s.report)
	}
	figures := r.Again(soFar)
	return r.measure(ctx, r.rounds(func(scenario, variant string, nodes int) bool {
		return !slices.ContainsFunc(figures, func(b *results.Benchmark) bool {
			return b.Scenario == scenario && b.Variant == variant && b.Nodes == nodes
		})
	}), r.Repeat+1)
}

// round is what the sides take turns at.
type round struct {
	scenario trial.Scenario
	nodes    int
}

// rounds leaves out the variants that are done, if that is set.
func (r *run) rounds(done func(scenario, variant string, nodes int) bool) (rounds []round) {
	for _, nodes := range r.Nodes {
		for _, s := range r.scenarios {
			s.Variants = slices.DeleteFunc(slices.Clone(s.Variants), func(v trial.Variant) bool { return done != nil && done(s.Name, v.Name, nodes) })
			if len(s.Variants) > 0 {
				rounds = append(rounds, round{s, nodes})
			}
		}
	}
	return rounds
}

// measure numbers the repeats from first on.
func (r *run) measure(ctx context.Context, rounds []round, first int) (culprit *side, _ error) {
	r.gauge.expect(rounds, r.Repeat*len(r.sides))
	for _, round := range rounds {
		for repeat := first; repeat < first+r.Repeat; repeat++ {
			turns := slices.Clone(r.sides)
			if repeat%2 == 0 { // So that none always comes first.
				slices.Reverse(turns)
			}
			for _, s := range turns {
				if err := s.takeTurn(ctx, round.scenario, round.nodes, repeat); err != nil {
					return s, testenv.Cause(ctx, err, s.stages()...)
				}
			}
		}
	}
	return nil, nil
}

func (r *run) conclude(ctx context.Context, culprit *side, cause error, gateway telemetry.Gateway) (reports []*results.Report, err error) {
	for _, s := range r.sides {
		s.report.Stop = testenv.StopFor(ctx, cause)
		if culprit != nil && s != culprit && s.report.Stop.Cause == results.SubjectFailed {
			s.report.Stop = &results.Stop{Cause: results.HarnessFailed, Message: "the subject that it took turns with has failed"}
		}
		s.report.Stop = testenv.AfterStrike(s.report.Stop, s.leave())
		if failure := s.save(); failure != nil {
			err = errors.Join(err, failure)
		} else if ctx.Err() == nil {
			err = errors.Join(err, gateway.Push(ctx, s.report))
		}
		reports = append(reports, s.report)
	}
	if usage.Is(cause) && ctx.Err() == nil { // Only the API server could tell that the input is wrong.
		return nil, cause
	}
	return reports, err
}
