package stats

import (
	"fmt"
	"math"
	"strconv"
)

// The units of metrics.
const (
	Seconds = "s"
	Bytes   = "B"
	Count   = "count"
	// Ratio is also the unit of fractions and exponents.
	Ratio = "ratio"
)

// Format formats a value with about three significant digits, and its unit.
func Format(value float64, unit string) string {
	size := math.Abs(value)
	switch {
	case unit == Seconds && size < 1e-3 && size > 0:
		return threeDigits(value*1e6) + " µs"
	case unit == Seconds && size < 1 && size > 0:
		return threeDigits(value*1e3) + " ms"
	case unit == Bytes && size >= 1<<30:
		return threeDigits(value/(1<<30)) + " GiB"
	case unit == Bytes && size >= 1<<20:
		return threeDigits(value/(1<<20)) + " MiB"
	case unit == Bytes && size >= 1<<10:
		return threeDigits(value/(1<<10)) + " KiB"
	case unit == Ratio && size < 0.01 && size > 0: // Two decimals would round it to zero.
		return strconv.FormatFloat(value, 'f', 1-int(math.Floor(math.Log10(size))), 64)
	case unit == Ratio:
		return strconv.FormatFloat(value, 'f', 2, 64)
	case unit == Count:
		return threeDigits(value)
	}
	return threeDigits(value) + " " + unit
}

// Describe formats the median of the repeats' q-quantiles, with the wider side of its confidence interval, as in "1.20 s ±5%".
func (s Series) Describe(q float64, unit string) string {
	values := s.PerRepeat(q)
	if len(values) == 0 {
		return "n/a"
	}
	median, low, high := Median(values)
	text := Format(median, unit)
	switch {
	case s.IsLowerBound(median):
		return ">" + text
	case low == high:
		return text
	case median == 0:
		return text + " (to " + Format(high, unit) + ")"
	}
	return fmt.Sprintf("%s ±%.0f%%", text, 100*max(high-median, median-low)/math.Abs(median))
}

func threeDigits(value float64) string {
	switch size := math.Abs(value); {
	case size >= 99.95 || value == math.Trunc(value):
		return strconv.FormatFloat(value, 'f', 0, 64)
	case size >= 9.995:
		return strconv.FormatFloat(value, 'f', 1, 64)
	}
	return strconv.FormatFloat(value, 'f', 2, 64)
}
