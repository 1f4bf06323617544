// Package nightly runs a plan of subjects, sets each against its baseline, and says why a night is red.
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

	"github.com/rollcall/rollcall/internal/testenv"

	"github.com/rollcall/rollcall/internal/output/page"
	"github.com/rollcall/rollcall/internal/output/runfolder"
	"github.com/rollcall/rollcall/internal/sys/about"
	"github.com/rollcall/rollcall/internal/sys/pause"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
)

// Options is the command's flags.
type Options struct {
	// Plan is a file, and Published the folder of the baselines.
	Plan, Published, Out string
	// Only and Without name steps.
	Only, Without []string
	// Replace has, for controllers of the plan, the subjects that run in their place.
	Replace map[string]string
	Focus   string
	// Target is what every step runs on. The plan sets its controller, release and type of cluster.
	Target testenv.Target
	// Seed is that of every exploration.
	Seed uint64
	// StepLimit is how long one step may take.
	StepLimit time.Duration
	Progress  io.Writer
}

type step interface {
	who() *subject
	// rerun is the command that does the same alone.
	rerun(o Options) []string
	// fetch gets what run would have to download or build.
	fetch(ctx context.Context, o Options) error
	// run puts its findings into s. An error is a trouble of the step's, and no more.
	run(ctx context.Context, o Options, out string, s *Step) error
}

func (s *subject) who() *subject { return s }

// Run returns an error, and no night, for wrong usage.
func Run(ctx context.Context, o Options) (*Night, error) {
	p, err := loadPlan(o.Plan)
	if err != nil {
		return nil, err
	}
	steps, leftOut, err := o.choose(p.steps())
	if err != nil {
		return nil, err
	}
	if o.StepLimit <= 0 {
		return nil, usage.Errorf("--step-limit: %v leaves a step no time", o.StepLimit)
	} else if o.Out != "" && within(o.Published, o.Out) {
		return nil, usage.Errorf("--out: a night never writes to %s; rollcall accept does", o.Published)
	}
	own := []string{File, summaryFile}
	for _, s := range steps {
		own = append(own, s.who().Name)
	}
	folder, err := runfolder.Claim(o.Out, own...)
	if err != nil {
		return nil, err
	}
	n := &Night{FormatVersion: 1, Rollcall: about.Version(), Started: time.Now(), LeftOut: leftOut, Focus: o.Focus, Dir: folder.Dir}
	for _, s := range steps {
		n.Steps = append(n.Steps, o.blank(s))
		n.Steps[len(n.Steps)-1].trouble("never ran", "the night is still running, or was ended before this step had finished")
	}
	n.Steps = append(n.Steps, unplanned(p, o.Published)...)
	for i, s := range steps {
		if err := n.save(folder); err != nil {
			return n, err
		} else if ctx.Err() != nil {
			break
		}
		progress.Note(o.Progress, "step %d of %d: %s", i+1, len(steps), s.who().Name)
		n.Steps[i] = o.perform(ctx, s, filepath.Join(folder.Dir, s.who().Name))
	}
	n.judge()
	if ctx.Err() != nil {
		n.Verdict = Interrupted
	}
	return n, n.write(folder)
}

func (o Options) blank(s step) *Step { return &Step{Name: s.who().Name, Rerun: command(s.rerun(o)...)} }

func (o Options) perform(ctx context.Context, s step, out string) *Step {
	clock := pause.Start()
	defer clock.Stop()
	result, began := o.blank(s), clock.Now()
	limited, cancel := clock.WithTimeout(ctx, o.StepLimit)
	defer cancel()
	if err := s.run(limited, o, out, result); err != nil {
		result.trouble("never ran", err.Error())
	}
	if ctx.Err() == nil && limited.Err() != nil {
		result.trouble("too slow", "it was ended after "+o.StepLimit.String())
	}
	result.Seconds = clock.Since(began).Round(time.Second).Seconds()
	return result
}

// unplanned has a red step for each published run that no step of the plan is set against.
func unplanned(p *plan, published string) (steps []*Step) {
	entries, _ := os.ReadDir(published) // Each step says for itself that it has no baseline.
	for _, entry := range entries {
		name := entry.Name()
		if entry.IsDir() && !strings.HasPrefix(name, ".") && !slices.ContainsFunc(p.Specs, func(s specsStep) bool { return s.Baseline == name }) {
			steps = append(steps, &Step{Name: name})
			steps[len(steps)-1].trouble("never ran", "it is published, but the plan has no step for it; add one, or remove "+filepath.Join(published, name))
		}
	}
	return steps
}

// within looks through links, and path need not exist.
func within(folder, path string) bool {
	outer, err := os.Stat(folder)
	folder, _ = filepath.Abs(folder)
	for path, _ = filepath.Abs(path); path != filepath.Dir(path); path = filepath.Dir(path) {
		if resolved, linkErr := filepath.EvalSymlinks(path); linkErr == nil {
			path = resolved
		}
		if info, statErr := os.Stat(path); path == folder || err == nil && statErr == nil && os.SameFile(outer, info) {
			return true
		}
	}
	return false
}

// save leaves what stands if rollcall is killed.
func (n *Night) save(folder *runfolder.Folder) error {
	n.judge()
	return n.write(folder)
}

func (n *Night) write(folder *runfolder.Folder) error {
	n.Seconds = time.Since(n.Started).Round(time.Second).Seconds()
	var runs []*results.Report
	for _, s := range n.Steps {
		runs = append(runs, s.runs...)
	}
	return errors.Join(
		folder.Write(File, func(w io.Writer) error { return runfolder.WriteJSON(w, n) }),
		folder.Write(summaryFile, n.WriteSummary),
		folder.WritePages(page.Of(n.lead(), runs...)),
	)
}

// Fetch downloads and builds what a night needs, so that it can then run with no network. It tries every step.
func Fetch(ctx context.Context, o Options) error {
	p, err := loadPlan(o.Plan)
	if err != nil {
		return err
	}
	steps, _, err := o.choose(p.steps())
	if err != nil {
		return err
	}
	var failures []string
	for _, s := range steps {
		if err := s.fetch(ctx, o); err != nil {
			failures = append(failures, s.who().Name+": "+err.Error())
		}
	}
	if len(failures) > 0 {
		return errors.New(strings.Join(failures, "\n"))
	}
	return nil
}
