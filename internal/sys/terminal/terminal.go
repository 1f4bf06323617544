// Package terminal formats text for people: it adds colours on a terminal, and sanitizes untrusted text.
package terminal

import (
	"errors"
	"io"
	"os"
	"strings"
	"syscall"
	"unicode"

	"golang.org/x/term"

	"github.com/rollcall/rollcall/internal/sys/secret"
)

// IsInteractive reports whether w is a terminal that can redraw a line.
func IsInteractive(w io.Writer) bool {
	file, ok := Unwrap(w).(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// Colour is an ANSI SGR code.
type Colour string

// The colours in use.
const (
	Bold   Colour = "1"
	Red    Colour = "31"
	Green  Colour = "32"
	Yellow Colour = "33"
)

// Painter colours text if its writer supports colours.
type Painter struct{ on bool }

// PainterFor returns a Painter that colours only if w is a terminal and NO_COLOR is not set.
func PainterFor(w io.Writer) Painter {
	return Painter{on: IsInteractive(w) && os.Getenv("NO_COLOR") == ""}
}

// Paint wraps text in the colour.
func (p Painter) Paint(c Colour, text string) string {
	if !p.on {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

// Sanitize masks the secrets in untrusted text, and replaces its control characters so that it can't control the terminal.
func Sanitize(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, secret.Mask(text))
}

// Stream is the standard output or error of a command. It masks secrets, and ignores a closed pipe, so that `| head` changes
// neither what a command does nor its exit code.
type Stream struct{ File *os.File }

func (s Stream) Write(p []byte) (int, error) {
	_, err := s.File.WriteString(secret.Mask(string(p)))
	if err != nil && !errors.Is(err, syscall.EPIPE) && !errors.Is(err, syscall.ECONNRESET) {
		return 0, err
	}
	return len(p), nil
}

// Unwrap returns the file behind a Stream. It returns any other writer unchanged.
func Unwrap(w io.Writer) io.Writer {
	if stream, ok := w.(Stream); ok {
		return stream.File
	}
	return w
}
