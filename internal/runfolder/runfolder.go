// Package runfolder owns the folder that a run writes to.
package runfolder

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/history"
	"github.com/rollcall/rollcall/internal/page"
	"github.com/rollcall/rollcall/internal/telemetry"
	"github.com/rollcall/rollcall/internal/usage"
	"github.com/rollcall/rollcall/results"
)

// Home is where runs go by default.
const Home = "results/runs"

const (
	junitFile    = "junit.xml"
	metricsFile  = "metrics.openmetrics"
	goBenchFile  = "benchmarks.txt"
	logsDir      = "logs"
	historiesDir = "histories"
)

// Folder is a folder that one run has claimed.
type Folder struct {
	// Dir is the folder as the user named it.
	Dir      string
	absolute string
	// made is what Claim created, outermost first.
	made []string
}

// Claim takes dir for a new run, or a new folder under results/runs if dir is "". Of two runs that want the same
// folder, one gets it.
func Claim(dir string) (*Folder, error) {
	if dir != "" {
		return claim(dir)
	}
	stamp := filepath.Join(Home, time.Now().UTC().Format("2006-01-02T15-04-05Z"))
	f, err := claim(stamp)
	for n := 2; errors.Is(err, errTaken); n++ {
		f, err = claim(fmt.Sprintf("%s-%d", stamp, n))
	}
	return f, err
}

var errTaken = errors.New("already holds a run")

func claim(dir string) (*Folder, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	f := &Folder{Dir: dir, absolute: absolute}
	taken := func(name string) error {
		return usage.Errorf("%s %w (it has %s): give --out a new folder", dir, errTaken, name)
	}
	for _, name := range []string{results.ReportFile, junitFile, metricsFile, goBenchFile, historiesDir, logsDir} {
		if _, err := os.Lstat(f.path(name)); err == nil {
			return nil, taken(name)
		}
	}
	for missing := absolute; ; missing = filepath.Dir(missing) {
		if _, err := os.Lstat(missing); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		f.made = slices.Insert(f.made, 0, missing)
	}
	if err = os.MkdirAll(absolute, 0o755); err == nil {
		// Making a folder is atomic, so this is the claim.
		if err = os.Mkdir(f.Logs(), 0o755); errors.Is(err, fs.ErrExist) {
			return nil, taken(logsDir)
		}
	}
	if err != nil {
		f.Release()
		return nil, usage.Errorf("can't write the run to %s: %w; give --out a folder that you can write to", dir, err)
	}
	f.made = append(f.made, f.Logs())
	return f, nil
}

// Release undoes Claim, for a run that turns out to be wrong usage.
func (f *Folder) Release() {
	for _, path := range slices.Backward(f.made) {
		_ = os.Remove(path) // A folder that someone else has put something in stays.
	}
}

func (f *Folder) path(name string) string { return filepath.Join(f.absolute, name) }

// Logs is the folder for the components' logs.
func (f *Folder) Logs() string { return f.path(logsDir) }

// Log is the path of one log.
func (f *Folder) Log(name string) string { return filepath.Join(f.Logs(), name+".log") }

// History returns where a history goes: in full, and from the run's folder.
func (f *Folder) History(name string) (path, relative string) {
	relative = filepath.Join(historiesDir, name+history.Extension)
	return f.path(relative), relative
}

// Save writes the report in all its forms, and its pages once the run has ended. A reader never sees half a file.
func (f *Folder) Save(report *results.Report) error {
	report.Verdict = report.Judge()
	errs := []error{
		f.Write(results.ReportFile, func(w io.Writer) error { return WriteJSON(w, report) }),
		f.Write(junitFile, report.WriteJUnit),
		f.Write(metricsFile, func(w io.Writer) error { return telemetry.WriteOpenMetrics(w, report) }),
	}
	if len(report.Benchmarks) > 0 {
		errs = append(errs, f.Write(goBenchFile, report.WriteGoBench))
	}
	if report.Stop == nil || report.Stop.Cause != results.Unfinished {
		errs = append(errs, f.WritePages(page.Of(nil, report)))
	}
	return errors.Join(errs...)
}

// WriteJSON indents.
func WriteJSON[Document any](w io.Writer, document *Document) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(document)
}

// Write replaces one of the folder's files, as a whole.
func (f *Folder) Write(name string, fill func(io.Writer) error) error {
	var content bytes.Buffer
	if err := fill(&content); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return replace(f.path(name), content.Bytes())
}

func replace(path string, content []byte) error {
	next := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".new")
	if err := os.WriteFile(next, content, 0o644); err != nil {
		return err
	}
	return os.Rename(next, path)
}
