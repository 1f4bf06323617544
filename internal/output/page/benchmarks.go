package page

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/layout"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/results"
)

// measurement is one metric of one run.
type measurement struct {
	*results.Benchmark
	run *runView
	// median is the median of the repeats, if hasMedian is set.
	median    float64
	hasMedian bool
	// chart and line name the chart that shows the measurement, and its line there. A chart compares the variants if
	// only one run has benchmarks, and otherwise the runs.
	chart, line string
}

func measurementsOf(runs []*runView) (all []measurement) {
	runs = lists.Filter(runs, func(r *runView) bool { return len(r.Benchmarks) > 0 })
	for _, run := range runs {
		for _, b := range run.Benchmarks {
			m := measurement{Benchmark: &b, run: run, chart: b.Scenario, line: b.Variant}
			if len(runs) > 1 {
				m.chart, m.line = b.Scenario+"/"+b.Variant, run.Label
			}
			if values := m.Series().PerRepeat(0.5); len(values) > 0 {
				m.median, _, _ = stats.Median(values)
				m.hasMedian = true
			}
			all = append(all, m)
		}
	}
	return all
}

// invalidNote returns a suffix for a label that says why the measurement is invalid, or "" if it is valid.
func (m measurement) invalidNote() string {
	if len(m.InvalidReasons) == 0 {
		return ""
	}
	return " (invalid: " + strings.Join(m.InvalidReasons, ", ") + ")"
}

func metricTables(all []measurement) (tables []Table) {
	title := func(m measurement) string { return fmt.Sprintf("%s/%s, %d nodes", m.Scenario, m.Variant, m.Nodes) }
	for _, group := range lists.GroupBy(all, title) {
		tables = append(tables, Table{Title: title(group[0]), Rows: metricRows(group)})
	}
	return tables
}

// metricRows returns a heading with a column for each run, and a row for each metric or quantile.
func metricRows(all []measurement) [][]string {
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
	return grid.Table("metric", "")
}

// distributionCharts plots the cumulative distribution of each metric that has a sample for each event or pod.
func distributionCharts(all []measurement) (charts []chartView) {
	all = lists.Filter(all, func(m measurement) bool { return len(m.Repeats) > 0 && len(m.Samples) > 0 && m.Part == "" })
	share := scale{ticks: []float64{0, 0.25, 0.5, 0.75, 1}, format: func(v float64) string { return fmt.Sprintf("%.0f%%", 100*v) }}
	title := func(m measurement) string { return fmt.Sprintf("%s: %s, %d nodes", m.chart, m.Metric, m.Nodes) }
	for _, group := range lists.GroupBy(all, title) {
		charts = append(charts, newChart(title(group[0]), scale{log: true, unit: stats.Seconds}, share, lists.Map(group, cumulativeSeries)))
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
	costs := lists.Filter(all, func(m measurement) bool { return !m.Informative && !m.HigherIsBetter && m.median > 0 })
	sweeps := lists.GroupBy(costs, func(m measurement) [3]string { return [3]string{m.chart, m.line, m.Metric} })
	sweeps = lists.Filter(sweeps, func(sweep []measurement) bool { return len(sweep) > 1 })
	title := func(sweep []measurement) string { return sweep[0].chart + ": " + sweep[0].Metric }
	for _, group := range lists.GroupBy(sweeps, title) {
		var lines []series
		for _, sweep := range group {
			slices.SortFunc(sweep, func(a, b measurement) int { return a.Nodes - b.Nodes })
			lines = append(lines, medianSeries(sweep[0].line, sweep, func(m measurement) int { return m.Nodes }))
		}
		sizes := lists.Map(slices.Concat(group...), func(m measurement) float64 { return float64(max(1, m.Nodes)) })
		nodes := scale{log: true, unit: stats.Count, ticks: lists.SortedUnion(sizes)}
		charts = append(charts, newChart(title(group[0]), nodes, scale{log: true, unit: group[0][0].Unit}, lines))
	}
	return charts
}

// rolloutCharts plots each rollout of the first repeat.
func rolloutCharts(runs []*runView) (charts []chartView) {
	for _, run := range runs {
		for _, t := range run.Trials {
			for _, rollout := range t.Rollouts {
				if t.Repeat <= 1 && len(rollout.Steps) > 0 {
					charts = append(charts, rolloutChart(run.Label, t.Variant, rollout))
				}
			}
		}
	}
	return charts
}

func rolloutChart(label, variant string, r results.Rollout) chartView {
	updated, unavailable := series{name: "updated"}, series{name: "unavailable"}
	for i, state := range r.Steps {
		for _, level := range []results.RolloutState{r.Steps[max(0, i-1)], state} { // Two points make a vertical step.
			updated.add(state.Seconds, float64(level.Updated))
			unavailable.add(state.Seconds, float64(level.Unavailable))
		}
	}
	last := r.Steps[len(r.Steps)-1]
	budget := series{name: fmt.Sprint("budget of ", r.Budget), points: []point{{0, float64(r.Budget)}, {last.Seconds, float64(r.Budget)}}}
	title := fmt.Sprintf("%s: %s on %d nodes", variant, r.DaemonSet, r.Nodes)
	chart := newChart(title, scale{unit: stats.Seconds}, scale{unit: stats.Count}, []series{updated, unavailable, budget})
	chart.Note = label
	peak := slices.MaxFunc(r.Steps, func(a, b results.RolloutState) int { return a.Unavailable - b.Unavailable })
	if peak.Unavailable > r.Budget {
		chart.Note += fmt.Sprintf(". ✗ %d were unavailable at %.2f s", peak.Unavailable, peak.Seconds)
	}
	if last.Updated < r.Nodes {
		chart.Note += fmt.Sprintf(". ✗ It stalled with %d updated", last.Updated)
	}
	return chart
}
