// Package page renders runs as one self-contained HTML file, and as Markdown.
//
// Charts are drawn as SVG from a bounded number of points, so the page's size doesn't grow with the cluster. The template
// page.html reads the exported fields and methods of Page and of the types whose names end in View.
package page

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/layout"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/secret"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/results"
)

// The file names of the page in its two formats.
const (
	HTMLFile     = "report.html"
	MarkdownFile = "report.md"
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

// Summary is a conclusion drawn from several runs, such as a comparison. It is shown at the top of the page.
type Summary struct {
	Tone     Tone
	Headline string
	Lines    []string
	Tables   []Table
	// Footnotes follow the tables.
	Footnotes []string
}

// Table is a table of plain text. Its first row is the heading.
type Table struct {
	Title string
	Rows  [][]string
	// Tones may colour the cells of Rows.
	Tones [][]Tone
}

// ToneAt returns the tone of a cell, or "".
func (t Table) ToneAt(row, column int) Tone {
	if row < len(t.Tones) && column < len(t.Tones[row]) {
		return t.Tones[row][column]
	}
	return ""
}

// HasRows reports whether the table has more than its heading.
func (t Table) HasRows() bool { return len(t.Rows) > 1 }

// Page holds all that is shown about a set of runs.
type Page struct {
	Summary *Summary
	Runs    []*runView
	Matrix  matrixView
	// Failures has the violations outside specs, and then the failed specs.
	Failures []*failureView
	// Scenarios has the scenarios that passed, each with its timeline.
	Scenarios []*failureView
	Metrics   []Table
	Sections  []sectionView
}

// sectionView holds the charts of one kind. Omitted counts the charts beyond maxCharts.
type sectionView struct {
	ID, Title, Intro string
	Charts           []chartView
	Omitted          int
}

// runView is a report with the texts that introduce it.
type runView struct {
	*results.Report
	// Label is unique on the page.
	Label          string
	Tone           Tone
	Status, Counts string
	// cells has the outcome of each of Specs.
	cells []cellView
	// missingHistories lists the histories that the report names and its folder lacks.
	missingHistories []string
}

// New builds the page of some reports and their failures' histories. It masks secrets before escaping or shortening. summary may be nil.
func New(summary *Summary, reports ...*results.Report) *Page {
	p := &Page{Summary: secret.Masked(summary)}
	p.Runs = lists.Map(reports, func(report *results.Report) *runView { return newRun(secret.Masked(report)) })
	disambiguateLabels(p.Runs, func(i int) string { return p.Runs[i].Started.UTC().Format(", 2006-01-02 15:04") })
	disambiguateLabels(p.Runs, func(i int) string { return fmt.Sprintf(" (%d)", i+1) })
	if summary == nil && len(p.Runs) == 1 && p.Runs[0].Rehearsal != nil {
		p.Summary = rehearsalSummary(p.Runs[0])
	}
	p.Failures = append(otherFailures(p.Runs), specFailures(p.Runs)...)
	p.Scenarios = passedScenarios(p.Runs)
	p.Matrix = newMatrix(p.Runs) // It copies the anchors that specFailures has set.
	measurements := measurementsOf(p.Runs)
	p.Metrics = metricTables(measurements)
	p.addSection("distributions", "Distributions", distributionCharts(measurements),
		"The share of the events or pods that were done by each time. A line that ends below 100% has some that never were.")
	p.addSection("sweeps", "Cost against cluster size", sweepCharts(measurements),
		"Both axes are logarithmic, so a cost that grows as a power of the nodes is a straight line.")
	p.addSection("rollouts", "Rollouts against their budget", append(rolloutCharts(p.Runs), rehearsalCharts(p.Runs)...),
		"Nodes over real time. Of a benchmark, the first repeat is drawn.")
	p.addSection("trends", "Trends", trendCharts(p.Runs),
		"The runs of one subject, oldest first. They were not interleaved, so a change in a time may be due to the machine.")
	return p
}

func (p *Page) addSection(id, title string, charts []chartView, intro string) {
	const maxCharts = 60
	if shown := min(len(charts), maxCharts); shown > 0 {
		p.Sections = append(p.Sections, sectionView{ID: id, Title: title, Intro: intro, Charts: charts[:shown], Omitted: len(charts) - shown})
	}
}

// FeatureTable returns the verdict of each run on each feature.
func (p *Page) FeatureTable() Table {
	var grid layout.Grid
	for _, run := range p.Runs {
		for _, f := range run.JudgeFeatures() {
			grid.Set(f.Name, run.Label, fmt.Sprintf("%s (%s)", f.Result, f.Counts()))
		}
	}
	return Table{Title: "Features", Rows: grid.Table("feature", "")}
}

// Title returns the page's heading.
func (p *Page) Title() string {
	if len(p.Runs) == 1 {
		return "rollcall: " + p.Runs[0].Label
	}
	return "rollcall: " + spelling.Plural(len(p.Runs), "run")
}

func newRun(r *results.Report) *runView {
	run := &runView{Report: r, Label: cmp.Or(r.Subject.Title(), "unnamed")}
	run.cells = lists.Map(r.Specs, func(spec results.Spec) cellView { return newCell(&spec, r.Settings.Strict) })
	histories := lists.Map(r.Specs, func(spec results.Spec) string { return spec.History })
	histories = append(histories, lists.Map(r.Trials, func(t results.Trial) string { return t.History })...)
	run.missingHistories = lists.Filter(histories, func(path string) bool {
		_, err := os.Stat(filepath.Join(r.Dir, path))
		return path != "" && (!filepath.IsLocal(path) || err != nil)
	})
	run.Tone, run.Status = describeVerdict(r)
	run.Counts = run.describeCounts()
	return run
}

func describeVerdict(r *results.Report) (Tone, string) {
	verdict := r.Judge()
	switch {
	case verdict == results.Failed:
		return Bad, "fail"
	case verdict == results.NoVerdict:
		return Warning, "no verdict"
	case r.Rehearsal != nil && r.Rehearsal.HasWarning():
		return Warning, "rehearsed"
	case r.Rehearsal != nil:
		return Good, "rehearsed"
	case r.Exploration != nil:
		return Good, "nothing new found"
	case len(r.Specs) == 0 && slices.ContainsFunc(r.Benchmarks, func(b results.Benchmark) bool { return len(b.InvalidReasons) > 0 }):
		return Warning, "measured, but invalid"
	case len(r.Specs) == 0:
		return Neutral, "measured"
	}
	return Good, map[results.Verdict]string{
		results.Conformant: "conformant", results.Deviates: "pass, with known deviations", results.Partial: "pass, but partial",
	}[verdict]
}

func (r *runView) describeCounts() string {
	var parts []string
	for _, label := range []string{"pass", "fail", "known", "advisory", "error", "unsupported", "skipped"} {
		if n := len(lists.Filter(r.cells, func(c cellView) bool { return c.Label == label })); n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, label))
		}
	}
	if len(r.Trials) > 0 {
		parts = append(parts, spelling.Plural(len(r.Trials), "trial"))
	}
	if x := r.Exploration; x != nil && x.Replay == "" {
		parts = append(parts, fmt.Sprintf("%s with the seed %d", spelling.Plural(x.Scenarios, "scenario"), x.Seed))
	}
	return strings.Join(parts, ", ")
}

// disambiguateLabels appends a suffix, given the run's index, to each label that several runs share.
func disambiguateLabels(runs []*runView, suffix func(i int) string) {
	uses := map[string]int{}
	for _, r := range runs {
		uses[r.Label]++
	}
	for i, r := range runs {
		if uses[r.Label] > 1 {
			r.Label += suffix(i)
		}
	}
}

// Environment describes the cluster and the machine.
func (r *runView) Environment() string {
	return fmt.Sprintf("%s cluster, Kubernetes %s; %d cores, %s",
		cmp.Or(r.Cluster.Kind, "unknown"), cmp.Or(r.Cluster.Kubernetes, "not started"), r.Machine.Cores, cmp.Or(r.Machine.CPU, "unknown CPU"))
}

// Warnings returns the warnings of all trials, without duplicates.
func (r *runView) Warnings() (all []string) {
	for _, t := range r.Trials {
		for _, warning := range t.Warnings {
			all = lists.AppendUnique(all, t.Scenario+"/"+t.Variant+": "+warning)
		}
	}
	return all
}

// MissingHistoriesNote says what is missing from the run's folder, or is "".
func (r *runView) MissingHistoriesNote() string {
	if len(r.missingHistories) == 0 {
		return ""
	}
	return fmt.Sprintf("Histories are missing from the run's folder (%d, such as %s), so their pods can't be drawn.",
		len(r.missingHistories), r.missingHistories[0])
}

var (
	//go:embed page.html
	templateText string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

var templateFuncs = template.FuncMap{
	"style":  func() template.CSS { return template.CSS(style) },
	"script": func() template.JS { return template.JS(script) },
	// The Content-Security-Policy lets the browser run no script except page.js.
	"policy": func() string {
		sum := sha256.Sum256([]byte(script))
		return "default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	},
}

// WriteHTML writes the whole page as HTML.
func (p *Page) WriteHTML(w io.Writer) error {
	return template.Must(template.New("page").Funcs(templateFuncs).Parse(templateText)).Execute(w, p)
}
