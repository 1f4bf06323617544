package stats

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestFormat(t *testing.T) {
	for _, c := range []struct {
		value      float64
		unit, want string
	}{
		{0, Seconds, "0 s"},
		{0.00025, Seconds, "250 µs"},
		{-0.01234, Seconds, "-12.3 ms"},
		{1.234, Seconds, "1.23 s"},
		{9.996, Seconds, "10.0 s"},
		{123.4, Seconds, "123 s"},
		{3 << 19, Bytes, "1.50 MiB"},
		{2 << 30, Bytes, "2 GiB"},
		{1, Ratio, "1.00"},
		{0.00123, Ratio, "0.0012"},
		{7, Count, "7"},
	} {
		NewWithT(t).Expect(Format(c.value, c.unit)).To(Equal(c.want))
	}
}

func TestDescribe(t *testing.T) {
	for want, series := range map[string]Series{
		"n/a":          {},
		"2 s":          {Samples: []float64{2, 2}},
		"10 s ±20%":    {Samples: []float64{9, 10, 12}},
		"0 s (to 3 s)": {Samples: []float64{0, 0, 3}},
		">10 s":        {Samples: []float64{1, 10, 10}, AtLeast: []int{1, 2}},
		"3 s ±67%":     {Samples: []float64{1, 1, 100, 5}, Repeats: []int{3, 1}},
	} {
		NewWithT(t).Expect(series.Describe(0.5, Seconds)).To(Equal(want))
	}
}
