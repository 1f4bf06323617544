// Package coordinator runs a conformance run. It owns the cluster, fleet, tap and subject, and hands each spec to a worker process.
package coordinator

import (
	"bufio"
	"cmp"
	"context"
	"runtime/debug"
	"slices"

	"github.com/rollcall/rollcall/internal/oracle/invariants"
	"github.com/rollcall/rollcall/internal/sys/about"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// coordinator is what all testbeds of one conformance run share.
type coordinator struct {
	options Options
	run     *testenv.Run
	specs   []planned
	// catalogueIDs has the ID of every spec, selected or not.
	catalogueIDs []string
	// recorded has the ID of each spec whose outcome is in the report.
	recorded   map[string]bool
	startOvers *startOvers

	// target and parallel, the most specs that run side by side, are set by prepare.
	target   *testenv.ResolvedTarget
	parallel int
	// current is the main testbed of the run's current attempt.
	current *testbed
}

// Run runs the selected specs of a catalogue, and returns the report. For a usage error it returns no report. Whatever else
// goes wrong is in the report, except a failure to write the report.
func Run(ctx context.Context, catalogue []harness.Spec, o Options) (*results.Report, error) {
	specs, err := plan(catalogue, o)
	if err != nil {
		return nil, err
	}
	c := newCoordinator(catalogue, o)
	c.specs = specs
	return c.execute(ctx, c.listSpecs, func(ctx context.Context) error { return c.onTestbed(ctx, (*testbed).runSpecs) })
}

func newCoordinator(catalogue []harness.Spec, o Options) *coordinator {
	run := &testenv.Run{Target: o.Target, Out: o.Out, Progress: o.Progress}
	return &coordinator{
		options: o, run: run, catalogueIDs: idsOf(catalogue), recorded: map[string]bool{},
		startOvers: newStartOvers(),
	}
}

// execute takes the run through its life cycle. initReport is given the report before anything can fail.
func (c *coordinator) execute(ctx context.Context, initReport func(*results.Report), work func(context.Context) error) (*results.Report, error) {
	defer debug.SetGCPercent(debug.SetGCPercent(400)) // The heap is small, and the tap fills it quickly.
	job := testenv.Job{
		Runs:  []*testenv.Run{c.run},
		Debug: c.options.Debug,
		Prepare: func(ctx context.Context) error {
			initReport(c.run.Report)
			return c.prepare(ctx)
		},
		Work:        work,
		BeforeClose: c.awaitUser,
	}
	reports, err := job.Execute(ctx)
	if reports == nil {
		return nil, err
	}
	return reports[0], err
}

// listSpecs enters each selected spec in the report as skipped, which stands until the spec has run.
func (c *coordinator) listSpecs(report *results.Report) {
	o := c.options
	report.Settings = results.Settings{
		Focus: o.Focus, Skip: o.Skip, Shard: o.Shard, Specs: o.Specs, Strict: o.Strict, Slow: o.Slow, Expect: o.Expect, Debug: o.Debug,
	}
	report.NotSelected = len(c.catalogueIDs) - len(c.specs)
	for _, spec := range c.specs {
		about := lists.Map(spec.About, func(invariant invariants.Guarantee) string { return string(invariant) })
		report.Specs = append(report.Specs, results.Spec{
			ID: spec.ID, Level: spec.Level, Promise: spec.Promise, About: about, Features: spec.Features(), Expected: o.Expect[spec.ID],
			Outcome: results.Skipped, Reason: cmp.Or(spec.skip, "the run stopped before it finished"),
		})
	}
}

// prepare finds the subject, and marks the specs that it is known to fail or doesn't support.
func (c *coordinator) prepare(ctx context.Context) (err error) {
	c.target, err = c.run.Resolve(ctx, c.options.Target, testenv.ResolveOptions{ByHand: c.options.Attach, SpecIDs: c.catalogueIDs})
	if err != nil {
		return err
	}
	p, report := c.target.Subject.Profile(), c.run.Report
	c.parallel = c.options.parallelFor(p.QPS)
	report.Settings.SubjectQPS = p.QPS
	report.Settings.Parallel = c.parallel
	for i := range c.specs {
		spec, entry := &c.specs[i], &report.Specs[i]
		entry.Deviation, entry.Known = p.KnownDeviations[spec.ID]
		if lacking := spec.Lacks(p.Mapping); len(lacking) > 0 && spec.skip == "" {
			spec.skip = p.Mapping.ExplainLack(lacking...)
			entry.Outcome, entry.Reason = results.Unsupported, spec.skip
			recordLack(entry, lacking)
		}
	}
	if err := c.resolveGates(ctx); err != nil {
		return err
	}
	if free, known := about.FreeMemory(ctx); known && free < about.MemoryNeeded {
		progress.Note(c.options.Progress, "only %d MiB of memory are free, and a run needs about %d; a lower --parallel needs less",
			free>>20, about.MemoryNeeded>>20)
	}
	return nil
}

// awaitUser keeps the cluster, with the objects of the specs that failed under --debug, until the user is done with it.
func (c *coordinator) awaitUser(ctx context.Context) {
	o := c.options
	if !o.Debug || o.Pause == nil || !slices.ContainsFunc(c.run.Report.Specs, func(s results.Spec) bool { return s.Rerun != "" }) {
		return
	}
	progress.Note(o.Progress, "the cluster stays up until you press Enter")
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		_, _ = bufio.NewReader(o.Pause).ReadString('\n') // The end of the input counts too.
	}()
	<-ctx.Done()
}
