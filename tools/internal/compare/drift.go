package compare

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/results"
)

// paceOf is how many times slower the machine was in the new run, while it measured a figure. It goes by the CPU time
// of the simulated kubelets, whose work doesn't depend on the subject's code, and is 1 unless that has shifted significantly.
func paceOf(old, current *results.Report, figure *results.Benchmark, tests int) float64 {
	yardstick := func(r *results.Report) []float64 {
		i := slices.IndexFunc(r.Benchmarks, func(b results.Benchmark) bool {
			return b.Metric == "fleet_cpu" && b.Scenario == figure.Scenario && b.Variant == figure.Variant && b.Nodes == figure.Nodes
		})
		if i < 0 || len(r.Benchmarks[i].Samples) == 0 || len(r.Benchmarks[i].Samples) > maxRepeats || slices.Min(r.Benchmarks[i].Samples) <= 0 {
			return nil
		}
		return r.Benchmarks[i].Samples
	}
	was, now := yardstick(old), yardstick(current)
	if was == nil || now == nil {
		return 1
	}
	if shift := stats.ShiftOf(was, now, tests); shift.Up || shift.Down {
		return shift.Ratio
	}
	return 1
}

// allowForPace is for runs that were not measured in turns. It withdraws a finding that the machine's pace could have
// brought about, or hidden.
func (c *Comparison) allowForPace(m *Metric, figure *results.Benchmark, pace float64) {
	limit := 1 + c.Threshold/100
	if figure.Unit != stats.Seconds || m.Ratio == nil || 1/limit <= pace && pace <= limit {
		return
	}
	atEqualPace := *m.Ratio / pace
	explained := m.Finding == Worse && atEqualPace <= limit
	hidden := m.Finding != Worse && atEqualPace > limit && strings.Contains(figure.Metric, "cpu")
	switch {
	case m.Finding == TooFew:
	case explained || hidden:
		m.Finding = Unclear
		c.doubt(Inconclusive, "in %s/%s the machine changed its pace between the runs: rollcall's own work took %.2f times as long; "+
			"compare the two subjects instead, which are then measured in turns", figure.Scenario, figure.Variant, pace)
	case m.Finding == Better && atEqualPace >= 1/limit:
		m.Finding = Unclear
	}
}
