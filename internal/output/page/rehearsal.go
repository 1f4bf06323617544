package page

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/results"
)

// rehearsalSummary returns the top of the page of a run that is a rehearsal.
func rehearsalSummary(run *runView) *Summary {
	r := run.Rehearsal
	s := &Summary{Tone: run.Tone, Headline: r.Headline(), Lines: slices.Concat(r.Findings(), r.Remedies(), r.Assumptions), Footnotes: r.Notes}
	deviations := Table{Title: "Known deviations of " + run.Label, Rows: [][]string{{"DaemonSets", "what goes wrong", "fix", "spec"}}}
	for _, d := range r.Deviations {
		deviations.Rows = append(deviations.Rows, []string{r.Exposed(d), d.Sentence, d.Fix(), d.Spec})
	}
	s.Tables = lists.Filter([]Table{poolGrid(r), {Title: "Pools, before any change", Rows: r.PoolRows()}, deviations}, Table.HasRows)
	return s
}

// poolGrid draws the pools against the DaemonSets.
func poolGrid(r *results.Rehearsal) Table {
	heading := append([]string{"DaemonSet"}, lists.Map(r.Pools, func(p results.Pool) string { return fmt.Sprintf("%s (%d)", p.Name, p.Nodes) })...)
	grid := Table{Title: "Where the daemons run in the end", Rows: [][]string{heading}, Tones: [][]Tone{nil}}
	for _, ds := range r.DaemonSets {
		row, tones := []string{ds.Name}, []Tone{""}
		for _, placement := range ds.ByPool {
			tone, text := describePlacement(placement)
			row, tones = append(row, tone.Sign()+" "+text), append(tones, tone)
		}
		grid.Rows, grid.Tones = append(grid.Rows, row), append(grid.Tones, tones)
	}
	return grid
}

func describePlacement(p results.Placement) (Tone, string) {
	tone, parts := Good, []string{fmt.Sprintf("%d of %d", p.Running, p.Desired)}
	switch {
	case p.Desired+p.Running == 0:
		tone, parts = Neutral, nil
	case p.Pending > 0 || p.Running < p.Desired:
		tone = Bad
	case p.Running > p.Desired:
		tone = Warning
	}
	if p.Pending > 0 {
		parts = append(parts, "Pending on "+results.DescribeGroups(p.PendingBecause))
	}
	if len(p.LeftOutBecause) > 0 {
		parts = append(parts, "leaves out "+results.DescribeGroups(p.LeftOutBecause))
	}
	return tone, strings.Join(parts, "; ")
}

func rehearsalCharts(runs []*runView) (charts []chartView) {
	for _, run := range runs {
		if run.Rehearsal == nil {
			continue
		}
		for _, ds := range run.Rehearsal.DaemonSets {
			if ds.Rollout != nil && len(ds.Rollout.Timeline.Steps) > 0 {
				charts = append(charts, rolloutChart(run.Label, "rehearsal", ds.Rollout.Timeline))
			}
		}
	}
	return charts
}
