package proc

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/logfile"
)

const (
	tailLines = 15
	tailBytes = 1 << 20
	tailWidth = 500
)

// Tail returns the last lines of a log, or none if it can't be read.
func Tail(path string) []string {
	text, _ := logfile.ReadTail(path, tailBytes)
	return lastLines(text)
}

// lastLines returns the last non-empty lines of text, and the first line of a Go panic if the stack dump has pushed it out.
func lastLines(text []byte) []string {
	var lines []string
	for line := range strings.Lines(string(text)) {
		line = strings.TrimRight(line, " \t\r\n")
		if len(line) > tailWidth {
			line = line[:tailWidth] + "…"
		}
		if line != "" {
			lines = append(lines, strings.ToValidUTF8(line, "?"))
		}
	}
	cut := max(0, len(lines)-tailLines)
	crash := slices.IndexFunc(lines[:cut], func(line string) bool {
		return strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ")
	})
	if crash >= 0 {
		return append([]string{lines[crash], "…"}, lines[cut:]...)
	}
	return lines[cut:]
}
