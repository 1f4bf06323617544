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
	"github.com/rollcall/rollcall/internal/sys/terminal"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
)

// Load reads a night's folder.
func Load(dir string) (*Night, error) {
	path := filepath.Join(dir, File)
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, usage.Errorf("%s is not a night's folder: %w", dir, err)
	}
	n := &Night{Dir: dir}
	switch err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), n); {
	case n.FormatVersion > 1:
		return nil, usage.Errorf("%s: format version %d is newer than this rollcall, which reads up to 1", path, n.FormatVersion)
	case err != nil:
		return nil, usage.Errorf("%s: cut short or not a night: %w", path, err)
	case n.FormatVersion < 1 || slices.Contains(n.Steps, nil):
		return nil, usage.Errorf("%s: not a night of rollcall's", path)
	}
	return n, nil
}

// Latest finds the newest night in the folder that runs go to by default.
func Latest() (string, error) {
	found, _ := filepath.Glob(filepath.Join(runfolder.Home, "*", File)) // The pattern is sound.
	var newest *Night
	for _, path := range found {
		if n, err := Load(filepath.Dir(path)); err == nil && (newest == nil || n.Started.After(newest.Started)) {
			newest = n
		}
	}
	if newest == nil {
		return "", usage.Errorf("there is no night under %s: run one, or name its folder", runfolder.Home)
	}
	return newest.Dir, nil
}

// Accept makes a night's runs the baselines, or those of them that only names. It publishes none unless all are whole.
func Accept(dir, published string, only []string, out io.Writer) error {
	n, err := Load(dir)
	if err != nil {
		return err
	}
	steps := slices.DeleteFunc(n.Steps, func(s *Step) bool { return !s.Publishes || len(only) > 0 && !slices.Contains(only, s.Name) })
	for _, name := range only {
		if !slices.ContainsFunc(steps, func(s *Step) bool { return s.Name == name }) {
			return usage.Errorf("--only: %s has no run %.80q that could be published", dir, name)
		}
	}
	if len(steps) == 0 {
		return usage.Errorf("%s has no run that could be published; one with a replaced subject, or with another's baseline, can't", dir)
	}
	runs := make([]*results.Report, len(steps))
	for i, s := range steps {
		if !soundName.MatchString(s.Name) {
			return usage.Errorf("%s: %.80q is not the name of a step", filepath.Join(dir, File), s.Name)
		} else if runs[i], err = results.Load(filepath.Join(dir, s.Name)); err != nil {
			return err
		} else if flaw := unfit(runs[i]); flaw != "" {
			return usage.Errorf("%s can't be a baseline, since %s; nothing was published, and --only picks the others", runs[i].Dir, flaw)
		}
	}
	names := make([]string, len(steps))
	for i, s := range steps {
		names[i] = s.Name
	}
	if err := publish(runs, names, published); err != nil {
		return err
	}
	for i, s := range steps {
		fmt.Fprintln(out, terminal.Plain(fmt.Sprintf("published %s from %s: %d worse, %d better, %d changed, %d new",
			filepath.Join(published, s.Name), runs[i].Dir, len(s.Regressions), len(s.Improvements), len(s.Changed), len(s.New))))
	}
	return nil
}

func unfit(run *results.Report) string {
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
