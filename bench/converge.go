package bench

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/stats"
)

func converge() trial.Scenario {
	return trial.Scenario{Name: "converge", Variants: []trial.Variant{
		{Name: "1-daemonset", BuiltIn: true, Run: convergeWorkload},
		{Name: "20-daemonsets", BuiltIn: true, Run: convergeTwenty},
		{Name: "workload", ForWorkload: true, Run: convergeWorkload},
	}}
}

func convergeWorkload(t *trial.T) { measureConvergence(t, t.Workload()) }

// convergeTwenty runs 20 DaemonSets on a twentieth of the nodes, which makes as many pods as one DaemonSet on all nodes.
func convergeTwenty(t *trial.T) {
	const count, label = 20, "rollcall.test/twentieth"
	for _, target := range t.PickTargets(t.Workload(), max(1, len(t.Nodes)/count)) {
		t.EditNode(target.Index, objects.Label(label, ""))
	}
	var daemonSets []*appsv1.DaemonSet
	for i := range count {
		ds := t.NewDaemonSet(fmt.Sprintf("agent-%02d", i+1), objects.Selecting(label, ""), objects.Requesting(resource.MustParse("1m")))
		daemonSets = append(daemonSets, ds)
	}
	measureConvergence(t, daemonSets)
}

func measureConvergence(t *trial.T, daemonSets []*appsv1.DaemonSet) {
	t.ApplyNodes()
	waves := t.Predict(daemonSets).Waves()
	var timing *bulk.Waves
	m := t.Measure(func() { timing = t.ApplyAndWait(t.Timeouts.Deploy(daemonSets), waves...) })
	reportWall(t, daemonSets, m.Start, timing)
	running := t.SampleDaemonSets(daemonSets, func(ds *census.DaemonSetState) trial.Sample { return trial.Sample{Value: float64(ds.Ready)} })
	t.ReportAggregate(trial.Info("pods_running", stats.Count), trial.Sum, running)
	var expected []expectation
	for _, ds := range daemonSets {
		for _, node := range t.Nodes {
			expected = append(expected, expectPods([]*appsv1.DaemonSet{ds}, nil, node, timing.Sent[ds.Name])...)
		}
	}
	timeout := timing.End.Sub(m.Start) + time.Second
	t.ReportDistribution(trial.Info("time_to_created", stats.Seconds), latencies(t, expected, podCreated, timeout))
	t.ReportDistribution(trial.Info("time_to_available", stats.Seconds), latencies(t, expected, podAvailable, timeout))
	created := t.SamplePods(daemonSets, func(p *census.Pod) (float64, bool) { return p.Created.Sub(m.Start).Seconds(), true })
	t.Report(trial.Info("peak_creates_per_second", stats.Count), float64(mostInOneSecond(lists.Map(created, func(s trial.Sample) float64 { return s.Value }))))
	t.ReportCosts(m, 0)
	if !timing.Settled {
		t.MarkInvalid(trial.Stalled)
		t.FailSubject("does not converge")
	}
}

// mostInOneSecond returns the largest number of the times, which are in seconds, that lie less than a second apart.
func mostInOneSecond(times []float64) (most int) {
	slices.Sort(times)
	first := 0
	for last := range times {
		for times[last]-times[first] >= 1 {
			first++
		}
		most = max(most, last-first+1)
	}
	return most
}

func podAvailable(p *census.Pod) time.Time {
	if p.Ready.IsZero() {
		return time.Time{}
	}
	return p.Ready.Add(time.Duration(p.Owner.Spec.MinReadySeconds) * time.Second)
}

// reportWall reports the time from start until all DaemonSets settled, and returns and reports each one's time from when it was sent.
func reportWall(t *trial.T, daemonSets []*appsv1.DaemonSet, start time.Time, timing *bulk.Waves) []trial.Sample {
	wall := trial.Cost("wall", stats.Seconds)
	sinceStart := func(_ string, at time.Time) time.Duration { return timing.Elapsed(start, at) }
	sinceSent := func(name string, at time.Time) time.Duration { return timing.Elapsed(timing.Sent[name], at) }
	total := trial.Max(settleTimes(t, daemonSets, timing.End, sinceStart))
	t.ReportAggregate(wall, trial.Max, []trial.Sample{total})
	times := settleTimes(t, daemonSets, timing.End, sinceSent)
	t.ReportPerDaemonSet(wall, trial.Max, times)
	return times
}

// settleTimes returns how long each DaemonSet took until its schedulable pods and its status were right. The time is a lower bound
// for a DaemonSet that had not settled by end, or whose update is blocked for good. elapsed gets the DaemonSet's name and end time.
func settleTimes(t *trial.T, daemonSets []*appsv1.DaemonSet, end time.Time, elapsed func(string, time.Time) time.Duration) []trial.Sample {
	return t.SampleDaemonSets(daemonSets, func(ds *census.DaemonSetState) trial.Sample {
		unfinished := !ds.Settled(t.Mapping.Unreported()) || ds.Old > 0
		if unfinished || ds.LastChanged.After(end) {
			return trial.Sample{Value: elapsed(ds.Name, end).Seconds(), AtLeast: unfinished}
		}
		return trial.Sample{Value: elapsed(ds.Name, ds.LastChanged).Seconds()}
	})
}
