package page

import (
	"errors"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/judge"
	"github.com/rollcall/rollcall/internal/sys/answer"
	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/results"
)

// hostile is markup in HTML, in SVG and in Markdown.
const hostile = `</title></pre><img src=x onerror="document.title='run'">[a](b)|@c` + "\n# d"

// storedReport returns a run of 1.30.3 that has the history of its one failure, and lacks the others.
func storedReport(g Gomega) *results.Report {
	report, err := results.Load("testdata/1.30.3")
	g.Expect(err).NotTo(HaveOccurred())
	return report
}

// benchmarkReport returns a run with every kind of metric, at two sizes.
func benchmarkReport(day, nodes int) *results.Report {
	r := &results.Report{Subject: results.Subject{Name: "mine"}, Started: time.Date(2026, 1, day, 0, 0, 0, 0, time.UTC)}
	for _, n := range []int{nodes / 10, nodes} {
		times := results.Benchmark{Scenario: "converge", Variant: hostile, Nodes: n, Metric: "latency", Unit: stats.Seconds,
			Repeats: []int{n}, AtLeast: []int{n - 1}}
		for i := range n {
			times.Samples = append(times.Samples, float64(day+i)/100)
		}
		r.Benchmarks = append(r.Benchmarks, times)
	}
	r.Trials = []results.Trial{{Variant: "clocks-behind", Repeat: 1, Warnings: []string{hostile},
		Evidence: []results.Evidence{{Message: hostile}}, Rollouts: []results.Rollout{
			{DaemonSet: hostile, Nodes: 9, Budget: 3,
				Steps: []results.RolloutState{{Seconds: 1, Updated: 2, Unavailable: 3}, {Seconds: 2.5, Updated: 8, Unavailable: 7}}},
		}}}
	return r
}

func render(g Gomega, p *Page) (html, markdown string) {
	var a, b strings.Builder
	g.Expect(errors.Join(p.WriteHTML(&a), p.WriteMarkdown(&b))).To(Succeed())
	return a.String(), b.String()
}

func TestTheLanesShowWhichNodeBrokeTheBudgetAndWhen(t *testing.T) {
	g := NewWithT(t)
	p := New(nil, storedReport(g))
	lanes := p.Failures[0].Lanes
	g.Expect(lanes.Lanes).To(HaveExactElements(HaveField("Blamed", false), And(HaveField("Node", "node-2"), HaveField("Blamed", true)),
		HaveField("Blamed", false)))
	g.Expect(lanes.Violations).To(ContainElement(And(HaveField("Label", "✗ availability-budget broken on node-2 at 1.37 s"),
		HaveField("Y", lanes.Lanes[1].Middle))))
	html, markdown := render(g, p)
	g.Expect([]string{html, markdown}).To(HaveEach(And(ContainSubstring("Histories are missing"),
		ContainSubstring("from node-2 left 2 without an available pod"))))
}

func TestTheSentinelShowsOnlyWhereItIsBlamed(t *testing.T) {
	g := NewWithT(t)
	report := storedReport(g)
	h, err := history.Load(filepath.Join("testdata/1.30.3", report.Specs[0].History))
	g.Expect(err).NotTo(HaveOccurred())
	sentinel := ContainSubstring("sentinel")
	g.Expect(judge.Timeline(h, report.Specs[0].Evidence)).NotTo(ContainElement(HaveField("Text", sentinel)))

	evidence := []results.Evidence{{Invariant: "one-pod-per-node", Node: "sentinel-1-2"}}
	g.Expect(judge.Timeline(h, evidence)).To(ContainElement(HaveField("Text", MatchRegexp(`^creates pod .* on sentinel-1-2$`))))
	g.Expect(judge.Timeline(h, evidence)).NotTo(ContainElement(HaveField("Text", ContainSubstring("sentinel-1-1"))))
	var lanes []laneView
	g.Expect(newLanes(h, evidence).Lanes).To(ContainElement(HaveField("Node", sentinel), &lanes))
	g.Expect(lanes).To(HaveExactElements(And(HaveField("Node", "sentinel-1-2"), HaveField("Blamed", true))))
}

func TestAFailureWithoutItsHistoryStillShows(t *testing.T) {
	for _, path := range []string{"", "histories/none.jsonl.gz", "report.json",
		"../1.30.3/histories/rollout/budget-across-bad-templates.jsonl.gz"} {
		g := NewWithT(t)
		report := storedReport(g)
		report.Specs[0].History = path
		p := New(nil, report)
		g.Expect(p.Failures[0].Lanes).To(BeNil(), path)
		html, _ := render(g, p)
		g.Expect(html).To(And(ContainSubstring("on <strong>node-2</strong> at <strong>1.37 s"),
			MatchRegexp(`class="missing">(Its history|The report names no history)`)), path)
	}
}

func TestThePageDoesNotGrowWithTheCluster(t *testing.T) {
	g := NewWithT(t)
	p := New(nil, benchmarkReport(1, 20_000), benchmarkReport(2, 20_000))
	g.Expect(p.Sections).To(HaveExactElements(HaveField("ID", "sweeps"), HaveField("ID", "distributions"), HaveField("ID", "rollouts"),
		HaveField("ID", "trends")))
	large, _ := render(g, p)
	small, _ := render(g, New(nil, benchmarkReport(1, 1000), benchmarkReport(2, 1000)))
	g.Expect(len(large)).To(BeNumerically("<", len(small)*11/10))
	g.Expect(large).To(ContainSubstring("7 were unavailable at 2.50 s. ✗ It stalled with 8 updated"))
}

// ownMarkup matches the Markdown's folds, and its code blocks, in which anything is text.
var ownMarkup = regexp.MustCompile("(?ms)^(<details><summary>|</summary>|</details>|```sh\n.*?\n```)$")

func TestACommandCannotEndItsCodeBlock(t *testing.T) {
	NewWithT(t).Expect(code("a\n```\n<b>")).To(Equal("````sh\na\n```\n<b>\n````"))
}

func TestAnyReportRendersAndItsTextStaysText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, numbers := NewWithT(t), rapid.SliceOf(rapid.IntRange(-1, 4))
		text := func() string { return rapid.SampledFrom([]string{"", "a/b", hostile, "\xff\x1b"}).Draw(t, "text") }
		var reports []*results.Report
		for range rapid.IntRange(1, 3).Draw(t, "runs") {
			r := &results.Report{Subject: results.Subject{Name: text()}, Stop: &results.Stop{Message: text(), Log: []string{text()}}}
			for range rapid.IntRange(0, 3).Draw(t, "entries") {
				r.Specs = append(r.Specs, results.Spec{
					ID: text(), Outcome: rapid.SampledFrom([]results.Outcome{results.Pass, results.Fail, ""}).Draw(t, "outcome"), Observed: text(),
					Rerun: text(), History: text(),
					Evidence: []results.Evidence{{Invariant: text(), Message: text()}}, Timeline: []results.Moment{{Text: text()}},
				})
				r.Benchmarks = append(r.Benchmarks, results.Benchmark{
					Variant: text(), Unit: text(), Nodes: rapid.IntRange(-1, 3).Draw(t, "nodes"),
					Samples: rapid.SliceOf(rapid.Float64Range(-1, 1e30)).Draw(t, "samples"),
					Repeats: numbers.Draw(t, "repeats"), AtLeast: numbers.Draw(t, "at least"),
				})
			}
			reports = append(reports, r)
		}
		conclusion := &answer.Answer{
			Headline: text(), Findings: []answer.Finding{{Name: text(), Text: text()}}, Warnings: []string{text()}, Notes: []string{text()},
			Next: []answer.Step{{Text: text(), Command: text()}}, Tables: []answer.Table{{Title: text(), Rows: [][]string{{text()}, {text()}}}},
		}
		html, markdown := render(g, New(rapid.SampledFrom([]*answer.Answer{nil, conclusion}).Draw(t, "conclusion"), reports...))
		markdown = ownMarkup.ReplaceAllString(markdown, "")
		g.Expect(html).NotTo(Or(ContainSubstring("<img"), ContainSubstring("NaN,"), ContainSubstring("ZgotmplZ")))
		g.Expect(markdown).NotTo(Or(ContainSubstring("<"), ContainSubstring("[a]"), ContainSubstring(")|"), ContainSubstring("@c"),
			ContainSubstring("\n# d")))
	})
}

func TestALinearScaleHasFewTicksWhateverItsValues(t *testing.T) {
	for _, value := range []float64{0, 1e-30, 1, 7, 1e18, 1e21, 1e300} {
		var s scale
		s.fit([]float64{value})
		NewWithT(t).Expect(len(s.ticks)).To(BeNumerically("~", 4, 2), "%g", value)
	}
}
