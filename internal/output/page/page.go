// Package page renders runs as one self-contained HTML file, and as Markdown.
//
// Charts are drawn as SVG from a bounded number of points, so the page's size doesn't grow with the cluster. The template
// page.html reads the exported fields and methods of Page and of the types whose names end in View.
package page

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"

	"github.com/rollcall/rollcall/internal/sys/answer"
	"github.com/rollcall/rollcall/internal/sys/layout"
	"github.com/rollcall/rollcall/internal/sys/secret"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/results"
)

// The file names of the page in its two formats.
const (
	HTMLFile     = "report.html"
	MarkdownFile = "report.md"
)

// Page holds all that is shown about a set of runs.
type Page struct {
	Lead   leadView
	Runs   []*runView
	Matrix matrixView
	// Failures has the violations outside specs, and then the failed specs.
	Failures []*failureView
	// Scenarios has the scenarios that passed, each with its timeline.
	Scenarios []*failureView
	Questions []questionView
	Metrics   []answer.Table
	Sections  []sectionView

	sweeps       []*sweep
	measurements []measurement
}

// sectionView holds the charts of one kind. Omitted counts the charts beyond maxCharts.
type sectionView struct {
	ID, Title, Intro string
	Charts           []chartView
	Omitted          int
}

// New builds the page of some reports and their failures' histories. It masks secrets before escaping or shortening.
// conclusion is what a command has drawn from the reports, such as a comparison. If it is nil, the page draws its own.
func New(conclusion *answer.Answer, reports ...*results.Report) *Page {
	p := &Page{Runs: newRuns(reports)}
	p.Failures = append(otherFailures(p.Runs), specFailures(p.Runs)...)
	p.Scenarios = passedScenarios(p.Runs)
	p.Matrix = newMatrix(p.Runs) // It copies the anchors that specFailures has set.
	p.sweeps = sweepsOf(p.Runs)
	p.measurements = measurementsOf(p.sweeps)
	var ratios []ratio
	if conclusion == nil { // A comparison has ratios of its own, whose intervals hold together.
		ratios = ratiosOf(p.measurements)
	}
	compared := ratioFindings(ratios)
	switch {
	case conclusion != nil:
		p.Lead = p.newLead(secret.Masked(conclusion))
	case len(p.Runs) == 1:
		p.Lead = p.newLead(p.Runs[0].answer)
	default:
		p.Lead = p.newLead(p.conclude(compared, ratioWarnings(p.sweeps, ratios)))
	}
	p.Questions = questionsOf(p.sweeps, compared)
	p.Metrics = metricTables(p.measurements, ratios)
	p.addSection("sweeps", "Cost against cluster size", sweepCharts(p.measurements),
		"Both axes are logarithmic, so a cost that grows as a power of the nodes is a straight line.")
	p.addSection("distributions", "Distributions", distributionCharts(p.measurements),
		"The share of the events or pods that were done by each time. A line that ends below 100% has some that never were.")
	p.addSection("rollouts", "Rollouts against their budget", rolloutCharts(p.Runs),
		"The nodes that were updated and unavailable over time, in a rehearsal or in a benchmark's first repeat.")
	p.addSection("trends", "Trends", trendCharts(p.Runs, p.measurements),
		"The runs of one subject, oldest first. They were not interleaved, so a change in a time may be due to the machine. "+
			"Specs are counted only in runs of the whole suite.")
	return p
}

func (p *Page) addSection(id, title string, charts []chartView, intro string) {
	const maxCharts = 60
	if shown := min(len(charts), maxCharts); shown > 0 {
		p.Sections = append(p.Sections, sectionView{ID: id, Title: title, Intro: intro, Charts: charts[:shown], Omitted: len(charts) - shown})
	}
}

// FeatureTable returns the verdict of each run on each feature.
func (p *Page) FeatureTable() answer.Table {
	var grid layout.Grid
	for _, run := range p.Runs {
		for _, f := range run.JudgeFeatures() {
			grid.Set(f.Name, run.Label, fmt.Sprintf("%s (%s)", f.Result, f.Counts()))
		}
	}
	return answer.Table{Title: "Features", Rows: grid.Table("feature", "")}
}

// Title returns the page's heading.
func (p *Page) Title() string {
	if len(p.Runs) == 1 {
		return "rollcall: " + p.Runs[0].Label
	}
	return "rollcall: " + spelling.Plural(len(p.Runs), "run")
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
