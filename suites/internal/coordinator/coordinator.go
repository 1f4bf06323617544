// Package coordinator runs a conformance run. It owns the cluster, the fleet, the tap and the subject, and hands
// each spec to a worker process.
package coordinator

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/output/runfolder"
	"github.com/rollcall/rollcall/internal/sys/about"
	"github.com/rollcall/rollcall/internal/sys/pause"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// run is the run on one of its stages.
type run struct {
	*common
	venue
	// attempt lasts until a pause, and life with it. The annex shares both.
	attempt *testenv.Attempt
	life    context.Context
	// progress is nil for the annex.
	progress io.Writer
	// place is the subfolder for the stage's logs, and second the run's annex.
	place  string
	second *run
	// apart builds the annex when it is first needed.
	apart func() *run
	// users counts the calls of onStage that have been given this one.
	users sync.WaitGroup
}

// common is what all stages of a run share.
type common struct {
	options Options
	specs   []planned
	// catalogued is the ID of every spec, selected or not.
	catalogued []string
	folder     *runfolder.Folder
	plan       *testenv.Plan
	attempts   *testenv.Attempts

	// abortRun ends the run early. The first cause counts.
	abortRun context.CancelCauseFunc

	// current is nil before the first stage. stageMu is held while it is built or replaced.
	stageMu sync.Mutex
	current *run

	mu     sync.Mutex
	report *results.Report
	// recorded has the ID of each spec that has its outcome.
	recorded map[string]bool
}

// Run returns an error, and no report, for wrong usage. Whatever else goes wrong is in the report, except a
// failure to write that.
func Run(ctx context.Context, catalogue []harness.Spec, o Options) (*results.Report, error) {
	if err := Check(catalogue, o); err != nil {
		return nil, err
	}
	specs, _ := plan(catalogue, o) // Check has done the same.
	return host(ctx, catalogue, specs, o, func(*results.Report) {}, func(c *common, ctx context.Context) error {
		return c.onStage(ctx, (*run).runSpecs)
	})
}

// host sets the stage for a job, and takes it down again.
func host(ctx context.Context, catalogue []harness.Spec, specs []planned, o Options, prime func(*results.Report), job func(*common, context.Context) error) (*results.Report, error) {
	o.Cluster = cmp.Or(o.Cluster, testenv.Local)
	if err := o.check(); err != nil {
		return nil, err
	}
	var own []string
	if specs == nil {
		own = []string{FindingsDir, UnconfirmedDir}
	}
	folder, err := runfolder.Claim(o.Out, own...)
	if err != nil {
		return nil, err
	}
	r := &common{options: o, specs: specs, folder: folder, attempts: &testenv.Attempts{Clock: pause.Start(), Disabled: o.Debug}, recorded: map[string]bool{}}
	defer r.attempts.Clock.Stop()
	for _, spec := range catalogue {
		r.catalogued = append(r.catalogued, spec.ID)
	}
	running, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	r.abortRun, r.report = abort, r.blankReport(ctx)
	prime(r.report)

	err = r.prepare(ctx)
	if usage.Is(err) && ctx.Err() == nil {
		folder.Release()
		return nil, errors.Join(err, r.plan.Close())
	}
	if err == nil {
		err = r.conduct(running, job)
	}
	r.report.Stop = testenv.StopFor(ctx, err)
	if err == nil {
		r.awaitUser(ctx)
	}
	r.report.Stop = testenv.AfterStrike(r.report.Stop, errors.Join(r.strike(), r.plan.Close()))
	if err := r.save(); err != nil {
		return r.report, fmt.Errorf("writing the report: %w", err)
	}
	if usage.Is(err) && ctx.Err() == nil { // Only the API server could tell that the profile is wrong.
		return nil, err
	}
	return r.report, nil
}

// blankReport is what stands if nothing more happens: an unfinished run in which no spec ran.
func (r *common) blankReport(ctx context.Context) *results.Report {
	o := r.options
	report := testenv.BlankReport(ctx, o.Controller, o.Cluster, r.folder.Dir)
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
func (r *common) conduct(ctx context.Context, job func(*common, context.Context) error) error {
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

	err := job(r, ctx)
	if r.current == nil || r.current.attempt.Paused() { // What has become of the stage since says nothing.
		return cmp.Or(context.Cause(ctx), err)
	}
	return testenv.Cause(ctx, err, r.current.stages()...)
}

// awaitUser keeps the cluster, with the objects of the specs that failed under --debug, until the user is done with it.
func (r *common) awaitUser(ctx context.Context) {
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

func (r *common) save() error {
	r.attempts.SetTimes(r.report)
	return r.folder.Save(r.report)
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }
