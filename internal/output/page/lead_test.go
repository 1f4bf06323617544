package page

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/results"
)

// costReport returns a run that has measured one cost at one size, six times.
func costReport(subject string, nodes int, cost float64) *results.Report {
	b := results.Benchmark{Scenario: "fanout", Variant: "other-pod", Nodes: nodes, Metric: "subject_cpu_per_event", Unit: stats.Seconds}
	for i := range 6 {
		b.Samples = append(b.Samples, cost*(1+float64(i)/100))
	}
	return &results.Report{
		Subject: results.Subject{Name: subject}, Started: time.Unix(int64(60*nodes), 0), Settings: results.Settings{Bench: &results.BenchSettings{}},
		Benchmarks: []results.Benchmark{b}, Trials: []results.Trial{{Scenario: b.Scenario, Variant: b.Variant, Nodes: nodes}},
	}
}

func upgradeReport() *results.Report {
	return &results.Report{
		Subject: results.Subject{Name: "new"}, Settings: results.Settings{Upgrade: []string{"v1.32.3", "v1.33.4"}}, Notes: []string{"skipped 1 Service"},
		Specs: []results.Spec{{ID: "v1.33.4/no-needless-restart", Level: results.Core, Outcome: results.Pass}},
		Upgrade: &results.Upgrade{Effects: []results.SwapEffect{
			{Swap: "the subject", DaemonSet: "kube-system/agent", Pods: 6, Revisions: []string{"agent-5d8"}},
		}},
	}
}

func TestSeparateRunsAtSeveralSizesAreASweep(t *testing.T) {
	g := NewWithT(t)
	p := New(nil, costReport("mine", 400, 0.4), costReport("mine", 100, 0.1), costReport("mine", 200, 0.2))
	g.Expect(p.Lead.First).To(HaveExactElements(HaveField("Text", HaveSuffix("on 400 nodes, so it grows roughly in proportion to the cluster (exponent 1.00)"))))
	g.Expect(p.Questions).To(HaveExactElements(HaveField("Question", HaveSuffix("cost the subject?"))))
	g.Expect(p.Sections[0].Charts).To(HaveExactElements(And(HaveField("XTitle", "nodes in the cluster"),
		HaveField("YTitle", "subject_cpu_per_event (time)"), HaveField("Lines", HaveExactElements(HaveField("Dots", HaveLen(3)))))))

	elsewhere := costReport("mine", 200, 0.2)
	elsewhere.Machine.Cores = 64
	g.Expect(New(nil, costReport("mine", 100, 0.1), elsewhere).Sections).To(BeEmpty())
}

func TestThePageLeadsWithTheRatioBetweenRuns(t *testing.T) {
	g := NewWithT(t)
	indexed, naive := costReport("indexed", 2000, 0.001), costReport("naive", 2000, 0.037)
	g.Expect(New(nil, indexed, naive).Lead.First).To(HaveExactElements(HaveField("Text", MatchRegexp(`for naive against .* for indexed: ×37.00 \(95% interval 3[56].* to 3[78]`))))
	naive.Benchmarks[0].Samples = naive.Benchmarks[0].Samples[:1]
	g.Expect(New(nil, indexed, naive).Lead.First[0].Text).To(HaveSuffix("(too few repeats for an interval)"))
	for name, spoil := range map[string]func(*results.Report){
		"invalid":          func(r *results.Report) { r.Benchmarks[0].InvalidReasons = []string{"a stall"} },
		"another method":   func(r *results.Report) { r.Benchmarks[0].Method++ },
		"another workload": func(r *results.Report) { r.Settings.Bench.Workload = "a checksum" },
	} {
		naive = costReport("naive", 2000, 0.037)
		spoil(naive)
		g.Expect(New(nil, indexed, naive).Lead.Findings).NotTo(ContainElement(HaveField("Text", ContainSubstring("×"))), name)
	}
}

func TestARatioNamesWhatElseDiffers(t *testing.T) {
	g := NewWithT(t)
	old, current, elsewhere := costReport("old", 100, 0.1), costReport("new", 100, 0.2), costReport("far", 100, 0.2)
	old.Cluster.Kubernetes, current.Cluster.Kubernetes, elsewhere.Machine.CPU = "v1.33.4", "v1.34.3", "a faster one"
	lead := New(nil, elsewhere, old, current).Lead
	g.Expect(lead.Findings).To(HaveExactElements(HaveField("Text", MatchRegexp(`for new against .* for old: ×2.00`))))
	g.Expect(lead.Warnings).To(ContainElements(HavePrefix("old and new also differ in the API server (v1.33.4 and v1.34.3)"),
		HavePrefix("far and old have no ratio, since they differ in the machine's CPU")))
}

func TestAdviceForARunThatPassedIsNotGivenBesideOneThatDidNot(t *testing.T) {
	NewWithT(t).Expect(New(nil, upgradeReport(), &results.Report{}).Lead.Answer).To(And(HaveField("Headline", "2 runs: 1 pass; 1 no verdict"), HaveField("Next", BeEmpty())))
}

func TestWhatQualifiesAFigureIsInEveryOutput(t *testing.T) {
	g := NewWithT(t)
	run := costReport("mine", 100, 0.1)
	run.Benchmarks[0].Samples = run.Benchmarks[0].Samples[:1]
	run.Trials[0].Warnings = []string{"the bottleneck was etcd"}
	run.Trials = append(run.Trials, results.Trial{Scenario: "peer", Variant: "kwok-stock", Skipped: "there is no kwok"})
	var terminal strings.Builder
	g.Expect(run.WriteSummary(&terminal)).To(Succeed())
	html, markdown := render(g, New(nil, run))
	several, _ := render(g, New(nil, run, storedReport(g)))
	g.Expect([]string{terminal.String(), html, markdown, several}).To(HaveEach(And(ContainSubstring("the bottleneck was etcd"),
		ContainSubstring("its noise is unknown"), ContainSubstring("Not measured: there is no kwok"), Not(ContainSubstring(">2 trials")))))
}

func TestTrendsCountOnlyRunsOfTheWholeSuite(t *testing.T) {
	g := NewWithT(t)
	whole, focused := storedReport(g), storedReport(g)
	whole.NotSelected, focused.NotSelected = 0, 144
	g.Expect(New(nil, whole, whole, focused).Sections).To(HaveExactElements(HaveField("Charts",
		HaveExactElements(HaveField("Lines", HaveEach(HaveField("Dots", HaveLen(2))))))))
}

func TestAnUpgradeNamesWhatItTouched(t *testing.T) {
	g := NewWithT(t)
	html, markdown := render(g, New(nil, upgradeReport()))
	g.Expect([]string{html, markdown}).To(HaveEach(And(ContainSubstring("kube-system/agent"), ContainSubstring("agent-5d8"),
		ContainSubstring("from v1.32.3"), ContainSubstring("skipped 1 Service"), Not(ContainSubstring("partial")), Not(ContainSubstring("advisory")))))
}

func TestTheMarkdownHasTheAnswerFirstAndCommandsThatCanBeCopied(t *testing.T) {
	g := NewWithT(t)
	run := storedReport(g)
	run.Specs[0].Rerun = `rollcall conformance --focus '^rollout/a_b$'`
	run.Specs[1].Outcome, run.Specs[1].Known, run.Specs[1].Deviation = results.Fail, true, "it waits for a resync"
	_, markdown := render(g, New(nil, run))
	g.Expect(markdown).To(And(MatchRegexp(`\A## ✗ FAIL: .*\n\n- ✗ rollout/budget-across-bad-templates: `),
		ContainSubstring("```sh\n"+run.Specs[0].Rerun+"\n```"), ContainSubstring("| it waits for a resync |")))
}
