package selftest

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/terminal"
)

// Passed reports whether all specs that are aimed at the defect caught it.
func (d DefectResult) Passed() bool { return len(d.Caught) > 0 && len(d.Missed) == 0 }

// Summary describes the result in one line.
func (d DefectResult) Summary() string {
	switch {
	case d.InvalidReason != "":
		return terminal.Sanitize("INVALID: " + d.InvalidReason)
	case len(d.Caught) == 0:
		return "SURVIVED " + strings.Join(d.Missed, ", ")
	case len(d.Missed) > 0:
		return strings.Join(d.Caught, ", ") + "; MISSED by " + strings.Join(d.Missed, ", ")
	}
	return strings.Join(d.Caught, ", ")
}

// ExitCode returns 1 if a defect survived or a spec is unproven, and 3 if only a failure of rollcall itself left that open.
func (r *Result) ExitCode() int {
	switch {
	case slices.ContainsFunc(r.Defects, func(d DefectResult) bool { return !d.Passed() && !d.HarnessFailed }):
		return 1
	case slices.ContainsFunc(r.Defects, func(d DefectResult) bool { return d.HarnessFailed }):
		return 3
	case len(r.Unproven) > 0:
		return 1
	}
	return 0
}

// WriteSummary lists which specs catch which defect, with the verdict last.
func (r *Result) WriteSummary(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "defect\tcaught by")
	for _, d := range r.Defects {
		fmt.Fprintf(table, "%s\t%s\n", d.Switches, d.Summary())
	}
	caught := lists.Filter(r.Defects, func(d DefectResult) bool { return len(d.Caught) > 0 })
	catchers := lists.SortedUnion(lists.FlatMap(caught, func(d DefectResult) []string { return d.Caught }))
	specs := lists.Filter(catchers, func(id string) bool { return strings.Contains(id, "/") }) // An invariant's name has no area.
	if len(r.Unproven) > 0 {
		fmt.Fprintf(table, "\nNo defect failed these specs:\n  %s\n", strings.Join(r.Unproven, "\n  "))
	}
	verdict := map[int]string{0: "PASS", 1: "FAIL", 3: "NO VERDICT"}[r.ExitCode()]
	fmt.Fprintf(table, "\nRuns: %s\n%s: %d of %d defects caught; %d specs seen to fail, %d unproven\n",
		r.Dir, verdict, len(caught), len(r.Defects), len(specs), len(r.Unproven))
	return table.Flush()
}
