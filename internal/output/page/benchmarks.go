package page

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/answer"
	"github.com/rollcall/rollcall/internal/sys/layout"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/results"
)

// measurement is one metric of one run.
type measurement struct {
	*results.Benchmark
	run   *runView
	sweep *sweep
	// median is the median of the repeats, if hasMedian is set.
	median    float64
	hasMedian bool
	// chart and line name the chart that shows the measurement, and its line there. A chart compares the variants if
	// there is only one sweep, and otherwise the sweeps.
	chart, line string
}

func measurementsOf(sweeps []*sweep) (all []measurement) {
	for _, s := range sweeps {
		for _, run := range s.runs {
			for _, b := range run.Benchmarks {
				m := measurement{Benchmark: &b, run: run, sweep: s, chart: b.Scenario, line: b.Variant}
				if len(sweeps) > 1 {
					m.chart, m.line = b.Scenario+"/"+b.Variant, s.label
				}
				if values := m.Series().PerRepeat(0.5); len(values) > 0 {
					m.median, _, _ = stats.Median(values)
					m.hasMedian = true
				}
				all = append(all, m)
			}
		}
	}
	return all
}

// trial names the variant and its size.
func (m measurement) trial() string {
	return fmt.Sprintf("%s/%s, %d nodes", m.Scenario, m.Variant, m.Nodes)
}

// axis returns a scale for the metric, with its name and unit.
func (m measurement) axis(log bool) scale {
	unit := map[string]string{stats.Seconds: " (time)", stats.Bytes: " (bytes)", stats.Count: " (count)"}[m.Unit]
	return scale{title: m.Metric + unit, log: log, unit: m.Unit}
}

// invalidNote returns a suffix for a label that says why the measurement is invalid, or "" if it is valid.
func (m measurement) invalidNote() string {
	if len(m.InvalidReasons) == 0 {
		return ""
	}
	return " (invalid: " + strings.Join(m.InvalidReasons, ", ") + ")"
}

func metricTables(all []measurement, ratios []ratio) []answer.Table {
	return lists.Map(lists.GroupBy(all, measurement.trial), func(group []measurement) answer.Table {
		title := group[0].trial()
		return answer.Table{Title: title, Rows: metricRows(group, lists.Filter(ratios, func(r ratio) bool { return r.base.trial() == title }))}
	})
}

// metricRows returns a heading with a column for each run and each ratio between runs, and a row for each metric or quantile.
func metricRows(all []measurement, ratios []ratio) [][]string {
	var grid layout.Grid
	for _, m := range all {
		if len(m.InvalidReasons) > 0 && !slices.Contains(grid.Columns, m.run.Label) {
			grid.Set("invalid because of", m.run.Label, strings.Join(m.InvalidReasons, ", "))
		}
		name := strings.TrimSpace(m.Metric + " " + m.Part)
		for _, rank := range m.Quantiles() {
			grid.Set(strings.TrimSpace(name+" "+rank.Name), m.run.Label, m.Series().Describe(rank.Q, m.Unit))
		}
	}
	for _, r := range ratios {
		grid.Set(strings.TrimSpace(r.base.Metric+" "+r.base.Quantiles()[0].Name), r.other.run.Label+" against "+r.base.run.Label, r.String())
	}
	return grid.Table("metric", "")
}

// distributionCharts plots the cumulative distribution of each metric that has a sample for each event or pod.
func distributionCharts(all []measurement) (charts []chartView) {
	all = lists.Filter(all, func(m measurement) bool { return len(m.Repeats) > 0 && len(m.Samples) > 0 && m.Part == "" })
	share := scale{title: "share that is done", ticks: []float64{0, 0.25, 0.5, 0.75, 1}, format: func(v float64) string { return fmt.Sprintf("%.0f%%", 100*v) }}
	title := func(m measurement) string { return fmt.Sprintf("%s: %s, %d nodes", m.chart, m.Metric, m.Nodes) }
	for _, group := range lists.GroupBy(all, title) {
		charts = append(charts, newChart(title(group[0]), group[0].axis(true), share, lists.Map(group, cumulativeSeries)))
	}
	return charts
}

// cumulativeSeries returns a staircase of at most 100 steps. Samples that never ended extend it with a flat line.
func cumulativeSeries(m measurement) series {
	s := series{name: m.line + m.invalidNote()}
	sorted := slices.Sorted(slices.Values(m.Samples))
	share := func(count int) float64 { return float64(count) / float64(len(sorted)) }
	ended := max(0, len(sorted)-len(m.AtLeast))
	steps := min(ended, 100)
	for step := range steps {
		rank := (step + 1) * ended / steps
		s.add(sorted[rank-1], share(step*ended/steps))
		s.add(sorted[rank-1], share(rank))
	}
	if ended < len(sorted) {
		from := sorted[0] / 2
		if ended > 0 {
			from = sorted[ended-1]
		}
		s.add(from, share(ended))
		s.add(sorted[len(sorted)-1], share(ended))
	}
	return s
}

// medianSeries returns a line through the medians of measurements. Its name has the note of the last invalid one.
func medianSeries(name string, all []measurement, x func(measurement) int) series {
	s := series{name: name, dotted: true}
	for _, m := range all {
		s.add(float64(x(m)), m.median)
		if len(m.InvalidReasons) > 0 {
			s.name = name + m.invalidNote()
		}
	}
	return s
}

// sweepCharts plots each cost that was measured at several cluster sizes against the number of nodes.
func sweepCharts(all []measurement) (charts []chartView) {
	costs := lists.Filter(all, func(m measurement) bool { return !m.Informative && !m.HigherIsBetter && m.median > max(0, m.Floor) })
	curves := lists.GroupBy(costs, func(m measurement) [3]string { return [3]string{m.chart, m.line, m.Metric} })
	curves = lists.Filter(curves, func(sizes []measurement) bool { return len(sizes) > 1 })
	title := func(sizes []measurement) string { return sizes[0].chart + ": " + results.MeaningOf(sizes[0].Metric) }
	for _, group := range lists.GroupBy(curves, title) {
		var lines []series
		for _, sizes := range group {
			slices.SortFunc(sizes, func(a, b measurement) int { return a.Nodes - b.Nodes })
			lines = append(lines, medianSeries(sizes[0].line, sizes, func(m measurement) int { return m.Nodes }))
		}
		ticks := lists.Map(slices.Concat(group...), func(m measurement) float64 { return float64(max(1, m.Nodes)) })
		nodes := scale{title: "nodes in the cluster", log: true, unit: stats.Count, ticks: lists.SortedUnion(ticks)}
		charts = append(charts, newChart(title(group[0]), nodes, group[0][0].axis(true), lines))
	}
	return charts
}
