package results

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/rollcall/rollcall/internal/sys/usage"
)

// ReportFile is the report's name in a run's folder.
const ReportFile = "report.json"

const maxReportBytes = 1 << 30

// Load reads the report of a run, given its folder or the file itself.
func Load(path string) (*Report, error) {
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		path = filepath.Join(path, ReportFile)
		info, err = os.Stat(path)
	}
	if err != nil {
		return nil, usage.Errorf("%w", err)
	}
	if info.Size() > maxReportBytes {
		return nil, usage.Errorf("%s: larger than the limit of 1 GiB for a report", path)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, usage.Errorf("%w", err)
	}
	report, err := parse(text)
	if err != nil {
		return nil, usage.Errorf("%s: %w", path, err)
	}
	report.Dir = filepath.Dir(path)
	return report, nil
}

func parse(text []byte) (*Report, error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	var report Report
	err := json.Unmarshal(text, &report)
	lineOf := func(offset int64) int { return 1 + bytes.Count(text[:min(offset, int64(len(text)))], []byte("\n")) }
	var syntax *json.SyntaxError
	var mistyped *json.UnmarshalTypeError
	switch {
	case errors.As(err, &syntax):
		return nil, fmt.Errorf("line %d: cut short or not JSON: %w", lineOf(syntax.Offset), err)
	case report.FormatVersion > FormatVersion:
		return nil, fmt.Errorf("format version %d is newer than this rollcall, which reads up to %d", report.FormatVersion, FormatVersion)
	case report.FormatVersion < 1:
		return nil, errors.New("not a rollcall report: it has no formatVersion")
	case err == nil && report.Specs == nil && report.Benchmarks == nil && report.Rollcall == "":
		return nil, errors.New("not a rollcall report: it has neither specs nor benchmarks")
	case errors.As(err, &mistyped):
		return nil, fmt.Errorf("line %d: %s can't be a JSON %s", lineOf(mistyped.Offset), mistyped.Field, mistyped.Value)
	}
	return &report, err
}
