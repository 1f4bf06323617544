package results

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/lists"
)

// Source is what rollcall built a subject from: its release, or a checkout that descends from that, and any patches.
type Source struct {
	Checkout *Checkout `json:"checkout,omitempty"`
	Patches  []Patch   `json:"patches,omitempty"`
	// Go is the version of the compiler.
	Go    string `json:"go"`
	Race  bool   `json:"race"`
	Cover bool   `json:"cover"`
	// APIServer is true if the API server was built from the same source.
	APIServer bool `json:"apiServer"`
}

// Checkout is a folder with the source of Kubernetes.
type Checkout struct {
	Path string `json:"path"`
	// Commit is empty for a folder that is no git repository. Dirty is true if it had uncommitted changes or untracked files.
	Commit string `json:"commit"`
	Dirty  bool   `json:"dirty"`
}

// Patch is a patch's file, and the checksum of its changes.
type Patch struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
}

// CoverageFile is the name of the profile for go tool cover in a run's folder.
const CoverageFile = "coverage.out"

// Coverage is how much of the subject's code a run has reached.
type Coverage struct {
	Packages []PackageCoverage `json:"packages"`
	// Changed has the files that a patch or a checkout has changed.
	Changed []ChangedFile `json:"changed,omitempty"`
}

// PackageCoverage counts the statements of one package.
type PackageCoverage struct {
	Package    string `json:"package"`
	Statements int    `json:"statements"`
	Reached    int    `json:"reached"`
}

// ChangedFile has the numbers of the new lines of code in a file, as it is with the change.
type ChangedFile struct {
	Path      string `json:"path"`
	Reached   []int  `json:"reached,omitempty"`
	Unreached []int  `json:"unreached,omitempty"`
	// Unmeasured is true if the controller has no statement from the file, which then has only declarations or is the API server's.
	Unmeasured bool `json:"unmeasured,omitempty"`
}

// Lines describes the coverage for a person to read. c may be nil.
func (c *Coverage) Lines() (lines []string) {
	if c == nil {
		return nil
	}
	for _, p := range c.Packages {
		lines = append(lines, fmt.Sprintf("%5.1f%% of %s (%d of %d statements)",
			100*float64(p.Reached)/float64(max(1, p.Statements)), p.Package, p.Reached, p.Statements))
	}
	reached := len(lists.FlatMap(c.Changed, func(f ChangedFile) []int { return f.Reached }))
	switch unreached := len(lists.FlatMap(c.Changed, func(f ChangedFile) []int { return f.Unreached })); {
	case unreached > 0:
		lines = append(lines, fmt.Sprintf("No spec reached %d of the %d changed lines of code:", unreached, reached+unreached))
	case reached > 0:
		lines = append(lines, fmt.Sprintf("Every changed line of code was reached (%d).", reached))
	}
	for _, file := range c.Changed {
		for _, span := range spans(file.Unreached) {
			lines = append(lines, "  "+file.Path+":"+span)
		}
	}
	unmeasured := lists.Filter(c.Changed, func(f ChangedFile) bool { return f.Unmeasured })
	if len(unmeasured) > 0 {
		paths := lists.Map(unmeasured, func(f ChangedFile) string { return f.Path })
		lines = append(lines, "Not measured, since the controller has no statement from them: "+strings.Join(paths, ", "))
	}
	return lines
}

// spans joins ascending line numbers that follow each other, as in 12-15.
func spans(lines []int) (joined []string) {
	for first := 0; first < len(lines); {
		last := first
		for last+1 < len(lines) && lines[last+1] == lines[last]+1 {
			last++
		}
		span := strconv.Itoa(lines[first])
		if last > first {
			span += "-" + strconv.Itoa(lines[last])
		}
		joined = append(joined, span)
		first = last + 1
	}
	return joined
}
