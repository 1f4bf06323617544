package bench

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sys/stats"
)

func converge() trial.Scenario {
	return trial.Scenario{Name: "converge", Question: "How long until a new DaemonSet is available on all nodes?", Variants: []trial.Variant{
		{Name: "1-daemonset", BuiltIn: true, Run: convergeWorkload},
		{Name: "20-daemonsets", BuiltIn: true, Run: convergeTwenty},
		{Name: "workload", ForWorkload: true, Run: convergeWorkload},
	}}
}

func convergeWorkload(t *trial.T) { measureConvergence(t, t.Sets()) }

// convergeTwenty makes as many pods as one DaemonSet on all nodes does.
func convergeTwenty(t *trial.T) {
	const many, label = 20, "rollcall.test/twentieth"
	for _, target := range t.Pick(t.Sets(), max(1, len(t.Fleet)/many)) {
		t.Change(target.Index, objects.Label(label, ""))
	}
	var sets []*appsv1.DaemonSet
	for i := range many {
		sets = append(sets, t.Set(bulk.Plain(fmt.Sprintf("agent-%02d", i+1)), objects.Selecting(label, ""), objects.Requesting(resource.MustParse("1m"))))
	}
	measureConvergence(t, sets)
}

func measureConvergence(t *trial.T, sets []*appsv1.DaemonSet) {
	t.Populate()
	order := t.Predict(sets).Waves()
	var waves *trial.Waves
	spent, finish := t.Measure(func() { waves = t.PutWaves(order, t.PatienceFor(sets)) })
	reportWall(t, sets, spent.Began, waves)
	t.Folded(trial.Fact("pods_running", stats.Count), trial.Sum, t.EachSet(sets, func(set *census.Set) trial.Sample { return trial.Sample{Value: float64(set.Up)} }))
	for _, step := range []struct {
		metric string
		at     func(*census.Pod) time.Time
	}{
		{"time_to_created", func(p *census.Pod) time.Time { return p.Created }},
		{"time_to_available", func(p *census.Pod) time.Time {
			if p.Ready.IsZero() {
				return p.Ready
			}
			return p.Ready.Add(time.Duration(p.Set.Spec.MinReadySeconds) * time.Second)
		}},
	} {
		var awaited []expectation
		for _, ds := range sets {
			for _, node := range t.Fleet {
				if trial.Wants(ds, node) {
					awaited = append(awaited, expectation{ds.Name, node.Name, waves.Began[ds.Name]})
				}
			}
		}
		t.Distribution(trial.Fact(step.metric, stats.Seconds), answerTimes(t, awaited, step.at, waves.Ended.Sub(spent.Began)+time.Second))
	}
	finish(0)
	if !waves.Settled {
		t.Stalled()
		t.Blame("does not converge")
	}
}

var wall = trial.Cost("wall", stats.Seconds)

// reportWall gives the time of all DaemonSets, and that of each from when it was sent. It returns the samples of the second.
func reportWall(t *trial.T, sets []*appsv1.DaemonSet, began time.Time, waves *trial.Waves) []trial.Sample {
	t.Overall(wall, trial.Most, restTimes(t, sets, waves.Ended, func(_ string, until time.Time) time.Duration { return waves.Elapsed(began, until) }))
	own := restTimes(t, sets, waves.Ended, func(set string, until time.Time) time.Duration { return waves.Elapsed(waves.Began[set], until) })
	t.Parts(wall, trial.Most, own)
	return own
}

// restTimes is how long each DaemonSet took until its pods and its status were right, as far as its pods can be scheduled.
// An update that is held up for good has not ended.
func restTimes(t *trial.T, sets []*appsv1.DaemonSet, ended time.Time, elapsed func(set string, until time.Time) time.Duration) []trial.Sample {
	unreported := t.Mapping.Unreported()
	return t.EachSet(sets, func(set *census.Set) trial.Sample {
		unfinished := !set.Settled(unreported) || set.Old > 0
		if unfinished || set.Changed.After(ended) {
			return trial.Sample{Value: elapsed(set.Name, ended).Seconds(), AtLeast: unfinished}
		}
		return trial.Sample{Value: elapsed(set.Name, set.Changed).Seconds()}
	})
}
