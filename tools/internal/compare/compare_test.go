package compare

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/internal/oracle/judge"
	"github.com/rollcall/rollcall/results"
)

var everything = Criteria{Threshold: 10, IncludesSpec: func(string) bool { return true }, IncludesVariant: func(_, _ string) bool { return true }}

func judged(old, current *results.Report) *Comparison {
	return Judge(Runs{old, old}, Runs{current, current}, everything)
}

func ids(changes []Change) (found []string) {
	for _, c := range changes {
		found = append(found, c.ID)
	}
	return found
}

func TestSpecChanges(t *testing.T) {
	pass, fail := results.Spec{Outcome: results.Pass}, results.Spec{Outcome: results.Fail}
	sees := func(behaviour, pin string) results.Spec {
		s := results.Spec{Outcome: results.Pass, Observed: behaviour, Expected: pin}
		judge.ApplyExpectation(&s)
		return s
	}
	duplicates := results.Spec{Outcome: results.Fail, Known: true, Evidence: []results.Evidence{{Invariant: "one-pod-per-node"}}}
	type counts struct{ worse, better, changed, code int }
	for name, c := range map[string]struct {
		old, current results.Spec
		want         counts
	}{
		"the same failure":             {fail, fail, counts{}},
		"broke":                        {pass, fail, counts{worse: 1, code: 1}},
		"broke, as known and advisory": {pass, results.Spec{Outcome: results.Fail, Known: true, Level: results.Advisory}, counts{worse: 1, code: 1}},
		"lost a capability":            {pass, results.Spec{Outcome: results.Unsupported}, counts{worse: 1, code: 1}},
		"fails in a new way":           {fail, duplicates, counts{worse: 1, code: 1}},
		"fails in the same other way":  {duplicates, duplicates, counts{}},
		"never supported":              {results.Spec{Outcome: results.Unsupported}, results.Spec{Outcome: results.Unsupported}, counts{code: 3}},
		"fixed":                        {fail, pass, counts{better: 1}},
		"hid a failure":                {fail, results.Spec{Outcome: results.Unsupported}, counts{changed: 1}},
		"another behaviour":            {sees("a", ""), sees("b", ""), counts{changed: 1}},
		"pinned in both":               {sees("a", "a"), sees("b", "a"), counts{worse: 1, code: 1}},
		"pinned in the old":            {sees("a", "a"), sees("b", ""), counts{worse: 1, code: 1}},
		"back to the pinned behaviour": {sees("b", "a"), sees("a", "a"), counts{better: 1}},
		"newly supported, but fails":   {results.Spec{Outcome: results.Unsupported}, fail, counts{worse: 1, code: 1}},
		"only the pin is new":          {sees("b", ""), sees("b", "a"), counts{}},
		"an error":                     {pass, results.Spec{Outcome: results.Error}, counts{code: 3}},
		"no outcome":                   {results.Spec{}, pass, counts{code: 3}},
	} {
		got := judged(&results.Report{Specs: []results.Spec{c.old}}, &results.Report{Specs: []results.Spec{c.current}})
		NewWithT(t).Expect(counts{len(got.Regressions), len(got.Improvements), len(got.Changed), got.ExitCode()}).To(Equal(c.want), name)
	}
}

func TestMissingSpecsAndStoppedRuns(t *testing.T) {
	g := NewWithT(t)
	of := func(stop results.Cause, names ...string) *results.Report {
		r := &results.Report{}
		for _, name := range names {
			r.Specs = append(r.Specs, results.Spec{ID: name, Outcome: results.Pass})
		}
		if stop != "" {
			r.Stop = &results.Stop{Cause: stop}
		}
		return r
	}
	g.Expect(judged(of("", "a", "b"), of("", "b", "c"))).To(And(
		HaveField("OnlyOld", ConsistOf("a")), HaveField("OnlyNew", ConsistOf("c")), HaveField("Verdict", Inconclusive),
	))
	g.Expect(judged(of("", "a"), of("", "b")).ExitCode()).To(Equal(3))
	skipping := of("", "a", "b")
	skipping.Specs[1].Outcome = results.Skipped
	g.Expect(judged(of("", "a", "b"), skipping).ExitCode()).To(Equal(3))
	g.Expect(judged(skipping, of("", "a", "b")).ExitCode()).To(Equal(3))
	g.Expect(judged(skipping, skipping).ExitCode()).To(Equal(0))
	g.Expect(judged(of("", "a"), of(results.SubjectFailed, "a")).ExitCode()).To(Equal(1))
	g.Expect(judged(of(results.SubjectFailed, "a"), of("", "a")).ExitCode()).To(Equal(3))
	g.Expect(judged(of("", "a"), of(results.Unfinished, "a")).ExitCode()).To(Equal(3))
}

func TestASpecThatTheOldRunLacks(t *testing.T) {
	passing := []results.Spec{{ID: "a", Outcome: results.Pass}, {ID: "b", Outcome: results.Pass}}
	for name, c := range map[string]struct {
		old     results.Report
		outcome results.Outcome
		want    Verdict
	}{
		"is newer than that run":           {results.Report{Rollcall: "v1"}, results.Pass, NoRegression},
		"is newer, and fails":              {results.Report{Rollcall: "v1"}, results.Fail, Inconclusive},
		"was not selected":                 {results.Report{Rollcall: "v1", NotSelected: 1}, results.Pass, Inconclusive},
		"is missing from the same version": {results.Report{Rollcall: "v2"}, results.Pass, Inconclusive},
	} {
		c.old.Specs = passing
		current := &results.Report{Rollcall: "v2", Specs: append(slices.Clip(passing), results.Spec{ID: "c", Outcome: c.outcome})}
		NewWithT(t).Expect(judged(&c.old, current).Verdict).To(Equal(c.want), name)
	}
}

func TestAPinnedSpecMustBeJudgedOnBothSides(t *testing.T) {
	run := Runs{Specs: &results.Report{Specs: []results.Spec{{ID: "a", Outcome: results.Pass}, {ID: "b", Outcome: results.Skipped}}}}
	criteria := everything
	for pinned, want := range map[string]Verdict{"a": NoRegression, "b": Inconclusive} {
		criteria.Expect = map[string]string{pinned: "waits"}
		NewWithT(t).Expect(Judge(run, run, criteria).Verdict).To(Equal(want), pinned)
	}
}

func TestTheSameFailureIsNotNewOnceTheSpecIsAboutItsInvariant(t *testing.T) {
	failure := results.Spec{ID: "a", Outcome: results.Fail, Evidence: []results.Evidence{{Invariant: "availability-budget"}}}
	old, current := &results.Report{Specs: []results.Spec{failure}}, &results.Report{Specs: []results.Spec{failure}}
	current.Specs[0].About = []string{"availability-budget"}
	NewWithT(t).Expect(judged(old, current).Regressions).To(BeEmpty())
}

func TestSummaryAndPageShowTheRegression(t *testing.T) {
	g := NewWithT(t)
	old, current := measured(1, 6), measured(2, 6)
	old.Specs = []results.Spec{{ID: "a", Outcome: results.Pass}}
	current.Specs = []results.Spec{{ID: "a", Outcome: results.Fail, Evidence: []results.Evidence{{Message: "no pod\nat all"}}}}
	c := judged(old, current)
	const headline = "REGRESSION: 2 worse and 0 better, of 1 spec and 1 metric"
	var text strings.Builder
	g.Expect(c.WriteSummary(&text)).To(Succeed())
	g.Expect(text.String()).To(And(HavePrefix(headline), ContainSubstring("a: pass → fail"), ContainSubstring("WORSE")))
	lead := c.Answer()
	g.Expect(lead.Headline).To(HavePrefix(headline))
	g.Expect(lead.Tables).To(HaveExactElements(
		HaveField("Rows", ContainElement([]string{"a", "pass", "fail", "no pod"})), HaveField("Title", "Benchmarks"),
	))
}

// measured returns a report with one time metric at the given level, whose repeats are 1% apart.
func measured(level float64, repeats int, changes ...func(*results.Report, *results.Benchmark)) *results.Report {
	r := &results.Report{Benchmarks: []results.Benchmark{{Scenario: "s", Variant: "v", Nodes: 1, Metric: "wall", Unit: "s"}}}
	for i := range repeats {
		r.Benchmarks[0].Samples = append(r.Benchmarks[0].Samples, level*(1+float64(i)/100))
	}
	for _, change := range changes {
		change(r, &r.Benchmarks[0])
	}
	return r
}

func TestMetricChanges(t *testing.T) {
	invalid := func(_ *results.Report, b *results.Benchmark) { b.InvalidReasons = []string{"stalled"} }
	higherIsBetter := func(_ *results.Report, b *results.Benchmark) { b.HigherIsBetter = true }
	oneRepeat := func(_ *results.Report, b *results.Benchmark) { b.Repeats = []int{len(b.Samples)} }
	outliers := func(_ *results.Report, b *results.Benchmark) { b.Samples[0], b.Samples[1] = 0.1, 0.1 }
	for name, c := range map[string]struct {
		old, current *results.Report
		want         MetricOutcome
	}{
		"a quarter more":                {measured(1, 6), measured(1.25, 6), Worse},
		"significant, but small":        {measured(1, 4), measured(1.05, 4), Same},
		"large, but not significant":    {measured(1, 6), measured(1.25, 6, outliers), Unclear},
		"too few":                       {measured(1, 3), measured(9, 3), TooFewRepeats},
		"many events of one repeat":     {measured(1, 50, oneRepeat), measured(9, 50, oneRepeat), TooFewRepeats},
		"faster":                        {measured(1, 6), measured(0.5, 6), Better},
		"faster by doing less":          {measured(1, 6), measured(0.5, 6, invalid), Invalid},
		"slower than one that did less": {measured(1, 6, invalid), measured(2, 6), Invalid},
		"slower than one that once did": {measured(1, 6, invalid, func(_ *results.Report, b *results.Benchmark) { b.InvalidRepeats = 1 }), measured(2, 6), Worse},
		"slower, and invalid too":       {measured(1, 6), measured(2, 6, invalid), Worse},
		"from none to some":             {measured(0, 6), measured(3, 6), Worse},
		"a smaller share":               {measured(1, 6, higherIsBetter), measured(0.5, 6, higherIsBetter), Worse},
	} {
		g, got := NewWithT(t), judged(c.old, c.current)
		g.Expect(got.Metrics[0].Outcome).To(Equal(c.want), name)
		g.Expect(got.ExitCode() == 1).To(Equal(c.want == Worse), name)
		g.Expect(got.Verdict == Inconclusive).To(Equal(c.want == TooFewRepeats || c.want == Invalid), name)
		g.Expect(len(got.Improvements) > 0).To(Equal(c.want == Better), name)
		g.Expect(json.Marshal(got)).NotTo(BeEmpty())
	}
}

func TestAnInvariantThatOnlyTheNewSubjectBreaksIsARegression(t *testing.T) {
	evidence := []results.Evidence{{Invariant: "availability-budget"}}
	for name, breaks := range map[string]func(*results.Report, *results.Benchmark){
		"in a trial": func(r *results.Report, _ *results.Benchmark) { r.Trials = []results.Trial{{Evidence: evidence}} },
		"in the run": func(r *results.Report, _ *results.Benchmark) { r.Evidence = evidence },
	} {
		g := NewWithT(t)
		g.Expect(judged(measured(1, 1), measured(1, 1, breaks)).ExitCode()).To(Equal(1), name)
		g.Expect(judged(measured(1, 6, breaks), measured(1, 6)).Regressions).To(BeEmpty(), name)
	}
}

func TestAMissingVariantIsInconclusive(t *testing.T) {
	g := NewWithT(t)
	more := func(r *results.Report, b *results.Benchmark) {
		r.Benchmarks = append(r.Benchmarks, *b)
		r.Benchmarks[1].Variant = "other"
	}
	cannot := func(r *results.Report, _ *results.Benchmark) {
		r.Trials = []results.Trial{{Scenario: "s", Variant: "other", Nodes: 1, Skipped: "it lacks a capability"}}
	}
	g.Expect(judged(measured(1, 6, more), measured(1, 6)).ExitCode()).To(Equal(3))
	g.Expect(judged(measured(1, 6), measured(1, 6, more)).ExitCode()).To(Equal(3))
	g.Expect(judged(measured(1, 6, more), measured(1, 6, cannot)).ExitCode()).To(Equal(3))
	g.Expect(judged(measured(1, 6, cannot), measured(1, 6, more)).ExitCode()).To(Equal(0))
}

func TestAChangeInMachineSpeedIsNotBlamedOnTheSubject(t *testing.T) {
	at := func(cpu, slowdown float64) *results.Report {
		return measured(cpu, 6, func(r *results.Report, b *results.Benchmark) {
			b.Metric = "subject_cpu"
			fleet := measured(slowdown, 6).Benchmarks[0]
			fleet.Metric, fleet.Informative = "fleet_cpu", true
			r.Benchmarks = append(r.Benchmarks, fleet)
		})
	}
	for name, c := range map[string]struct {
		current *results.Report
		want    Verdict
	}{
		"a slower subject":                 {at(1.5, 1), Regression},
		"a slower machine":                 {at(1.5, 1.5), Inconclusive},
		"both":                             {at(3, 1.5), Regression},
		"a faster machine":                 {at(0.5, 0.5), NoRegression},
		"a slower subject on a faster one": {at(1, 0.5), Inconclusive},
	} {
		got := judged(at(1, 1), c.current)
		NewWithT(t).Expect(got).To(And(HaveField("Verdict", c.want), HaveField("Improvements", BeEmpty())), name)
	}
}

func TestTheLooksOfAPlanShareAlpha(t *testing.T) {
	g, criteria := NewWithT(t), everything
	criteria.Planned = true
	old, current := measured(1, 4), measured(2, 4)
	g.Expect(judged(old, current).Verdict).To(Equal(Regression))
	g.Expect(Judge(Runs{old, old}, Runs{current, current}, criteria).Verdict).To(Equal(Inconclusive))
}

func TestMoreMetricsNeedMoreRepeats(t *testing.T) {
	many := func(r *results.Report, b *results.Benchmark) {
		for i := range 20 {
			r.Benchmarks = append(r.Benchmarks, *b)
			r.Benchmarks[i+1].Nodes = i + 2
		}
	}
	var text strings.Builder
	NewWithT(t).Expect(judged(measured(1, 5, many), measured(2, 5, many)).WriteSummary(&text)).To(Succeed())
	NewWithT(t).Expect(text.String()).To(And(HavePrefix("INCONCLUSIVE"),
		ContainSubstring("with 21 metrics each side needs at least 6 repeats, and has 5")))
}

func TestOnlyCountsAreComparedAcrossMachines(t *testing.T) {
	g := NewWithT(t)
	elsewhere := func(r *results.Report, _ *results.Benchmark) { r.Machine.Cores = 64 }
	counting := func(_ *results.Report, b *results.Benchmark) { b.Metric, b.Unit = "missed", "count" }
	otherWork := func(r *results.Report, _ *results.Benchmark) {
		r.Settings.Bench = &results.BenchSettings{Workload: "abc"}
	}
	g.Expect(judged(measured(1, 6), measured(2, 6, elsewhere))).To(And(HaveField("Verdict", Inconclusive),
		HaveField("Reasons", ContainElement(ContainSubstring("differ in the machine")))))
	g.Expect(ids(judged(measured(0, 6, counting), measured(2, 6, counting, elsewhere)).Regressions)).To(ConsistOf("s/v/nodes=1/missed"))
	g.Expect(judged(measured(0, 6, counting), measured(2, 6, counting, otherWork)).Verdict).To(Equal(Inconclusive))
}

func TestNoRunDiffersFromItself(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := &results.Report{}
		for i := range rapid.IntRange(0, 4).Draw(t, "metrics") {
			r.Benchmarks = append(r.Benchmarks, results.Benchmark{
				Nodes: i, Metric: rapid.String().Draw(t, "name"), Samples: rapid.SliceOf(rapid.Float64Range(-1, 100)).Draw(t, "samples"),
				Repeats: rapid.SliceOf(rapid.IntRange(-1, 3)).Draw(t, "repeats"),
			})
		}
		g, got := NewWithT(t), judged(r, r)
		g.Expect(slices.Concat(got.Regressions, got.Improvements)).To(BeEmpty())
		var text strings.Builder
		g.Expect(got.WriteSummary(&text)).To(Succeed())
		g.Expect(text.String()).NotTo(ContainSubstring("\x1b"))
		g.Expect(json.Marshal(got)).NotTo(BeEmpty())
	})
}
