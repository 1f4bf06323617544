package compare

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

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

// WriteSummary writes the comparison for a person to read: the verdict, the details, and last the answer.
func (c *Comparison) WriteSummary(w io.Writer) error {
	p, a := terminal.NewPage(w), c.Answer()
	p.Heading(a.Tone.Colour(), a.Headline)
	p.Printf("  old: %s\n  new: %s\n\n", c.Old, c.New)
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
	for _, alike := range lists.GroupBy(ofKind(c.NotCompared, KindMetric), func(change Change) string { return change.Why }) {
		printIDs(p, "Not compared: "+alike[0].Why, lists.Map(alike, func(change Change) string { return change.ID }))
	}
	a.Print(p, c.Dir)
	return p.Flush()
}

func (c *Comparison) headline() string {
	title := verdicts[c.Verdict].title
	if c.Verdict == Interrupted {
		return title
	}
	compared := lists.Without([]string{spelling.Plural(c.Specs, "spec"), spelling.Plural(len(c.Metrics), "metric")}, "0 specs", "0 metrics")
	line := fmt.Sprintf("%s: %d worse and %d better, of %s", title, len(c.Regressions), len(c.Improvements), cmp.Or(strings.Join(compared, " and "), "none"))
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
