package nightly

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/tools/internal/compare"
	"github.com/rollcall/rollcall/tools/internal/selftest"
)

const everyKindOfStep = `
benchmarks: [{controller: a, baseline: b, scenarios: [converge, fanout], nodes: [5, 10]}]
explore: [{controller: a, duration: 10m}]
selftest: quick
specs: [{controller: a}, {name: kind, controller: b, cluster: kind, slow: true}]
`

func optionsFor(t *testing.T, plan string) Options {
	dir := t.TempDir()
	return Options{Plan: writeFile(t, filepath.Join(dir, "plan.yaml"), plan), Out: filepath.Join(dir, "out"), StepTimeout: time.Minute}
}

func TestTheStepsOfAPlanAndTheirRerunCommands(t *testing.T) {
	g := NewWithT(t)
	o := optionsFor(t, everyKindOfStep)
	o.Replace = map[string]string{"a": "my build"}
	o.Focus = "^placement/"
	o.Target.Cluster.NodeImage = "image"
	p, err := o.selectSteps()
	g.Expect(err).NotTo(HaveOccurred())
	var commands, subjects []string
	for _, step := range p.steps {
		result := o.newStepResult(step)
		commands = append(commands, result.Name+": "+result.Rerun)
		for _, target := range step.targets(o) {
			subjects = append(subjects, target.Controller)
		}
	}
	g.Expect(commands).To(HaveExactElements(
		"a: rollcall conformance --controller 'my build' --focus ^placement/",
		"kind: rollcall conformance --controller b --cluster kind --node-image image --focus ^placement/ --slow",
		"selftest: rollcall selftest --focus ^placement/ --quick",
		"explore-a: rollcall explore --controller 'my build' --seed 0 --duration 10m",
		"bench: rollcall compare --bench converge,fanout --nodes 5,10 --no-specs b 'my build'",
	))
	g.Expect(subjects).To(HaveExactElements("my build", "b", "reference", "my build", "b", "my build"))
}

func TestTheFlagsThatSelectSteps(t *testing.T) {
	plan := optionsFor(t, everyKindOfStep).Plan
	for name, c := range map[string]struct {
		options      Options
		omitted, err string
	}{
		"no flag":               {},
		"--without":             {options: Options{Without: []string{"kind"}}, omitted: "kind"},
		"--only":                {options: Options{Only: []string{"bench", "a"}}, omitted: "kind selftest explore-a"},
		"an unknown step":       {options: Options{Without: []string{"b"}}, err: `no step "b"`},
		"no step left":          {options: Options{Only: []string{"a"}, Without: []string{"a"}}, err: "leave no step"},
		"an unknown controller": {options: Options{Replace: map[string]string{"kind": "c"}}, err: "--replace"},
		"no replacement":        {options: Options{Replace: map[string]string{"a": ""}}, err: "--replace"},
		"a focus on no spec":    {options: Options{Focus: "nothing-like-this"}, err: "matches no spec"},
	} {
		g := NewWithT(t)
		c.options.Plan = plan
		p, err := c.options.selectSteps()
		if c.err != "" {
			g.Expect(err).To(And(MatchError(ContainSubstring(c.err)), Satisfy(usage.Is)), name)
			continue
		}
		g.Expect(err).NotTo(HaveOccurred(), name)
		g.Expect(strings.Join(p.omitted, " ")).To(Equal(c.omitted), name)
		g.Expect(p.steps).To(HaveLen(5-len(p.omitted)), name)
	}
}

func headlineOf(add func(*StepResult)) string {
	r := &Result{Steps: []*StepResult{{Name: "step"}}}
	add(r.Steps[0])
	r.setVerdicts()
	return r.headline()
}

func TestTheVerdictOfAComparisonOfBenchmarks(t *testing.T) {
	for want, c := range map[string]compare.Comparison{
		"GREEN":                              {Verdict: compare.NoRegression, Improvements: []compare.Change{{ID: "wall"}}},
		"REGRESSION: step: wall":             {Verdict: compare.Regression, Regressions: []compare.Change{{ID: "wall"}}},
		"INFRASTRUCTURE: step: inconclusive": {Verdict: compare.Inconclusive},
		"INFRASTRUCTURE: step: no-verdict":   {Verdict: compare.NoVerdict},
	} {
		NewWithT(t).Expect(headlineOf(func(s *StepResult) { s.addComparison(&c) })).To(HavePrefix(want))
	}
}

func TestTheVerdictOfASelftest(t *testing.T) {
	with := func(d selftest.DefectResult, unproven ...string) *selftest.Result {
		d.Switches = "d"
		return &selftest.Result{Defects: []selftest.DefectResult{d}, Unproven: unproven}
	}
	caught := selftest.DefectResult{Caught: []string{"a/b"}}
	for want, r := range map[string]*selftest.Result{
		"GREEN: nothing is worse than its baseline, in 1 step": with(caught),
		"REGRESSION: step: a/c (unproven)":                     with(caught, "a/c"),
		"REGRESSION: step: reference+d (not caught)":           with(selftest.DefectResult{Missed: []string{"a/b"}}, "a/b"),
		"INFRASTRUCTURE: step: reference+d (not caught)":       with(selftest.DefectResult{HarnessFailed: true}, "a/b"),
	} {
		NewWithT(t).Expect(headlineOf(func(s *StepResult) { s.addSelftest(r) })).To(Equal(want))
	}
}

func TestTheVerdictOfAnExploration(t *testing.T) {
	finding := func(known bool) []results.Spec {
		return []results.Spec{{ID: "explore/a", Level: results.Core, Outcome: results.Fail, Known: known, Evidence: []results.Evidence{{}}}}
	}
	for want, run := range map[string]results.Report{
		"GREEN":                                {Specs: finding(true)},
		"REGRESSION: step: explore/a (found)":  {Specs: finding(false)},
		"REGRESSION: step: subject (breaks i)": {Evidence: []results.Evidence{{Invariant: "i"}}},
		"REGRESSION: step: subject (failed)":   {Stop: &results.Stop{Cause: results.SubjectFailed}},
		"INFRASTRUCTURE: step: stopped early":  {Stop: &results.Stop{Cause: results.HarnessFailed}},
	} {
		run.Exploration = &results.Exploration{}
		NewWithT(t).Expect(headlineOf(func(s *StepResult) { s.addExploration(&run) })).To(HavePrefix(want))
	}
}

func TestARegressionOutranksAnInfrastructureFailure(t *testing.T) {
	changes := []compare.Change{{ID: "a"}}
	for code, steps := range map[int][]*StepResult{
		0: {{New: changes, Improvements: changes, Changed: changes}},
		3: {{InfraFailures: changes}, {}},
		1: {{InfraFailures: changes}, {Regressions: changes, InfraFailures: changes}, {InfraFailures: changes}},
	} {
		r := &Result{Steps: steps}
		r.setVerdicts()
		NewWithT(t).Expect(r.ExitCode()).To(Equal(code))
	}
}

func TestWhatCannotBeABaseline(t *testing.T) {
	for want, change := range map[string]func(*results.Report){
		"it stopped early":                      func(r *results.Report) { r.Stop = &results.Stop{} },
		"it has only some of the specs":         func(r *results.Report) { r.NotSelected = 1 },
		"its subject broke i outside the specs": func(r *results.Report) { r.Evidence = []results.Evidence{{Invariant: "i"}} },
		"area/a ended in error":                 func(r *results.Report) { r.Specs[0].Outcome = results.Error },
		"":                                      func(r *results.Report) { r.Specs[0].Outcome = results.Fail },
	} {
		run := runOf(results.Pass)
		change(run)
		NewWithT(t).Expect(invalidBaselineReason(run)).To(Equal(want))
	}
}

func TestAnInterruptedNightlyRunLeavesItsResult(t *testing.T) {
	g := NewWithT(t)
	o := optionsFor(t, everyKindOfStep)
	o.Published = t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	g.Expect(Run(ctx, o)).To(HaveField("ExitCode()", 130))
	g.Expect(loadResult(o.Out)).To(HaveField("Steps", And(HaveLen(5), HaveEach(HaveField("Verdict", Infrastructure)))))
	g.Expect(os.ReadFile(filepath.Join(o.Out, summaryFile))).To(And(HavePrefix("INTERRUPTED\n"), ContainSubstring("run the step "), Not(ContainSubstring("what failed in"))))
}

func TestAWrongResultFileIsRejected(t *testing.T) {
	for text, want := range map[string]string{
		`{"formatVersion": 2}`:                  "format version 2 is newer",
		`{"formatVersion": 1, "ste`:             "truncated",
		`{"tests": 3}`:                          "not the result of a nightly run",
		`{"formatVersion": 1, "steps": [null]}`: "not the result of a nightly run",
	} {
		dir := t.TempDir()
		writeFile(t, filepath.Join(dir, resultFile), text)
		NewWithT(t).Expect(loadResult(dir)).Error().To(And(MatchError(ContainSubstring(want)), Satisfy(usage.Is)), text)
	}
}

func TestLatestGoesByTheStartTime(t *testing.T) {
	g := NewWithT(t)
	t.Chdir(t.TempDir())
	g.Expect(Latest()).Error().To(Satisfy(usage.Is))
	for name, started := range map[string]string{"a": "2026-01-01", "b": "2026-01-03", "c": "2026-01-02", "d": "unreadable"} {
		writeFile(t, filepath.Join("results/runs", name, resultFile), `{"formatVersion": 1, "started": "`+started+`T00:00:00Z"}`)
	}
	g.Expect(Latest()).To(Equal("results/runs/b"))
}
