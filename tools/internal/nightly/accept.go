package nightly

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/rollcall/rollcall/internal/output/runfolder"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/terminal"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
)

func loadResult(dir string) (*Result, error) {
	path := filepath.Join(dir, resultFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, usage.Errorf("%s is not the folder of a nightly run: %w", dir, err)
	}
	r := &Result{Dir: dir}
	err = json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), r)
	switch {
	case r.FormatVersion > 1:
		return nil, usage.Errorf("%s: format version %d is newer than this rollcall, which reads up to 1", path, r.FormatVersion)
	case err != nil:
		return nil, usage.Errorf("%s: truncated, or not the result of a nightly run: %w", path, err)
	case r.FormatVersion < 1 || slices.Contains(r.Steps, nil):
		return nil, usage.Errorf("%s: not the result of a nightly run", path)
	}
	return r, nil
}

// Latest returns the folder of the newest nightly run under results/runs.
func Latest() (string, error) {
	paths, _ := filepath.Glob(filepath.Join(runfolder.DefaultParent, "*", resultFile)) // The pattern is valid.
	var newest *Result
	for _, path := range paths {
		r, err := loadResult(filepath.Dir(path))
		if err == nil && (newest == nil || r.Started.After(newest.Started)) {
			newest = r
		}
	}
	if newest == nil {
		return "", usage.Errorf("there is no nightly run under %s: run one, or name its folder", runfolder.DefaultParent)
	}
	return newest.Dir, nil
}

// Accept publishes the reports of the nightly run in dir as the baselines. If only names steps, it takes just their reports.
// It publishes nothing unless every one of them is complete.
func Accept(dir, published string, only []string, out io.Writer) error {
	r, err := loadResult(dir)
	if err != nil {
		return err
	}
	steps := slices.DeleteFunc(r.Steps, func(s *StepResult) bool { return !s.Publishable || excludes(only, s.Name) })
	if unknown := lists.Without(only, lists.Map(steps, func(s *StepResult) string { return s.Name })...); len(unknown) > 0 {
		return usage.Errorf("--only: %s has no run %.80q that could be published", dir, unknown[0])
	}
	if len(steps) == 0 {
		return usage.Errorf("%s has no run that could be published; a run with a replaced subject or another step's baseline can't be", dir)
	}
	reports := make([]*results.Report, len(steps))
	for i, s := range steps {
		if !validName.MatchString(s.Name) {
			return usage.Errorf("%s: %.80q is not the name of a step", filepath.Join(dir, resultFile), s.Name)
		}
		if reports[i], err = results.Load(filepath.Join(dir, s.Name)); err != nil {
			return err
		}
		if reason := invalidBaselineReason(reports[i]); reason != "" {
			return usage.Errorf("%s can't be a baseline, since %s; nothing was published, and --only picks the others", reports[i].Dir, reason)
		}
	}
	if err := publish(steps, reports, published); err != nil {
		return err
	}
	for i, s := range steps {
		fmt.Fprintln(out, terminal.Sanitize(fmt.Sprintf("published %s from %s: %d worse, %d better, %d changed, %d new",
			filepath.Join(published, s.Name), reports[i].Dir, len(s.Regressions), len(s.Improvements), len(s.Changed), len(s.New))))
	}
	return nil
}

// invalidBaselineReason says why a run can't be a baseline, or returns "".
func invalidBaselineReason(run *results.Report) string {
	errored := slices.IndexFunc(run.Specs, func(s results.Spec) bool { return s.Outcome == results.Error || s.Outcome == "" })
	switch {
	case run.Stop != nil:
		return "it stopped early"
	case run.NotSelected > 0 || len(run.Specs) == 0:
		return "it has only some of the specs"
	case len(run.Evidence) > 0:
		return "its subject broke " + run.Evidence[0].Invariant + " outside the specs"
	case errored >= 0:
		return run.Specs[errored].ID + " ended in error"
	}
	return ""
}
