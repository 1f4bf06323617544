package nightly

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/output/page"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/internal/sys/terminal"
	"github.com/rollcall/rollcall/tools/internal/compare"
)

// headline is the first line: the kind of night, and the first thing that went wrong in each red step.
func (n *Night) headline() string {
	var causes []string
	for _, s := range n.Steps {
		if found := slices.Concat(s.Regressions, s.Troubles); s.Verdict == n.Verdict && len(found) > 0 {
			cause := s.Name + ": " + describe(found[0])
			if len(found) > 1 {
				cause += fmt.Sprintf(", and %d more", len(found)-1)
			}
			causes = append(causes, cause)
		}
	}
	if len(causes) > 3 {
		causes = append(causes[:3], "and "+spelling.Plural(len(causes)-3, "more step"))
	}
	switch {
	case n.Verdict == Interrupted:
		return "INTERRUPTED"
	case n.Verdict != Green:
		return strings.ToUpper(string(n.Verdict)) + ": " + strings.Join(causes, "; ")
	case len(n.LeftOut) > 0 || n.Focus != "":
		return "GREEN, but partial: nothing is worse than its baseline, in " + spelling.Plural(len(n.Steps), "step")
	}
	return "GREEN: nothing is worse than its baseline, in " + spelling.Plural(len(n.Steps), "step")
}

func describe(c compare.Change) string {
	if c.Old != "" {
		return fmt.Sprintf("%s (%s → %s)", c.ID, c.Old, c.New)
	} else if c.New != "" {
		return fmt.Sprintf("%s (%s)", c.ID, c.New)
	}
	return c.ID
}

// explanation is a red step's, as labelled lines.
func (s *Step) explanation() (lines [][2]string) {
	const shown = 10
	for _, line := range s.Since.lines() {
		lines = append(lines, [2]string{"since the baseline", line})
	}
	found := slices.Concat(s.Regressions, s.Troubles)
	if rerun := cmp.Or(found[0].Rerun, s.Rerun); len(found) == 1 && rerun != "" {
		lines = append(lines, [2]string{"rerun", rerun})
	} else if s.Rerun != "" {
		lines = append(lines, [2]string{"rerun", s.Rerun})
	}
	for _, change := range found[:min(shown, len(found))] {
		lines = append(lines, [2]string{"what", strings.TrimSuffix(describe(change)+": "+change.Why, ": ")})
	}
	if len(found) > shown {
		lines = append(lines, [2]string{"what", fmt.Sprintf("and %d more, which %s lists", len(found)-shown, File)})
	}
	return lines
}

// tables has the red steps first, those with a regression before the others.
func (n *Night) tables() (red, rest []page.Table) {
	for _, verdict := range []Verdict{Regression, Infrastructure} {
		for _, s := range n.Steps {
			if s.Verdict != verdict {
				continue
			}
			table := page.Table{Title: s.Name + ": " + string(verdict), Rows: [][]string{{"", s.Name}}}
			for _, line := range s.explanation() {
				table.Rows = append(table.Rows, line[:])
			}
			red = append(red, table)
		}
	}
	news := page.Table{Title: "New, fixed or changed", Rows: [][]string{{"step", "how", "what"}}}
	steps := page.Table{Title: "Steps", Rows: [][]string{{"step", "verdict", "time", "done"}}}
	for _, s := range n.Steps {
		for i, changes := range [][]compare.Change{s.New, s.Improvements, s.Changed} {
			for _, change := range changes {
				news.Rows = append(news.Rows, []string{s.Name, []string{"new", "better", "changed"}[i], describe(change)})
			}
		}
		steps.Rows = append(steps.Rows, []string{s.Name, string(s.Verdict), duration(s.Seconds), s.Tally})
	}
	if len(news.Rows) > 1 {
		rest = append(rest, news)
	}
	return red, append(rest, steps)
}

func duration(seconds float64) string { return time.Duration(seconds * float64(time.Second)).String() }

func (n *Night) notes() (lines []string) {
	if len(n.LeftOut) > 0 {
		lines = append(lines, "Left out: "+strings.Join(n.LeftOut, ", "))
	}
	if n.Focus != "" {
		lines = append(lines, "Only the specs that match "+n.Focus)
	}
	for _, s := range n.Steps {
		for _, note := range s.Notes {
			lines = append(lines, s.Name+": "+note)
		}
	}
	return append(lines, fmt.Sprintf("It took %s, with rollcall %s.", duration(n.Seconds), n.Rollcall))
}

func (n *Night) lead() *page.Lead {
	red, rest := n.tables()
	tone := cmp.Or(map[Verdict]page.Tone{Green: page.Good, Interrupted: page.Doubt}[n.Verdict], page.Bad)
	return &page.Lead{Tone: tone, Headline: n.headline(), Tables: append(red, rest...), Footnotes: n.notes()}
}

// WriteSummary writes the night for a person to read.
func (n *Night) WriteSummary(w io.Writer) error {
	p := terminal.NewPage(w)
	p.Heading(cmp.Or(map[Verdict]terminal.Colour{Green: terminal.Green, Interrupted: terminal.Yellow}[n.Verdict], terminal.Red), n.headline())
	red, rest := n.tables()
	for _, table := range red {
		p.Printf("\n")
		p.Heading(terminal.Red, table.Title)
		for _, row := range table.Rows[1:] {
			p.Indented(fmt.Sprintf("%-18s  %s", row[0], strings.ReplaceAll(row[1], "\n", "\n"+strings.Repeat(" ", 20))))
		}
	}
	for _, table := range rest {
		p.Printf("\n")
		p.Heading(terminal.Bold, table.Title)
		p.Table(table.Rows[1:])
	}
	p.Printf("\n%s\nThe night and its page: %s\n", strings.Join(n.notes(), "\n"), n.Dir)
	return p.Flush()
}
