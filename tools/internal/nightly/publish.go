package nightly

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/output/runfolder"
	"github.com/rollcall/rollcall/internal/sys/interrupt"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
)

// publish makes each report its step's baseline. It touches no old one until all are known to be replaceable and all new ones are written.
func publish(steps []*StepResult, reports []*results.Report, published string) error {
	for _, s := range steps {
		target := filepath.Join(published, s.Name)
		if err := checkReplaceable(target); err != nil {
			return usage.Errorf("%s is not a baseline as rollcall wrote it: %w; "+
				"nothing was published: move it, or give --published another folder", target, err)
		}
	}
	defer interrupt.DelayAbort()()
	if err := os.MkdirAll(published, 0o755); err != nil {
		return err
	}
	staging, err := os.MkdirTemp(published, ".accept-")
	if err != nil {
		return err
	}
	for i, report := range reports {
		if err := writeBaseline(report, filepath.Join(staging, fmt.Sprint("new-", i))); err != nil {
			return errors.Join(err, os.RemoveAll(staging))
		}
	}
	for i, s := range steps {
		target := filepath.Join(published, s.Name)
		old := filepath.Join(staging, fmt.Sprint("old-", i))
		if err := os.Rename(target, old); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return errors.Join(err, os.RemoveAll(staging))
		}
		if err := os.Rename(filepath.Join(staging, fmt.Sprint("new-", i)), target); err != nil {
			return fmt.Errorf("%w; the old baseline is in %s", err, old)
		}
	}
	return os.RemoveAll(staging)
}

// checkReplaceable returns nil if the folder is missing, is empty, or has only a report, histories and pages that rollcall wrote.
func checkReplaceable(target string) error {
	info, err := os.Lstat(target)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.IsDir():
		return errors.New("it is not a folder")
	}
	// A damaged history is still rollcall's if the report names it.
	var histories []string
	if report, err := results.Load(target); err == nil {
		histories = lists.Map(report.Specs, func(spec results.Spec) string { return spec.History })
	}
	return fs.WalkDir(os.DirFS(target), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && name != "." && !belongsInBaseline(target, name, entry, histories) {
			return fmt.Errorf("it has %s", name)
		}
		return err
	})
}

func belongsInBaseline(dir, name string, entry fs.DirEntry, histories []string) bool {
	path := filepath.Join(dir, name)
	inHistories := runfolder.IsHistoryPath(name)
	switch {
	case entry.IsDir():
		return inHistories
	case !entry.Type().IsRegular():
		return false
	case name == results.ReportFile:
		_, err := results.Load(path)
		return err == nil
	case inHistories && slices.Contains(histories, name):
		return true
	case inHistories && strings.HasSuffix(name, history.Extension):
		_, err := history.Load(path)
		return err == nil
	}
	return runfolder.IsOwnPage(path)
}

// writeBaseline copies a run to dir. It keeps only the histories of failures, which the page draws.
func writeBaseline(run *results.Report, dir string) error {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	run = runfolder.Masked(run)
	run.OtherHistories = nil
	for i := range run.Specs {
		spec := &run.Specs[i]
		if spec.Outcome != results.Fail || !runfolder.IsHistoryPath(spec.History) {
			spec.History = ""
			continue
		}
		content, err := os.ReadFile(filepath.Join(run.Dir, spec.History))
		if errors.Is(err, fs.ErrNotExist) {
			continue // The page says that it is missing.
		}
		path := filepath.Join(dir, spec.History)
		if err := errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644)); err != nil {
			return err
		}
	}
	var text bytes.Buffer
	if err := runfolder.EncodeJSON(&text, run); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, results.ReportFile), text.Bytes(), 0o644)
}
