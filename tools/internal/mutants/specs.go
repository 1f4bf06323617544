package mutants

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/cluster"
	"github.com/rollcall/rollcall/internal/subject/profile"
	"github.com/rollcall/rollcall/internal/sys/about"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites"
	"github.com/rollcall/rollcall/tools/internal/mutants/plant"
)

// baseline is how a spec ends with no mutant on.
type baseline struct {
	Spec     string          `json:"spec"`
	Outcome  results.Outcome `json:"outcome"`
	Observed string          `json:"observed,omitempty"`
	// Reaches counts how often each mutant would have made a difference to a step of the spec's run, which others may have shared.
	Reaches map[string]uint32 `json:"reaches"`
}

// runsAtOnce returns how many clusters are used side by side. A run with a few specs mostly waits.
func runsAtOnce(ctx context.Context) int {
	const most, bytesPerRun = 8, 2 << 30
	if free, known := about.FreeMemory(ctx); known {
		return int(max(1, min(most, free/bytesPerRun)))
	}
	return most
}

// recordBaselines runs each spec with no mutant on, and so learns which mutants it can't catch since it doesn't reach them.
func (r *run) recordBaselines(ctx context.Context) error {
	specs, err := suites.List("", "")
	if err != nil {
		return err
	}
	r.baselines = lists.Filter(r.baselines, func(b *baseline) bool {
		return slices.ContainsFunc(specs, func(s suites.Info) bool { return s.ID == b.Spec })
	})
	pending := lists.Filter(specs, func(s suites.Info) bool { return !s.Slow && r.baselineOf(s.ID) == nil })
	ids, runs := lists.Map(pending, func(s suites.Info) string { return s.ID }), len(pending)
	if r.needsNoSearch() {
		runs = 1
	}
	return forEach(ctx, r, "Finding what the specs reach", deal(ids, runs), runsAtOnce(ctx), r.recordBaselinesOf)
}

// needsNoSearch reports whether each mutant has a recorded catch or is a recorded survivor, and the survivors make one group.
// Such a group meets nearly every spec, so it would save nothing to know what each spec reaches by itself.
func (r *run) needsNoSearch() bool {
	catchers, reasons := recordedCatchers(), recordedReasons()
	survivors := lists.Filter(r.verdicts, func(v *Verdict) bool { return catchers[v.ID] == "" })
	return len(survivors) <= r.Group && !slices.ContainsFunc(survivors, func(v *Verdict) bool { return reasons[v.ID] == "" })
}

// recordBaselinesOf runs specs together, and credits each with all that the run has reached.
func (r *run) recordBaselinesOf(ctx context.Context, specs []string) error {
	var report *results.Report
	reaches, err := r.countDifferences(func(counts string) (err error) {
		report, err = r.runSpecs(ctx, plant.CountsVariable, counts, specs)
		return err
	})
	if err != nil {
		return err
	}
	culprit := slices.IndexFunc(report.Specs, func(s results.Spec) bool { return s.Outcome == results.Error || s.Gates(false) })
	if culprit >= 0 || report.ExitCode() == 1 || report.Stop != nil {
		what := "the controller"
		if culprit >= 0 {
			what = report.Specs[culprit].ID
		}
		kept, err := r.keep(report, "none")
		return errors.Join(fmt.Errorf("%s doesn't pass with no mutant on; the run is in %s", what, kept), err)
	}
	for _, ended := range report.Specs {
		if err := r.addBaseline(&baseline{ended.ID, ended.Outcome, ended.Observed, reaches}); err != nil {
			return err
		}
	}
	return os.RemoveAll(report.Dir)
}

func (r *run) baselineOf(spec string) *baseline {
	if i := slices.IndexFunc(r.baselines, func(b *baseline) bool { return b.Spec == spec }); i >= 0 {
		return r.baselines[i]
	}
	return nil
}

func (r *run) newPath() string { return filepath.Join(r.work, fmt.Sprint(r.attempts.Add(1))) }

// runSpecs runs specs on the controller with one variable set. It returns an error if the run stopped through no fault of the controller.
func (r *run) runSpecs(ctx context.Context, variable, value string, specs []string) (*results.Report, error) {
	out := r.newPath()
	env := map[string]string{plant.EnabledVariable: ""}
	env[variable] = profile.Escape(value)
	text, _ := json.Marshal(profile.File{Name: "mutated", Extends: r.build.ControllerManager, Env: env}) // Strings always marshal.
	if err := os.WriteFile(out+".yaml", text, 0o600); err != nil {
		return nil, err
	}
	options := suites.Options{Target: Target(), Controller: out + ".yaml", Out: out, Focus: "^(" + strings.Join(specs, "|") + ")$"}
	report, err := suites.Run(cluster.WithPool(ctx, r.pool), options)
	if err == nil && report.Stop != nil && report.Stop.Cause != results.SubjectFailed {
		err = errors.New(report.Stop.Message)
	}
	return report, err
}

// catchIn returns what a run shows to be wrong with its subject, or nil.
func (r *run) catchIn(report *results.Report) *Catch {
	var changed *Catch
	for _, s := range report.Specs {
		switch before := r.baselineOf(s.ID).Observed; {
		case s.Outcome == results.Fail:
			return &Catch{Spec: s.ID, Message: s.Evidence[0].Message}
		case s.Outcome == results.Pass && s.Observed != before:
			changed = &Catch{Spec: s.ID, Message: fmt.Sprintf("the behaviour is %s, and not %s", s.Observed, before), Observed: true}
		}
	}
	switch {
	case report.Stop != nil:
		return &Catch{Message: report.Stop.Message}
	case len(report.Evidence) > 0:
		return &Catch{Message: report.Evidence[0].Message}
	}
	return changed
}

// tryAlone runs specs with one mutant on, and records the catch, or else that they have been tried.
func (r *run) tryAlone(ctx context.Context, v *Verdict, specs []string) error {
	if len(specs) == 0 {
		return nil
	}
	report, err := r.runSpecs(ctx, plant.EnabledVariable, v.ID, specs)
	if err != nil {
		return fmt.Errorf("trying %s: %w", v.ID, err)
	}
	catch := r.catchIn(report)
	if catch != nil {
		catch.Run, err = r.keep(report, v.ID)
	}
	return errors.Join(err, os.RemoveAll(report.Dir), r.update(v, func() { v.Catch, v.Tried = catch, append(v.Tried, specs...) }))
}

// keep copies a run into the folder, and returns its path.
func (r *run) keep(report *results.Report, name string) (string, error) {
	dir := filepath.Join(r.folder.Dir, catchesDir, fileName(name))
	return dir, os.CopyFS(dir, os.DirFS(report.Dir))
}
