package bench

import (
	"maps"
	"slices"
	"time"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sys/stats"
)

// replayChurn returns, for each DaemonSet, the time from start to end that its eligible nodes have spent without a Ready pod, added up.
// It also returns how long each of the rollouts, which began at those times, took until no node had an old pod.
func replayChurn(h *history.History, rollouts []time.Time, start, end time.Time) (uncovered, rolloutTimes []trial.Sample) {
	c, seconds := census.New(), map[string]float64{}
	previous, hadOld := start, false
	advance := func(to time.Time) {
		for name, ds := range c.DaemonSets {
			if !ds.Gone && to.After(previous) {
				seconds[name] += float64(ds.Desired-ds.Ready) * to.Sub(previous).Seconds()
			}
		}
		previous = slices.MaxFunc([]time.Time{previous, to}, time.Time.Compare)
	}
	for _, e := range h.Events {
		if e.At.After(end) {
			break
		}
		advance(e.At)
		c.Apply(e)
		hasOld := slices.ContainsFunc(slices.Collect(maps.Values(c.DaemonSets)), func(ds *census.DaemonSetState) bool { return ds.Old > 0 })
		if done := len(rolloutTimes); hadOld && !hasOld && done < len(rollouts) && e.At.After(rollouts[done]) {
			rolloutTimes = append(rolloutTimes, trial.Sample{Value: e.At.Sub(rollouts[done]).Seconds()})
		}
		hadOld = hasOld
	}
	advance(end)
	for _, began := range rollouts[len(rolloutTimes):] {
		rolloutTimes = append(rolloutTimes, trial.Sample{Value: end.Sub(began).Seconds(), AtLeast: true})
	}
	for _, name := range slices.Sorted(maps.Keys(seconds)) {
		uncovered = append(uncovered, trial.Sample{DaemonSet: name, Value: seconds[name]})
	}
	return uncovered, rolloutTimes
}

// reportDrift reports the median of the last third of the readings, over that of the middle third. The first third is the warm-up.
func reportDrift(t *trial.T, name string, readings []float64) {
	third := len(readings) / 3
	if third == 0 {
		return
	}
	before, _, _ := stats.Median(readings[len(readings)-2*third : len(readings)-third])
	after, _, _ := stats.Median(readings[len(readings)-third:])
	if before > 0 {
		t.Report(trial.Info(name, stats.Ratio), after/before)
	}
}
