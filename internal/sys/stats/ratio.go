package stats

import (
	"math"
	"slices"
	"sort"
)

// alpha is the chance that noise alone makes any metric of a comparison look worse. It is the same for better, so
// all intervals hold together with 95%.
const alpha = 0.025

// Shift is how one sample relates to another: the median of all ratios between a new and an old value, and an
// interval for it that inverts the rank-sum test. That assumes no distribution, and one wild value can't decide it.
// It needs the values of a sample to be independent, and none negative. A ratio to 0 is infinite.
type Shift struct {
	Ratio, Low, High float64
	// Up and Down say that the test is significant. With ties it can be, though the interval reaches 1.
	Up, Down bool
	// Enough is false if the samples are too few for any interval. Low and High then say nothing.
	Enough bool
}

// ShiftOf shares Alpha among so many tests.
func ShiftOf(old, current []float64, tests int) Shift {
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
		shift.Low, shift.High, shift.Enough = ratios[k], ratios[n-1-k], true
		shift.Up, shift.Down = shift.Low > 1 || tiedPValue(old, current) <= p, shift.High < 1 || tiedPValue(current, old) <= p
	}
	return shift
}

// tiedPValue is that of the second sample ranking as high as it does by luck, over every way to deal the values out.
// It is for counts, which are mostly tied: without ties, or with too many values, it gives 1.
func tiedPValue(low, high []float64) float64 {
	all := slices.Sorted(slices.Values(slices.Concat(low, high)))
	if len(all) > 100 || len(slices.Compact(slices.Clone(all))) == len(all) {
		return 1
	}
	// Tied values share the mean of their ranks, which is whole when doubled.
	rank := func(value float64) int {
		first, _ := slices.BinarySearch(all, value)
		return first + sort.Search(len(all), func(i int) bool { return all[i] > value })
	}
	ways := make([][]float64, len(high)+1) // By how many values are dealt, and the sum of their ranks.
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

// criticalU is the most pairs that may be out of order with a chance of at most p, if both samples are of one
// distribution. It is -1 if even none is likelier than that.
func criticalU(m, n int, p float64) int {
	if m*n > 2500 && min(m, n) >= 20 {
		z := math.Sqrt2 * math.Erfinv(2*p-1)
		return max(-1, int(math.Floor(float64(m*n)/2+z*math.Sqrt(float64(m*n*(m+n+1))/12)-0.5)))
	}
	// The orders with u such pairs are counted by the coefficients of a Gaussian binomial, built up a factor at a time.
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

// Needed is the fewest values on each side with which one of so many tests can come out significant.
func Needed(tests int) int {
	n := 1
	for criticalU(n, n, alpha/float64(max(1, tests))) < 0 {
		n++
	}
	return n
}
