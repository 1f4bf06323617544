package stats

import (
	"math"
	"slices"
	"sort"
)

// alpha bounds the probability that noise alone makes any metric of a comparison look worse. The same bound applies to looking
// better, so all intervals of a comparison hold together with 95% confidence.
const alpha = 0.025

// Shift is an estimate of the factor by which a metric changed between two samples.
type Shift struct {
	// Ratio is the median of the ratios of each current value to each old value. A ratio to 0 is infinite.
	Ratio float64
	// Low and High are the confidence interval of Ratio.
	Low, High float64
	// Increased and Decreased report a significant change. With tied values, that is possible though the interval includes 1.
	Increased, Decreased bool
	// HasInterval is false if the samples are too small for any interval. Low and High are then 0 and infinity.
	HasInterval bool
}

// EstimateShift compares two samples with the Hodges-Lehmann estimator, and an interval that inverts the Mann-Whitney U test. It
// assumes that the values are independent and not negative, but not that they follow any distribution, so one outlier can't
// decide the result. The cost is that small samples give no interval at all (see MinSampleSize). tests is the number of metrics
// that are compared together; the Bonferroni correction divides alpha among them, so each further metric widens the interval.
func EstimateShift(old, current []float64, tests int) Shift {
	var ratios []float64
	for _, a := range old {
		for _, b := range current {
			if a == b {
				ratios = append(ratios, 1)
			} else {
				ratios = append(ratios, b/a)
			}
		}
	}
	slices.Sort(ratios)
	n := len(ratios)
	shift := Shift{Ratio: ratios[n/2], High: math.Inf(1)}
	if mean := math.Sqrt(ratios[(n-1)/2] * ratios[n/2]); !math.IsNaN(mean) {
		shift.Ratio = mean
	}
	p := alpha / float64(max(1, tests))
	if k := criticalU(len(old), len(current), p); k >= 0 {
		shift.Low, shift.High, shift.HasInterval = ratios[k], ratios[n-1-k], true
		shift.Increased = shift.Low > 1 || tiedPValue(old, current) <= p
		shift.Decreased = shift.High < 1 || tiedPValue(current, old) <= p
	}
	return shift
}

// tiedPValue returns the exact one-sided p-value of the rank-sum test that high is greater than low. It is for counts, which are
// mostly tied. Its time grows with the fourth power of the sample size, so it returns 1 for over 100 values, and for no ties.
func tiedPValue(low, high []float64) float64 {
	all := slices.Sorted(slices.Values(slices.Concat(low, high)))
	if len(all) > 100 || len(slices.Compact(slices.Clone(all))) == len(all) {
		return 1
	}
	// Tied values share the mean of their ranks, which is an integer when doubled.
	rank := func(value float64) int {
		first, _ := slices.BinarySearch(all, value)
		return first + sort.Search(len(all), func(i int) bool { return all[i] > value })
	}
	ways := make([][]float64, len(high)+1) // ways[k][sum] counts the subsets of k values with that sum of ranks.
	for chosen := range ways {
		ways[chosen] = make([]float64, 2*len(all)*len(high)+1)
	}
	ways[0][0] = 1
	for _, value := range all {
		r := rank(value)
		for chosen := len(high); chosen > 0; chosen-- {
			for sum := r; sum < len(ways[chosen]); sum++ {
				ways[chosen][sum] += ways[chosen-1][sum-r]
			}
		}
	}
	observed, atLeastObserved, total := 0, 0.0, 0.0
	for _, value := range high {
		observed += rank(value)
	}
	for sum, n := range ways[len(high)] {
		total += n
		if sum >= observed {
			atLeastObserved += n
		}
	}
	return atLeastObserved / total
}

// criticalU returns the largest u such that P(U ≤ u) ≤ p for two samples of sizes m and n from one distribution, or -1 if there
// is none. It assumes no ties. It is exact for small samples, and uses the normal approximation for large ones.
func criticalU(m, n int, p float64) int {
	if m*n > 2500 && min(m, n) >= 20 {
		z := math.Sqrt2 * math.Erfinv(2*p-1)
		return max(-1, int(math.Floor(float64(m*n)/2+z*math.Sqrt(float64(m*n*(m+n+1))/12)-0.5)))
	}
	// The coefficients of a Gaussian binomial count the orderings with each U. The loop multiplies in one factor at a time.
	m, n = min(m, n), max(m, n)
	probability := make([]float64, m*n/2+1)
	probability[0] = 1
	for i := 1; i <= m; i++ {
		for u := len(probability) - 1; u >= n+i; u-- {
			probability[u] -= probability[u-n-i]
		}
		for u := i; u < len(probability); u++ {
			probability[u] += probability[u-i]
		}
		for u := range probability {
			probability[u] *= float64(i) / float64(n+i)
		}
	}
	sum := 0.0
	for u, c := range probability {
		sum += c
		if sum > p*(1+1e-9) {
			return u - 1
		}
	}
	return len(probability) - 1
}

// MinSampleSize returns the smallest size of both samples at which a change can be significant, if that many tests share alpha. It
// assumes that the samples don't overlap at all, so a change that is small beside the noise needs more values.
func MinSampleSize(tests int) int {
	n := 1
	for criticalU(n, n, alpha/float64(max(1, tests))) < 0 {
		n++
	}
	return n
}
