package page

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/results"
)

// rolloutCharts plots each rollout of a rehearsal, and of a benchmark's first repeat.
func rolloutCharts(runs []*runView) (charts []chartView) {
	for _, run := range runs {
		for _, t := range run.Trials {
			for _, rollout := range t.Rollouts {
				if t.Repeat <= 1 && len(rollout.Steps) > 0 {
					charts = append(charts, rolloutChart(run.Label, t.Variant, rollout))
				}
			}
		}
		for _, ds := range cmp.Or(run.Rehearsal, &results.Rehearsal{}).DaemonSets {
			if ds.Rollout != nil && len(ds.Rollout.Timeline.Steps) > 0 {
				charts = append(charts, rolloutChart(run.Label, "rehearsal", ds.Rollout.Timeline))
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
	chart := newChart(title, scale{title: "time since the change", unit: stats.Seconds}, scale{title: "nodes", unit: stats.Count},
		[]series{updated, unavailable, budget})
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
