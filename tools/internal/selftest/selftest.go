// Package selftest shows that the suite can fail: it plants defects in the reference controller, and sees which specs catch them.
package selftest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/cluster"
	"github.com/rollcall/rollcall/internal/output/runfolder"
	"github.com/rollcall/rollcall/internal/sys/about"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites"
)

const resultFile = "selftest.json"

// parallelRuns returns how many defects are run at once. Each has a cluster to itself, but mostly waits for a spec to time out.
func parallelRuns(ctx context.Context) int {
	const most, bytesPerRun = 6, 1 << 30
	if free, known := about.FreeMemory(ctx); known {
		return int(max(1, min(most, free/bytesPerRun)))
	}
	return most
}

// Options holds the flags of rollcall selftest.
type Options struct {
	// Quick plants only a few defects. Matrix runs every spec against each defect, not only those that are aimed at it.
	Quick, Matrix bool
	// Focus keeps the specs whose ID matches, and the defects that they are aimed at.
	Focus string
	// Target.Controller is ignored: the subject is always the reference controller.
	Target   testenv.Target
	Out      string
	Progress io.Writer
}

// Result is the content of selftest.json.
type Result struct {
	Defects []DefectResult `json:"defects"`
	// Unproven lists the selected specs that no defect made fail.
	Unproven []string `json:"unproven"`
	Dir      string   `json:"-"`
}

// DefectResult says which specs caught one planted defect.
type DefectResult struct {
	Switches string `json:"defect"`
	// Caught lists the specs that failed by their own assertion, or the defect's invariant. Missed lists those that should have.
	Caught []string `json:"caught"`
	Missed []string `json:"missed,omitempty"`
	// InvalidReason, if set, says why the run proves nothing. HarnessFailed is true if that is rollcall's fault.
	InvalidReason string `json:"void,omitempty"`
	HarnessFailed bool   `json:"trouble,omitempty"`
}

// Run plants each selected defect and runs its specs. Each defect's run gets its own subfolder.
func Run(ctx context.Context, o Options) (*Result, error) {
	specs, err := suites.List(o.Focus, "")
	if err != nil {
		return nil, err
	}
	selected, toProve := selectDefects(specs, o.Quick)
	if len(selected) == 0 {
		return nil, usage.Errorf("no defect is aimed at the specs that are selected")
	}
	if entries, _ := os.ReadDir(o.Out); len(entries) > 0 {
		return nil, usage.Errorf("--out: %s is not empty", o.Out)
	}
	// Checking first lets a download show its progress, and reports a wrong release only once.
	if _, err := o.Target.WithController("reference").Check(ctx, o.Progress); err != nil {
		return nil, err
	}
	folder, err := runfolder.Claim(o.Out)
	if err != nil {
		return nil, err
	}
	defer folder.Release() // It removes only what is empty.
	result := &Result{Dir: folder.Dir}
	if result.Defects, err = o.runDefects(ctx, selected, result.Dir); err != nil {
		return nil, err
	}
	result.Unproven = unproven(toProve, result.Defects)
	return result, folder.WriteJSON(resultFile, result)
}

// selectDefects returns the defects to plant for the given specs, and the IDs of the specs that must be seen to fail.
func selectDefects(specs []suites.Info, quickOnly bool) (selected []plantedDefect, toProve []string) {
	toProve = lists.Map(specs, func(spec suites.Info) string { return spec.ID })
	var aimedAt []string
	for _, d := range defects {
		d.specs = lists.Filter(d.specs, func(id string) bool { return slices.Contains(toProve, id) })
		relevant := len(d.specs) > 0 || d.invariant != "" && slices.Contains(toProve, d.controlSpec())
		if relevant && (d.quick || !quickOnly) {
			selected = append(selected, d)
			aimedAt = append(aimedAt, d.specs...)
		}
	}
	if quickOnly {
		toProve = slices.DeleteFunc(toProve, func(id string) bool { return !slices.Contains(aimedAt, id) })
	}
	return selected, toProve
}

func (o Options) runDefects(ctx context.Context, selected []plantedDefect, dir string) (_ []DefectResult, err error) {
	pool := &cluster.Pool{LogDir: filepath.Join(dir, "logs")}
	defer func() { err = errors.Join(err, pool.Close()) }()
	task := progress.Begin(o.Progress, "Planting %d defects", len(selected))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRuns(ctx))
	if o.Matrix {
		group.SetLimit(1)
	}
	outcomes := make([]DefectResult, len(selected))
	var done atomic.Int32
	for i, d := range slices.Backward(selected) { // The defects of faults come last, and have the longest time-outs.
		group.Go(func() (err error) {
			if groupCtx.Err() == nil {
				outcomes[i], err = o.runDefect(groupCtx, d, pool, filepath.Join(dir, d.switches))
				task.Println(fmt.Sprintf("  %3d/%d %s: %s", done.Add(1), len(selected), d.switches, outcomes[i].Summary()))
			}
			return err
		})
	}
	err = group.Wait()
	err = cmp.Or(err, context.Cause(ctx))
	task.End(err)
	return outcomes, err
}

func (o Options) runDefect(ctx context.Context, d plantedDefect, pool *cluster.Pool, out string) (DefectResult, error) {
	if d.needsNewest {
		o.Target.Kubernetes = cmp.Or(o.Target.Kubernetes, kubebin.Newest.String())
	} else if d.invariant == "" { // A defect that breaks an invariant may write anywhere.
		ctx = cluster.WithPool(ctx, pool)
	}
	specs, _ := suites.List("", "") // Only a focus or a skip can be wrong.
	ids := append(slices.Clone(d.specs), d.controlSpec())
	for _, spec := range specs {
		if o.Matrix && !spec.Slow {
			ids = append(ids, spec.ID)
		}
	}
	target := o.Target.WithController("reference+" + d.switches)
	report, err := suites.Run(ctx, suites.Options{Target: target, Out: out, Focus: "^(" + strings.Join(ids, "|") + ")$", Slow: true})
	if err != nil {
		return DefectResult{}, err
	}
	return d.judge(report), nil
}

// controlSpec returns a spec that the defect has nothing to do with, and which must still pass.
func (d plantedDefect) controlSpec() string {
	if slices.Contains(d.specs, "placement/node-name") {
		return "placement/cordoned-node"
	}
	return "placement/node-name"
}

// judge decides, from the defect's run, which specs caught it.
func (d plantedDefect) judge(report *results.Report) DefectResult {
	invalid := func(reason string, harnessFailed bool) DefectResult {
		return DefectResult{Switches: d.switches, Caught: []string{}, InvalidReason: reason, HarnessFailed: harnessFailed}
	}
	switch invariant := string(d.invariant); {
	case report.Stop != nil:
		return invalid("the run stopped: "+report.Stop.Message, report.Stop.Cause != results.SubjectFailed)
	case invariant != "" && breaks(report, invariant):
		return DefectResult{Switches: d.switches, Caught: []string{invariant}}
	case invariant != "":
		return DefectResult{Switches: d.switches, Caught: []string{}, Missed: []string{invariant}}
	}
	result := DefectResult{Switches: d.switches, Caught: []string{}}
	for _, spec := range report.Specs {
		aimed := slices.Contains(d.specs, spec.ID)
		switch {
		case spec.Outcome == results.Error && (aimed || spec.ID == d.controlSpec()):
			return invalid(spec.ID+" ended in error: "+spec.Reason, true)
		case spec.ID == d.controlSpec() && spec.Outcome != results.Pass:
			return invalid("it breaks everything, even "+spec.ID, false)
		case slices.ContainsFunc(spec.Evidence, func(e results.Evidence) bool { return e.Invariant == "" && !e.General }):
			result.Caught = append(result.Caught, spec.ID)
		case aimed:
			result.Missed = append(result.Missed, spec.ID)
		}
	}
	return result
}

// breaks reports whether a run broke the invariant, in a spec or outside the specs.
func breaks(report *results.Report, invariant string) bool {
	inSpecs := lists.FlatMap(report.Specs, func(s results.Spec) []results.Evidence { return s.Evidence })
	return slices.Contains(results.InvariantsOf(append(inSpecs, report.Evidence...)), invariant)
}

// unproven returns the specs that caught no defect.
func unproven(specs []string, outcomes []DefectResult) []string {
	return lists.Without(specs, lists.FlatMap(outcomes, func(d DefectResult) []string { return d.Caught })...)
}
