// Package runfolder owns a run's folder. It masks secrets in what it writes, and replaces no file that rollcall didn't write.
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

// DefaultParent is the default parent of run folders.
const DefaultParent = "results/runs"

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
	// created lists the folders that Claim created, outermost first.
	created []string
	// written has the path of each file that the folder has written, and may replace.
	written sync.Map
}

// Claim reserves dir for a new run, or a new folder under results/runs if dir is "". Of two runs that want the same
// folder, only one gets it. Claim fails if the folder has one of the usual files of a run, or one of extraFiles.
func Claim(dir string, extraFiles ...string) (*Folder, error) {
	interrupt.RequireCleanup()
	if dir != "" {
		return claim(dir, extraFiles...)
	}
	stamp := filepath.Join(DefaultParent, time.Now().UTC().Format("2006-01-02T15-04-05Z"))
	f, err := claim(stamp)
	for n := 2; errors.Is(err, errTaken); n++ {
		f, err = claim(fmt.Sprintf("%s-%d", stamp, n))
	}
	return f, err
}

var errTaken = errors.New("already holds a run")

func (f *Folder) takenError(name string) error {
	return usage.Errorf("%s %w (it has %s): give --out a new folder", f.Dir, errTaken, name)
}

func claim(dir string, extraFiles ...string) (*Folder, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	f := &Folder{Dir: dir, absolute: absolute}
	if err := f.checkUnused(extraFiles); err != nil {
		return nil, err
	}
	for missing := absolute; ; missing = filepath.Dir(missing) {
		if _, err := os.Lstat(missing); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		f.created = slices.Insert(f.created, 0, missing)
	}
	err = os.MkdirAll(absolute, 0o755)
	if err == nil {
		// Creating a folder is atomic, so the run that creates the folder of logs has the claim.
		err = os.Mkdir(f.Logs(), 0o755)
		if errors.Is(err, fs.ErrExist) {
			return nil, f.takenError(logsDir)
		}
	}
	if err != nil {
		f.Release()
		return nil, usage.Errorf("can't write the run to %s: %w; give --out a folder that you can write to", dir, err)
	}
	f.created = append(f.created, f.Logs())
	return f, nil
}

func (f *Folder) checkUnused(extraFiles []string) error {
	runFiles := []string{results.ReportFile, junitFile, metricsFile, goBenchFile, historiesDir, logsDir}
	if i := slices.IndexFunc(runFiles, f.has); i >= 0 {
		return f.takenError(runFiles[i])
	}
	if i := slices.IndexFunc(extraFiles, f.has); i >= 0 {
		return f.foreignFileError(extraFiles[i])
	}
	return f.checkPages()
}

func (f *Folder) has(name string) bool {
	_, err := os.Lstat(f.path(name))
	return err == nil
}

// Release undoes Claim, for a run that ends with a usage error before it writes anything.
func (f *Folder) Release() {
	for _, path := range slices.Backward(f.created) {
		_ = os.Remove(path) // A folder that someone else has put something in stays.
	}
}

func (f *Folder) path(name string) string { return filepath.Join(f.absolute, name) }

// Logs returns the folder for the components' logs.
func (f *Folder) Logs() string { return f.path(logsDir) }

// LogsIn returns the folder of logs of the run in dir.
func LogsIn(dir string) string { return filepath.Join(dir, logsDir) }

// Log returns the path of one log.
func (f *Folder) Log(name string) string { return filepath.Join(f.Logs(), name+".log") }

// History returns the path of a history, both in full and relative to the run's folder.
func (f *Folder) History(name string) (path, relative string) {
	relative = filepath.Join(historiesDir, name+history.Extension)
	return f.path(relative), relative
}

// IsHistoryPath reports whether a path relative to a run's folder is, or is inside, the folder of its histories.
func IsHistoryPath(relative string) bool {
	first, _, _ := strings.Cut(filepath.ToSlash(filepath.Clean(relative)), "/")
	return first == historiesDir
}

// Save writes the report in all its formats, and its pages once the run has ended. Each file is replaced atomically.
func (f *Folder) Save(report *results.Report) error {
	report.Derive()
	report = Masked(report) // WriteJUnit and WriteGoBench don't mask. The other writers do, for their other callers.
	errs := []error{
		f.WriteJSON(results.ReportFile, report),
		f.Write(junitFile, report.WriteJUnit),
		f.Write(metricsFile, func(w io.Writer) error { return telemetry.WriteOpenMetrics(w, report) }),
	}
	if len(report.Benchmarks) > 0 {
		errs = append(errs, f.Write(goBenchFile, report.WriteGoBench))
	}
	if report.Stop == nil || report.Stop.Cause != results.Unfinished {
		errs = append(errs, f.WritePages(page.New(nil, report)))
	}
	return errors.Join(errs...)
}

// Masked returns a copy of a report with its secrets masked. It first registers the secrets in the subject's arguments,
// since a report that an earlier release stored may have secrets that this process has not seen.
func Masked(report *results.Report) *results.Report {
	secret.AddArgs(report.Subject.Args)
	return secret.Masked(report)
}

// EncodeJSON writes a document as indented JSON, with the secrets in its strings masked.
func EncodeJSON(w io.Writer, document any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(secret.Masked(document))
}
