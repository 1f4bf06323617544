package selftest

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/rollcall/rollcall/internal/sys/terminal"
)

// Sound reports whether all specs that are aimed at the defect caught it.
func (f Finding) Sound() bool { return len(f.Caught) > 0 && len(f.Missed) == 0 }

// Summary is one line.
func (f Finding) Summary() string {
	switch {
	case f.Void != "":
		return terminal.Plain("VOID: " + f.Void)
	case len(f.Caught) == 0:
		return "SURVIVED " + strings.Join(f.Missed, ", ")
	case len(f.Missed) > 0:
		return strings.Join(f.Caught, ", ") + "; MISSED by " + strings.Join(f.Missed, ", ")
	}
	return strings.Join(f.Caught, ", ")
}

// ExitCode is 1 if a defect survived or a spec is unproven, and 3 if only rollcall's own trouble left that open.
func (r *Result) ExitCode() int {
	switch {
	case slices.ContainsFunc(r.Findings, func(f Finding) bool { return !f.Sound() && !f.Trouble }):
		return 1
	case slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Trouble }):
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
	caught, specs := 0, map[string]bool{}
	for _, f := range r.Findings {
		fmt.Fprintf(table, "%s\t%s\n", f.Defect, f.Summary())
		if len(f.Caught) > 0 {
			caught++
		}
		for _, id := range f.Caught {
			if strings.Contains(id, "/") { // An invariant's name has no area.
				specs[id] = true
			}
		}
	}
	if len(r.Unproven) > 0 {
		fmt.Fprintf(table, "\nNo defect failed these specs:\n  %s\n", strings.Join(r.Unproven, "\n  "))
	}
	verdict := map[int]string{0: "PASS", 1: "FAIL", 3: "NO VERDICT"}[r.ExitCode()]
	fmt.Fprintf(table, "\nRuns: %s\n%s: %d of %d defects caught; %d specs seen to fail, %d unproven\n", r.Dir, verdict, caught, len(r.Findings), len(specs), len(r.Unproven))
	return table.Flush()
}
