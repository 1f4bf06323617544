package bench

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/results"
)

// The indexes of the census gauges in replayRollouts.
const (
	trulyUnavailable = iota
	notReady
)

// rolloutRecord is the timeline of one DaemonSet's rollout, and how safe the rollout was.
type rolloutRecord struct {
	results.Rollout
	peakUnavailable, earlyPasses int
}

// replayRollouts replays a history by the true time, and returns a record for each DaemonSet whose pods changed after start.
// An early pass is a deletion that is within the budget only if pods count as available before minReadySeconds has truly passed.
func replayRollouts(h *history.History, start time.Time) map[string]*rolloutRecord {
	records := map[string]*rolloutRecord{}
	c := census.New(
		census.UnavailableRule(func(p *census.Pod) time.Time { _, byTrueTime := p.AvailableAt(); return byTrueTime }),
		census.UnavailableRule(func(*census.Pod) time.Time { return time.Time{} }),
	)
	for _, e := range h.Events {
		change := c.Apply(e)
		if change.Pod == nil || change.Owner == nil || e.At.Before(start) {
			continue
		}
		ds := change.Owner
		if records[ds.Name] == nil {
			budget := daemonset.BudgetOf(ds.DaemonSet, ds.Desired).Unavailable
			records[ds.Name] = &rolloutRecord{Rollout: results.Rollout{DaemonSet: ds.Name, Nodes: ds.Desired, Budget: budget}}
		}
		r := records[ds.Name]
		unavailable := ds.Gauge(trulyUnavailable, e.At)
		if change.DeletedBySubject() && daemonset.Ready(change.Before) && unavailable > r.Budget && ds.Gauge(notReady, e.At) <= r.Budget {
			r.earlyPasses++
		}
		r.peakUnavailable = max(r.peakUnavailable, unavailable)
		seconds := float64(e.At.Sub(start).Milliseconds()) / 1000
		r.Steps = append(r.Steps, results.RolloutState{Seconds: seconds, Updated: ds.Done, Unavailable: unavailable})
	}
	return records
}

func reportSafety(t *trial.T, daemonSets []*appsv1.DaemonSet, start time.Time) {
	records := replayRollouts(t.History(), start)
	var budgets, peaks, earlyPasses []trial.Sample
	for _, ds := range daemonSets {
		if r := records[ds.Name]; r != nil {
			budgets = append(budgets, trial.Sample{DaemonSet: ds.Name, Value: float64(r.Budget)})
			peaks = append(peaks, trial.Sample{DaemonSet: ds.Name, Value: float64(r.peakUnavailable)})
			earlyPasses = append(earlyPasses, trial.Sample{DaemonSet: ds.Name, Value: float64(r.earlyPasses)})
			r.Downsample()
			t.ReportRollout(r.Rollout)
		}
	}
	t.ReportAggregate(trial.Info("allowed_unavailable", stats.Count), trial.Max, budgets)
	t.ReportAggregate(trial.Info("peak_unavailable", stats.Count), trial.Max, peaks)
	t.ReportAggregate(trial.Cost("early_passes", stats.Count), trial.Sum, earlyPasses)
	if trial.Sum(earlyPasses).Value > 0 {
		t.MarkInvalid("early passes")
	}
}
