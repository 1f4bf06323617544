package page

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/stats"
)

// trendName is the same for all runs of one subject, whose builds may differ. Each minor release of Kubernetes is a separate subject.
func trendName(r *runView) string {
	if parts := strings.SplitN(r.Subject.Version, ".", 3); r.Subject.Name == kubebin.ControllerManager && len(parts) == 3 {
		return r.Subject.Name + " " + parts[0] + "." + parts[1]
	}
	return r.Subject.Name
}

// trendCharts plots the spec outcomes and the metrics of each subject over its runs.
func trendCharts(runs []*runView, all []measurement) (charts []chartView) {
	runs = slices.SortedStableFunc(slices.Values(runs), func(a, b *runView) int { return a.Started.Compare(b.Started) })
	for _, group := range lists.GroupBy(runs, trendName) {
		note := trendName(group[0])
		if slices.ContainsFunc(group, func(r *runView) bool { return r.Machine != group[0].Machine }) {
			note += ", on different machines"
		}
		charts = append(charts, subjectTrendCharts(group, all, note)...)
	}
	return charts
}

// subjectTrendCharts leaves out a chart with fewer than two points, or with no value above 0.
func subjectTrendCharts(runs []*runView, all []measurement, note string) (charts []chartView) {
	dates := scale{title: "start of the run (UTC)", format: func(i float64) string { return runs[int(i)].Started.UTC().Format("Jan 2 15:04") }}
	passed, failed := series{name: "pass", dotted: true}, series{name: "fail or error", dotted: true}
	for i, run := range runs {
		dates.ticks = append(dates.ticks, float64(i))
		if !run.IsPartial() && run.Stop == nil {
			passed.add(float64(i), float64(len(lists.Filter(run.cells, func(c cellView) bool { return c.Label == "pass" }))))
			failed.add(float64(i), float64(len(lists.Filter(run.cells, cellView.Failed))))
		}
	}
	hasValue := func(s series) bool { return slices.ContainsFunc(s.points, func(p point) bool { return p.y > 0 }) }
	addChart := func(title string, y scale, lines ...series) {
		if len(lines[0].points) > 1 && slices.ContainsFunc(lines, hasValue) {
			chart := newChart(title, dates, y, lines)
			chart.Note = note
			charts = append(charts, chart)
		}
	}
	addChart("specs", scale{title: "specs", unit: stats.Count}, passed, failed)
	costs := lists.FlatMap(runs, func(run *runView) []measurement {
		return lists.Filter(all, func(m measurement) bool { return m.run == run && m.hasMedian && !m.Informative })
	})
	title := func(m measurement) string {
		return fmt.Sprintf("%s/%s: %s, %d nodes", m.Scenario, m.Variant, m.Metric, m.Nodes)
	}
	for _, group := range lists.GroupBy(costs, title) {
		addChart(title(group[0]), group[0].axis(false), medianSeries("median", group, func(m measurement) int { return slices.Index(runs, m.run) }))
	}
	return charts
}
