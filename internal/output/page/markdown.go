package page

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/answer"
	"github.com/rollcall/rollcall/internal/sys/layout"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/terminal"
	"github.com/rollcall/rollcall/results"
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

// code returns a command as a fenced block, which it can't end whatever it contains.
func code(command string) string {
	fence := "```"
	for strings.Contains(command, fence) {
		fence += "`"
	}
	return fence + "sh\n" + terminal.Sanitize(strings.ToValidUTF8(command, "\ufffd")) + "\n" + fence
}

// addTable adds a table, which is folded under its title unless it is open.
func (m *markdown) addTable(t answer.Table) {
	if !t.HasRows() {
		return
	}
	lines := lists.Map(t.Rows, func(row []string) string { return "| " + strings.Join(lists.Map(row, escape), " | ") + " |" })
	table := strings.Join(slices.Insert(lines, 1, strings.Repeat("|---", len(t.Rows[0]))+"|"), "\n")
	switch {
	case t.Title == "":
		m.add("%s", table)
	case t.Open:
		m.add("### %s\n\n%s", escape(t.Title), table)
	default: // Between blank lines the title is Markdown, as escape assumes.
		m.add("<details><summary>\n\n%s\n\n</summary>\n\n%s\n\n</details>", escape(t.Title), table)
	}
}

// addLead adds the answer. A long list of findings is cut, so that it can't push the warnings past the size limit.
func (m *markdown) addLead(a *answer.Answer) {
	const maxFindings = 30
	m.add("## %s %s", a.Tone.Sign(), escape(a.Headline))
	findings := lists.Map(a.Findings, func(f answer.Finding) string { return f.Tone.Sign() + " " + f.String() })
	if len(findings) > 0 {
		m.add("- %s", strings.Join(lists.Map(layout.Truncate(findings, maxFindings, HTMLFile), escape), "\n- "))
	}
	for _, warning := range a.Warnings {
		m.add("**Warning:** %s", escape(warning))
	}
	for _, step := range a.Next {
		m.add("**Next:** %s", escape(step.Text))
		if step.Command != "" {
			m.add("%s", code(step.Command))
		}
	}
}

// WriteMarkdown writes a summary that fits in a pull request comment: the answer, the verdicts, the specs that didn't pass, and the costs.
func (p *Page) WriteMarkdown(w io.Writer) error {
	var m markdown
	m.addLead(p.Lead.Answer)
	m.addRuns(p.Runs)
	for _, note := range p.Lead.Notes {
		m.add("**Note:** %s", escape(note))
	}
	for _, f := range lists.Filter(p.Failures, func(f *failureView) bool { return f.Tone == answer.Bad }) {
		m.addFailure(f)
	}
	for _, t := range slices.Concat(p.Lead.Tables, []answer.Table{p.FeatureTable(), p.Matrix.failedOrDifferingSpecs(), p.excusedFailures(), p.costTable()}) {
		m.addTable(t)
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
	table := answer.Table{Rows: [][]string{{"subject", "verdict", "results", "where"}}}
	for _, r := range runs {
		table.Rows = append(table.Rows, []string{r.Label, r.Tone.Sign() + " " + r.Status, r.Counts, r.Environment()})
	}
	m.addTable(table)
	for _, r := range runs {
		addNote := func(heading, text string) { m.add("**%s:** %s: %s", heading, escape(r.Label), escape(text)) }
		if r.Stop != nil {
			addNote("Stopped early", strings.Join(append([]string{r.Stop.Message}, r.Stop.Log...), " / "))
		}
		for _, note := range r.Remarks {
			addNote("Note", note)
		}
		if lines := r.Coverage.Lines(); len(lines) > 0 {
			addNote("Coverage", strings.Join(lists.Map(lines, strings.TrimSpace), " / "))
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

func (m matrixView) failedOrDifferingSpecs() answer.Table {
	labels := lists.Map(m.Runs, func(r *runView) string { return r.Label })
	table := answer.Table{Title: "Specs that failed or differ", Rows: [][]string{append([]string{"spec", "level"}, labels...)}}
	for _, row := range lists.Filter(m.Rows, rowView.failedOrDiffers) {
		texts := []string{row.ID, row.Level}
		for _, c := range row.Cells {
			text := c.Tone.Sign() + " " + c.Word()
			if c.Label == "pass" && c.Detail != "" {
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
		lines = append(lines, "", code(f.Rerun))
	}
	m.add("### ✗ %s on %s\n\n%s", escape(f.ID), escape(f.Run.Label), strings.Join(lines, "\n"))
}

// excusedFailures says why each failure that doesn't gate is known, or else what happened.
func (p *Page) excusedFailures() answer.Table {
	table := answer.Table{Title: "Known and advisory failures", Rows: [][]string{{"spec", "subject", "reason"}}}
	for _, f := range lists.Filter(p.Failures, func(f *failureView) bool { return f.Tone == answer.Warning }) {
		reasons := append([]string{f.Deviation, f.Reason}, lists.Map(f.Evidence, results.Evidence.String)...)
		table.Rows = append(table.Rows, []string{f.ID, f.Run.Label, cmp.Or(reasons...)})
	}
	return table
}

// costTable lists the median of each metric, except informational metrics and costs that are 0.
func (p *Page) costTable() answer.Table {
	table := answer.Table{Title: "Costs", Rows: [][]string{{"subject", "variant", "nodes", "metric", "median"}}}
	for _, m := range p.measurements {
		if !m.Informative && (m.median != 0 || !m.hasMedian || m.HigherIsBetter) {
			median := m.Series().Describe(0.5, m.Unit) + m.invalidNote()
			table.Rows = append(table.Rows, []string{m.run.Label, m.Scenario + "/" + m.Variant, strconv.Itoa(m.Nodes), m.Metric, median})
		}
	}
	return table
}
