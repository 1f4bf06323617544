package stats

import (
	"math"
	"strconv"
)

// The units of figures.
const (
	Seconds = "s"
	Bytes   = "B"
	Count   = "count"
	// Ratio is also that of a share or an exponent.
	Ratio = "ratio"
)

// Format writes a value with three digits, and its unit.
func Format(value float64, unit string) string {
	size := math.Abs(value)
	switch {
	case unit == Seconds && size < 1e-3 && size > 0:
		return digits(value*1e6) + " µs"
	case unit == Seconds && size < 1 && size > 0:
		return digits(value*1e3) + " ms"
	case unit == Bytes && size >= 1<<30:
		return digits(value/(1<<30)) + " GiB"
	case unit == Bytes:
		return digits(value/(1<<20)) + " MiB"
	case unit == Ratio:
		return strconv.FormatFloat(value, 'f', 2, 64)
	case unit == Count:
		return digits(value)
	}
	return digits(value) + " " + unit
}

func digits(value float64) string {
	switch size := math.Abs(value); {
	case size >= 99.95 || value == math.Trunc(value):
		return strconv.FormatFloat(value, 'f', 0, 64)
	case size >= 9.995:
		return strconv.FormatFloat(value, 'f', 1, 64)
	}
	return strconv.FormatFloat(value, 'f', 2, 64)
}
