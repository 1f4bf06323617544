// Package stats summarizes and compares the measurements of benchmarks. No test or interval in it assumes a distribution.
package stats

import (
	"math"
	"slices"

	"golang.org/x/perf/benchmath"
)

// Quantile returns the q-quantile of samples, which must not be empty, by the nearest-rank method. It never interpolates, so a
// quantile of lower bounds is itself a lower bound. The cost is coarseness: with fewer than 100 samples, p99 is the maximum.
func Quantile(samples []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return sorted[max(0, int(math.Ceil(q*float64(len(sorted))-1e-9))-1)]
}

// Percentile is a quantile with the name under which it is displayed.
type Percentile struct {
	Name string
	Q    float64
}

// Percentiles returns the quantiles by which a distribution is displayed, in ascending order.
func Percentiles() []Percentile {
	return []Percentile{{"p50", 0.5}, {"p90", 0.9}, {"p99", 0.99}, {"max", 1}}
}

// Series is the samples of one metric, over all repeats of a benchmark.
type Series struct {
	Samples []float64
	// Repeats is the number of consecutive samples in each repeat. If it is empty, each sample is a repeat.
	Repeats []int
	// AtLeast is the indexes of the samples that are only lower bounds, because the measurement timed out.
	AtLeast []int
}

// PerRepeat returns the q-quantile of each repeat's samples. Samples within a repeat are not independent, so tests and intervals
// must use these values. The cost is that more samples in a repeat don't make an interval possible; only more repeats do.
func (s Series) PerRepeat(q float64) (values []float64) {
	if len(s.Repeats) == 0 {
		return s.Samples
	}
	left := s.Samples
	for _, n := range s.Repeats {
		n = min(n, len(left))
		if n > 0 {
			values = append(values, Quantile(left[:n], q))
			left = left[n:]
		}
	}
	return values
}

// IsLowerBound reports whether value, a quantile of the series, is only a lower bound because a timed-out sample is at or below it.
func (s Series) IsLowerBound(value float64) bool {
	return slices.ContainsFunc(s.AtLeast, func(i int) bool { return i >= 0 && i < len(s.Samples) && s.Samples[i] <= value })
}

// Median returns the median of values and its 95% confidence interval. It assumes that the values are independent, but not that
// they follow any distribution. The cost is that it needs six values; for fewer it returns their range, at lower confidence.
func Median(values []float64) (median, low, high float64) {
	summary := benchmath.AssumeNothing.Summary(benchmath.NewSample(slices.Clone(values), &benchmath.DefaultThresholds), 0.95)
	return summary.Center, max(summary.Lo, slices.Min(values)), min(summary.Hi, slices.Max(values))
}

// FitExponent fits y = c·x^k by least squares on the logarithms. It assumes a power law and doesn't check the fit, so a fixed
// overhead in y biases k towards 0. fitted is false unless all values are positive and there are two different x.
func FitExponent(xs, ys []float64) (k float64, fitted bool) {
	if len(xs) < 2 || slices.Min(xs) == slices.Max(xs) || min(slices.Min(xs), slices.Min(ys)) <= 0 {
		return 0, false
	}
	var meanX, covariance, variance float64
	for _, x := range xs {
		meanX += math.Log(x) / float64(len(xs))
	}
	for i, x := range xs {
		deviation := math.Log(x) - meanX
		covariance += deviation * math.Log(ys[i])
		variance += deviation * deviation
	}
	return covariance / variance, true
}
