package page

import (
	"fmt"
	"math"
	"slices"

	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/stats"
)

// The plot's edges, in the chart's own units.
const plotLeft, plotRight, plotTop, plotBottom = 84, 440, 10, 190

// chartView is a line chart. Each line has its own dash pattern as well as a colour.
type chartView struct {
	Title, Note    string
	XTitle, YTitle string
	XTicks, YTicks []markView
	Lines          []lineView
}

// lineView is a series in the chart's coordinates. Style numbers its colour and dash pattern from 0.
type lineView struct {
	Name, Points string
	Style        int
	Dots         []markView
}

type point struct{ x, y float64 }

type series struct {
	name   string
	points []point
	// dotted draws a dot with a tooltip at each point.
	dotted bool
}

func (s *series) add(x, y float64) { s.points = append(s.points, point{x, y}) }

// scale maps values to positions on one axis.
type scale struct {
	title string
	log   bool
	unit  string
	// format labels a value. By default it formats the value in unit.
	format func(float64) string
	// ticks is in ascending order, and spans the axis. By default fit chooses round numbers.
	ticks []float64
}

// roundTicks returns logTicks that are round numbers in the unit of the labels, such as MiB.
func (s *scale) roundTicks(low, high float64) []float64 {
	labelUnit := 1.0
	if s.unit == stats.Bytes {
		labelUnit = 1 << 20
		if high > 500<<20 {
			labelUnit = 1 << 30
		}
	}
	return lists.Map(logTicks(low/labelUnit, high/labelUnit), func(tick float64) float64 { return tick * labelUnit })
}

// fit fills in the defaults for the values. A linear scale starts at 0, and a logarithmic one at or below the smallest positive value.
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
		high := min(slices.Max(values), 1e18) // logTicks has this limit too, so a larger value would need too many steps.
		step := s.roundTicks(high/4, high/4)[1]
		for i := 0.0; i < 2 || (i-1)*step < high; i++ {
			s.ticks = append(s.ticks, i*step)
		}
	}
}

// logTicks returns two or more of 1, 2, 5, 10 and so on that span a range. A wide range gets only the powers of ten.
func logTicks(low, high float64) (ticks []float64) {
	low, high = min(max(low, 1e-9), 1e18), min(max(high, 1e-9), 1e18)
	factors := []float64{1, 2, 5}
	if high/low > 50 {
		factors = factors[:1]
	}
	for power := math.Floor(math.Log10(low)) - 1; ; power++ {
		for _, factor := range factors {
			tick := factor * math.Pow(10, power)
			if tick <= low {
				ticks = nil // Only the last tick at or below the range is kept.
			}
			ticks = append(ticks, tick)
			if tick > low && tick >= high {
				return ticks
			}
		}
	}
}

// position returns the coordinate of a value on an axis that runs between the coordinates from and to.
func (s *scale) position(value, from, to float64) float64 {
	low, high := s.ticks[0], s.ticks[len(s.ticks)-1]
	share := (value - low) / (high - low)
	if s.log {
		share = math.Log(max(value, low)/low) / math.Log(high/low)
	}
	if math.IsNaN(share) {
		share = 0.5
	}
	return round(from + min(1, max(0, share))*(to-from))
}

func newChart(title string, x, y scale, all []series) chartView {
	points := lists.FlatMap(all, func(s series) []point { return s.points })
	x.fit(lists.Map(points, func(p point) float64 { return p.x }))
	y.fit(lists.Map(points, func(p point) float64 { return p.y }))
	c := chartView{Title: title, XTitle: x.title, YTitle: y.title}
	for _, tick := range x.ticks {
		mark := markView{X: x.position(tick, plotLeft, plotRight), Label: x.format(tick)}
		if n := len(c.XTicks); n == 0 || mark.X-c.XTicks[n-1].X >= float64(charWidth*len(mark.Label)+4) {
			c.XTicks = append(c.XTicks, mark)
		}
	}
	for _, tick := range y.ticks {
		c.YTicks = append(c.YTicks, markView{Y: y.position(tick, plotBottom, plotTop), Label: y.format(tick)})
	}
	for i, s := range all {
		line := lineView{Name: s.name, Style: i % 8}
		for _, p := range s.points {
			dot := markView{X: x.position(p.x, plotLeft, plotRight), Y: y.position(p.y, plotBottom, plotTop)}
			dot.Text = x.format(p.x) + ": " + y.format(p.y)
			line.Points += fmt.Sprintf("%g,%g ", dot.X, dot.Y)
			if s.dotted {
				line.Dots = append(line.Dots, dot)
			}
		}
		c.Lines = append(c.Lines, line)
	}
	return c
}
