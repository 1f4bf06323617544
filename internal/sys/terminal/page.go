package terminal

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// Page gathers a text for a person to read. Whatever it is given may hold someone else's words.
type Page struct {
	out   io.Writer
	paint Painter
	text  strings.Builder
}

// NewPage writes nothing until Flush.
func NewPage(out io.Writer) *Page { return &Page{out: out, paint: PainterFor(out)} }

// Printf adds plain text.
func (p *Page) Printf(format string, args ...any) {
	p.text.WriteString(Plain(fmt.Sprintf(format, args...)))
}

// Coloured adds text in a colour.
func (p *Page) Coloured(colour Colour, text string) {
	p.text.WriteString(p.paint.Paint(colour, Plain(text)))
}

// Heading adds a line of it.
func (p *Page) Heading(colour Colour, text string) {
	p.Coloured(colour, text)
	p.text.WriteString("\n")
}

// Indented adds lines.
func (p *Page) Indented(text string) {
	for line := range strings.Lines(text) {
		p.Printf("%s\n", strings.TrimRight("  "+line, " \n"))
	}
}

// Table adds rows, with their cells in columns.
func (p *Page) Table(rows [][]string) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // A builder takes everything.
	p.Indented(text.String())
}

// Flush writes the page.
func (p *Page) Flush() error {
	_, err := io.WriteString(p.out, p.text.String())
	return err
}
