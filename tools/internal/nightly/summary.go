package nightly

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/output/page"
	"github.com/rollcall/rollcall/internal/sys/layout"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/internal/sys/terminal"
	"github.com/rollcall/rollcall/tools/internal/compare"
)

// headline returns the first line of the summary: the verdict, and the first failure of each step that has that verdict.
func (r *Result) headline() string {
	var causes []string
	for _, s := range r.Steps {
		if failures := s.failures(); s.Verdict == r.Verdict && len(failures) > 0 {
			cause := s.Name + ": " + describeChange(failures[0])
			if len(failures) > 1 {
				cause += fmt.Sprintf(", and %d more", len(failures)-1)
			}
			causes = append(causes, cause)
		}
	}
	if len(causes) > 3 {
		causes = append(causes[:3], "and "+spelling.Plural(len(causes)-3, "more step"))
	}
	switch {
	case r.Verdict == Interrupted:
		return "INTERRUPTED"
	case r.Verdict != Green:
		return strings.ToUpper(string(r.Verdict)) + ": " + strings.Join(causes, "; ")
	case len(r.Omitted) > 0 || r.Focus != "":
		return "GREEN, but partial: nothing is worse than its baseline, in " + spelling.Plural(len(r.Steps), "step")
	}
	return "GREEN: nothing is worse than its baseline, in " + spelling.Plural(len(r.Steps), "step")
}

func (s *StepResult) failures() []compare.Change {
	return slices.Concat(s.Regressions, s.InfraFailures)
}

func describeChange(c compare.Change) string {
	switch {
	case c.Old != "":
		return fmt.Sprintf("%s (%s → %s)", c.ID, c.Old, c.New)
	case c.New != "":
		return fmt.Sprintf("%s (%s)", c.ID, c.New)
	}
	return c.ID
}

// failureTable explains a red step: what differs from its baseline, how to run it again, and what failed.
func (s *StepResult) failureTable() page.Table {
	rows := [][]string{{"", s.Name}}
	if d := s.BaselineDiff; d != nil {
		for _, line := range []string{"subject: " + d.Subject, "rollcall: " + d.Rollcall, "machine: " + d.Machine, "cluster: " + d.Cluster} {
			rows = append(rows, []string{"since the baseline", line})
		}
	}
	failures := s.failures()
	if len(failures) == 1 && failures[0].Rerun != "" {
		rows = append(rows, []string{"rerun", failures[0].Rerun})
	} else if s.Rerun != "" {
		rows = append(rows, []string{"rerun", s.Rerun})
	}
	lines := lists.Map(failures, func(c compare.Change) string { return strings.TrimSuffix(describeChange(c)+": "+c.Why, ": ") })
	for _, line := range layout.Truncate(lines, 10, resultFile) {
		rows = append(rows, []string{"what", line})
	}
	return page.Table{Title: s.Name + ": " + string(s.Verdict), Rows: rows}
}

// failureTables returns a table for each red step, with the regressions first.
func (r *Result) failureTables() []page.Table {
	regressed := lists.Filter(r.Steps, func(s *StepResult) bool { return s.Verdict == Regression })
	broken := lists.Filter(r.Steps, func(s *StepResult) bool { return s.Verdict == Infrastructure })
	return lists.Map(append(regressed, broken...), (*StepResult).failureTable)
}

// overviewTables returns the changes that make no step red, if there are any, and the list of steps.
func (r *Result) overviewTables() []page.Table {
	changes := page.Table{Title: "New, fixed or changed", Rows: [][]string{{"step", "how", "what"}}}
	steps := page.Table{Title: "Steps", Rows: [][]string{{"step", "verdict", "time", "done"}}}
	for _, s := range r.Steps {
		addChanges := func(how string, list []compare.Change) {
			for _, change := range list {
				changes.Rows = append(changes.Rows, []string{s.Name, how, describeChange(change)})
			}
		}
		addChanges("new", s.New)
		addChanges("better", s.Improvements)
		addChanges("changed", s.Changed)
		steps.Rows = append(steps.Rows, []string{s.Name, string(s.Verdict), formatSeconds(s.Seconds), s.Summary})
	}
	return lists.Filter([]page.Table{changes, steps}, page.Table.HasRows)
}

func formatSeconds(seconds float64) string {
	return time.Duration(seconds * float64(time.Second)).String()
}

func (r *Result) footnotes() (lines []string) {
	if len(r.Omitted) > 0 {
		lines = append(lines, "Left out: "+strings.Join(r.Omitted, ", "))
	}
	if r.Focus != "" {
		lines = append(lines, "Only the specs that match "+r.Focus)
	}
	for _, s := range r.Steps {
		for _, note := range s.Notes {
			lines = append(lines, s.Name+": "+note)
		}
	}
	return append(lines, fmt.Sprintf("It took %s, with rollcall %s.", formatSeconds(r.Seconds), r.Rollcall))
}

func (r *Result) pageSummary() *page.Summary {
	tables := append(r.failureTables(), r.overviewTables()...)
	return &page.Summary{Tone: verdicts[r.Verdict].tone, Headline: r.headline(), Tables: tables, Footnotes: r.footnotes()}
}

// WriteSummary writes the result for a person to read, with the verdict first.
func (r *Result) WriteSummary(w io.Writer) error {
	p := terminal.NewPage(w)
	p.Heading(verdicts[r.Verdict].colour, r.headline())
	for _, table := range r.failureTables() {
		p.Printf("\n")
		p.Heading(terminal.Red, table.Title)
		for _, row := range table.Rows[1:] {
			p.Indented(fmt.Sprintf("%-18s  %s", row[0], strings.ReplaceAll(row[1], "\n", "\n"+strings.Repeat(" ", 20))))
		}
	}
	for _, table := range r.overviewTables() {
		p.Printf("\n")
		p.Heading(terminal.Bold, table.Title)
		p.Table(table.Rows[1:])
	}
	p.Printf("\n%s\nResults and page: %s\n", strings.Join(r.footnotes(), "\n"), r.Dir)
	return p.Flush()
}
