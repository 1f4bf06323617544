package compare

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/internal/sys/terminal"
)

// WriteSummary writes the comparison for a person to read, with the verdict first.
func (c *Comparison) WriteSummary(w io.Writer) error {
	p := terminal.NewPage(w)
	colour, words := c.headline()
	p.Heading(colour, words)
	p.Printf("  old: %s\n  new: %s\n", c.Old, c.New)
	for _, reason := range c.Reasons {
		p.Indented(reason)
	}
	p.Printf("\n")
	ofKind := func(changes []Change, kind string) []Change {
		return slices.DeleteFunc(slices.Clone(changes), func(change Change) bool { return change.Kind != kind })
	}
	list(p, terminal.Red, "The new subject failed", ofKind(c.Regressions, OfRun))
	list(p, terminal.Red, "Broken", ofKind(c.Regressions, OfSpec))
	list(p, terminal.Green, "Fixed", ofKind(c.Improvements, OfSpec))
	list(p, terminal.Yellow, "Changed", c.Changed)
	c.table(p)
	only(p, "Only in the old run", c.OnlyOld)
	only(p, "Only in the new run", c.OnlyNew)
	list(p, terminal.Yellow, "Not compared", ofKind(c.NotCompared, OfSpec))
	byReason := map[string][]string{}
	for _, change := range ofKind(c.NotCompared, OfMetric) {
		byReason[change.Why] = append(byReason[change.Why], change.ID)
	}
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		only(p, "Not compared: "+reason, byReason[reason])
	}
	for _, note := range c.Notes {
		p.Printf("Note: %s.\n", note)
	}
	if c.Dir != "" {
		p.Printf("The comparison and its page: %s\n", c.Dir)
	}
	return p.Flush()
}

func (c *Comparison) headline() (terminal.Colour, string) {
	counts := fmt.Sprintf("%d worse and %d better, of %s and %s", len(c.Regressions), len(c.Improvements), spelling.Plural(c.Specs, "spec"), spelling.Plural(len(c.Metrics), "metric"))
	if unclear := len(slices.DeleteFunc(slices.Clone(c.Metrics), func(m Metric) bool { return m.Finding != Unclear })); unclear > 0 {
		counts += fmt.Sprintf("; %d too noisy to rule out +%g%%", unclear, c.Threshold)
	}
	switch c.Verdict {
	case Regression:
		return terminal.Red, "REGRESSION: " + counts
	case NoRegression:
		return terminal.Green, "NO REGRESSION: " + counts
	case Inconclusive:
		return terminal.Yellow, "INCONCLUSIVE: " + counts
	case Interrupted:
		return terminal.Yellow, "INTERRUPTED"
	case NoVerdict:
	}
	return terminal.Red, "NO VERDICT: " + counts
}

func list(p *terminal.Page, colour terminal.Colour, title string, changes []Change) {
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

func only(p *terminal.Page, title string, ids []string) {
	const shown = 12
	if len(ids) == 0 {
		return
	}
	p.Heading(terminal.Bold, title)
	p.Indented(strings.Join(ids[:min(len(ids), shown)], "\n"))
	if len(ids) > shown {
		p.Printf("  and %d more, which %s lists\n", len(ids)-shown, File)
	}
	p.Printf("\n")
}

// rows leaves out the counts that are 0 on both sides.
func (c *Comparison) rows() [][]string {
	rows := [][]string{{"metric", "old", "new", "new/old [interval]", "bound", "finding"}}
	for _, m := range c.Metrics {
		finding := string(m.Finding)
		if m.Finding == Worse {
			finding = "WORSE"
		}
		if len(m.Flaws) > 0 {
			finding += " (" + strings.Join(m.Flaws, ", ") + ")"
		}
		if m.Old != 0 || m.New != 0 || m.Finding != Same && m.Finding != TooFew {
			rows = append(rows, []string{m.ID, stats.Format(m.Old, m.Unit), stats.Format(m.New, m.Unit), m.interval(), m.bound(), finding})
		}
	}
	return rows
}

func (c *Comparison) table(p *terminal.Page) {
	if len(c.Metrics) == 0 {
		return
	}
	p.Heading(terminal.Bold, "Benchmarks")
	p.Table(c.rows())
	var repeats []int
	for _, m := range c.Metrics {
		repeats = append(repeats, m.OldRepeats, m.NewRepeats)
	}
	span := strconv.Itoa(slices.Min(repeats))
	if most := slices.Max(repeats); most > slices.Min(repeats) {
		span += " to " + strconv.Itoa(most)
	}
	p.Printf("  Medians of %s repeats a side. The intervals hold all together with 95%%. Worse is significant, and more than +%g%%.\n\n", span, c.Threshold)
}
