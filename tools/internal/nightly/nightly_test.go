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

func nightOf(baseline, run *results.Report) *Night {
	n := &Night{Steps: []*Step{{Name: "mine"}}}
	n.Steps[0].against(baseline, run)
	n.judge()
	return n
}

func TestANightIsGreenOnlyIfEveryPassIsStillOne(t *testing.T) {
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
			} else if before[i] == results.Pass && after[i] != results.Pass {
				want = worst(want, Infrastructure)
			}
		}
		g, n := NewWithT(t), nightOf(runOf(before...), runOf(after...))
		g.Expect(n.Verdict).To(Equal(want))
		g.Expect(n.headline()).To(HavePrefix(strings.ToUpper(string(want))))
		g.Expect(n.Steps[0].New).To(HaveLen(max(0, len(after)-len(before))))
	})
}

func TestAKnownDeviationThatFailsInANewWayIsRed(t *testing.T) {
	run := runOf(results.Pass, results.Fail)
	run.Specs[1].Evidence = []results.Evidence{{Invariant: "one-pod-per-node"}}
	for _, baseline := range []*results.Report{runOf(results.Pass, results.Fail), runOf(results.Pass, results.Skipped), runOf(results.Pass)} {
		NewWithT(t).Expect(nightOf(baseline, run).headline()).To(HavePrefix("REGRESSION: mine: area/b"))
	}
}

func TestARerunCommandAddsNoRepeats(t *testing.T) {
	g, step := NewWithT(t), benchStep{Scenarios: []string{"converge"}}
	g.Expect(step.rerun(Options{})).NotTo(ContainElement("--repeat"))
	step.Repeat = 7
	g.Expect(step.rerun(Options{})).To(ContainElements("--repeat", "7"))
}

func TestARunThatStoppedIsRedByItsCause(t *testing.T) {
	for cause, want := range map[results.Cause]string{
		results.SubjectFailed: "REGRESSION: mine: subject (failed)",
		results.HarnessFailed: "INFRASTRUCTURE: mine: stopped early",
	} {
		run := runOf(results.Pass, results.Skipped)
		run.Stop = &results.Stop{Cause: cause}
		NewWithT(t).Expect(nightOf(runOf(results.Pass, results.Pass), run).headline()).To(Equal(want))
	}
}

func write(t *testing.T, path, text string) string {
	NewWithT(t).Expect(os.MkdirAll(filepath.Dir(path), 0o755)).To(Succeed())
	NewWithT(t).Expect(os.WriteFile(path, []byte(text), 0o644)).To(Succeed())
	return path
}

func TestAWrongPlanGetsItsLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 ":1: the file is empty",
		"specs: []":                        ":1: the plan has no step",
		"selftest: yes":                    ":1: selftest is all or quick",
		"specs:\n- {name: a}":              ":2: this step has no controller",
		"specs:\n- {controller: ./my/own}": `:2: "./my/own" can't name a step's folder`,
		"specs:\n- {controller: a}\n- {controller: A}":                        `:3: the name "A" is taken`,
		"specs:\n- controller: a\n  slow: maybe":                              ":3: slow must be true or false",
		"specs:\n- controller: a\n  baseline: ../b":                           ":3: \"../b\" is not the name of a published run",
		"specs:\n- controller: a\n  cluster: existing":                        ":3: cluster is local or kind",
		"benchmarks:\n- {controller: a, scenarios: [all]}":                    ":2: this step has no baseline",
		"benchmarks:\n- controller: a\n  baseline: b\n  scenarios: [converg]": `:4: there is no scenario or variant "converg"`,
		"explore:\n- controller: a\n  duration: 5":                            ":3: duration must be a time",
	} {
		_, err := loadPlan(write(t, filepath.Join(t.TempDir(), "plan.yaml"), text))
		NewWithT(t).Expect(err).To(And(MatchError(ContainSubstring("plan.yaml"+want)), Satisfy(usage.Is)), text)
	}
}

func TestANightNeverWritesAmongTheBaselines(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	o := Options{Plan: write(t, filepath.Join(dir, "plan.yaml"), "selftest: quick"), Published: filepath.Join(dir, "published"), StepLimit: 1}
	g.Expect(os.MkdirAll(filepath.Join(o.Published, "old"), 0o755)).To(Succeed())
	g.Expect(os.Symlink(filepath.Join(o.Published, "old"), filepath.Join(dir, "link"))).To(Succeed())
	for _, o.Out = range []string{o.Published, filepath.Join(o.Published, "new", "deeper"), filepath.Join(dir, "link", "new")} {
		g.Expect(Run(t.Context(), o)).Error().To(MatchError(ContainSubstring("a night never writes")), o.Out)
	}
}

func TestASubjectThatThePlanHasLostIsRed(t *testing.T) {
	published := t.TempDir()
	write(t, filepath.Join(published, "kept", results.ReportFile), "")
	write(t, filepath.Join(published, "lost", results.ReportFile), "")
	n := &Night{Steps: unplanned(&plan{Specs: []specsStep{{Baseline: "kept"}}}, published)}
	n.judge()
	NewWithT(t).Expect(n.headline()).To(Equal("INFRASTRUCTURE: lost: never ran"))
}

func TestAcceptPublishesAllOrNothing(t *testing.T) {
	g, night, published := NewWithT(t), t.TempDir(), t.TempDir()
	write(t, filepath.Join(night, File), `{"formatVersion": 1, "steps": [{"name": "good", "publishes": true}, {"name": "bad", "publishes": true}, {"name": "kind"}]}`)
	good := runOf(results.Pass, results.Fail)
	good.Specs[0].History, good.Specs[1].History = "histories/a", "histories/b"
	for name, run := range map[string]*results.Report{"good": good, "bad": runOf(results.Error), "kind": good} {
		text, err := json.Marshal(run)
		g.Expect(err).NotTo(HaveOccurred())
		write(t, filepath.Join(night, name, results.ReportFile), string(text))
		write(t, filepath.Join(night, name, "histories/a"), "a")
		write(t, filepath.Join(night, name, "histories/b"), "b")
	}
	write(t, filepath.Join(published, "good", results.ReportFile), `{"formatVersion": 1, "specs": [{"history": "histories/stale"}]}`)
	stale := write(t, filepath.Join(published, "good", "histories", "stale"), "")

	g.Expect(Accept(night, published, nil, io.Discard)).To(MatchError(ContainSubstring("area/a ended in error")))
	g.Expect(Accept(night, published, []string{"kind"}, io.Discard)).To(MatchError(ContainSubstring("no run")))
	g.Expect(stale).To(BeARegularFile())

	g.Expect(Accept(night, published, []string{"good"}, io.Discard)).To(Succeed())
	g.Expect(filepath.Glob(filepath.Join(published, "*", "*", "*"))).To(ConsistOf(filepath.Join(published, "good", "histories", "b")))
	g.Expect(results.Load(filepath.Join(published, "good"))).To(HaveField("Specs", HaveExactElements(HaveField("History", ""), HaveField("History", "histories/b"))))
}

func TestVersion1StillOpens(t *testing.T) {
	g := NewWithT(t)
	n, err := Load("testdata/v1")
	g.Expect(err).NotTo(HaveOccurred())
	var summary strings.Builder
	g.Expect(n.WriteSummary(&summary)).To(Succeed())
	g.Expect(summary.String()).To(And(HavePrefix("REGRESSION: reference: "), ContainSubstring("since the baseline  subject: "), ContainSubstring("rerun")))
}
