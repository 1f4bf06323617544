package compare

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/bench"
	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/results"
)

// simulation stands in for the benchmarks of a comparison. Each variant has a steady metric and three noisy ones, and a trial takes 5 s.
type simulation struct {
	variants int
	// steady and noisy multiply the new side's metrics of that kind in the last variant.
	steady, noisy float64
	threshold     float64
	budget        time.Duration
}

// run returns the comparison, the repeats of each variant, and the time that they took.
func (s simulation) run(seed uint64) (_ *Comparison, repeats map[string]int, took time.Duration) {
	random, criteria := rand.New(rand.NewPCG(seed, 0)), everything
	criteria.Interleaved, criteria.Planned, criteria.Budget, criteria.Threshold = true, true, s.budget, s.threshold
	p := newPlanner(criteria)
	settings, repeats := &results.BenchSettings{}, map[string]int{}
	reports := []*results.Report{{Settings: results.Settings{Bench: settings}}, {Settings: results.Settings{Bench: settings}}}
	var all []bench.Case
	for i := range s.variants {
		all = append(all, bench.Case{Scenario: "s", Variant: fmt.Sprint(i), Estimate: 5 * time.Second})
		settings.Variants = append(settings.Variants, fmt.Sprint("s/", i))
	}
	measure := func(c bench.Case, report *results.Report) {
		took += 5 * time.Second
		report.Seconds = took.Seconds()
		report.Trials = append(report.Trials, results.Trial{Scenario: c.Scenario, Variant: c.Variant, Seconds: 5})
		for metric, unit := range []string{stats.Count, stats.Seconds, stats.Seconds, stats.Seconds} {
			factor, noise := s.noisy, 0.12
			if unit == stats.Count {
				factor, noise = s.steady, 0.01
			}
			if report == reports[0] || c != all[len(all)-1] {
				factor = 1
			}
			name := fmt.Sprint("metric", metric)
			at := slices.IndexFunc(report.Benchmarks, func(b results.Benchmark) bool { return b.Variant == c.Variant && b.Metric == name })
			if at < 0 {
				at = len(report.Benchmarks)
				report.Benchmarks = append(report.Benchmarks, results.Benchmark{Scenario: c.Scenario, Variant: c.Variant, Metric: name, Unit: unit})
			}
			report.Benchmarks[at].Samples = append(report.Benchmarks[at].Samples, factor*math.Exp(noise*random.NormFloat64()))
		}
	}
	for next, n := p.next(all, reports); len(next) > 0; next, n = p.next(all, reports) {
		for _, c := range slices.Repeat(next, n) {
			repeats[c.Variant]++
			measure(c, reports[0])
			measure(c, reports[1])
		}
	}
	return Judge(Runs{Bench: reports[0]}, Runs{Bench: reports[1]}, criteria), repeats, took
}

// count returns how many of 200 runs have a result.
func (s simulation) count(has func(*Comparison) bool) (n int) {
	for seed := range uint64(200) {
		if c, _, _ := s.run(seed); has(c) {
			n++
		}
	}
	return n
}

func TestAPlanTellsAChangeFromNoise(t *testing.T) {
	g := NewWithT(t)
	regression := func(c *Comparison) bool { return c.Verdict == Regression }
	g.Expect(simulation{1, 1, 1, 5, 0}.count(func(c *Comparison) bool { return c.Verdict != NoRegression })).To(BeNumerically("<=", 2))
	g.Expect(simulation{1, 1.1, 1.1, 5, 0}.count(regression)).To(Equal(200))
	g.Expect(simulation{1, 1, 1.25, 10, 0}.count(regression)).To(BeNumerically(">=", 190), "a change in the noisy metrics alone")
	g.Expect(simulation{1, 1, 0.75, 10, 0}.count(func(c *Comparison) bool { return len(c.Improvements) > 0 })).To(BeNumerically(">=", 190))
}

func TestABudgetGoesToTheVariantThatChanged(t *testing.T) {
	g := NewWithT(t)
	c, repeats, _ := simulation{30, 1.15, 1, 10, 15 * time.Minute}.run(1)
	g.Expect(ids(c.Regressions)).To(ConsistOf("s/29/nodes=0/metric0"))
	g.Expect(repeats).To(HaveLen(30))
	g.Expect(c.LeftOut).To(And(Not(BeEmpty()), HaveEach(HaveField("Repeats", BeNumerically("<", repeats["29"])))))
	g.Expect(c.headline()).To(HaveSuffix("%d variants left out", len(c.LeftOut)))
}

func TestABudgetThatEndsOnASuspicionGivesNoPass(t *testing.T) {
	c, _, _ := simulation{2, 2, 1, 10, time.Minute}.run(1)
	NewWithT(t).Expect(c).To(And(HaveField("Verdict", Inconclusive), HaveField("Reasons", ContainElement(ContainSubstring("looked worse in s/1")))))
}

func TestAPlanKeepsToItsBudgetAndAccountsForEveryVariant(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		factor := rapid.SampledFrom([]float64{0.5, 1, 1.2})
		s := simulation{
			rapid.IntRange(1, 6).Draw(t, "variants"), factor.Draw(t, "steady"), factor.Draw(t, "noisy"), 10,
			time.Duration(rapid.IntRange(1, 600).Draw(t, "budget")) * time.Second,
		}
		c, _, took := s.run(rapid.Uint64().Draw(t, "seed"))
		g := NewWithT(t)
		g.Expect(took).To(BeNumerically("<=", s.budget))
		g.Expect(len(c.Metrics)/4 + len(c.LeftOut)).To(Equal(s.variants))
		g.Expect(c.Metrics).NotTo(ContainElement(HaveField("Outcome", TooFewRepeats)))
		g.Expect(len(c.Metrics) > 0 || c.Verdict == Inconclusive).To(BeTrue())
	})
}
