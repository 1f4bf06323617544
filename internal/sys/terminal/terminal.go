// Package terminal decides how text is shown on a writer.
package terminal

import (
	"io"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"

	"github.com/rollcall/rollcall/internal/sys/secret"
)

// Is reports whether w is a terminal that can redraw a line.
func Is(w io.Writer) bool {
	file, ok := Unwrap(w).(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// Colour is an SGR code.
type Colour string

// The colours in use.
const (
	Bold   Colour = "1"
	Faint  Colour = "2"
	Red    Colour = "31"
	Green  Colour = "32"
	Yellow Colour = "33"
)

// Painter colours text, or leaves it alone.
type Painter struct{ on bool }

// PainterFor colours only on a terminal, and never under NO_COLOR.
func PainterFor(w io.Writer) Painter { return Painter{on: Is(w) && os.Getenv("NO_COLOR") == ""} }

// Paint wraps text in the colour.
func (p Painter) Paint(c Colour, text string) string {
	if !p.on {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

// Plain replaces the control characters in someone else's text, so that it can't drive the terminal, and masks its secrets.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, secret.Mask(text))
}
