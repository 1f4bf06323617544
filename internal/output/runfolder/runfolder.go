// Package runfolder owns the folder that a run writes to. It masks secrets in what it writes, and replaces no file that
// rollcall didn't write.
package runfolder

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/output/page"
	"github.com/rollcall/rollcall/internal/output/telemetry"
	"github.com/rollcall/rollcall/internal/sys/interrupt"
	"github.com/rollcall/rollcall/internal/sys/secret"
	"github.com/rollcall/rollcall/internal/sys/usage"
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
	// written has the name of each file that the folder has written, and may replace.
	written sync.Map
}

// Claim takes dir for a new run, or a new folder under results/runs if dir is "". Of two runs that want the same
// folder, one gets it. A folder is refused if it has anything where the run would write. own is the names that the
// caller will write beside those of every run.
func Claim(dir string, own ...string) (*Folder, error) {
	interrupt.Commit()
	if dir != "" {
		return claim(dir, own...)
	}
	stamp := filepath.Join(Home, time.Now().UTC().Format("2006-01-02T15-04-05Z"))
	f, err := claim(stamp)
	for n := 2; errors.Is(err, errTaken); n++ {
		f, err = claim(fmt.Sprintf("%s-%d", stamp, n))
	}
	return f, err
}

var errTaken = errors.New("already holds a run")

func claim(dir string, own ...string) (*Folder, error) {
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
	for _, name := range own {
		if _, err := os.Lstat(f.path(name)); err == nil {
			return nil, f.inTheWay(name)
		}
	}
	if err := f.checkPages(); err != nil {
		return nil, err
	}
	for missing := absolute; ; missing = filepath.Dir(missing) {
		if _, err := os.Lstat(missing); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		f.made = slices.Insert(f.made, 0, missing)
	}
	err = os.MkdirAll(absolute, 0o755)
	if err == nil {
		// Making a folder is atomic, so this is the claim.
		err = os.Mkdir(f.Logs(), 0o755)
		if errors.Is(err, fs.ErrExist) {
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

// IsHistoryPath reports whether a path from a run's folder is, or lies in, the folder of its histories.
func IsHistoryPath(relative string) bool {
	first, _, _ := strings.Cut(filepath.ToSlash(filepath.Clean(relative)), "/")
	return first == historiesDir
}

// Save writes the report in all its forms, and its pages once the run has ended. A reader never sees half a file.
func (f *Folder) Save(report *results.Report) error {
	report.Verdict = report.Judge()
	report = Masked(report)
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

// Masked returns a copy of a report that has no secrets. A report that an earlier release stored may have some in the
// subject's arguments that this process has seen nowhere else.
func Masked(report *results.Report) *results.Report {
	secret.AddArgs(report.Subject.Args)
	return secret.Masked(report)
}

// WriteJSON indents, and masks the secrets in the document's strings.
func WriteJSON[Document any](w io.Writer, document *Document) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(secret.Masked(document))
}
