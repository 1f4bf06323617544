package results

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/sys/lists"
)

func TestWhatASummarySays(t *testing.T) {
	passed := Spec{ID: "status/a", Level: Core, Outcome: Pass}
	failed := Spec{ID: "rollout/b", Level: Core, Outcome: Fail, Promise: "It holds.", Evidence: []Evidence{{Message: "it didn't"}}}
	known := failed
	known.Known, known.Deviation = true, "a reason"
	bench := Settings{Bench: &BenchSettings{}}
	trial := Trial{Scenario: "s", Variant: "v", Nodes: 10}
	skipped, warned := trial, trial
	skipped.Skipped, warned.Warnings = "no memory", []string{"noisy"}
	invalid := Benchmark{Scenario: "s", Variant: "v", Nodes: 10, Metric: "m", Unit: "s", Samples: []float64{1}, AtLeast: []int{0}}
	invalid.InvalidReasons = []string{"stale status"}
	sweep := []Benchmark{
		{Scenario: "s", Variant: "v", Nodes: 10, Metric: "cpu", Unit: "s", Samples: []float64{1}},
		{Scenario: "s", Variant: "v", Nodes: 40, Metric: "cpu", Unit: "s", Samples: []float64{8}},
	}
	unevenRepeats := []Benchmark{
		{Scenario: "s", Variant: "v", Nodes: 10, Metric: "cpu", Unit: "s", Samples: []float64{1, 2, 3}},
		{Scenario: "s", Variant: "w", Nodes: 10, Metric: "cpu", Unit: "s", Samples: []float64{1}},
	}
	for name, c := range map[string]struct {
		report   Report
		contains []string
		verdict  string
	}{
		"a pass": {Report{Specs: []Spec{passed}}, []string{"✓ status     1 passed"}, "PASS, conformant: 1 passed"},
		"a failure": {
			Report{Specs: []Spec{passed, failed}},
			[]string{"FAIL rollout/b (core)", "promised: It holds.", "knownDeviations:\n  rollout/b: \"it didn't\""},
			"FAIL: 1 passed, 1 failed",
		},
		"a known deviation": {
			Report{Specs: []Spec{known}}, []string{"rollout/b  (core) a reason"}, "PASS, with known deviations: 0 passed, 1 failed as known",
		},
		"an error, which is nothing to fix in the subject": {
			Report{Specs: []Spec{passed, {ID: "rollout/c", Level: Core, Outcome: Error, Reason: "etcd timed out", Rerun: "the command"}}},
			[]string{"Next: see what led up to it in the report, and run it again\n  the command"},
			"NO VERDICT: 1 passed, 1 in error",
		},
		"a focus":   {Report{Specs: []Spec{passed}, NotSelected: 2}, nil, "PASS, but only a partial run: 1 passed, 2 not selected"},
		"debugging": {Report{Specs: []Spec{passed}, Settings: Settings{Debug: true}}, nil, "NO VERDICT, as this was a run with --debug: 1 passed"},
		"an interrupt": {
			Report{Stop: &Stop{Cause: Interrupted, Message: "SIGINT", Log: []string{"last line"}}},
			[]string{"The run stopped early\n  SIGINT\n", "    last line"},
			"INTERRUPTED: the run ended before it had a result",
		},
		"a skipped trial": {
			Report{Settings: bench, Trials: []Trial{skipped}},
			[]string{"! Not measured: no memory, in s/v (10)", "There is no verdict: nothing was judged"},
			"NO VERDICT: 0 of 1 trials ran",
		},
		"an invalid measurement": {
			Report{Settings: bench, Trials: []Trial{warned, warned}, Benchmarks: []Benchmark{invalid}},
			[]string{"stale status", "! noisy, in s/v (10)\n", "its noise is unknown", "> marks what had not ended"},
			"MEASURED, but invalid in s/v: 2 of 2 trials ran",
		},
		"an interrupted benchmark": {
			Report{Settings: bench, Stop: &Stop{Cause: Interrupted}, Trials: []Trial{trial, trial, trial, trial}, Benchmarks: unevenRepeats},
			[]string{"the median of 1 to 3 repeats"},
			"INTERRUPTED: 4 trials ran before the stop",
		},
		"growth": {
			Report{Settings: bench, Trials: []Trial{trial}, Benchmarks: sweep, Growth: FitGrowth(sweep)},
			[]string{"s/v: cpu is 1 s on 10 nodes and 8 s on 40 nodes, so it grows faster than the cluster (exponent 1.50)"},
			"MEASURED: 1 of 1 trials ran",
		},
		"a search": {
			Report{Exploration: &Exploration{
				Seed: 7, Scenarios: 9, Errors: 1, FirstErrors: []string{"timed out"}, Unconfirmed: []string{"unconfirmed/1.yaml"},
				Findings: []Finding{{File: "1.yaml", Known: true, Like: "rollout/b"}},
			}},
			[]string{"Known\n  1.yaml", "; like rollout/b", "don't count: 1, in unconfirmed", "  timed out"},
			"PASS: 0 new and 1 known, in 9 scenarios with the seed 7; 1 gave no verdict",
		},
		"a replay": {
			Report{Specs: []Spec{failed}, Exploration: &Exploration{Replay: "1.yaml", Scenarios: 3, Shown: 2}},
			nil, "FAIL: 1.yaml failed in 2 of 3 tries",
		},
	} {
		g, text := NewWithT(t), &strings.Builder{}
		g.Expect(c.report.WriteSummary(text)).To(Succeed())
		g.Expect(text.String()).To(ContainSubstring("\n"+c.verdict+" (0s)\n"), name)
		for _, want := range c.contains {
			g.Expect(text.String()).To(ContainSubstring(want), name)
		}
	}
}

func TestTheAnswerIsOnTheLastScreenHoweverManySpecsThereAre(t *testing.T) {
	g, report := NewWithT(t), Report{}
	for i := range 100 {
		report.Specs = append(report.Specs, Spec{ID: fmt.Sprint("a/observed-", i), Outcome: Pass, Observed: "stalls"},
			Spec{ID: fmt.Sprint("a/known-", i), Level: Core, Outcome: Fail, Known: true},
			Spec{ID: fmt.Sprint("a/broken-", i), Level: Core, Outcome: Fail, Rerun: "the command", Evidence: []Evidence{{Message: fmt.Sprint("cause ", i)}}})
	}
	var brief, verbose strings.Builder
	g.Expect(errors.Join(report.WriteSummary(&brief), report.WriteVerboseSummary(&verbose))).To(Succeed())
	for _, text := range []string{brief.String(), verbose.String()} {
		lines := strings.Split(text, "\n")
		g.Expect(lines[len(lines)-24:]).To(ContainElements(HavePrefix("FAIL: 100 passed, 100 failed, 100 failed as known"), "  ✗ a/broken-0: cause 0 (level: core)", "  the command"))
	}
	g.Expect(brief.String()).NotTo(Or(ContainSubstring("a/known-"), ContainSubstring("a/observed-")))
	g.Expect(verbose.String()).To(And(ContainSubstring("a/known-99"), ContainSubstring("a/observed-99")))
}

func TestAMetricOfALaterVariantFollowsItsPredecessor(t *testing.T) {
	order := metricOrder([]Benchmark{
		{Variant: "a", Metric: "time"}, {Variant: "a", Metric: "cpu"}, {Variant: "b", Metric: "time"}, {Variant: "b", Metric: "lag"},
	})
	NewWithT(t).Expect(order).To(Equal([]string{"time", "lag", "cpu"}))
}

func TestGoBenchmarkFormat(t *testing.T) {
	g, text := NewWithT(t), &strings.Builder{}
	report := Report{Machine: Machine{OS: "linux"}, Benchmarks: []Benchmark{
		{Scenario: "s", Variant: "a b", Nodes: 10, Metric: "time", Unit: "s", Samples: []float64{1, 2}},
		{Scenario: "s", Variant: "v", Nodes: 10, Metric: "lag", Part: "x/y", Unit: "count", Samples: []float64{3}, Repeats: []int{1}, AtLeast: []int{0}},
	}}
	g.Expect(report.WriteGoBench(text)).To(Succeed())
	g.Expect(strings.Split(text.String(), "\n")).To(ContainElements(
		"goos: linux",
		"BenchmarkRollcall/scenario=s/variant=a_b/nodes=10 1 1 time-sec",
		"BenchmarkRollcall/scenario=s/variant=a_b/nodes=10 1 2 time-sec",
		"BenchmarkRollcall/scenario=s/variant=v/nodes=10/part=x_y/flawed=true 1 3 lag-p50-count",
	))
}

func TestLoadTakesAFolderAndNamesABadFile(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	g.Expect(Load("testdata/v1")).To(HaveField("Dir", "testdata/v1"))
	g.Expect(Load(dir)).Error().To(MatchError(os.ErrNotExist))
	path := filepath.Join(dir, ReportFile)
	g.Expect(os.WriteFile(path, []byte(`{"formatVersion": 1}`), 0o600)).To(Succeed())
	g.Expect(Load(dir)).Error().To(MatchError(HavePrefix(path + ": not a rollcall report")))
}

func TestAddEvidenceKeepsAFewDistinctEntriesOfEachInvariant(t *testing.T) {
	var report Report
	for _, message := range strings.Fields("1 1 2 3 4 5 6") {
		report.AddEvidence(Evidence{Invariant: "a", Message: message})
	}
	report.AddEvidence(Evidence{Invariant: "b", Message: "1"})
	NewWithT(t).Expect(lists.Map(report.Evidence, Evidence.String)).To(HaveExactElements("a: 1", "a: 2", "a: 3", "a: 4", "a: 5", "b: 1"))
}

func TestDownsamplingKeepsThePeakAndTheEnd(t *testing.T) {
	g, states := NewWithT(t), make([]RolloutState, 5000)
	states[1234].Unavailable = 7
	states[4999].Updated = 9
	rollout := Rollout{Steps: states}
	rollout.Downsample()
	kept := rollout.Steps
	g.Expect(len(kept)).To(BeNumerically("<=", 200))
	g.Expect(kept).To(ContainElement(HaveField("Unavailable", 7)))
	g.Expect(kept[len(kept)-1].Updated).To(Equal(9))
}
