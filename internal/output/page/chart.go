package page

import (
	"fmt"
	"math"
	"slices"

	"github.com/rollcall/rollcall/internal/sys/stats"
)

// The plot's edges, in the chart's own units.
const plotLeft, plotRight, plotTop, plotBottom = 64, 430, 10, 190

// Chart is lines on two axes. Each has a dash of its own as well as a colour.
type Chart struct {
	Title, Note    string
	XTicks, YTicks []Mark
	Lines          []Line
}

// Line is a series, placed.
type Line struct {
	Name string
	// Style counts from 0.
	Style  int
	Points string
	// Dots are its measurements.
	Dots []Mark
}

type point struct{ x, y float64 }

type series struct {
	name   string
	points []point
	// dotted shows each point as a measurement.
	dotted bool
}

// scale maps one axis.
type scale struct {
	log  bool
	unit string
	// format, if set, replaces the unit's.
	format func(float64) string
	// ticks, if set, replaces round numbers, and gives the range.
	ticks     []float64
	low, high float64
}

// roundTicks is logTicks, in the unit that the labels have.
func (s *scale) roundTicks(low, high float64) []float64 {
	one := 1.0
	if s.unit == stats.Bytes {
		one = 1 << 20
		if high > 500<<20 {
			one = 1 << 30
		}
	}
	ticks := logTicks(low/one, high/one)
	for i := range ticks {
		ticks[i] *= one
	}
	return ticks
}

// fit gives a linear scale its 0, and a logarithmic one its least positive value.
func (s *scale) fit(values []float64) {
	if s.format == nil {
		s.format = func(value float64) string { return stats.Format(value, s.unit) }
	}
	if s.log {
		values = slices.DeleteFunc(values, func(v float64) bool { return v <= 0 })
	}
	switch {
	case len(s.ticks) > 0:
	case len(values) == 0 || slices.Max(values) <= 0:
		s.log, s.ticks = false, []float64{0, 1}
	case s.log:
		s.ticks = s.roundTicks(slices.Min(values), slices.Max(values))
	default:
		step := s.roundTicks(slices.Max(values)/4, slices.Max(values)/4)[1]
		for i := 0.0; i < 2 || (i-1)*step < slices.Max(values); i++ {
			s.ticks = append(s.ticks, i*step)
		}
	}
	s.low, s.high = slices.Min(s.ticks), slices.Max(s.ticks)
}

// logTicks covers a range with two or more of 1, 2, 5, 10 and so on, or for a wide one with only the powers of ten.
func logTicks(low, high float64) (ticks []float64) {
	low, high = min(max(low, 1e-9), 1e18), min(max(high, 1e-9), 1e18)
	factors := []float64{1, 2, 5}
	if high/low > 50 {
		factors = factors[:1]
	}
	for power := math.Floor(math.Log10(low)) - 1; ; power++ {
		for _, factor := range factors {
			if tick := factor * math.Pow(10, power); tick <= low {
				ticks = []float64{tick}
			} else if ticks = append(ticks, tick); tick >= high {
				return ticks
			}
		}
	}
}

func (s *scale) place(value, from, to float64) float64 {
	share := (value - s.low) / (s.high - s.low)
	if s.log {
		share = math.Log(max(value, s.low)/s.low) / math.Log(s.high/s.low)
	}
	if math.IsNaN(share) {
		share = 0.5
	}
	return round(from + min(1, max(0, share))*(to-from))
}

func chartOf(title string, x, y scale, all []series) Chart {
	var xs, ys []float64
	for _, s := range all {
		for _, p := range s.points {
			xs, ys = append(xs, p.x), append(ys, p.y)
		}
	}
	x.fit(xs)
	y.fit(ys)
	c := Chart{Title: title}
	for _, tick := range x.ticks {
		if at, n := x.place(tick, plotLeft, plotRight), len(c.XTicks); n == 0 || at-c.XTicks[n-1].X >= float64(7*len(x.format(tick))+4) {
			c.XTicks = append(c.XTicks, Mark{X: at, Label: x.format(tick)})
		}
	}
	for _, tick := range y.ticks {
		c.YTicks = append(c.YTicks, Mark{Y: y.place(tick, plotBottom, plotTop), Label: y.format(tick)})
	}
	for i, s := range all {
		line := Line{Name: s.name, Style: i % 8}
		for _, p := range s.points {
			dot := Mark{X: x.place(p.x, plotLeft, plotRight), Y: y.place(p.y, plotBottom, plotTop), Text: x.format(p.x) + ": " + y.format(p.y)}
			line.Points += fmt.Sprintf("%g,%g ", dot.X, dot.Y)
			if s.dotted {
				line.Dots = append(line.Dots, dot)
			}
		}
		c.Lines = append(c.Lines, line)
	}
	return c
}
