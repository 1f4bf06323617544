package stats

import (
	"math"
	"slices"
)

// Alpha is the chance that noise alone makes any metric of a comparison look worse. It is the same for better, so
// all intervals hold together with 95%.
const Alpha = 0.025

// Shift is how one sample relates to another: the median of all ratios between a new and an old value, and an
// interval for it that inverts the rank-sum test. That assumes no distribution, and one wild value can't decide it.
// It needs the values of a sample to be independent, and none negative. A ratio to 0 is infinite.
type Shift struct {
	Ratio, Low, High float64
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
	if k := critical(len(old), len(current), Alpha/float64(max(1, tests))); k >= 0 {
		shift.Low, shift.High, shift.Enough = ratios[k], ratios[n-1-k], true
	}
	return shift
}

// critical is the most pairs that may be out of order with a chance of at most p, if both samples are of one
// distribution. It is -1 if even none is likelier than that.
func critical(m, n int, p float64) int {
	if m*n > 2500 && min(m, n) >= 20 {
		z := math.Sqrt2 * math.Erfinv(2*p-1)
		return max(-1, int(math.Floor(float64(m*n)/2+z*math.Sqrt(float64(m*n*(m+n+1))/12)-0.5)))
	}
	// The orders with u such pairs are counted by the coefficients of a Gaussian binomial, built up a factor at a time.
	m, n = min(m, n), max(m, n)
	chance := make([]float64, m*n/2+1)
	chance[0] = 1
	for i := 1; i <= m; i++ {
		for u := len(chance) - 1; u >= n+i; u-- {
			chance[u] -= chance[u-n-i]
		}
		for u := i; u < len(chance); u++ {
			chance[u] += chance[u-i]
		}
		for u := range chance {
			chance[u] *= float64(i) / float64(n+i)
		}
	}
	sum := 0.0
	for u, c := range chance {
		if sum += c; sum > p*(1+1e-9) {
			return u - 1
		}
	}
	return len(chance) - 1
}

// Needed is the fewest values on each side with which one of so many tests can come out significant.
func Needed(tests int) int {
	n := 1
	for critical(n, n, Alpha/float64(max(1, tests))) < 0 {
		n++
	}
	return n
}
