package testenv

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/rollcall/rollcall/internal/output/runfolder"
	"github.com/rollcall/rollcall/internal/sys/pause"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
)

// Job is the life cycle of a run: claim the run's folder, prepare, work, close all that was started in reverse order,
// and write the report. Conformance, benchmarks and upgrades differ only in the functions that they fill in.
type Job struct {
	// Runs has one element for each report. Several runs take it in turn to use the machine.
	Runs []*Run
	// Debug is for a job that a person steers. The subject then has no timeout to start in, and a pause restarts nothing.
	Debug bool

	// Prepare does all that can still show the user's input to be wrong, such as Run.Resolve. It starts nothing.
	Prepare func(context.Context) error
	// Work starts environments, through Run.Try, and records what it finds in the reports. Its context ends when the job is aborted.
	Work func(context.Context) error
	// BeforeClose, if set, is called when Work has succeeded, while the environments are still up.
	BeforeClose func(context.Context)

	clock *pause.Clock
	// abort ends Work early. The first cause counts.
	abort context.CancelCauseFunc
	// pauses counts the attempts that were lost to a pause, and fruitless those since anything was last finished.
	pauses, fruitless atomic.Int32
	// active is the run that began the latest attempt. A fault of a subject is that run's.
	active *Run
}

// Execute returns each run's report, or an error and no report for wrong usage. Whatever else goes wrong is in the
// reports, except a failure to write them.
func (j *Job) Execute(ctx context.Context) ([]*results.Report, error) {
	j.clock = pause.Start()
	defer j.clock.Stop()
	wrongUsage := func(err error) bool { return usage.Is(err) && ctx.Err() == nil }

	if err := j.claimFolders(ctx); err != nil {
		return nil, errors.Join(err, j.abandon())
	}
	cause := j.Prepare(ctx)
	if wrongUsage(cause) {
		return nil, errors.Join(cause, j.abandon())
	}
	working, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	j.abort = abort
	if cause == nil {
		cause = j.work(working)
	}
	if cause == nil && j.BeforeClose != nil {
		j.BeforeClose(ctx)
	}
	reports, err := j.finish(ctx, cause)
	if wrongUsage(cause) { // Only the API server could tell that the input is wrong.
		return nil, errors.Join(cause, err)
	}
	return reports, err
}

func (j *Job) claimFolders(ctx context.Context) (err error) {
	for _, r := range j.Runs {
		files := r.Files
		if r.Target.Cover {
			files = append(slices.Clip(files), results.CoverageFile)
		}
		if r.Folder, err = runfolder.Claim(r.Out, files...); err != nil {
			return err
		}
		r.job = j
		r.Report = BlankReport(ctx, r.Target, r.Folder.Dir)
	}
	return nil
}

// abandon leaves no trace of a job that has turned out to be wrong usage before it started anything.
func (j *Job) abandon() (err error) {
	for _, r := range slices.Backward(j.Runs) {
		if r.Folder != nil {
			r.Folder.Release()
		}
		err = errors.Join(err, r.closeTargets())
	}
	return err
}

// work returns why the job ended early, or nil.
func (j *Job) work(ctx context.Context) error {
	for _, r := range j.Runs { // From here on, a run that is killed leaves a report.
		if err := r.Save(); err != nil {
			return err
		}
	}
	err := j.Work(ctx)
	// A subject may well die of losing its cluster, so the cluster's failure comes first.
	if j.active != nil && j.active.attempt != nil {
		if failure := j.active.attempt.clusterFailure(); failure != nil {
			return failure
		}
	}
	return cmp.Or(context.Cause(ctx), err)
}

// finish closes each run, and writes its report with the cause of an early end.
func (j *Job) finish(ctx context.Context, cause error) (reports []*results.Report, err error) {
	interruption := context.Cause(ctx)
	for _, r := range j.Runs {
		stop := stopFor(cause, interruption)
		if stop != nil && stop.Cause == results.SubjectFailed && r != j.active {
			stop = &results.Stop{Cause: results.HarnessFailed, Message: "the other subject of the comparison has failed"}
		}
		closeErr := r.CloseEnvironments()
		closeErr = errors.Join(closeErr, r.saveCoverage(ctx, stop))
		r.Report.Stop = withCloseError(stop, errors.Join(closeErr, r.closeTargets()))
		err = errors.Join(err, r.Save())
		reports = append(reports, r.Report)
	}
	return reports, err
}
