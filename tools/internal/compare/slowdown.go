package compare

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/results"
)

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
