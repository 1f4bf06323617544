package bench

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/results"
)

// The gauges of a replay.
const (
	trulyDown = iota
	notReady
)

// course is what a replay has found of one DaemonSet.
type course struct {
	results.Rollout
	peak, early float64
}

// replay goes through the history again, by the true time. A pod is passed early when the subject deletes the next
// one though, with the pods that are Ready and not yet for minReadySeconds, that is over the budget.
func replay(h *history.History, began time.Time) map[string]*course {
	courses := map[string]*course{}
	c := census.New(
		census.Down(func(p *census.Pod) time.Time { _, truly := p.Ripe(); return truly }),
		census.Down(func(*census.Pod) time.Time { return time.Time{} }),
	)
	for _, e := range h.Events {
		move := c.Apply(e)
		if move.Pod == nil || move.Set == nil || e.At.Before(began) {
			continue
		}
		set := move.Set
		if courses[set.Name] == nil {
			courses[set.Name] = &course{Rollout: results.Rollout{DaemonSet: set.Name, Nodes: set.Wanted, Budget: daemonset.BudgetOf(set.DaemonSet, set.Wanted).Unavailable}}
		}
		own, down := courses[set.Name], set.Gauge(trulyDown, e.At)
		if move.Removes() && daemonset.Ready(move.Before) && down > own.Budget && set.Gauge(notReady, e.At) <= own.Budget {
			own.early++
		}
		own.peak = max(own.peak, float64(down))
		own.Steps = append(own.Steps, results.RolloutState{Seconds: float64(e.At.Sub(began).Milliseconds()) / 1000, Updated: set.Done, Unavailable: down})
	}
	return courses
}

// thin keeps a few hundred steps, and every peak.
func thin(steps []results.RolloutState) (kept []results.RolloutState) {
	for chunk := range slices.Chunk(steps, len(steps)/200+1) {
		last := chunk[len(chunk)-1]
		last.Unavailable = slices.MaxFunc(chunk, func(a, b results.RolloutState) int { return a.Unavailable - b.Unavailable }).Unavailable
		kept = append(kept, last)
	}
	return kept
}

func reportSafety(t *trial.T, sets []*appsv1.DaemonSet, began time.Time) {
	courses := replay(t.History(), began)
	var budgets, peaks, early []trial.Sample
	for _, ds := range sets {
		if c := courses[ds.Name]; c != nil {
			budgets = append(budgets, trial.Sample{Set: ds.Name, Value: float64(c.Budget)})
			peaks, early = append(peaks, trial.Sample{Set: ds.Name, Value: c.peak}), append(early, trial.Sample{Set: ds.Name, Value: c.early})
			c.Steps = thin(c.Steps)
			t.Chart(c.Rollout)
		}
	}
	t.Folded(trial.Fact("allowed_unavailable", stats.Count), trial.Most, budgets)
	t.Folded(trial.Fact("peak_unavailable", stats.Count), trial.Most, peaks)
	if t.Folded(trial.Cost("early_passes", stats.Count), trial.Sum, early) > 0 {
		t.Flaw("early passes")
	}
}
