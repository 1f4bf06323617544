package trial

import (
	"maps"
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/proc/meter"
	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/results"
)

// The reasons for MarkInvalid, other than a broken invariant. Reports store these texts.
const (
	// Stalled means that the DaemonSets never settled.
	Stalled      = "stalled"
	missedEvents = "missed events"
	staleStatus  = "stale status"
	neverIdle    = "never rests"
)

// Metric describes a reported value. results.Benchmark documents the fields. Cost and Info build the usual kinds.
type Metric struct {
	Name, Unit                  string
	Informative, HigherIsBetter bool
	part                        string
	floor                       float64
}

// Cost returns a metric by which subjects are compared, and of which less is better. The units are in package stats.
func Cost(name, unit string) Metric { return Metric{Name: name, Unit: unit} }

// Info returns a metric that compare ignores.
func Info(name, unit string) Metric { return Metric{Name: name, Unit: unit, Informative: true} }

// Sample is one value of a metric.
type Sample struct {
	// DaemonSet names the DaemonSet that the sample belongs to, if any.
	DaemonSet string
	Value     float64
	// AtLeast marks a lower bound: what was timed had not ended.
	AtLeast bool
}

// Sum adds samples up. The result is a lower bound if any sample is.
func Sum(samples []Sample) (sum Sample) {
	for _, s := range samples {
		sum = Sample{Value: sum.Value + s.Value, AtLeast: sum.AtLeast || s.AtLeast}
	}
	return sum
}

// Mean averages samples. The result is a lower bound if any sample is.
func Mean(samples []Sample) Sample {
	mean := Sum(samples)
	mean.Value /= float64(max(1, len(samples)))
	return mean
}

// Max returns the largest value, but at least 0. The result is a lower bound if any sample is.
func Max(samples []Sample) (largest Sample) {
	for _, s := range samples {
		largest = Sample{Value: max(largest.Value, s.Value), AtLeast: largest.AtLeast || s.AtLeast}
	}
	return largest
}

// OneIf returns 1 for true and 0 for false, for counting with Sum.
func OneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// SampleDaemonSets takes a sample of each DaemonSet that has an eligible node, or has had a pod.
func (t *T) SampleDaemonSets(daemonSets []*appsv1.DaemonSet, take func(*census.DaemonSetState) Sample) (samples []Sample) {
	nodes := t.existingNodes()
	t.WithCensus(func(c *census.Census) {
		for _, ds := range daemonSets {
			counted := c.DaemonSets[ds.Name]
			if counted.Desired > 0 || slices.ContainsFunc(nodes, func(node *corev1.Node) bool { return len(counted.OnNode(node.Name).AllPods) > 0 }) {
				sample := take(counted)
				sample.DaemonSet = ds.Name
				samples = append(samples, sample)
			}
		}
	})
	return samples
}

// SamplePods takes a sample of each pod that the DaemonSets have ever had, in the order of Nodes.
func (t *T) SamplePods(daemonSets []*appsv1.DaemonSet, take func(*census.Pod) (value float64, include bool)) (samples []Sample) {
	nodes := t.existingNodes()
	t.WithCensus(func(c *census.Census) {
		for _, ds := range daemonSets {
			for _, node := range nodes {
				for _, pod := range c.DaemonSets[ds.Name].OnNode(node.Name).AllPods {
					if value, include := take(pod); include {
						samples = append(samples, Sample{DaemonSet: ds.Name, Value: value})
					}
				}
			}
		}
	})
	return samples
}

func (t *T) add(m Metric, samples ...Sample) *results.Benchmark {
	b := results.Benchmark{
		Scenario: t.params.Scenario, Variant: t.params.Variant.Name, Nodes: len(t.Nodes), Samples: []float64{},
		Metric: m.Name, Part: m.part, Unit: m.Unit, Informative: m.Informative, HigherIsBetter: m.HigherIsBetter,
		Floor: m.floor, Method: t.params.Variant.Method,
	}
	for i, sample := range samples {
		b.Samples = append(b.Samples, math.Round(sample.Value*1e7)/1e7)
		if sample.AtLeast {
			b.AtLeast = append(b.AtLeast, i)
		}
	}
	t.outcome.Benchmarks = append(t.outcome.Benchmarks, b)
	return &t.outcome.Benchmarks[len(t.outcome.Benchmarks)-1]
}

// Report reports a single value of a metric.
func (t *T) Report(m Metric, value float64) { t.add(m, Sample{Value: value}) }

func (t *T) reportIf(available bool, m Metric, value float64, whyUnavailable string) {
	if available {
		t.Report(m, value)
	} else {
		t.add(m).Unavailable = whyUnavailable
	}
}

// ReportCPU reports a value that is derived from the subject's CPU usage, or that it is unavailable if the usage is unknown.
func (t *T) ReportCPU(m Metric, usage CPUUsage, value float64) {
	t.reportIf(usage.Known, m, value, "the subject's process is not on this machine")
}

func (t *T) reportParts(m Metric, values map[string]float64) {
	for _, m.part = range slices.Sorted(maps.Keys(values)) {
		t.Report(m, values[m.part])
	}
}

// ReportDistribution reports all samples, such as one for each event or node, so that the report can give percentiles.
func (t *T) ReportDistribution(m Metric, samples []Sample) {
	report := func(m Metric, samples []Sample) { t.add(m, samples...).Repeats = []int{len(samples)} }
	if len(samples) > 0 {
		report(m, samples)
		t.forUserDaemonSets(m, samples, report)
	}
}

// ReportAggregate reports the Sum, Mean or Max of the samples. It also calls ReportPerDaemonSet.
func (t *T) ReportAggregate(m Metric, aggregate func([]Sample) Sample, samples []Sample) {
	t.add(m, aggregate(samples))
	t.ReportPerDaemonSet(m, aggregate, samples)
}

// ReportPerDaemonSet reports the Sum, Mean or Max of each DaemonSet's samples as daemonset_METRIC, if the workload is the user's.
func (t *T) ReportPerDaemonSet(m Metric, aggregate func([]Sample) Sample, samples []Sample) {
	t.forUserDaemonSets(m, samples, func(m Metric, samples []Sample) { t.add(m, aggregate(samples)) })
}

func (t *T) forUserDaemonSets(m Metric, samples []Sample, report func(Metric, []Sample)) {
	m.Name = "daemonset_" + m.Name
	m.Informative = true
	for _, ds := range t.params.Miniature.DaemonSets {
		m.part = ds.Name
		matching := lists.Filter(samples, func(s Sample) bool { return s.DaemonSet == ds.Name })
		if t.HasUserWorkload() && len(matching) > 0 {
			report(m, matching)
		}
	}
}

// ReportMissed reports how many latencies are lower bounds, because the subject didn't respond in time. Any makes the trial invalid.
func (t *T) ReportMissed(latencies []Sample) {
	misses := lists.Map(latencies, func(s Sample) Sample { return Sample{DaemonSet: s.DaemonSet, Value: OneIf(s.AtLeast)} })
	t.ReportAggregate(Cost("missed", stats.Count), Sum, misses)
	if Sum(misses).Value > 0 {
		t.MarkInvalid(missedEvents)
	}
}

// ReportRollout adds the timeline of a rollout, which the report's page draws as a chart.
func (t *T) ReportRollout(r results.Rollout) { t.outcome.Rollouts = append(t.outcome.Rollouts, r) }

// MarkInvalid marks every metric of the trial as invalid, because the subject left work undone. An invalid metric is never a gain.
func (t *T) MarkInvalid(reason string) {
	t.invalidReasons = lists.AppendUnique(t.invalidReasons, reason)
}

// Warn adds a warning to the trial's results. It doesn't make them invalid.
func (t *T) Warn(text string) { t.outcome.Warnings = lists.AppendUnique(t.outcome.Warnings, text) }

// finishReport adds the last metrics, and copies the reasons for an invalid trial into every metric.
func (t *T) finishReport(brokenInvariants []string) {
	if len(t.outcome.Benchmarks) > 0 {
		t.Report(Cost("invariants_broken", stats.Count), float64(len(brokenInvariants)))
		t.Report(Info("harness_memory", stats.Bytes), float64(meter.PeakRSS()+t.fleetMemory))
	}
	t.invalidReasons = lists.AppendUnique(t.invalidReasons, brokenInvariants...)
	for i := range t.outcome.Benchmarks {
		t.outcome.Benchmarks[i].InvalidReasons, t.outcome.Benchmarks[i].InvalidRepeats = t.invalidReasons, min(1, len(t.invalidReasons))
	}
}
