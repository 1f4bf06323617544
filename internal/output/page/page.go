// Package page shows runs as one HTML file that needs no network, and as Markdown.
//
// Everything is drawn here, as SVG, from a bounded number of points, so the page's size doesn't grow with the cluster.
package page

import (
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/rollcall/rollcall/internal/sys/secret"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/results"
)

// The names of the two forms.
const (
	HTMLFile     = "report.html"
	MarkdownFile = "report.md"
)

// Tone is how a thing stands. It is shown by a sign as well as a colour.
type Tone string

// The tones.
const (
	Good    Tone = "good"
	Bad     Tone = "bad"
	Doubt   Tone = "doubt"
	Neutral Tone = "neutral"
)

// Sign is the tone without colour.
func (t Tone) Sign() string {
	return map[Tone]string{Good: "✓", Bad: "✗", Doubt: "!", Neutral: "–"}[t]
}

// Lead is what a job made of the runs, such as a comparison. It comes first.
type Lead struct {
	Tone     Tone
	Headline string
	Lines    []string
	Tables   []Table
	// Footnotes follow the tables.
	Footnotes []string
}

// Table is text in cells. Its first row is the heading.
type Table struct {
	Title string
	Rows  [][]string
}

// Page is ready to be written.
type Page struct {
	Lead   *Lead
	Runs   []*Run
	Matrix Matrix
	// Failures has what went wrong in each spec and trial, those that gate first.
	Failures []*Failure
	Figures  []Table
	Sections []Section
}

// Section is charts of one kind.
type Section struct {
	ID, Title, Intro string
	Charts           []Chart
	// Omitted counts those that there was no room for.
	Omitted int
}

// Run is a report, as the page introduces it.
type Run struct {
	*results.Report
	// Label is unique on the page.
	Label        string
	Tone         Tone
	Words, Tally string
	// Missing is the histories that the report names, and its folder lacks.
	Missing []string
}

// Of reads the histories of the failures, and masks secrets before any text is escaped or shortened. lead may be nil.
func Of(lead *Lead, reports ...*results.Report) *Page {
	p := &Page{Lead: secret.Masked(lead)}
	for _, report := range reports {
		p.Runs = append(p.Runs, introduce(secret.Masked(report)))
	}
	label(p.Runs)
	p.Matrix, p.Failures = matrixOf(p.Runs)
	p.Failures, p.Figures = append(otherFailures(p.Runs), p.Failures...), figureTables(p.Runs)
	for _, s := range []Section{distributions(p.Runs), sweeps(p.Runs), rollouts(p.Runs), trends(p.Runs)} {
		const most = 60
		s.Omitted, s.Charts = max(0, len(s.Charts)-most), s.Charts[:min(most, len(s.Charts))]
		if len(s.Charts) > 0 {
			p.Sections = append(p.Sections, s)
		}
	}
	return p
}

// Title names the page.
func (p *Page) Title() string {
	if len(p.Runs) == 1 {
		return "rollcall: " + p.Runs[0].Label
	}
	return "rollcall: " + spelling.Plural(len(p.Runs), "run")
}

func introduce(r *results.Report) *Run {
	run := &Run{Report: r, Label: cmp.Or(strings.TrimSpace(r.Subject.Name+" "+r.Subject.Version), "unnamed")}
	switch verdict := r.Judge(); {
	case verdict == results.Failed:
		run.Tone, run.Words = Bad, "fail"
	case verdict == results.NoVerdict:
		run.Tone, run.Words = Doubt, "no verdict"
	case r.Exploration != nil:
		run.Tone, run.Words = Good, "nothing new found"
	case len(r.Specs) == 0 && slices.ContainsFunc(r.Benchmarks, func(b results.Benchmark) bool { return len(b.Flaws) > 0 }):
		run.Tone, run.Words = Doubt, "measured, with flaws"
	case len(r.Specs) == 0:
		run.Tone, run.Words = Neutral, "measured"
	default:
		run.Tone = Good
		run.Words = map[results.Verdict]string{results.Conformant: "conformant", results.Deviates: "pass, with known deviations", results.Partial: "pass, but partial"}[verdict]
	}
	counts, histories := map[string]int{}, []string{}
	for i := range r.Specs {
		counts[cellOf(&r.Specs[i], r).Word]++
		histories = append(histories, r.Specs[i].History)
	}
	for _, t := range r.Trials {
		histories = append(histories, t.History)
	}
	var parts []string
	for _, word := range []string{"pass", "fail", "known", "advisory", "error", "unsupported", "skipped"} {
		if counts[word] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[word], word))
		}
	}
	if len(r.Trials) > 0 {
		parts = append(parts, spelling.Plural(len(r.Trials), "trial"))
	}
	if x := r.Exploration; x != nil && x.Replay == "" {
		parts = append(parts, fmt.Sprintf("%s with the seed %d", spelling.Plural(x.Scenarios, "scenario"), x.Seed))
	}
	run.Tally = strings.Join(parts, ", ")
	run.Missing = slices.DeleteFunc(histories, func(path string) bool {
		_, err := os.Stat(filepath.Join(r.Dir, path))
		return path == "" || filepath.IsLocal(path) && err == nil
	})
	return run
}

// label tells runs of one subject apart by their start, and then by their place.
func label(runs []*Run) {
	for _, more := range []func(int, *Run) string{
		func(_ int, r *Run) string { return r.Started.UTC().Format(", 2006-01-02 15:04") },
		func(i int, _ *Run) string { return fmt.Sprintf(" (%d)", i+1) },
	} {
		uses := map[string]int{}
		for _, r := range runs {
			uses[r.Label]++
		}
		for i, r := range runs {
			if uses[r.Label] > 1 {
				r.Label += more(i, r)
			}
		}
	}
}

// Where is the cluster and the machine.
func (r *Run) Where() string {
	return fmt.Sprintf("%s cluster, Kubernetes %s; %d cores, %s", cmp.Or(r.Cluster.Kind, "unknown"), cmp.Or(r.Cluster.Kubernetes, "not started"), r.Machine.Cores, cmp.Or(r.Machine.CPU, "unknown CPU"))
}

// Warnings is those of all trials, each once.
func (r *Run) Warnings() (all []string) {
	for _, t := range r.Trials {
		for _, warning := range t.Warnings {
			if text := t.Scenario + "/" + t.Variant + ": " + warning; !slices.Contains(all, text) {
				all = append(all, text)
			}
		}
	}
	return all
}

// Lacks says what is missing from the run's folder, or is "".
func (r *Run) Lacks() string {
	if len(r.Missing) == 0 {
		return ""
	}
	return fmt.Sprintf("Histories are missing from the run's folder (%d, such as %s), so their pods can't be drawn.", len(r.Missing), r.Missing[0])
}

//go:embed page.html page.css page.js
var files embed.FS

var layout = sync.OnceValue(func() *template.Template {
	text := func(name string) string {
		content, _ := files.ReadFile(name) // It is embedded.
		return string(content)
	}
	return template.Must(template.New("page.html").Funcs(template.FuncMap{
		"style":  func() template.CSS { return template.CSS(text("page.css")) },
		"script": func() template.JS { return template.JS(text("page.js")) },
		// The browser runs no script but that one.
		"policy": func() string {
			sum := sha256.Sum256([]byte(text("page.js")))
			return "default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
		},
	}).ParseFS(files, "page.html"))
})

// WriteHTML writes the whole page.
func (p *Page) WriteHTML(w io.Writer) error { return layout().Execute(w, p) }
