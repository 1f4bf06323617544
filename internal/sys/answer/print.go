package answer

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/terminal"
)

// A printed answer fits on a screen of this size. No sentence takes more than maxSentenceRows.
const (
	screenRows, screenColumns = 24, 120
	maxSentenceRows           = 3
)

// Print adds the answer to a page, in one screen. It drops the last findings and warnings to fit, and refers for them to the report in dir.
func (a *Answer) Print(p *terminal.Page, dir string) {
	const maxWarningRows, maxGlanceRows, maxSteps = 7, 6, 3
	var closing []string
	for _, step := range a.Next[:min(len(a.Next), maxSteps)] {
		closing = append(closing, sentence("Next: "+step.Text))
		if step.Command != "" && !strings.Contains(step.Command, "\n") {
			closing = append(closing, "  "+step.Command)
		}
	}
	if len(a.Next) > maxSteps {
		closing = append(closing, fmt.Sprintf("  and %d more steps", len(a.Next)-maxSteps))
	}
	if dir != "" {
		closing = append(closing, "The whole report is report.html in "+dir)
	}
	warnings := fit(lists.Map(a.Warnings, func(text string) string { return sentence("  ! " + text) }), maxWarningRows, "warnings")
	glance := a.Glance.Rows[:min(len(a.Glance.Rows), maxGlanceRows)]
	findings := lists.Map(a.Findings, func(f Finding) string { return sentence("  " + f.Tone.Sign() + " " + f.String()) })
	room := screenRows - 1 - rows(slices.Concat([]string{a.Headline}, warnings, closing)...) - len(glance)

	p.Heading(a.Tone.Colour(), a.Headline)
	for _, line := range fit(findings, max(room, 1+maxSentenceRows), "") {
		p.Printf("%s\n", line)
	}
	if len(glance) > 1 {
		p.Table(glance)
	}
	for _, line := range slices.Concat(warnings, closing) {
		p.Printf("%s\n", line)
	}
}

// sentence returns the text as one line of limited length. Secrets are masked first, since a part of one wouldn't be.
func sentence(text string) string {
	line := []rune(strings.ReplaceAll(terminal.Sanitize(text), "\n", " "))
	if limit := maxSentenceRows * screenColumns; len(line) > limit {
		return string(line[:limit-1]) + "…"
	}
	return string(line)
}

func rows(lines ...string) (total int) {
	for _, line := range lines {
		total += (max(1, utf8.RuneCountInString(line)) + screenColumns - 1) / screenColumns
	}
	return total
}

// fit keeps as many lines as there is room for, and counts the others in a last one.
func fit(lines []string, room int, noun string) []string {
	if rows(lines...) <= room {
		return lines
	}
	kept := 0
	for rows(lines[:kept+1]...) < room {
		kept++
	}
	return append(lines[:kept:kept], strings.TrimRight(fmt.Sprintf("  and %d more %s", len(lines)-kept, noun), " "))
}
