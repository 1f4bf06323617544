package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/results"
)

// setupDifferences describes how two benchmark runs differ apart from their subjects.
type setupDifferences struct {
	// work lists the differences that change what is measured, and speed those that change only how fast it runs.
	work, speed []string
}

func diffSetups(old, current *results.Report) (d setupDifferences) {
	diff := func(into *[]string, name string, before, after any) {
		if before != after {
			oldText, newText := cmp.Or(fmt.Sprint(before), "none"), cmp.Or(fmt.Sprint(after), "none")
			*into = append(*into, fmt.Sprintf("%s (%.60s and %.60s)", name, oldText, newText))
		}
	}
	machine := func(m results.Machine) string {
		return fmt.Sprintf("%d cores, %.0f GiB, %s/%s", m.Cores, float64(m.MemoryBytes)/(1<<30), m.OS, m.Arch)
	}
	a, b := cmp.Or(old.Settings.Bench, &results.BenchSettings{}), cmp.Or(current.Settings.Bench, &results.BenchSettings{})
	diff(&d.work, "--workload", fmt.Sprintf("%.12s", a.Workload), fmt.Sprintf("%.12s", b.Workload))
	diff(&d.work, "--nodes-from", fmt.Sprintf("%.12s", a.NodeMix), fmt.Sprintf("%.12s", b.NodeMix))
	diff(&d.work, "--events", a.Events, b.Events)
	if a.ChurnSeconds > 0 && b.ChurnSeconds > 0 {
		diff(&d.work, "--duration", a.ChurnSeconds, b.ChurnSeconds)
	}
	diff(&d.speed, "the machine", machine(old.Machine), machine(current.Machine))
	diff(&d.speed, "the machine's CPU", old.Machine.CPU, current.Machine.CPU)
	diff(&d.speed, "the cluster", old.Cluster.Kind, current.Cluster.Kind)
	diff(&d.speed, "the API server", old.Cluster.Kubernetes, current.Cluster.Kubernetes)
	diff(&d.speed, "rollcall's version", old.Rollcall, current.Rollcall)
	diff(&d.speed, "--scheduler", a.Scheduler, b.Scheduler)
	diff(&d.speed, "--no-tap", !a.Tap, !b.Tap)
	diff(&d.speed, "--pprof", a.Pprof, b.Pprof)
	diff(&d.speed, "--fleet-shards", a.FleetShards, b.FleetShards)
	diff(&d.speed, "Go's settings", strings.Join(a.Environment, " "), strings.Join(b.Environment, " "))
	diff(&d.speed, "--subject-qps", a.SubjectQPS, b.SubjectQPS)
	return d
}

// ruleOut reports whether the differences make a metric incomparable. At another speed only the counts of what went wrong
// stay comparable: counts of requests and allocations depend on speed too, through batching.
func (d setupDifferences) ruleOut(b *results.Benchmark) bool {
	dependsOnSpeed := b.Unit != stats.Count && b.Unit != stats.Ratio || strings.HasPrefix(b.Metric, "requests") || strings.HasPrefix(b.Metric, "subject_")
	return len(d.work) > 0 || len(d.speed) > 0 && dependsOnSpeed
}

func (d setupDifferences) String() string {
	if len(d.work) > 0 {
		return "the benchmarks can't be compared, since the runs differ in " + strings.Join(d.work, ", ")
	}
	return "times, memory and requests can't be compared, since the runs differ in " + strings.Join(d.speed, ", ")
}

// machineSlowdown returns how many times slower the machine was in the new run while it measured a metric, or 1 if there is no
// significant shift. It uses the CPU time of the simulated kubelets, whose work doesn't depend on the subject's code.
func machineSlowdown(old, current *results.Report, metric *results.Benchmark, tests int) float64 {
	oldCPU, newCPU := fleetCPU(old, metric), fleetCPU(current, metric)
	if oldCPU == nil || newCPU == nil {
		return 1
	}
	if shift := stats.EstimateShift(oldCPU, newCPU, tests); shift.Increased || shift.Decreased {
		return shift.Ratio
	}
	return 1
}

// fleetCPU returns the fleet's CPU time in each repeat of a metric's variant, or nil if the run has no usable samples.
func fleetCPU(run *results.Report, metric *results.Benchmark) []float64 {
	for _, b := range run.Benchmarks {
		sameVariant := b.Scenario == metric.Scenario && b.Variant == metric.Variant && b.Nodes == metric.Nodes
		if b.Metric == "fleet_cpu" && sameVariant && len(b.Samples) > 0 && len(b.Samples) <= maxRepeats && slices.Min(b.Samples) > 0 {
			return b.Samples
		}
	}
	return nil
}

// allowForSlowdown makes a time metric of runs that weren't interleaved Unclear if the machine's speed may have caused or hidden a shift.
func (c *Comparison) allowForSlowdown(m *Metric, metric *results.Benchmark, slowdown, limit float64) {
	if metric.Unit != stats.Seconds || m.Ratio == nil || m.Outcome == TooFewRepeats || 1/limit <= slowdown && slowdown <= limit {
		return
	}
	corrected := *m.Ratio / slowdown
	explained := m.Outcome == Worse && corrected <= limit
	hidden := m.Outcome != Worse && corrected > limit && strings.Contains(metric.Metric, "cpu")
	switch {
	case explained || hidden:
		m.Outcome = Unclear
		c.downgrade(Inconclusive, "in %s/%s the machine's speed changed between the runs: rollcall's own work took %.2f times as long; "+
			"compare the two subjects instead, which interleaves their repeats", metric.Scenario, metric.Variant, slowdown)
	case m.Outcome == Better && corrected >= 1/limit:
		m.Outcome = Unclear
	}
}
