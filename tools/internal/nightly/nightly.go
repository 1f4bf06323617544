// Package nightly runs a plan of subjects, compares each with its baseline, and says why a nightly run is red.
package nightly

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/rollcall/rollcall/internal/output/page"
	"github.com/rollcall/rollcall/internal/output/runfolder"
	"github.com/rollcall/rollcall/internal/sys/about"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/pause"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
)

// Options holds the flags of rollcall nightly.
type Options struct {
	// Plan is the plan's file, and Published the folder of the baselines.
	Plan, Published, Out string
	// Only and Without select steps by name.
	Only, Without []string
	// Replace maps a controller of the plan to the subject that runs in its place.
	Replace map[string]string
	Focus   string
	// Target is what every step runs on. The plan sets its controller, release and type of cluster.
	Target testenv.Target
	// Seed is the seed of every explore step.
	Seed        uint64
	StepTimeout time.Duration
	Progress    io.Writer
}

// Run runs the selected steps of the plan, one after another. It returns an error, and no result, for wrong usage.
func Run(ctx context.Context, o Options) (*Result, error) {
	p, err := o.selectSteps()
	switch {
	case err != nil:
		return nil, err
	case o.StepTimeout <= 0:
		return nil, usage.Errorf("--step-limit: %v is not a positive duration", o.StepTimeout)
	case o.Out != "" && isInside(o.Out, o.Published):
		return nil, usage.Errorf("--out: a nightly run never writes to %s; rollcall accept does", o.Published)
	}
	r := &Result{FormatVersion: 1, Rollcall: about.Version(), Started: time.Now(), Omitted: p.omitted, Focus: o.Focus}
	files := []string{resultFile, summaryFile}
	for _, step := range p.steps {
		pending := o.newStepResult(step)
		pending.addInfraFailure(neverRan, "the nightly run is still in progress, or was ended before this step had finished")
		r.Steps = append(r.Steps, pending)
		files = append(files, pending.Name)
	}
	r.Steps = append(r.Steps, orphanedBaselines(p, o.Published)...)
	folder, err := runfolder.Claim(o.Out, files...)
	if err != nil {
		return nil, err
	}
	r.Dir = folder.Dir
	for i, step := range p.steps {
		err := r.save(ctx, folder) // A nightly run that is killed leaves this result, which is red.
		if err != nil || r.Verdict == Interrupted {
			return r, err
		}
		progress.Note(o.Progress, "step %d of %d: %s", i+1, len(p.steps), step.config().Name)
		r.Steps[i] = o.runStep(ctx, step, filepath.Join(folder.Dir, step.config().Name))
	}
	return r, r.save(ctx, folder)
}

func (o Options) newStepResult(step plannedStep) *StepResult {
	return &StepResult{Name: step.config().Name, Rerun: "rollcall " + shellquote.Join(step.rerunArgs(o)...)}
}

func (o Options) runStep(ctx context.Context, step plannedStep, out string) *StepResult {
	clock := pause.Start()
	defer clock.Stop()
	started := clock.Now()
	stepCtx, cancel := clock.WithTimeout(ctx, o.StepTimeout)
	defer cancel()
	result := o.newStepResult(step)
	err := step.run(stepCtx, o, out, result)
	result.addError(neverRan, err)
	if ctx.Err() == nil && stepCtx.Err() != nil {
		result.addInfraFailure("too slow", "it timed out after "+o.StepTimeout.String())
	}
	result.Seconds = clock.Since(started).Round(time.Second).Seconds()
	return result
}

// orphanedBaselines returns a red step for each published baseline that no step of the plan is compared with.
func orphanedBaselines(p *plan, published string) (steps []*StepResult) {
	entries, _ := os.ReadDir(published) // If the folder is missing, each step reports that it has no baseline.
	for _, entry := range entries {
		name := entry.Name()
		used := slices.ContainsFunc(p.Specs, func(s specsStep) bool { return s.Baseline == name })
		if entry.IsDir() && !strings.HasPrefix(name, ".") && !used {
			s := &StepResult{Name: name}
			s.addInfraFailure(neverRan, "it is published, but the plan has no step for it; add one, or remove "+filepath.Join(published, name))
			steps = append(steps, s)
		}
	}
	return steps
}

// isInside reports whether path is folder or lies under it. It follows symbolic links, and path need not exist.
func isInside(path, folder string) bool {
	folderInfo, _ := os.Stat(folder) // SameFile is false for the nil of a missing file.
	folder, _ = filepath.Abs(folder)
	for path, _ = filepath.Abs(path); path != filepath.Dir(path); path = filepath.Dir(path) {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			path = resolved
		}
		info, _ := os.Stat(path)
		if path == folder || os.SameFile(folderInfo, info) {
			return true
		}
	}
	return false
}

// save brings the verdicts up to date, and writes the result in all its forms.
func (r *Result) save(ctx context.Context, folder *runfolder.Folder) error {
	r.setVerdicts()
	if ctx.Err() != nil {
		r.Verdict = Interrupted
	}
	r.Seconds = time.Since(r.Started).Round(time.Second).Seconds()
	reports := lists.FlatMap(r.Steps, func(s *StepResult) []*results.Report { return s.reports })
	return errors.Join(
		folder.WriteJSON(resultFile, r),
		folder.Write(summaryFile, r.WriteSummary),
		folder.WritePages(page.New(r.answer(), reports...)),
	)
}

// Fetch downloads and builds what the selected steps need to run with no network. After a failure it still tries the other steps.
func Fetch(ctx context.Context, o Options) error {
	p, err := o.selectSteps()
	if err != nil {
		return err
	}
	var failures []error
	for _, step := range p.steps {
		for _, target := range step.targets(o) {
			if _, err := target.Check(ctx, o.Progress); err != nil { // It isn't wrapped, so that it never counts as wrong usage.
				failures = append(failures, errors.New(step.config().Name+": "+err.Error()))
			}
		}
	}
	return errors.Join(failures...)
}
