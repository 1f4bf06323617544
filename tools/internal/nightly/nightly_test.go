package nightly

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
)

func runOf(outcomes ...results.Outcome) *results.Report {
	r := &results.Report{FormatVersion: 1, Rollcall: "v1"}
	for i, outcome := range outcomes {
		r.Specs = append(r.Specs, results.Spec{ID: "area/" + string(rune('a'+i)), Outcome: outcome, Known: true, Seconds: 1})
	}
	return r
}

func judgeRun(baseline, run *results.Report) *Result {
	n := &Result{Steps: []*StepResult{{Name: "mine"}}}
	n.Steps[0].addConformanceRun(baseline, run)
	n.setVerdicts()
	return n
}

func TestANightlyRunIsGreenOnlyIfEveryPassStillPasses(t *testing.T) {
	outcomes := rapid.SampledFrom([]results.Outcome{results.Pass, results.Fail, results.Skipped, results.Unsupported, results.Error})
	rapid.Check(t, func(t *rapid.T) {
		before, after := rapid.SliceOfN(outcomes, 1, 4).Draw(t, "before"), rapid.SliceOfN(outcomes, 1, 4).Draw(t, "after")
		want := Green
		judgesNothing := !slices.Contains(after, results.Pass) && !slices.Contains(after, results.Fail)
		if len(after) < len(before) || slices.Contains(after, results.Error) || judgesNothing {
			want = Infrastructure
		}
		for i := range min(len(before), len(after)) {
			if before[i] == results.Pass && (after[i] == results.Fail || after[i] == results.Unsupported) {
				want = Regression
			} else if before[i] == results.Pass && after[i] != results.Pass && want != Regression {
				want = Infrastructure
			}
		}
		g, n := NewWithT(t), judgeRun(runOf(before...), runOf(after...))
		g.Expect(n.Verdict).To(Equal(want))
		g.Expect(n.headline()).To(HavePrefix(strings.ToUpper(string(want))))
		g.Expect(n.Steps[0].New).To(HaveLen(max(0, len(after)-len(before))))
	})
}

func TestAKnownDeviationThatFailsInANewWayIsRed(t *testing.T) {
	run := runOf(results.Pass, results.Fail)
	run.Specs[1].Evidence = []results.Evidence{{Invariant: "one-pod-per-node"}}
	for _, baseline := range []*results.Report{runOf(results.Pass, results.Fail), runOf(results.Pass, results.Skipped), runOf(results.Pass)} {
		NewWithT(t).Expect(judgeRun(baseline, run).headline()).To(HavePrefix("REGRESSION: mine: area/b"))
	}
}

func TestARerunCommandAddsNoRepeats(t *testing.T) {
	g, step := NewWithT(t), benchStep{Scenarios: []string{"converge"}}
	g.Expect(step.rerunArgs(Options{})).NotTo(ContainElement("--repeat"))
	step.Repeat = 7
	g.Expect(step.rerunArgs(Options{})).To(ContainElements("--repeat", "7"))
}

func TestARunThatStoppedIsRedByItsCause(t *testing.T) {
	for cause, want := range map[results.Cause]string{
		results.SubjectFailed: "REGRESSION: mine: subject (failed)",
		results.HarnessFailed: "INFRASTRUCTURE: mine: stopped early",
	} {
		run := runOf(results.Pass, results.Skipped)
		run.Stop = &results.Stop{Cause: cause}
		NewWithT(t).Expect(judgeRun(runOf(results.Pass, results.Pass), run).headline()).To(Equal(want))
	}
}

func writeFile(t *testing.T, path, text string) string {
	NewWithT(t).Expect(os.MkdirAll(filepath.Dir(path), 0o755)).To(Succeed())
	NewWithT(t).Expect(os.WriteFile(path, []byte(text), 0o644)).To(Succeed())
	return path
}

func TestAWrongPlanGetsItsLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 ":1: the file is empty",
		"specs: []":                        ":1: the plan has no step",
		"mutants: {shards: 0}":             ":1: mutants needs shards",
		"mutants: {name: a, shards: 1}":    ":1: there is no key \"name\"",
		"selftest: yes":                    ":1: selftest is all or quick",
		"specs:\n- {name: a}":              ":2: this step has no controller",
		"specs:\n- {controller: ./my/own}": `:2: "./my/own" can't name a step's folder`,
		"specs:\n- {controller: a}\n- {controller: A}":                        `:3: the name "A" is taken`,
		"specs:\n- controller: a\n  slow: maybe":                              ":3: slow must be true or false",
		"specs:\n- controller: a\n  baseline: ../b":                           ":3: \"../b\" is not the name of a published run",
		"specs:\n- controller: a\n  cluster: existing":                        ":3: cluster is local or kind",
		"benchmarks:\n- {controller: a, scenarios: [all]}":                    ":2: this step has no baseline",
		"benchmarks:\n- controller: a\n  baseline: b\n  scenarios: [converg]": `:4: there is no scenario or variant "converg"`,
		"benchmarks:\n- {controller: a, baseline: b}":                         ":2: this step has no scenarios",
		"specs:\n- {controller: a, name: Logs}":                               `:2: the name "Logs" is taken`,
		"specs:\n- {controller: a, name: a.json}":                             `:2: "a.json" can't name a step's folder`,
		"selftest: all\n---\nselftest: quick":                                 ":3: a second document",
		"explore:\n- controller: a\n  duration: 5":                            ":3: duration must be a time",
	} {
		_, err := loadPlan(writeFile(t, filepath.Join(t.TempDir(), "plan.yaml"), text))
		NewWithT(t).Expect(err).To(And(MatchError(ContainSubstring("plan.yaml"+want)), Satisfy(usage.Is)), text)
	}
}

func TestANightlyRunNeverWritesAmongTheBaselines(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	o := Options{Plan: writeFile(t, filepath.Join(dir, "plan.yaml"), "selftest: quick"), Published: filepath.Join(dir, "published"), StepTimeout: 1}
	g.Expect(os.MkdirAll(filepath.Join(o.Published, "old"), 0o755)).To(Succeed())
	g.Expect(os.Symlink(filepath.Join(o.Published, "old"), filepath.Join(dir, "link"))).To(Succeed())
	for _, o.Out = range []string{o.Published, filepath.Join(o.Published, "new", "deeper"), filepath.Join(dir, "link", "new")} {
		g.Expect(Run(t.Context(), o)).Error().To(MatchError(ContainSubstring("a nightly run never writes")), o.Out)
	}
}

func TestABaselineWithoutAStepIsRed(t *testing.T) {
	published := t.TempDir()
	writeFile(t, filepath.Join(published, "kept", results.ReportFile), "")
	writeFile(t, filepath.Join(published, "lost", results.ReportFile), "")
	n := &Result{Steps: orphanedBaselines(&plan{Specs: []specsStep{{Baseline: "kept"}}}, published)}
	n.setVerdicts()
	NewWithT(t).Expect(n.headline()).To(Equal("INFRASTRUCTURE: lost: never ran"))
}

func TestAcceptPublishesAllOrNothing(t *testing.T) {
	g, dir, published := NewWithT(t), t.TempDir(), t.TempDir()
	writeFile(t, filepath.Join(dir, resultFile), `{"formatVersion": 1, "steps": [{"name": "good", "publishes": true}, {"name": "bad", "publishes": true}, {"name": "kind"}]}`)
	good := runOf(results.Pass, results.Fail)
	good.Specs[0].History, good.Specs[1].History = "histories/a", "histories/b"
	for name, run := range map[string]*results.Report{"good": good, "bad": runOf(results.Error), "kind": good} {
		text, err := json.Marshal(run)
		g.Expect(err).NotTo(HaveOccurred())
		writeFile(t, filepath.Join(dir, name, results.ReportFile), string(text))
		writeFile(t, filepath.Join(dir, name, "histories/a"), "a")
		writeFile(t, filepath.Join(dir, name, "histories/b"), "b")
	}
	writeFile(t, filepath.Join(published, "good", results.ReportFile), `{"formatVersion": 1, "specs": [{"history": "histories/stale"}]}`)
	stale := writeFile(t, filepath.Join(published, "good", "histories", "stale"), "")

	g.Expect(Accept(dir, published, nil, io.Discard)).To(MatchError(ContainSubstring("area/a ended in error")))
	g.Expect(Accept(dir, published, []string{"kind"}, io.Discard)).To(MatchError(ContainSubstring("no run")))
	g.Expect(stale).To(BeARegularFile())

	g.Expect(Accept(dir, published, []string{"good"}, io.Discard)).To(Succeed())
	g.Expect(filepath.Glob(filepath.Join(published, "*", "*", "*"))).To(ConsistOf(filepath.Join(published, "good", "histories", "b")))
	g.Expect(results.Load(filepath.Join(published, "good"))).To(HaveField("Specs", HaveExactElements(HaveField("History", ""), HaveField("History", "histories/b"))))
}

func TestVersion1StillOpens(t *testing.T) {
	g := NewWithT(t)
	n, err := loadResult("testdata/v1")
	g.Expect(err).NotTo(HaveOccurred())
	var summary strings.Builder
	g.Expect(n.WriteSummary(&summary)).To(Succeed())
	g.Expect(summary.String()).To(And(HavePrefix("REGRESSION: reference: "), ContainSubstring("since the baseline  subject: "), ContainSubstring("rerun")))
}

func TestARunThatCouldNotHaveShownARegressionIsRed(t *testing.T) {
	stopped := func(r *results.Report) *results.Report {
		r.Stop = &results.Stop{Cause: results.HarnessFailed}
		return r
	}
	notStarted := &results.Report{Specs: []results.Spec{{ID: "area/a", Outcome: results.Skipped}}}
	for want, r := range map[string]*Result{
		"never ran":               judgeRun(runOf(results.Pass), stopped(notStarted)),
		"no baseline":             judgeRun(stopped(runOf(results.Pass)), runOf(results.Pass)),
		"area/b (pass → absent)":  judgeRun(runOf(results.Pass, results.Pass), runOf(results.Pass)),
		"area/b (pass → skipped)": judgeRun(runOf(results.Pass, results.Pass), runOf(results.Pass, results.Skipped)),
		"area/b (error)":          judgeRun(nil, runOf(results.Fail, results.Error)),
	} {
		NewWithT(t).Expect(r.headline()).To(Equal("INFRASTRUCTURE: mine: " + want))
	}
}

func TestWhatDiffersFromTheBaseline(t *testing.T) {
	baseline := &results.Report{Rollcall: "v1", Subject: results.Subject{Name: "mine", SHA256: "a"}, Cluster: results.Cluster{Kind: "local", Kubernetes: "v1.34.3"}}
	run := &results.Report{Rollcall: "v1", Subject: results.Subject{Name: "mine", SHA256: "b", Profile: "new"}}
	NewWithT(t).Expect(diffBaseline(baseline, run)).To(And(
		HaveField("Subject", "mine (sha256 a) → mine (sha256 b); its profile has changed"),
		HaveField("Rollcall", "the same, v1"),
		HaveField("Cluster", "not known; it was local v1.34.3"),
	))
}
