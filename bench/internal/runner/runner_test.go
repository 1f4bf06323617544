package runner

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/cluster"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
)

func TestWhichVariantsRun(t *testing.T) {
	deriveNothing := func(func(variant, metric string) (float64, bool)) []results.Benchmark { return nil }
	catalogue := []trial.Scenario{
		{Name: "converge", Variants: []trial.Variant{{Name: "plain"}}},
		{Name: "rollout", Variants: []trial.Variant{{Name: "surge", BuiltIn: true}, {Name: "skew"}, {Name: "workload", ForWorkload: true}}},
		{Name: "peer", OnlyIfNamed: true, Derive: deriveNothing, Variants: []trial.Variant{{Name: "kwok"}}},
		{Name: "churn", OnlyIfNamed: true, Variants: []trial.Variant{{Name: "long", Timed: true}, {Name: "own", BuiltIn: true}}},
	}
	for _, c := range []struct {
		options Options
		// want is the variants, or a part of the refusal.
		want string
	}{
		{Options{}, "converge/plain rollout/surge rollout/skew"},
		{Options{Scenarios: []string{"all", "peer"}}, "converge/plain rollout/surge rollout/skew peer/kwok"},
		{Options{Scenarios: []string{"rollout/skew"}}, "rollout/skew"},
		{Options{Scenarios: []string{"rollout"}, Workload: "file"}, "rollout/skew rollout/workload"},
		{Options{Scenarios: []string{"rollout/surge"}, Workload: "file"}, "rollout/workload"},
		{Options{Scenarios: []string{"rollout/workload"}}, "needs --workload"},
		{Options{Scenarios: []string{"churn"}, Workload: "file", NoTap: true, Duration: time.Minute}, "churn/long"},
		{Options{Scenarios: []string{"churn/own"}, Workload: "file"}, "takes no --workload"},
		{Options{Duration: time.Minute}, "--duration is for the scenario churn"},
		{Options{Scenarios: []string{"rolout"}}, `no scenario or variant "rolout"`},
		{Options{Scenarios: []string{"peer"}, NoTap: true}, "takes no --cluster, --scheduler or --no-tap"},
	} {
		selected, err := c.options.selectScenarios(catalogue)
		var names []string
		for _, s := range selected {
			for _, v := range s.Variants {
				names = append(names, s.Name+"/"+v.Name)
			}
		}
		if got := strings.Join(names, " "); got != c.want && (!usage.Is(err) || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%+v gives %q, %v; want %q", c.options, got, err, c.want)
		}
	}
}

func TestOptionsThatTheClusterCannotHonourAreRefused(t *testing.T) {
	on := func(clusterType cluster.Type) testenv.Target {
		return testenv.Target{Cluster: cluster.Options{Type: clusterType}}
	}
	for name, c := range map[string]struct {
		options Options
		sides   int
		valid   bool
	}{
		"the defaults":                       {Options{}, 2, true},
		"two sides on an existing cluster":   {Options{Target: on(cluster.Existing)}, 2, false},
		"shards with no kubelet":             {Options{FleetShards: 2}, 1, false},
		"shards on kind":                     {Options{Target: on(cluster.Kind), FleetShards: 2}, 1, true},
		"an image that kind would not use":   {Options{Target: on(cluster.Kind), FleetShards: 2, FleetImage: "fleet"}, 1, false},
		"shards with an image to pull":       {Options{Target: on(cluster.Existing), FleetShards: 2, FleetImage: "fleet"}, 1, true},
		"shards with no image to pull":       {Options{Target: on(cluster.Existing), FleetShards: 2}, 1, false},
		"tuning someone else's controller":   {Options{Target: on(cluster.Existing), SubjectQPS: 50}, 1, false},
		"the most nodes":                     {Options{Nodes: []int{100_000}}, 1, true},
		"too many nodes, and not given last": {Options{Nodes: []int{100_001, 5}}, 1, false},
	} {
		if err := c.options.withDefaults().validate(c.sides); (err == nil) != c.valid {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestRepeatsOfAMetricAreJoined(t *testing.T) {
	all := addRepeat(nil, results.Benchmark{Metric: "wall", Unavailable: "never answered"}, 1)
	all = addRepeat(all, results.Benchmark{Metric: "wall", Samples: []float64{1, 2}}, 2)
	all = addRepeat(all, results.Benchmark{Metric: "wall", Samples: []float64{9}, AtLeast: []int{0}, InvalidReasons: []string{"stalled"}, InvalidRepeats: 1}, 3)
	NewWithT(t).Expect(all).To(Equal([]results.Benchmark{
		{Metric: "wall", Samples: []float64{1, 2, 9}, AtLeast: []int{2}, InvalidReasons: []string{"stalled"}, InvalidRepeats: 1},
	}))
}

func TestAKindOfRequestCountsZeroInTheRepeatsWithoutIt(t *testing.T) {
	all := addRepeat(nil, results.Benchmark{Metric: trial.RequestsByKind, Part: "patch pods", Samples: []float64{7}}, 2)
	padRequests(all, results.Trial{Repeat: 3})
	NewWithT(t).Expect(all[0].Samples).To(Equal([]float64{0, 7, 0}))
}

func TestGrowthIsFittedOnlyToValidCosts(t *testing.T) {
	var all []results.Benchmark
	for _, nodes := range []int{100, 200, 400} {
		square := []float64{float64(nodes * nodes)}
		invalid := results.Benchmark{Metric: "invalid at one size", Nodes: nodes, Samples: square}
		if nodes == 200 {
			invalid.InvalidReasons = []string{"stalled"}
		}
		all = append(all, invalid,
			results.Benchmark{Metric: "cpu", Nodes: nodes, Samples: square},
			results.Benchmark{Metric: "rate", Nodes: nodes, Samples: square, HigherIsBetter: true},
			results.Benchmark{Metric: "info", Nodes: nodes, Samples: square, Informative: true})
	}
	NewWithT(t).Expect(results.FitGrowth(all)).To(Equal([]results.Growth{{Metric: "cpu", Exponent: 2}}))
}

func TestTheTimeLeftIsShownOnlyWhileItsEstimateHolds(t *testing.T) {
	g, s, c := NewWithT(t), &status{}, Case{Estimate: time.Hour}
	s.expect([]Case{c}, 2)
	s.beginTrial(c)
	g.Expect(s.reading().Remaining).To(BeZero(), "no trial has shown how good the estimates are")
	s.began = s.began.Add(-2 * time.Hour)
	s.endTrial()
	s.beginTrial(c)
	g.Expect(s.reading().Remaining).To(BeNumerically("~", 2*time.Hour, time.Minute))
	s.began = s.began.Add(-4 * time.Hour)
	g.Expect(s.reading().Remaining).To(BeZero())
}

func TestAQuickVariantSaysNothingAboutTheTimeLeftForASlowOne(t *testing.T) {
	g, s := NewWithT(t), &status{}
	quick, slow := Case{Variant: "quick", Estimate: time.Hour}, Case{Variant: "slow", Estimate: time.Hour}
	finish := func(took time.Duration) {
		s.began = s.began.Add(-took)
		s.endTrial()
	}
	s.expect([]Case{quick, slow}, 3)
	for range 3 {
		s.beginTrial(quick)
		finish(30 * time.Minute)
	}
	s.beginTrial(slow)
	g.Expect(s.reading().Remaining).To(BeZero())
	finish(2 * time.Hour)
	s.beginTrial(slow)
	g.Expect(s.reading().Remaining).To(BeNumerically("~", 4*time.Hour, time.Minute))
}
