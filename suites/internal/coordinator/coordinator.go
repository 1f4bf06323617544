// Package coordinator runs a conformance run. It owns the cluster, the fleet, the tap and the subject, and hands
// each spec to a worker process.
package coordinator

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/about"
	"github.com/rollcall/rollcall/internal/progress"
	"github.com/rollcall/rollcall/internal/runfolder"
	"github.com/rollcall/rollcall/internal/stage"
	"github.com/rollcall/rollcall/internal/usage"
	"github.com/rollcall/rollcall/internal/workload"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

type run struct {
	*common
	options Options
	venue
	// place is the subfolder for the stage's logs, and second the run's annex.
	place  string
	second *run
}

// common is what a run shares with its annex.
type common struct {
	specs []planned
	// catalogued is the ID of every spec, selected or not.
	catalogued []string
	folder     *runfolder.Folder
	plan       *stage.Plan

	// abort ends the run early. The first cause counts.
	abort context.CancelCauseFunc

	mu     sync.Mutex
	report *results.Report
}

// Run returns an error, and no report, for wrong usage. Whatever else goes wrong is in the report, except a
// failure to write that.
func Run(ctx context.Context, catalogue []harness.Spec, o Options) (*results.Report, error) {
	if err := Check(catalogue, o); err != nil {
		return nil, err
	}
	specs, _ := plan(catalogue, o) // Check has done the same.
	return host(ctx, catalogue, specs, o, func(*results.Report) {}, (*run).runSpecs)
}

// host sets the stage for a job, and takes it down again.
func host(ctx context.Context, catalogue []harness.Spec, specs []planned, o Options, prime func(*results.Report), job func(*run, context.Context) error) (*results.Report, error) {
	o.Cluster = cmp.Or(o.Cluster, stage.Local)
	if err := o.check(); err != nil {
		return nil, err
	}
	folder, err := runfolder.Claim(o.Out)
	if err != nil {
		return nil, err
	}
	r := &run{options: o, common: &common{specs: specs, folder: folder}}
	for _, spec := range catalogue {
		r.catalogued = append(r.catalogued, spec.ID)
	}
	r.report = r.blankReport(ctx)
	prime(r.report)

	err = r.prepare(ctx)
	if usage.Is(err) && ctx.Err() == nil {
		folder.Release()
		return nil, errors.Join(err, r.strike())
	}
	if err == nil {
		err = r.conduct(ctx, job)
	}
	r.report.Stop = stage.StopFor(ctx, err, r.stages()...)
	if err == nil {
		r.pause(ctx)
	}
	r.report.Stop = stage.AfterStrike(r.report.Stop, r.strike())
	if err := r.save(); err != nil {
		return r.report, fmt.Errorf("writing the report: %w", err)
	}
	if usage.Is(err) && ctx.Err() == nil { // Only the API server could tell that the profile is wrong.
		return nil, err
	}
	return r.report, nil
}

// blankReport is what stands if nothing more happens: an unfinished run in which no spec ran.
func (r *run) blankReport(ctx context.Context) *results.Report {
	o := r.options
	report := stage.BlankReport(ctx, o.Controller, o.Cluster, r.folder.Dir)
	report.Settings = results.Settings{Focus: o.Focus, Skip: o.Skip, Shard: o.Shard, Strict: o.Strict, Slow: o.Slow, Expect: o.Expect, Debug: o.Debug}
	report.NotSelected = len(r.catalogued) - len(r.specs)
	for _, spec := range r.specs {
		var about []string
		for _, invariant := range spec.About {
			about = append(about, string(invariant))
		}
		report.Specs = append(report.Specs, results.Spec{
			ID: spec.ID, Level: spec.Level, Promise: spec.Promise, About: about, Expected: o.Expect[spec.ID],
			Outcome: results.Skipped, Reason: cmp.Or(spec.skip, "the run stopped before it finished"),
		})
	}
	return report
}

// conduct returns why the run ended early, if it did.
func (r *run) conduct(ctx context.Context, job func(*run, context.Context) error) (err error) {
	p := r.plan.Subject.Profile()
	r.report.Subject, r.report.Cluster = r.plan.Subject.Describe(), r.plan.Describe()
	r.report.Settings.SubjectQPS, r.report.Settings.Parallel = p.QPS, r.options.parallel(p.QPS)
	for i := range r.report.Specs {
		spec := &r.report.Specs[i]
		spec.Deviation, spec.Known = p.KnownDeviations[spec.ID]
		if missing := slices.IndexFunc(r.specs[i].Requires, func(c workload.Capability) bool { return !p.Mapping.Can(c) }); missing >= 0 && r.specs[i].skip == "" {
			r.specs[i].skip = "the subject lacks the capability " + string(r.specs[i].Requires[missing])
			spec.Outcome, spec.Reason = results.Unsupported, r.specs[i].skip
		}
	}
	if err := r.save(); err != nil {
		return fmt.Errorf("writing the report: %w", err)
	}
	if free, known := about.FreeMemory(ctx); known && free < about.MemoryNeeded {
		progress.Note(r.options.Progress, "only %d MiB of memory are free, and a run needs about %d; a lower --parallel needs less", free>>20, about.MemoryNeeded>>20)
	}

	ctx, r.abort = context.WithCancelCause(ctx)
	r.setStage()
	r.Later(func() error { r.abort(nil); return nil })
	if err = r.build(ctx); err == nil {
		err = job(r, ctx)
	}
	return stage.Cause(ctx, err, r.stages()...)
}

// strike takes down whatever was set up.
func (r *run) strike() (err error) {
	if r.Stage != nil {
		err = r.Strike()
	}
	return errors.Join(err, r.plan.Close())
}

// pause keeps the cluster, with the objects of the specs that failed under --debug, until the user is done with it.
func (r *run) pause(ctx context.Context) {
	o := r.options
	if !o.Debug || o.Pause == nil || !slices.ContainsFunc(r.report.Specs, func(s results.Spec) bool { return s.Rerun != "" }) {
		return
	}
	progress.Note(o.Progress, "the cluster stays up until you press Enter")
	entered := make(chan struct{})
	go func() {
		_, _ = bufio.NewReader(o.Pause).ReadString('\n') // The end of the input counts too.
		close(entered)
	}()
	select {
	case <-entered:
	case <-ctx.Done():
	}
}

func (r *run) save() error {
	r.report.Seconds = seconds(time.Since(r.report.Started))
	return r.folder.Save(r.report)
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }
