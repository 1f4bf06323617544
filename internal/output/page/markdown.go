package page

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/terminal"
)

// maxMarkdown leaves room within GitHub's limit for a comment, 65,536 characters.
const maxMarkdown = 60_000

// literal keeps text from being markup, a link or a mention, also in a table's cell.
var literal = strings.NewReplacer(
	"&", "&amp;", "<", "&lt;", ">", "&gt;", "\\", "\\\\", "`", "\\`", "*", "\\*", "_", "\\_", "[", "\\[", "]", "\\]", "|", "\\|", "~", "\\~", "$", "\\$",
	"#", "#\u2060", "@", "@\u2060", "://", ":\u2060//", "www.", "www\u2060.", "\r", " ", "\n", " ",
)

// markdown is blocks, of which those at the end may be left out.
type markdown []string

func plain(text string) string {
	return literal.Replace(terminal.Plain(strings.ToValidUTF8(text, "\ufffd")))
}

func (m *markdown) add(format string, args ...any) { *m = append(*m, fmt.Sprintf(format, args...)) }

func (m *markdown) table(t Table) {
	if len(t.Rows) < 2 {
		return
	}
	var text strings.Builder
	if t.Title != "" {
		text.WriteString("### " + plain(t.Title) + "\n\n")
	}
	for i, row := range t.Rows {
		for _, cell := range row {
			text.WriteString("| " + plain(cell) + " ")
		}
		text.WriteString("|\n")
		if i == 0 {
			text.WriteString(strings.Repeat("|---", len(row)) + "|\n")
		}
	}
	m.add("%s", strings.TrimSuffix(text.String(), "\n"))
}

// WriteMarkdown writes what fits a pull request: the verdicts, what didn't pass, and the costs.
func (p *Page) WriteMarkdown(w io.Writer) error {
	var m markdown
	if lead := p.Lead; lead != nil {
		m.add("## %s %s", lead.Tone.Sign(), plain(lead.Headline))
		for _, line := range lead.Lines {
			m.add("- %s", plain(line))
		}
		for _, t := range lead.Tables {
			m.table(t)
		}
		for _, line := range lead.Footnotes {
			m.add("- %s", plain(line))
		}
	} else {
		m.add("## %s", plain(p.Title()))
	}
	p.runsInMarkdown(&m)
	p.specsInMarkdown(&m)
	if p.Lead == nil {
		m.table(p.costs())
	}
	left := maxMarkdown
	for i, block := range m {
		left -= len(block) + 2
		if left < 0 {
			m = append(m[:i], "The rest is in "+HTMLFile+".")
			break
		}
	}
	_, err := io.WriteString(w, strings.Join(m, "\n\n")+"\n")
	return err
}

func (p *Page) runsInMarkdown(m *markdown) {
	runs := Table{Rows: [][]string{{"subject", "verdict", "results", "where"}}}
	for _, r := range p.Runs {
		runs.Rows = append(runs.Rows, []string{r.Label, r.Tone.Sign() + " " + r.Words, r.Tally, r.Where()})
	}
	m.table(runs)
	for _, r := range p.Runs {
		if r.Stop != nil {
			m.add("**Stopped early:** %s: %s", plain(r.Label), plain(strings.Join(append([]string{r.Stop.Message}, r.Stop.Log...), " / ")))
		}
		for _, note := range r.Subject.Notes {
			m.add("**Note:** %s: %s", plain(r.Label), plain(note))
		}
		if why := r.Unanswered(); why != "" {
			m.add("**No verdict:** %s: %s", plain(r.Label), plain(why))
		}
		if r.Lacks() != "" {
			m.add("**Incomplete:** %s: %s", plain(r.Label), plain(r.Lacks()))
		}
	}
}

func (p *Page) specsInMarkdown(m *markdown) {
	specs := Table{Title: "Specs that failed or differ", Rows: [][]string{{"spec", "level"}}}
	for _, r := range p.Matrix.Runs {
		specs.Rows[0] = append(specs.Rows[0], r.Label)
	}
	for _, row := range p.Matrix.Rows {
		if !row.Troubled() && !row.Differs() {
			continue
		}
		cells := []string{row.ID, row.Level}
		for _, c := range row.Cells {
			if text := c.Tone.Sign() + " " + c.Word; c.Tone == Good && c.Detail != "" {
				cells = append(cells, text+": "+c.Detail)
			} else {
				cells = append(cells, text)
			}
		}
		specs.Rows = append(specs.Rows, cells)
	}
	m.table(specs)
	for _, f := range p.Failures {
		if f.Tone != Bad {
			continue
		}
		lines := []string{"- Promised: " + plain(f.Promise)}
		for _, e := range f.Evidence {
			lines = append(lines, fmt.Sprintf("- At %.2f s: %s", e.Seconds, plain(e.String())))
		}
		if f.Reason != "" {
			lines = append(lines, "- Reason: "+plain(f.Reason))
		}
		if f.Rerun != "" {
			lines = append(lines, "- Rerun: "+plain(f.Rerun))
		}
		m.add("### ✗ %s on %s\n\n%s", plain(f.ID), plain(f.Run.Label), strings.Join(lines, "\n"))
	}
}

// costs leaves out what only informs, and the counts that are 0.
func (p *Page) costs() Table {
	table := Table{Title: "Costs", Rows: [][]string{{"subject", "variant", "nodes", "metric", "median"}}}
	for _, run := range p.Runs {
		for i := range run.Benchmarks {
			b := &run.Benchmarks[i]
			if value, has := median(b); !b.Informative && (value != 0 || !has || b.HigherIsBetter) {
				table.Rows = append(table.Rows, []string{run.Label, b.Scenario + "/" + b.Variant, strconv.Itoa(b.Nodes), b.Metric, flawed(seriesOf(b).Describe(0.5, b.Unit), b)})
			}
		}
	}
	return table
}
