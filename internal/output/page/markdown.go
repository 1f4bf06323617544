package page

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/terminal"
)

// maxMarkdown stays safely within GitHub's limit for a comment, 65,536 characters.
const maxMarkdown = 60_000

// markupEscaper keeps text from being markup, a link or a mention, also in a table's cell.
var markupEscaper = strings.NewReplacer(
	"&", "&amp;", "<", "&lt;", ">", "&gt;", "\\", "\\\\", "`", "\\`",
	"*", "\\*", "_", "\\_", "[", "\\[", "]", "\\]", "|", "\\|", "~", "\\~", "$", "\\$",
	"#", "#\u2060", "@", "@\u2060", "://", ":\u2060//", "www.", "www\u2060.", "\r", " ", "\n", " ",
)

// markdown is a document as a list of blocks, so that it can be truncated between two blocks.
type markdown []string

func escape(text string) string {
	return markupEscaper.Replace(terminal.Sanitize(strings.ToValidUTF8(text, "\ufffd")))
}

func (m *markdown) add(format string, args ...any) { *m = append(*m, fmt.Sprintf(format, args...)) }

func (m *markdown) addList(lines []string) {
	for _, line := range lines {
		m.add("- %s", escape(line))
	}
}

func (m *markdown) addTable(t Table) {
	if !t.HasRows() {
		return
	}
	lines := lists.Map(t.Rows, func(row []string) string { return "| " + strings.Join(lists.Map(row, escape), " | ") + " |" })
	lines = slices.Insert(lines, 1, strings.Repeat("|---", len(t.Rows[0]))+"|")
	if t.Title != "" {
		lines = slices.Insert(lines, 0, "### "+escape(t.Title), "")
	}
	m.add("%s", strings.Join(lines, "\n"))
}

// WriteMarkdown writes a summary that fits in a pull request comment: the verdicts, the specs that didn't pass, and the costs.
func (p *Page) WriteMarkdown(w io.Writer) error {
	var m markdown
	if summary := p.Summary; summary != nil {
		m.add("## %s %s", summary.Tone.Sign(), escape(summary.Headline))
		m.addList(summary.Lines)
		for _, t := range summary.Tables {
			m.addTable(t)
		}
		m.addList(summary.Footnotes)
	} else {
		m.add("## %s", escape(p.Title()))
	}
	m.addRuns(p.Runs)
	m.addTable(p.FeatureTable())
	m.addTable(p.Matrix.failedOrDifferingSpecs())
	for _, f := range lists.Filter(p.Failures, func(f *failureView) bool { return f.Tone == Bad }) {
		m.addFailure(f)
	}
	if p.Summary == nil {
		m.addTable(costTable(p.Runs))
	}
	remaining := maxMarkdown
	for i, block := range m {
		remaining -= len(block) + 2
		if remaining < 0 {
			m = append(m[:i], "The rest is in "+HTMLFile+".")
			break
		}
	}
	_, err := io.WriteString(w, strings.Join(m, "\n\n")+"\n")
	return err
}

func (m *markdown) addRuns(runs []*runView) {
	table := Table{Rows: [][]string{{"subject", "verdict", "results", "where"}}}
	for _, r := range runs {
		table.Rows = append(table.Rows, []string{r.Label, r.Tone.Sign() + " " + r.Status, r.Counts, r.Environment()})
	}
	m.addTable(table)
	for _, r := range runs {
		addNote := func(heading, text string) { m.add("**%s:** %s: %s", heading, escape(r.Label), escape(text)) }
		if r.Stop != nil {
			addNote("Stopped early", strings.Join(append([]string{r.Stop.Message}, r.Stop.Log...), " / "))
		}
		for _, note := range r.Subject.Notes {
			addNote("Note", note)
		}
		if lines := r.Coverage.Lines(); len(lines) > 0 {
			addNote("Coverage", strings.Join(lists.Map(lines, strings.TrimSpace), " / "))
		}
		if claims := r.Claims(); claims != "" {
			addNote("Claims", claims)
		}
		for _, rule := range r.MissingRules {
			addNote("Missing RBAC rule", rule.String())
		}
		for _, group := range r.SharedCauses() {
			addNote("Failed alike", strings.Join(group.Specs, ", ")+": "+group.Cause)
		}
		if why := r.NoVerdictReason(); why != "" {
			addNote("No verdict", why)
		}
		if note := r.MissingHistoriesNote(); note != "" {
			addNote("Incomplete", note)
		}
	}
}

func (m matrixView) failedOrDifferingSpecs() Table {
	labels := lists.Map(m.Runs, func(r *runView) string { return r.Label })
	table := Table{Title: "Specs that failed or differ", Rows: [][]string{append([]string{"spec", "level"}, labels...)}}
	for _, row := range lists.Filter(m.Rows, func(row rowView) bool { return row.Failed() || row.Differs() }) {
		texts := []string{row.ID, row.Level}
		for _, c := range row.Cells {
			text := c.Tone.Sign() + " " + c.Label
			if c.Tone == Good && c.Detail != "" {
				text += ": " + c.Detail
			}
			texts = append(texts, text)
		}
		table.Rows = append(table.Rows, texts)
	}
	return table
}

func (m *markdown) addFailure(f *failureView) {
	lines := []string{"- Promised: " + escape(f.Promise)}
	for _, e := range f.Evidence {
		lines = append(lines, fmt.Sprintf("- At %.2f s: %s", e.Seconds, escape(e.String())))
	}
	if f.Reason != "" {
		lines = append(lines, "- Reason: "+escape(f.Reason))
	}
	if f.Rerun != "" {
		lines = append(lines, "- Rerun: "+escape(f.Rerun))
	}
	m.add("### ✗ %s on %s\n\n%s", escape(f.ID), escape(f.Run.Label), strings.Join(lines, "\n"))
}

// costTable lists the median of each metric, except informational metrics and costs that are 0.
func costTable(runs []*runView) Table {
	table := Table{Title: "Costs", Rows: [][]string{{"subject", "variant", "nodes", "metric", "median"}}}
	for _, m := range measurementsOf(runs) {
		if !m.Informative && (m.median != 0 || !m.hasMedian || m.HigherIsBetter) {
			median := m.Series().Describe(0.5, m.Unit) + m.invalidNote()
			table.Rows = append(table.Rows, []string{m.run.Label, m.Scenario + "/" + m.Variant, strconv.Itoa(m.Nodes), m.Metric, median})
		}
	}
	return table
}
