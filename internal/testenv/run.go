package testenv

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/output/runfolder"
	"github.com/rollcall/rollcall/internal/sys/about"
	"github.com/rollcall/rollcall/internal/sys/pause"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/results"
)

// Run is one run folder with its report, and the environments that contribute to it. The caller sets the first group of
// fields, and Job.Execute the second.
type Run struct {
	Target Target
	// Out is the run's folder. By default it is a new one under results/runs.
	Out string
	// Files names what the job writes into the folder, beside what every run does.
	Files    []string
	Progress io.Writer
	// AfterSave, if set, is called each time that the report has been saved.
	AfterSave func() error

	Folder *runfolder.Folder
	// Report may be changed directly until goroutines share the run, and from then on only through Update.
	Report *results.Report

	job      *Job
	targets  []*ResolvedTarget
	reportMu sync.Mutex
	// attempt is nil while the run has no environment. attemptMu is held while it is set up or replaced.
	attemptMu sync.Mutex
	attempt   *Attempt
}

// Resolve finds a target's subject and binaries, and describes them in the report. The job closes the result.
func (r *Run) Resolve(ctx context.Context, target Target, options ResolveOptions) (*ResolvedTarget, error) {
	resolved, err := target.resolve(ctx, options, r.Progress)
	if err != nil {
		return nil, err
	}
	r.targets = append(r.targets, resolved)
	r.Report.Subject = resolved.Subject.Describe()
	r.Report.Cluster = resolved.DescribeCluster()
	return resolved, nil
}

func (r *Run) closeTargets() (err error) {
	for _, target := range slices.Backward(r.targets) {
		err = errors.Join(err, target.close())
	}
	return err
}

// Clock returns a clock that leaves out the time for which rollcall was suspended.
func (r *Run) Clock() *pause.Clock { return r.job.clock }

// Save writes the report as it stands.
func (r *Run) Save() error { return r.Update(func(*results.Report) {}) }

// Update changes the report and saves it, so that a run that is killed keeps what it had.
func (r *Run) Update(change func(*results.Report)) error {
	r.reportMu.Lock()
	defer r.reportMu.Unlock()
	change(r.Report)
	r.Report.Seconds = r.Clock().Since(r.Report.Started).Round(time.Millisecond).Seconds()
	r.Report.PausedSeconds = r.Clock().PausedSince(r.Report.Started).Round(time.Millisecond).Seconds()
	err := r.Folder.Save(r.Report)
	if r.AfterSave != nil {
		err = errors.Join(err, r.AfterSave())
	}
	if err != nil {
		return fmt.Errorf("writing the report: %w", err)
	}
	return nil
}

// change changes the report, and leaves saving it to the next Update.
func (r *Run) change(change func(*results.Report)) {
	r.reportMu.Lock()
	defer r.reportMu.Unlock()
	change(r.Report)
}

// WarnOfMemory prints a note if this machine hasn't enough free memory for a run with that many daemon pods.
func (r *Run) WarnOfMemory(ctx context.Context, pods int) {
	const controlPlane, perPod, rollcallPerPod = 1 << 30, 400 << 10, 70 << 10
	needed := controlPlane + uint64(pods)*perPod
	if !r.Target.Cluster.Can().Dedicated {
		needed = uint64(pods) * rollcallPerPod
	}
	if free, known := about.FreeMemory(ctx); known && free < needed {
		progress.Note(r.Progress, "only %d MiB of memory are free, and this run needs about %d; fewer --nodes need less", free>>20, needed>>20)
	}
}
