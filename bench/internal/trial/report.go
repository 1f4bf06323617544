package trial

import (
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/results"
)

// The flaws that aren't invariants.
const (
	stalled     = "stalled"
	missed      = "missed events"
	staleStatus = "stale status"
)

// Sample is one value. Set names the DaemonSet that it is about, if it is about one.
type Sample struct {
	Set   string
	Value float64
	// AtLeast marks what had not ended by then.
	AtLeast bool
}

// Metric names a figure, as results.Benchmark documents it.
type Metric struct {
	Name, Part, Unit            string
	Informative, HigherIsBetter bool
}

// Cost is a metric by which subjects are compared, and of which less is better.
func Cost(name, unit string) Metric { return Metric{Name: name, Unit: unit} }

// Fact is one by which they aren't.
func Fact(name, unit string) Metric { return Metric{Name: name, Unit: unit, Informative: true} }

// Of is the part of a metric that is about one DaemonSet.
func (m Metric) Of(set string) Metric {
	m.Name, m.Part, m.Informative = "daemonset_"+m.Name, set, true
	return m
}

func (t *T) add(m Metric, samples ...Sample) *results.Benchmark {
	b := results.Benchmark{
		Scenario: t.order.Scenario, Variant: t.order.Variant.Name, Nodes: len(t.Fleet), Samples: []float64{},
		Metric: m.Name, Part: m.Part, Unit: m.Unit, Informative: m.Informative, HigherIsBetter: m.HigherIsBetter,
	}
	for i, sample := range samples {
		b.Samples = append(b.Samples, math.Round(sample.Value*1e7)/1e7)
		if sample.AtLeast {
			b.AtLeast = append(b.AtLeast, i)
		}
	}
	t.outcome.Figures = append(t.outcome.Figures, b)
	return &t.outcome.Figures[len(t.outcome.Figures)-1]
}

// Report gives this repeat's value of a metric.
func (t *T) Report(m Metric, value float64) { t.add(m, Sample{Value: value}) }

// Unavailable says why there is none.
func (t *T) Unavailable(m Metric, reason string) { t.add(m).Unavailable = reason }

// bySet calls report for each DaemonSet of the user's that has samples.
func (t *T) bySet(samples []Sample, report func(set string, own []Sample)) {
	if t.order.Cluster.Workload == nil {
		return
	}
	for _, ds := range t.order.Cluster.Workload.Sets {
		if own := slices.DeleteFunc(slices.Clone(samples), func(s Sample) bool { return s.Set != ds.Name }); len(own) > 0 {
			report(ds.Name, own)
		}
	}
}

// Distribution reports a sample for each event or node.
func (t *T) Distribution(m Metric, samples []Sample) {
	if len(samples) == 0 {
		return
	}
	t.add(m, samples...).Repeats = []int{len(samples)}
	t.bySet(samples, func(set string, own []Sample) { t.add(m.Of(set), own...).Repeats = []int{len(own)} })
}

// Fold makes one value of several.
type Fold func([]Sample) Sample

// Sum is a Fold.
func Sum(samples []Sample) (sum Sample) {
	for _, s := range samples {
		sum.Value, sum.AtLeast = sum.Value+s.Value, sum.AtLeast || s.AtLeast
	}
	return sum
}

// Mean is a Fold.
func Mean(samples []Sample) Sample {
	sum := Sum(samples)
	sum.Value /= float64(max(1, len(samples)))
	return sum
}

// Most is a Fold.
func Most(samples []Sample) (most Sample) {
	for _, s := range samples {
		most.Value, most.AtLeast = max(most.Value, s.Value), most.AtLeast || s.AtLeast
	}
	return most
}

// Folded reports one value for all samples, and one for each DaemonSet of the user's. It returns the first.
func (t *T) Folded(m Metric, fold Fold, samples []Sample) float64 {
	t.Overall(m, fold, samples)
	t.Parts(m, fold, samples)
	return fold(samples).Value
}

// Overall reports one value for all samples.
func (t *T) Overall(m Metric, fold Fold, samples []Sample) { t.add(m, fold(samples)) }

// Parts reports one value for each DaemonSet of the user's.
func (t *T) Parts(m Metric, fold Fold, samples []Sample) {
	t.bySet(samples, func(set string, own []Sample) { t.add(m.Of(set), fold(own)) })
}

// EachSet takes a sample of each of the DaemonSets that wants a node or has a pod.
func (t *T) EachSet(sets []*appsv1.DaemonSet, take func(*census.Set) Sample) (samples []Sample) {
	t.Look(func(c *census.Census) {
		for _, ds := range sets {
			if slices.ContainsFunc(t.Fleet, func(node *corev1.Node) bool { return node != nil && len(c.Sets[ds.Name].On(node.Name).Ever) > 0 }) || c.Sets[ds.Name].Wanted > 0 {
				sample := take(c.Sets[ds.Name])
				sample.Set = ds.Name
				samples = append(samples, sample)
			}
		}
	})
	return samples
}

// EachPod takes a sample of each pod of the DaemonSets, those that are gone too, in the order of the nodes.
func (t *T) EachPod(sets []*appsv1.DaemonSet, take func(*census.Pod) (value float64, counts bool)) (samples []Sample) {
	t.Look(func(c *census.Census) {
		for _, ds := range sets {
			for _, node := range t.Fleet {
				for _, pod := range c.Sets[ds.Name].On(node.Name).Ever {
					if value, counts := take(pod); counts {
						samples = append(samples, Sample{Set: ds.Name, Value: value})
					}
				}
			}
		}
	})
	return samples
}

// One is 1 for true, to count with.
func One(is bool) float64 {
	if is {
		return 1
	}
	return 0
}

// Missed reports the events that were never answered.
func (t *T) Missed(samples []Sample) {
	if t.Folded(Cost("missed", stats.Count), Sum, samples) > 0 {
		t.Flaw(missed)
	}
}

// Stalled says that the DaemonSets never came to rest.
func (t *T) Stalled() { t.Flaw(stalled) }

// Flaw marks every figure of the trial.
func (t *T) Flaw(name string) {
	if !slices.Contains(t.flaws, name) {
		t.flaws = append(t.flaws, name)
	}
}

// Warn qualifies them.
func (t *T) Warn(text string) {
	if !slices.Contains(t.outcome.Warnings, text) {
		t.outcome.Warnings = append(t.outcome.Warnings, text)
	}
}

// Chart keeps the course of a rollout.
func (t *T) Chart(rollout results.Rollout) { t.outcome.Rollouts = append(t.outcome.Rollouts, rollout) }
