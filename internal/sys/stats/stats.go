// Package stats is the arithmetic behind rollcall's figures.
package stats

import (
	"math"
	"slices"

	"golang.org/x/perf/benchmath"
)

// Quantile is the sample of that rank, and never a value between two, so a lower bound stays one. There must be a sample.
func Quantile(samples []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return sorted[max(0, int(math.Ceil(q*float64(len(sorted))-1e-9))-1)]
}

// Rank is a quantile with a name.
type Rank struct {
	Name string
	Q    float64
}

// Ranks are those by which a distribution is shown.
func Ranks() []Rank { return []Rank{{"p50", 0.5}, {"p90", 0.9}, {"p99", 0.99}, {"max", 1}} }

// Series is the samples of a metric, as results.Benchmark documents them.
type Series struct {
	Samples []float64
	Repeats []int
	AtLeast []int
}

// PerRepeat has one value for each repeat: its sample, or that quantile of its samples. Only these are independent.
func (s Series) PerRepeat(q float64) []float64 {
	if len(s.Repeats) == 0 {
		return s.Samples
	}
	var values []float64
	left := s.Samples
	for _, n := range s.Repeats {
		n = min(n, len(left))
		if n > 0 {
			values, left = append(values, Quantile(left[:n], q)), left[n:]
		}
	}
	return values
}

// Exceeded reports whether a quantile of the series is only a lower bound.
func (s Series) Exceeded(value float64) bool {
	return slices.ContainsFunc(s.AtLeast, func(i int) bool { return i >= 0 && i < len(s.Samples) && s.Samples[i] <= value })
}

// Median gives the median of independent values, and a 95% interval for it that assumes no distribution. Fewer than
// six values have no such interval, and give their range.
func Median(values []float64) (median, low, high float64) {
	summary := benchmath.AssumeNothing.Summary(benchmath.NewSample(slices.Clone(values), &benchmath.DefaultThresholds), 0.95)
	return summary.Center, max(summary.Lo, slices.Min(values)), min(summary.Hi, slices.Max(values))
}

// Exponent fits y = c·x^k by least squares on the logarithms. It needs positive values at two different x.
func Exponent(xs, ys []float64) (k float64, fitted bool) {
	if len(xs) < 2 || slices.Min(xs) == slices.Max(xs) || min(slices.Min(xs), slices.Min(ys)) <= 0 {
		return 0, false
	}
	var meanX, covariance, variance float64
	for _, x := range xs {
		meanX += math.Log(x) / float64(len(xs))
	}
	for i, x := range xs {
		deviation := math.Log(x) - meanX
		covariance, variance = covariance+deviation*math.Log(ys[i]), variance+deviation*deviation
	}
	return covariance / variance, true
}
