package answer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/internal/sys/terminal"
)

// A printed answer fits in screenRows, and no sentence takes more than maxSentenceRows.
const screenRows, maxSentenceRows = 24, 3

// screen is a terminal's width in columns.
type screen int

// Print adds the answer to a page, in one screen. It drops the last findings and warnings to fit, and refers for them to the report in dir.
func (a *Answer) Print(p *terminal.Page, dir string) {
	const minColumns, logColumns = 80, 120
	a.printOn(screen(max(minColumns, cmp.Or(p.Columns(), logColumns))), p, dir)
}

func (a *Answer) printOn(s screen, p *terminal.Page, dir string) {
	const maxWarningRows, maxGlanceRows, maxStepRows = 7, 6, 7
	const leastRows = 1 + maxSentenceRows // One sentence fits in these, and a count of the others.
	steps := lists.Map(a.Next, func(step Step) string {
		if step.Command == "" || strings.Contains(step.Command, "\n") {
			return s.sentence("Next: " + step.Text)
		}
		return s.sentence("Next: "+step.Text) + "\n  " + step.Command
	})
	closing := s.fit(steps, maxStepRows, "step")
	if dir != "" {
		closing = append(closing, "The whole report is report.html in "+dir)
	}
	glance := a.Glance.Rows[:min(len(a.Glance.Rows), maxGlanceRows)]
	room := screenRows - 1 - s.rows(a.Headline) - s.rows(closing...) - len(glance)
	warnings := lists.Map(a.Warnings, func(text string) string { return s.sentence("  ! " + text) })
	warnings = s.fit(warnings, min(maxWarningRows, room-leastRows), "warning")
	findings := lists.Map(a.Findings, func(f Finding) string { return s.sentence("  " + f.Tone.Sign() + " " + f.String()) })

	p.Heading(a.Tone.Colour(), a.Headline)
	for _, line := range s.fit(findings, room-s.rows(warnings...), "") {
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
func (s screen) sentence(text string) string {
	line := []rune(strings.ReplaceAll(terminal.Sanitize(text), "\n", " "))
	if limit := maxSentenceRows * int(s); len(line) > limit {
		return string(line[:limit-1]) + "…"
	}
	return string(line)
}

// rows returns how many rows the texts take once they have wrapped.
func (s screen) rows(texts ...string) (total int) {
	for _, line := range lists.FlatMap(texts, func(text string) []string { return strings.Split(text, "\n") }) {
		total += (max(1, utf8.RuneCountInString(line)) + int(s) - 1) / int(s)
	}
	return total
}

// fit keeps the first text and as many more as there is room for, and counts the others in a last line.
func (s screen) fit(texts []string, room int, noun string) []string {
	if len(texts) <= 1 || s.rows(texts...) <= room {
		return texts
	}
	kept := 1
	for s.rows(texts[:kept+1]...) < room {
		kept++
	}
	rest := fmt.Sprintf("%d more", len(texts)-kept)
	if noun != "" {
		rest = spelling.Plural(len(texts)-kept, "more "+noun)
	}
	return append(texts[:kept:kept], "  and "+rest)
}
