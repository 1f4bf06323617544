package results

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/stats"
)

// FitGrowth fits a power law over the sizes of a sweep to each cost of the subject and of the harness. It leaves out a
// metric that is invalid at any size.
func FitGrowth(all []Benchmark) (fitted []Growth) {
	costs := lists.Filter(all, func(b Benchmark) bool {
		return len(b.Series().PerRepeat(0.5)) > 0 && !b.HigherIsBetter && (!b.Informative || strings.HasPrefix(b.Metric, "harness_"))
	})
	for _, sweep := range lists.GroupBy(costs, func(b Benchmark) [3]string { return [3]string{b.Scenario, b.Variant, b.Metric} }) {
		nodes := lists.Map(sweep, func(b Benchmark) float64 { return float64(b.Nodes) })
		invalid := slices.ContainsFunc(sweep, func(b Benchmark) bool { return len(b.InvalidReasons) > 0 })
		if exponent, ok := stats.FitExponent(nodes, lists.Map(sweep, Benchmark.median)); ok && !invalid {
			b := sweep[0]
			fitted = append(fitted, Growth{Scenario: b.Scenario, Variant: b.Variant, Metric: b.Metric, Exponent: math.Round(exponent*1000) / 1000})
		}
	}
	return fitted
}

// describeGrowth completes a sentence about a cost that grows as that power of the nodes.
func describeGrowth(exponent float64) string {
	words := "grows faster than the cluster"
	switch {
	case exponent < -0.2:
		words = "falls as the cluster grows"
	case exponent < 0.2:
		words = "hardly grows with the cluster"
	case exponent < 0.8:
		words = "grows more slowly than the cluster"
	case exponent < 1.2:
		words = "grows roughly in proportion to the cluster"
	}
	return fmt.Sprintf("%s (exponent %.2f)", words, exponent)
}
