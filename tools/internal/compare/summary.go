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
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/internal/sys/terminal"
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
		return slices.DeleteFunc(slices.Clone(changes), func(change Change) bool { return change.Kind != kind })
	}
	printChanges(p, terminal.Red, "The new subject failed", ofKind(c.Regressions, KindRun))
	printChanges(p, terminal.Red, "Broken", ofKind(c.Regressions, KindSpec))
	printChanges(p, terminal.Green, "Fixed", ofKind(c.Improvements, KindSpec))
	printChanges(p, terminal.Yellow, "Changed", c.Changed)
	c.printMetrics(p)
	printIDs(p, "Only in the old run", c.OnlyOld)
	printIDs(p, "Only in the new run", c.OnlyNew)
	printChanges(p, terminal.Yellow, "Not compared", ofKind(c.NotCompared, KindSpec))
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
	if unclear := slices.DeleteFunc(slices.Clone(c.Metrics), func(m Metric) bool { return m.Outcome != Unclear }); len(unclear) > 0 {
		line += fmt.Sprintf("; %d too noisy to rule out +%g%%", len(unclear), c.Threshold)
	}
	return line
}

func printChanges(p *terminal.Page, colour terminal.Colour, title string, changes []Change) {
	if len(changes) == 0 {
		return
	}
	p.Heading(colour, title)
	for _, change := range changes {
		p.Printf("  %s: %s\n", change.ID, strings.TrimPrefix(change.Old+" → "+change.New, " → "))
		for _, more := range []string{change.Why, change.Rerun} {
			if more != "" {
				p.Indented("    " + strings.ReplaceAll(more, "\n", "\n    "))
			}
		}
	}
	p.Printf("\n")
}

func printIDs(p *terminal.Page, title string, ids []string) {
	const shown = 12
	if len(ids) == 0 {
		return
	}
	p.Heading(terminal.Bold, title)
	p.Indented(strings.Join(ids[:min(len(ids), shown)], "\n"))
	if len(ids) > shown {
		p.Printf("  and %d more, which %s lists\n", len(ids)-shown, FileName)
	}
	p.Printf("\n")
}

// metricRows returns the table of metrics with its header. It leaves out the counts that are 0 on both sides.
func (c *Comparison) metricRows() [][]string {
	rows := [][]string{{"metric", "old", "new", "new/old [interval]", "bound", "finding"}}
	for _, m := range c.Metrics {
		finding := string(m.Outcome)
		if m.Outcome == Worse {
			finding = "WORSE"
		}
		if len(m.InvalidReasons) > 0 {
			finding += " (" + strings.Join(m.InvalidReasons, ", ") + ")"
		}
		if m.Old != 0 || m.New != 0 || m.Outcome != Same && m.Outcome != TooFewRepeats {
			rows = append(rows, []string{m.ID, stats.Format(m.Old, m.Unit), stats.Format(m.New, m.Unit), m.interval(), m.bound(), finding})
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
	var repeats []int
	for _, m := range c.Metrics {
		repeats = append(repeats, m.OldRepeats, m.NewRepeats)
	}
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
	lead := &page.Summary{Tone: verdicts[c.Verdict].tone, Headline: c.headline(), Lines: lines}
	addTable := func(title string, changes []Change) {
		rows := [][]string{{"what", "old", "new", "why"}}
		for _, change := range changes {
			rows = append(rows, []string{change.ID, change.Old, change.New, change.Why})
		}
		if len(changes) > 0 {
			lead.Tables = append(lead.Tables, page.Table{Title: title, Rows: rows})
		}
	}
	addTable("Regressions", c.Regressions)
	addTable("Improvements", c.Improvements)
	addTable("Changed", c.Changed)
	if len(c.Metrics) > 0 {
		lead.Tables = append(lead.Tables, page.Table{Title: "Benchmarks", Rows: c.metricRows()})
	}
	return lead
}
