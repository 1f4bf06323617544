package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"golang.org/x/term"
)

// Page buffers text for a person to read. Every method sanitizes its input, so the input may be untrusted.
type Page struct {
	out   io.Writer
	paint Painter
	text  strings.Builder
}

// NewPage returns a Page that writes to out when it is flushed.
func NewPage(out io.Writer) *Page { return &Page{out: out, paint: PainterFor(out)} }

// Columns returns the width of the terminal that the page goes to, or 0 if there is none.
func (p *Page) Columns() int {
	file, isFile := Unwrap(p.out).(*os.File)
	if !isFile {
		return 0
	}
	columns, _, _ := term.GetSize(int(file.Fd())) // A file that is no terminal has no columns.
	return max(columns, 0)
}

// Printf adds plain text.
func (p *Page) Printf(format string, args ...any) {
	p.text.WriteString(Sanitize(fmt.Sprintf(format, args...)))
}

// Coloured adds text in a colour.
func (p *Page) Coloured(colour Colour, text string) {
	p.text.WriteString(p.paint.Paint(colour, Sanitize(text)))
}

// Heading adds a line in a colour.
func (p *Page) Heading(colour Colour, text string) {
	p.Coloured(colour, text)
	p.text.WriteString("\n")
}

// Indented adds the lines of text, indented by two spaces.
func (p *Page) Indented(text string) {
	for line := range strings.Lines(text) {
		p.Printf("%s\n", strings.TrimRight("  "+line, " \n"))
	}
}

// Table adds indented rows, with their cells aligned in columns.
func (p *Page) Table(rows [][]string) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // Writing to a strings.Builder can't fail.
	p.Indented(text.String())
}

// Flush writes the page.
func (p *Page) Flush() error {
	_, err := io.WriteString(p.out, p.text.String())
	return err
}
