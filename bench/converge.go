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
	var ended time.Time
	var settled bool
	spent, finish := t.Measure(func() {
		t.Put(sets)
		ended, settled = t.Until(t.PatienceFor(sets), t.Unsettled)
	})
	t.Folded(wall, trial.Most, restTimes(t, sets, spent.Began, ended))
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
					awaited = append(awaited, expectation{ds.Name, node.Name, spent.Began})
				}
			}
		}
		t.Distribution(trial.Fact(step.metric, stats.Seconds), answerTimes(t, awaited, step.at, ended.Sub(spent.Began)+time.Second))
	}
	if finish(0); !settled {
		t.Stalled()
		t.Blame("does not converge")
	}
}

var wall = trial.Cost("wall", stats.Seconds)

// restTimes is how long each DaemonSet took until its pods and its status were right.
func restTimes(t *trial.T, sets []*appsv1.DaemonSet, began, ended time.Time) []trial.Sample {
	unreported := t.Mapping.Unreported()
	return t.EachSet(sets, func(set *census.Set) trial.Sample {
		if set.Left(unreported) > 0 || set.Changed.After(ended) {
			return trial.Sample{Value: ended.Sub(began).Seconds(), AtLeast: set.Left(unreported) > 0}
		}
		return trial.Sample{Value: set.Changed.Sub(began).Seconds()}
	})
}
