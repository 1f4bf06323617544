// Package selftest shows that the suite can fail: it plants defects in the reference controller, and sees which
// specs catch them.
package selftest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites"
)

// Options are the flags of rollcall selftest.
type Options struct {
	// Quick plants only a few defects. Matrix runs every spec against each, not only those that are aimed at it.
	Quick, Matrix bool
	// Focus keeps the specs whose ID matches, and the defects that they are aimed at.
	Focus string
	// Target.Controller is ignored: the subject is always the reference controller.
	Target   testenv.Target
	Out      string
	Progress io.Writer
}

// Finding is what became of one defect.
type Finding struct {
	Defect string `json:"defect"`
	// Caught is the specs that failed by their own assertion, or the defect's invariant, and Missed those that should have and didn't.
	Caught []string `json:"caught"`
	Missed []string `json:"missed,omitempty"`
	// Void says why the run proves nothing, if it doesn't. Trouble is true if that is rollcall's fault.
	Void    string `json:"void,omitempty"`
	Trouble bool   `json:"trouble,omitempty"`
}

// Result is the content of selftest.json.
type Result struct {
	Findings []Finding `json:"defects"`
	// Unproven is the specs that were to be proved, and that no defect failed.
	Unproven []string `json:"unproven"`
	Dir      string   `json:"-"`
}

// sideBySide runs, each with a cluster, mostly wait for a spec's patience to run out.
const sideBySide = 4

// Run writes each defect's run to a folder of its own.
func Run(ctx context.Context, o Options) (*Result, error) {
	specs, err := suites.List(o.Focus, "")
	if err != nil {
		return nil, err
	}
	chosen, proving := choose(Defects(), specs, o.Quick)
	if len(chosen) == 0 {
		return nil, usage.Errorf("no defect is aimed at the specs that are selected")
	}
	result := &Result{Findings: make([]Finding, len(chosen)), Dir: cmp.Or(o.Out, filepath.Join("results", "runs", time.Now().Format("20060102-150405")+"-selftest"))}
	if entries, _ := os.ReadDir(result.Dir); len(entries) > 0 {
		return nil, usage.Errorf("--out: %s is not empty", result.Dir)
	}
	// So that a download shows its progress, and a wrong release is refused once.
	if err := o.Target.WithController("reference").Check(ctx, o.Progress); err != nil {
		return nil, err
	}
	step := progress.Begin(o.Progress, "Planting %d defects", len(chosen))
	var done atomic.Int32
	group, failed := errgroup.WithContext(ctx)
	group.SetLimit(sideBySide)
	if o.Matrix {
		group.SetLimit(1)
	}
	for i, defect := range chosen {
		group.Go(func() (err error) {
			if failed.Err() == nil {
				result.Findings[i], err = try(failed, defect, o, filepath.Join(result.Dir, defect.Switches))
				step.Println(fmt.Sprintf("  %3d/%d %s: %s", done.Add(1), len(chosen), defect.Switches, result.Findings[i].Summary()))
			}
			return err
		})
	}
	err = cmp.Or(group.Wait(), context.Cause(ctx))
	step.End(err)
	if err != nil {
		return nil, err
	}
	result.Unproven = unproven(proving, result.Findings)
	text, err := json.MarshalIndent(result, "", "  ")
	return result, errors.Join(err, os.WriteFile(filepath.Join(result.Dir, "selftest.json"), append(text, '\n'), 0o644))
}

// choose returns the defects to plant, and the specs that they must prove.
func choose(defects []Defect, specs []suites.Info, quick bool) (chosen []Defect, proving []string) {
	for _, spec := range specs {
		proving = append(proving, spec.ID)
	}
	var aimedAt []string
	for _, d := range defects {
		d.Specs = slices.DeleteFunc(slices.Clone(d.Specs), func(id string) bool { return !slices.Contains(proving, id) })
		if (len(d.Specs) > 0 || d.Invariant != "" && slices.Contains(proving, d.control())) && (d.Quick || !quick) {
			chosen, aimedAt = append(chosen, d), append(aimedAt, d.Specs...)
		}
	}
	if quick {
		proving = slices.DeleteFunc(proving, func(id string) bool { return !slices.Contains(aimedAt, id) })
	}
	return chosen, proving
}

func unproven(specs []string, findings []Finding) []string {
	return slices.DeleteFunc(slices.Clone(specs), func(id string) bool {
		return slices.ContainsFunc(findings, func(f Finding) bool { return slices.Contains(f.Caught, id) })
	})
}

// control is a spec that the defect has nothing to do with. It must still pass.
func (d Defect) control() string {
	if slices.Contains(d.Specs, "placement/node-name") {
		return "placement/cordoned-node"
	}
	return "placement/node-name"
}

func try(ctx context.Context, d Defect, o Options, out string) (Finding, error) {
	options := suites.Options{Controller: "reference+" + d.Switches, Target: o.Target, Out: out}
	specs, err := suites.List("", "")
	if err != nil {
		return Finding{}, err
	}
	ids := append(slices.Clone(d.Specs), d.control())
	for _, spec := range specs {
		if o.Matrix && !spec.Slow {
			ids = append(ids, spec.ID)
		}
	}
	options.Focus, options.Slow = "^("+strings.Join(ids, "|")+")$", true
	report, err := suites.Run(ctx, options)
	if err != nil {
		return Finding{}, err
	}
	return weigh(d, report), nil
}

func weigh(d Defect, report *results.Report) Finding {
	f := Finding{Defect: d.Switches, Caught: []string{}}
	if stop := report.Stop; stop != nil {
		f.Void, f.Trouble = "the run stopped: "+stop.Message, stop.Cause != results.SubjectFailed
		return f
	}
	if d.Invariant != "" {
		return weighInvariant(f, string(d.Invariant), report)
	}
	for _, spec := range report.Specs {
		aimed := slices.Contains(d.Specs, spec.ID)
		switch {
		case spec.Outcome == results.Error && (aimed || spec.ID == d.control()):
			return Finding{Defect: d.Switches, Caught: []string{}, Void: spec.ID + " ended in error: " + spec.Reason, Trouble: true}
		case spec.ID == d.control() && spec.Outcome != results.Pass:
			return Finding{Defect: d.Switches, Caught: []string{}, Void: "it breaks everything, even " + spec.ID}
		case slices.ContainsFunc(spec.Evidence, func(e results.Evidence) bool { return e.Invariant == "" && !e.General }):
			f.Caught = append(f.Caught, spec.ID)
		case aimed:
			f.Missed = append(f.Missed, spec.ID)
		}
	}
	return f
}

func weighInvariant(f Finding, invariant string, report *results.Report) Finding {
	evidence := slices.Clone(report.Evidence)
	for _, spec := range report.Specs {
		evidence = append(evidence, spec.Evidence...)
	}
	if slices.ContainsFunc(evidence, func(e results.Evidence) bool { return e.Invariant == invariant }) {
		f.Caught = []string{invariant}
	} else {
		f.Missed = []string{invariant}
	}
	return f
}
