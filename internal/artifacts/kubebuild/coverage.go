package kubebuild

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/cover"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/results"
)

// ReadCoverage merges the counters that runs of a controller manager have left in dir. It returns them as a profile for go tool cover,
// and what they say about each package and about the changed lines.
func ReadCoverage(ctx context.Context, dir string, changes []Change) (profile []byte, _ *results.Coverage, _ error) {
	// The tool takes a list with commas, so it is not given the folder's own name.
	if _, err := kubebin.Go(ctx, dir, "tool", "covdata", "textfmt", "-i=.", "-o="+results.CoverageFile); err != nil {
		return nil, nil, err
	}
	text, err := os.ReadFile(filepath.Join(dir, results.CoverageFile))
	if err != nil {
		return nil, nil, err
	}
	// The main package has counters only because Go needs them, and one of its files is in no checkout.
	for line := range bytes.Lines(text) {
		file, _, _ := strings.Cut(string(line), ":")
		if path.Dir(file) != mainPackage(kubebin.ControllerManager) || slices.ContainsFunc(changes, func(c Change) bool { return c.Qualified == file }) {
			profile = append(profile, line...)
		}
	}
	files, err := cover.ParseProfilesFromReader(bytes.NewReader(profile))
	if err != nil {
		return nil, nil, fmt.Errorf("reading the coverage profile: %w", err)
	}
	return profile, summarize(files, changes), nil
}

func summarize(files []*cover.Profile, changes []Change) *results.Coverage {
	summary := &results.Coverage{}
	packageOf := func(file *cover.Profile) string { return path.Dir(file.FileName) }
	for _, group := range lists.GroupBy(files, packageOf) {
		pkg := results.PackageCoverage{Package: packageOf(group[0])}
		for _, block := range lists.FlatMap(group, func(file *cover.Profile) []cover.ProfileBlock { return file.Blocks }) {
			pkg.Statements += block.NumStmt
			if block.Count > 0 {
				pkg.Reached += block.NumStmt
			}
		}
		summary.Packages = append(summary.Packages, pkg)
	}
	slices.SortFunc(summary.Packages, func(a, b results.PackageCoverage) int { return strings.Compare(a.Package, b.Package) })
	for _, change := range changes {
		changed := results.ChangedFile{Path: change.Path}
		i := slices.IndexFunc(files, func(file *cover.Profile) bool { return file.FileName == change.Qualified })
		if i < 0 {
			changed.Unmeasured = true
		} else {
			changed.Reached, changed.Unreached = splitByCount(change.Lines, files[i].Blocks)
		}
		summary.Changed = append(summary.Changed, changed)
	}
	return summary
}

// splitByCount sorts lines by whether any of their code has run. A line outside any block, such as a declaration, is in neither list.
func splitByCount(lines []int, blocks []cover.ProfileBlock) (reached, unreached []int) {
	for _, line := range lines {
		around := lists.Filter(blocks, func(b cover.ProfileBlock) bool { return b.StartLine <= line && line <= b.EndLine })
		// A block that is all on the line can't hide behind its neighbours, as the body of a one-line function literal would.
		missedWithin := func(b cover.ProfileBlock) bool { return b.Count == 0 && b.NumStmt > 0 && b.StartLine == b.EndLine }
		switch {
		case len(around) == 0:
		case slices.ContainsFunc(around, func(b cover.ProfileBlock) bool { return b.Count > 0 }) && !slices.ContainsFunc(around, missedWithin):
			reached = append(reached, line)
		default:
			unreached = append(unreached, line)
		}
	}
	return reached, unreached
}
