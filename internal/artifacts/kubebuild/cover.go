package kubebuild

import (
	_ "embed"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/sys/lists"
)

const (
	daemonFolder = "pkg/controller/daemon"
	// coverageWriterFile is the name under which coverageWriter is added to the controller manager's main package.
	coverageWriterFile = "rollcall_coverage.go"
)

// CoverageFDVariable names the descriptor of a pipe. When the pipe closes, a controller manager that was built with Cover writes its
// counters to GOCOVERDIR, and kills itself.
const CoverageFDVariable = "ROLLCALL_COVERAGE_FD"

// CoverageInterval is how often it writes them until then. coverageWriter has the same value.
const CoverageInterval = 3 * time.Second

//go:embed coveragewriter.go.txt
var coverageWriter []byte

func (t *tree) addCoverageWriter() error {
	root, err := os.OpenRoot(t.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return root.WriteFile(path.Join("cmd", kubebin.ControllerManager, coverageWriterFile), coverageWriter, 0o644)
}

// Change is the new lines of one file.
type Change struct {
	// Path is the file's path in a checkout, and Qualified its name in a coverage profile.
	Path, Qualified string
	// Lines count from 1. Blank lines, comments and lone brackets are left out.
	Lines []int
}

// changes returns the new lines of the files for which inBuild is true.
func (t *tree) changes(inBuild func(file string) bool) (changes []Change) {
	for _, file := range slices.Sorted(maps.Keys(t.edits)) {
		change := Change{Path: file, Qualified: qualified(file)}
		for i, line := range t.edits[file].text {
			code := strings.Trim(line.Text, " \t\r\n{}(),")
			if line.Added && code != "" && !strings.HasPrefix(code, "//") {
				change.Lines = append(change.Lines, i+1)
			}
		}
		if len(change.Lines) > 0 && isSource(file) && inBuild(file) {
			changes = append(changes, change)
		}
	}
	return changes
}

// coverFlags returns the flags of go build that count in the DaemonSet controller's packages and in the changed ones. Go writes no
// counters unless the main package has them too, and lets a running program write only atomic ones.
func coverFlags(manager *program, changes []Change) []string {
	changed := lists.Map(changes, func(c Change) string { return path.Dir(c.Qualified) })
	changed = lists.Filter(changed, func(importPath string) bool { return manager.has[importPath] })
	packages := lists.SortedUnion(changed, []string{mainPackage(manager.name), qualified(daemonFolder), qualified(daemonFolder + "/util")})
	return []string{"-cover", "-covermode=atomic", "-coverpkg=" + strings.Join(packages, ",")}
}
