package nightly

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/sys/answer"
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
func (s *StepResult) failureTable() answer.Table {
	rows := [][]string{{"", s.Name}}
	if d := s.BaselineDiff; d != nil {
		for _, line := range []string{"subject: " + d.Subject, "rollcall: " + d.Rollcall, "machine: " + d.Machine, "cluster: " + d.Cluster} {
			rows = append(rows, []string{"since the baseline", line})
		}
	}
	if s.rerun() != "" {
		rows = append(rows, []string{"rerun", s.rerun()})
	}
	lines := lists.Map(s.failures(), func(c compare.Change) string { return strings.TrimSuffix(describeChange(c)+": "+c.Why, ": ") })
	for _, line := range layout.Truncate(lines, 10, resultFile) {
		rows = append(rows, []string{"what", line})
	}
	return answer.Table{Title: s.Name + ": " + string(s.Verdict), Rows: rows}
}

// failureTables returns a table for each red step, with the regressions first.
func (r *Result) failureTables() []answer.Table {
	regressed := lists.Filter(r.Steps, func(s *StepResult) bool { return s.Verdict == Regression })
	broken := lists.Filter(r.Steps, func(s *StepResult) bool { return s.Verdict == Infrastructure })
	return lists.Map(append(regressed, broken...), (*StepResult).failureTable)
}

// overviewTables returns the changes that make no step red, if there are any, and the list of steps.
func (r *Result) overviewTables() []answer.Table {
	changes := answer.Table{Title: "New, fixed or changed", Rows: [][]string{{"step", "how", "what"}}}
	steps := answer.Table{Title: "Steps", Rows: [][]string{{"step", "verdict", "time", "done"}}}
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
	return lists.Filter([]answer.Table{changes, steps}, answer.Table.HasRows)
}

func formatSeconds(seconds float64) string {
	return time.Duration(seconds * float64(time.Second)).String()
}

func (r *Result) answer() *answer.Answer {
	a := &answer.Answer{Tone: verdicts[r.Verdict].tone, Headline: r.headline(), Tables: append(r.failureTables(), r.overviewTables()...)}
	worstFirst := func(a, b *StepResult) int { return verdicts[b.Verdict].severity - verdicts[a.Verdict].severity }
	for _, s := range slices.SortedStableFunc(slices.Values(r.Steps), worstFirst) {
		for _, c := range s.failures() {
			why, _, _ := strings.Cut(c.Why, "\n")
			a.Find(answer.Bad, c.ID, "%s", strings.TrimSuffix(fmt.Sprintf("in the step %s%s: %s", s.Name, strings.TrimPrefix(describeChange(c), c.ID), why), ": "))
			if len(s.reports) > 0 {
				a.Findings[len(a.Findings)-1].Dir = s.reports[len(s.reports)-1].Dir
			}
		}
		if rerun := s.rerun(); rerun != "" && len(s.failures()) > 0 {
			advice := "run what failed in " + s.Name + " again"
			if s.failures()[0].ID == neverRan {
				advice = "run the step " + s.Name
			}
			a.Advise(advice, rerun)
		}
		for _, note := range s.Notes {
			a.Warnings = append(a.Warnings, s.Name+": "+note)
		}
	}
	if r.Verdict == Green {
		a.Advise("nothing has to be fixed", "")
	}
	if len(r.Omitted) > 0 {
		a.Warnings = slices.Insert(a.Warnings, 0, "Left out: "+strings.Join(r.Omitted, ", "))
	}
	if r.Focus != "" {
		a.Warnings = slices.Insert(a.Warnings, 0, "Only the specs that match "+r.Focus)
	}
	a.Notes = append(a.Notes, fmt.Sprintf("It took %s, with rollcall %s.", formatSeconds(r.Seconds), r.Rollcall))
	return a
}

// rerun returns the command for the step's only failure, or else for the whole step.
func (s *StepResult) rerun() string {
	if failures := s.failures(); len(failures) == 1 && failures[0].Rerun != "" {
		return failures[0].Rerun
	}
	return s.Rerun
}

// WriteSummary writes the result for a person to read: the verdict, the details, and last the answer.
func (r *Result) WriteSummary(w io.Writer) error {
	p, a := terminal.NewPage(w), r.answer()
	p.Heading(a.Tone.Colour(), a.Headline)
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
	p.Printf("\n%s\n\n", strings.Join(slices.Concat(a.Warnings, a.Notes), "\n"))
	a.Print(p, r.Dir)
	return p.Flush()
}
