// Package answer is what a command has found, in the one order that all outputs have: the verdict, what failed or changed, what to do
// next, and then the rest. The terminal, the page and the Markdown are all drawn from it.
package answer

import (
	"fmt"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/terminal"
)

// Tone classifies a result for display, with a sign as well as a colour. Its value is a CSS class.
type Tone string

// The tones.
const (
	Good    Tone = "good"
	Bad     Tone = "bad"
	Warning Tone = "doubt"
	Neutral Tone = "neutral"
)

// Sign returns the character that shows the tone where colour can't.
func (t Tone) Sign() string {
	return map[Tone]string{Good: "✓", Bad: "✗", Warning: "!", Neutral: "–"}[t]
}

// Colour returns the tone's colour on a terminal.
func (t Tone) Colour() terminal.Colour {
	return map[Tone]terminal.Colour{Good: terminal.Green, Bad: terminal.Red, Warning: terminal.Yellow, Neutral: terminal.Bold}[t]
}

// Answer is a command's result for a person to read. All of its text is plain.
type Answer struct {
	Tone     Tone
	Headline string
	// Findings has the most serious first.
	Findings []Finding
	// Glance is a short table that belongs to the findings.
	Glance Table
	// Warnings qualify the verdict or a figure.
	Warnings []string
	Next     []Step
	// Tables and Notes are the rest, which the page and the Markdown fold, and Print leaves out.
	Tables []Table
	Notes  []string
}

// Finding says in a sentence what happened to something, such as a spec, a metric or a DaemonSet. The page links the Name of a failure.
type Finding struct {
	Tone       Tone
	Name, Text string
	// FailureID names the failure if Name doesn't, and Dir is the folder of its run if the answer is about several.
	FailureID, Dir string
}

func (f Finding) String() string { return strings.TrimPrefix(f.Name+": "+f.Text, ": ") }

// Step is something to do next. Command may be "".
type Step struct{ Text, Command string }

// Table is a table of plain text. Its first row is the heading.
type Table struct {
	Title string
	Rows  [][]string
	// Tones may colour the cells of Rows.
	Tones [][]Tone
	// Open tables aren't folded.
	Open bool
}

// HasRows reports whether the table has more than its heading.
func (t Table) HasRows() bool { return len(t.Rows) > 1 }

// ToneAt returns the tone of a cell, or "".
func (t Table) ToneAt(row, column int) Tone {
	if row < len(t.Tones) && column < len(t.Tones[row]) {
		return t.Tones[row][column]
	}
	return ""
}

// Find adds a finding.
func (a *Answer) Find(tone Tone, name, format string, args ...any) {
	a.Findings = append(a.Findings, Finding{Tone: tone, Name: name, Text: fmt.Sprintf(format, args...)})
}

// Advise adds a step.
func (a *Answer) Advise(text, command string) { a.Next = append(a.Next, Step{text, command}) }
