package bench

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/census"
	"github.com/rollcall/rollcall/internal/objects"
	"github.com/rollcall/rollcall/internal/rig"
	"github.com/rollcall/rollcall/internal/stats"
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
		sets = append(sets, t.Set(rig.Plain(fmt.Sprintf("agent-%02d", i+1)), objects.Selecting(label, ""), objects.Requesting(resource.MustParse("1m"))))
	}
	measureConvergence(t, sets)
}

func measureConvergence(t *trial.T, sets []*appsv1.DaemonSet) {
	t.Populate()
	waves := t.Predict(sets).Waves()
	var began map[string]time.Time
	var ended time.Time
	var settled bool
	spent, finish := t.Measure(func() { began, ended, settled = t.PutWaves(waves, t.PatienceFor(sets)) })
	t.Overall(wall, trial.Most, restTimes(t, sets, allFrom(spent.Began), ended))
	t.Parts(wall, trial.Most, restTimes(t, sets, func(set string) time.Time { return began[set] }, ended))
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
					awaited = append(awaited, expectation{ds.Name, node.Name, began[ds.Name]})
				}
			}
		}
		t.Distribution(trial.Fact(step.metric, stats.Seconds), answerTimes(t, awaited, step.at, ended.Sub(spent.Began)+time.Second))
	}
	finish(0)
	if !settled {
		t.Stalled()
		t.Blame("does not converge")
	}
}

var wall = trial.Cost("wall", stats.Seconds)

func allFrom(at time.Time) func(set string) time.Time { return func(string) time.Time { return at } }

// restTimes is how long each DaemonSet took until its pods and its status were right, as far as its pods can be scheduled.
// An update that is held up for good has not ended.
func restTimes(t *trial.T, sets []*appsv1.DaemonSet, began func(set string) time.Time, ended time.Time) []trial.Sample {
	unreported := t.Mapping.Unreported()
	return t.EachSet(sets, func(set *census.Set) trial.Sample {
		unfinished := !set.Settled(unreported) || set.Old > 0
		if unfinished || set.Changed.After(ended) {
			return trial.Sample{Value: ended.Sub(began(set.Name)).Seconds(), AtLeast: unfinished}
		}
		return trial.Sample{Value: set.Changed.Sub(began(set.Name)).Seconds()}
	})
}
