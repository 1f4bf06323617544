package runner

import (
	"slices"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/results"
)

// addRepeat adds one repeat of a metric to the metrics of a report.
func addRepeat(all []results.Benchmark, metric results.Benchmark, repeat int) []results.Benchmark {
	at := slices.IndexFunc(all, func(b results.Benchmark) bool {
		return b.Metric == metric.Metric && b.Part == metric.Part && b.Nodes == metric.Nodes && b.Variant == metric.Variant && b.Scenario == metric.Scenario
	})
	if at < 0 {
		if metric.Metric == trial.RequestsByKind {
			metric.Samples = append(make([]float64, repeat-1), metric.Samples...)
		}
		return append(all, metric)
	}
	b := &all[at]
	for _, index := range metric.AtLeast {
		b.AtLeast = append(b.AtLeast, len(b.Samples)+index)
	}
	b.Floor = max(b.Floor, metric.Floor)
	b.InvalidRepeats += metric.InvalidRepeats
	b.Samples = append(b.Samples, metric.Samples...)
	b.Repeats = append(b.Repeats, metric.Repeats...)
	b.InvalidReasons = lists.SortedUnion(b.InvalidReasons, metric.InvalidReasons)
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

// lookUp returns a function that finds the one valid sample of a variant's metric.
func lookUp(metrics []results.Benchmark) func(variant, metric string) (float64, bool) {
	return func(variant, metric string) (float64, bool) {
		for _, b := range metrics {
			if b.Variant == variant && b.Metric == metric && len(b.Samples) == 1 && len(b.InvalidReasons) == 0 {
				return b.Samples[0], true
			}
		}
		return 0, false
	}
}
