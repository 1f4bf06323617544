// Package failed narrows a run to the specs that failed in an earlier one.
package failed

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites"
	"github.com/rollcall/rollcall/tools/internal/compare"
)

// Select returns options that run only the specs which failed or ended in error in a run, or regressed in a comparison. They are held to
// what made them fail: the run's --specs, --strict and --expect. The subject stays the options' own.
func Select(path string, o suites.Options) (suites.Options, error) {
	earlier, regressed, err := load(path)
	if err != nil {
		return o, usage.Errorf("--failed: %w", err)
	}
	o.Specs = cmp.Or(o.Specs, earlier.Settings.Specs)
	catalogue, err := suites.Options{Focus: o.Focus, Skip: o.Skip, Specs: o.Specs, Slow: true}.List()
	if err != nil {
		return o, err
	}
	o.Strict = o.Strict || earlier.Settings.Strict
	pins := map[string]string{}
	var ids []string
	for _, spec := range earlier.Specs {
		decision := spec.Decide(o.Strict)
		wanted := decision == results.Gates && regressed == nil || decision == results.Undecided && spec.Outcome != results.Skipped ||
			slices.Contains(regressed, spec.ID)
		i := slices.IndexFunc(catalogue, func(info suites.Info) bool { return info.ID == spec.ID })
		if !wanted || i < 0 {
			continue
		}
		ids = append(ids, spec.ID)
		o.Slow = o.Slow || catalogue[i].Slow
		if spec.Expected != "" {
			pins[spec.ID] = spec.Expected
		}
	}
	if len(ids) == 0 {
		return o, usage.Errorf("--failed: no selected spec failed in %s%s", path, whyNone(earlier))
	}
	maps.Copy(pins, o.Expect)
	o.Expect = pins
	o.Focus = "^(" + strings.Join(lists.Map(ids, regexp.QuoteMeta), "|") + ")$"
	progress.Note(o.Progress, "running the %s that failed on %s", spelling.Plural(len(ids), "spec"), earlier.Subject.Title())
	return o, nil
}

// load reads a run. For a comparison's folder it reads the new side's run, and returns the regressions too, which are then not nil.
func load(path string) (_ *results.Report, regressed []string, _ error) {
	if filepath.Base(path) == compare.FileName {
		path = filepath.Dir(path)
	}
	file, err := os.Open(filepath.Join(path, compare.FileName))
	if err != nil {
		report, err := results.Load(path)
		return report, nil, err
	}
	defer file.Close()
	var comparison compare.Comparison
	if err := json.NewDecoder(file).Decode(&comparison); err != nil {
		return nil, nil, usage.Errorf("%s: %w", file.Name(), err)
	}
	regressed = append([]string{}, lists.Map(comparison.Regressions, func(c compare.Change) string { return c.ID })...)
	newRun := filepath.Join(path, "new")
	if _, err := os.Stat(newRun); err != nil && len(comparison.New.Runs) > 0 { // That side was a stored run.
		newRun = comparison.New.Runs[0]
	}
	report, err := results.Load(newRun)
	return report, regressed, err
}

func whyNone(earlier *results.Report) string {
	switch {
	case earlier.Stop != nil:
		return ", which stopped early: " + earlier.Stop.Message
	case len(earlier.Evidence) > 0:
		return "; what failed there was outside any spec"
	case slices.ContainsFunc(earlier.Specs, func(s results.Spec) bool { return s.Decide(false) == results.Excused }):
		return "; known deviations and advisory specs count only with --strict"
	}
	return ""
}
