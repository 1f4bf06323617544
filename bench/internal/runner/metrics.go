package runner

import (
	"math"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/results"
)

// absorb adds one repeat of a figure to those of a report.
func absorb(all []results.Benchmark, one results.Benchmark, repeat int) []results.Benchmark {
	at := slices.IndexFunc(all, func(b results.Benchmark) bool {
		return b.Metric == one.Metric && b.Part == one.Part && b.Nodes == one.Nodes && b.Variant == one.Variant && b.Scenario == one.Scenario
	})
	if at < 0 {
		if one.Metric == trial.RequestsByKind {
			one.Samples = append(make([]float64, repeat-1), one.Samples...)
		}
		return append(all, one)
	}
	b := &all[at]
	for _, index := range one.AtLeast {
		b.AtLeast = append(b.AtLeast, len(b.Samples)+index)
	}
	b.FlawedRepeats += one.FlawedRepeats
	b.Samples, b.Repeats = append(b.Samples, one.Samples...), append(b.Repeats, one.Repeats...)
	b.Flaws = slices.Compact(slices.Sorted(slices.Values(slices.Concat(b.Flaws, one.Flaws))))
	if len(b.Samples) > 0 {
		b.Unavailable = ""
	}
	return all
}

// padRequests counts 0 for each kind of request that a trial didn't see, and an earlier repeat did.
func padRequests(all []results.Benchmark, t results.Trial) {
	for i := range all {
		if b := &all[i]; b.Metric == trial.RequestsByKind && b.Scenario == t.Scenario && b.Variant == t.Variant && b.Nodes == t.Nodes && len(b.Samples) < t.Repeat {
			b.Samples = append(b.Samples, 0)
		}
	}
}

func lookUp(figures []results.Benchmark) func(variant, metric string) (float64, bool) {
	return func(variant, metric string) (float64, bool) {
		for _, b := range figures {
			if b.Variant == variant && b.Metric == metric && len(b.Samples) == 1 && len(b.Flaws) == 0 {
				return b.Samples[0], true
			}
		}
		return 0, false
	}
}

// growth fits each cost, and the harness's, to the sizes of a sweep. It leaves out what is flawed at any size.
func growth(all []results.Benchmark) (fitted []results.Growth) {
	type points struct {
		nodes, values []float64
		flawed        bool
	}
	var order []results.Growth
	found := map[results.Growth]*points{}
	for _, b := range all {
		values := stats.Series{Samples: b.Samples, Repeats: b.Repeats}.PerRepeat(0.5)
		if len(values) == 0 || b.HigherIsBetter || b.Informative && !strings.HasPrefix(b.Metric, "harness_") {
			continue
		}
		key := results.Growth{Scenario: b.Scenario, Variant: b.Variant, Metric: b.Metric}
		if found[key] == nil {
			order, found[key] = append(order, key), &points{}
		}
		median, _, _ := stats.Median(values)
		p := found[key]
		p.nodes, p.values, p.flawed = append(p.nodes, float64(b.Nodes)), append(p.values, median), p.flawed || len(b.Flaws) > 0
	}
	for _, g := range order {
		if exponent, ok := stats.Exponent(found[g].nodes, found[g].values); ok && !found[g].flawed {
			g.Exponent = math.Round(exponent*1000) / 1000
			fitted = append(fitted, g)
		}
	}
	return fitted
}
