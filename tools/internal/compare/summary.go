package compare

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/output/page"
	"github.com/rollcall/rollcall/internal/sys/layout"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/internal/sys/terminal"
)

const (
	functionsTitle = "Where the cost went: shares of the subject's CPU time, calls included"
	leftOutTitle   = "Left out, with too few repeats within the budget to be judged"
)

// WriteSummary writes the comparison for a person to read, with the verdict first.
func (c *Comparison) WriteSummary(w io.Writer) error {
	p := terminal.NewPage(w)
	p.Heading(verdicts[c.Verdict].colour, c.headline())
	p.Printf("  old: %s\n  new: %s\n", c.Old, c.New)
	for _, reason := range c.Reasons {
		p.Indented(reason)
	}
	p.Printf("\n")
	ofKind := func(changes []Change, kind string) []Change {
		return lists.Filter(changes, func(change Change) bool { return change.Kind == kind })
	}
	layout.Section(p, terminal.Red, "The new subject failed", ofKind(c.Regressions, KindRun))
	layout.Section(p, terminal.Red, "Broken", ofKind(c.Regressions, KindSpec))
	layout.Section(p, terminal.Green, "Fixed", ofKind(c.Improvements, KindSpec))
	layout.Section(p, terminal.Yellow, "Changed", c.Changed)
	c.printMetrics(p)
	if len(c.Functions) > 0 {
		p.Heading(terminal.Bold, functionsTitle)
		p.Table(c.functionRows())
		p.Printf("\n")
	} else if c.profiled {
		p.Printf("No function's share of the CPU time has changed by more than sampling explains.\n\n")
	}
	layout.Section(p, terminal.Yellow, leftOutTitle, c.leftOutLines())
	layout.Section(p, terminal.Bold, "Coverage of the new subject", c.Coverage.Lines())
	printIDs(p, "Only in the old run", c.OnlyOld)
	printIDs(p, "Only in the new run", c.OnlyNew)
	layout.Section(p, terminal.Yellow, "Not compared", ofKind(c.NotCompared, KindSpec))
	byReason := map[string][]string{}
	for _, change := range ofKind(c.NotCompared, KindMetric) {
		byReason[change.Why] = append(byReason[change.Why], change.ID)
	}
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		printIDs(p, "Not compared: "+reason, byReason[reason])
	}
	for _, note := range c.Notes {
		p.Printf("Note: %s.\n", note)
	}
	if c.Dir != "" {
		p.Printf("The comparison and its page: %s\n", c.Dir)
	}
	return p.Flush()
}

func (c *Comparison) headline() string {
	title := verdicts[c.Verdict].title
	if c.Verdict == Interrupted {
		return title
	}
	line := fmt.Sprintf("%s: %d worse and %d better, of %s and %s",
		title, len(c.Regressions), len(c.Improvements), spelling.Plural(c.Specs, "spec"), spelling.Plural(len(c.Metrics), "metric"))
	if unclear := lists.Filter(c.Metrics, func(m Metric) bool { return m.Outcome == Unclear }); len(unclear) > 0 {
		line += fmt.Sprintf("; %d too noisy to rule out +%g%%", len(unclear), c.Threshold)
	}
	if len(c.LeftOut) > 0 {
		line += "; " + spelling.Plural(len(c.LeftOut), "variant") + " left out"
	}
	return line
}

// String describes the change in a line, followed by its reason and its rerun command, indented.
func (c Change) String() string {
	lines := []string{c.ID + ": " + strings.TrimPrefix(c.Old+" → "+c.New, " → "), c.Why, c.Rerun}
	return strings.ReplaceAll(strings.Join(lists.Without(lines, ""), "\n"), "\n", "\n    ")
}

func printIDs(p *terminal.Page, title string, ids []string) {
	layout.Section(p, terminal.Bold, title, layout.Truncate(ids, 12, FileName))
}

// metricRows returns the table of metrics with its header. It leaves out the counts that are 0 on both sides.
func (c *Comparison) metricRows() [][]string {
	rows := [][]string{{"metric", "old", "new", "new/old [interval]", "bound", "finding"}}
	for _, m := range c.Metrics {
		outcome := string(m.Outcome)
		if m.Outcome == Worse {
			outcome = "WORSE"
		}
		if len(m.InvalidReasons) > 0 {
			outcome += " (" + strings.Join(m.InvalidReasons, ", ") + ")"
		}
		if m.Old != 0 || m.New != 0 || m.Outcome != Same && m.Outcome != TooFewRepeats {
			rows = append(rows, []string{m.ID, stats.Format(m.Old, m.Unit), stats.Format(m.New, m.Unit), m.interval(), m.bound(), outcome})
		}
	}
	return rows
}

func (c *Comparison) printMetrics(p *terminal.Page) {
	if len(c.Metrics) == 0 {
		return
	}
	p.Heading(terminal.Bold, "Benchmarks")
	p.Table(c.metricRows())
	repeats := lists.FlatMap(c.Metrics, func(m Metric) []int { return []int{m.OldRepeats, m.NewRepeats} })
	span := strings.Join(slices.Compact([]string{strconv.Itoa(slices.Min(repeats)), strconv.Itoa(slices.Max(repeats))}), " to ")
	p.Printf("  Medians of %s repeats a side, with simultaneous 95%% intervals. Worse means significant and more than +%g%%.\n\n",
		span, c.Threshold)
}

func (m Metric) interval() string {
	text := func(x *float64) string {
		if x == nil {
			return "∞"
		}
		return stats.Format(*x, stats.Ratio)
	}
	if m.Outcome == TooFewRepeats {
		return "×" + text(m.Ratio)
	}
	return fmt.Sprintf("×%s [%s, %s]", text(m.Ratio), text(m.Low), text(m.High))
}

func (m Metric) bound() string {
	if m.High == nil {
		return "no bound"
	}
	return fmt.Sprintf("no worse than %+.0f%%", math.Ceil(100*(*m.High-1)-1e-9)+0)
}

// pageSummary returns the summary at the top of the comparison's HTML page.
func (c *Comparison) pageSummary() *page.Summary {
	lines := slices.Concat([]string{"old: " + c.Old.String(), "new: " + c.New.String()}, c.Reasons, c.Notes)
	changeTable := func(title string, changes []Change) page.Table {
		rows := lists.Map(changes, func(change Change) []string { return []string{change.ID, change.Old, change.New, change.Why} })
		return page.Table{Title: title, Rows: slices.Insert(rows, 0, []string{"what", "old", "new", "why"})}
	}
	tables := lists.Filter([]page.Table{
		changeTable("Regressions", c.Regressions), changeTable("Improvements", c.Improvements), changeTable("Changed", c.Changed),
	}, page.Table.HasRows)
	if len(c.Metrics) > 0 {
		tables = append(tables, page.Table{Title: "Benchmarks", Rows: c.metricRows()})
	}
	if len(c.Functions) > 0 {
		tables = append(tables, page.Table{Title: functionsTitle, Rows: c.functionRows()})
	}
	for _, line := range c.leftOutLines() {
		lines = append(lines, "Left out, "+line)
	}
	return &page.Summary{Tone: verdicts[c.Verdict].tone, Headline: c.headline(), Lines: lines, Tables: tables}
}
