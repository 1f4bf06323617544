package bench

import (
	"errors"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sys/stats"
)

const (
	// shutdown is how long a pod takes to stop.
	shutdown = time.Second
	// collection stands in for the minute that pod GC waits before it removes the pods of a node that is gone.
	collection = 2 * time.Second
	// leavingTaint is the cluster autoscaler's.
	leavingTaint = "ToBeDeletedByClusterAutoscaler"
)

func scaledown() trial.Scenario {
	const lasts = 4 * time.Second
	wildcard := objects.Tolerating(corev1.Toleration{Operator: corev1.TolerationOpExists})
	return trial.Scenario{Name: "scaledown", Question: "What happens when a tenth of the nodes leave at once?", Variants: []trial.Variant{
		{Name: "nodes-deleted", Lasts: lasts, Run: func(t *trial.T) { scaleDown(t, t.Sets(), false) }},
		{Name: "tainted", Lasts: lasts, Run: func(t *trial.T) { scaleDown(t, t.Sets(), true) }},
		{Name: "wildcard-toleration", Lasts: lasts, Run: func(t *trial.T) { scaleDown(t, t.Sets(wildcard), true) }},
	}}
}

func scaleDown(t *trial.T, sets []*appsv1.DaemonSet, draining bool) {
	var names []string
	leaving := map[string]*corev1.Node{}
	for _, target := range t.Pick(sets, max(1, len(t.Fleet)/10)) {
		names, leaving[target.Node] = append(names, target.Node), t.Change(target.Index, objects.Slow(0, shutdown))
	}
	onLeaving := func(p *census.Pod) bool { return leaving[p.Node] != nil }
	t.Populate()
	t.Deploy(sets)

	var removed, ended time.Time
	var owed []expectation
	spent, finish := t.Measure(func() {
		if draining {
			owed = drain(t, sets, leaving)
		}
		removed = time.Now()
		t.Must(bulk.Each(t.Context(), names, t.RemoveNode))
		t.Pause(collection)
		t.Must(t.RemovePods(t.Context(), onLeaving))
		ended, _ = t.Until(t.Patience(), t.Misreported)
	})
	unreported := t.Mapping.Unreported()
	times := t.EachSet(sets, func(set *census.Set) trial.Sample {
		// The clock starts with the last step that changes the truth: the nodes' deletion, or before it the end of
		// the evicted pods, if the DaemonSet is owed no others.
		since := removed
		if draining && !slices.ContainsFunc(owed, func(e expectation) bool { return e.set == set.Name }) {
			since = spent.Began
			for _, node := range names {
				for _, pod := range set.On(node).Ever {
					since = slices.MaxFunc([]time.Time{since, pod.Gone}, time.Time.Compare)
				}
			}
		}
		if set.Gap(unreported) > 0 {
			return trial.Sample{Value: ended.Sub(since).Seconds(), AtLeast: true}
		}
		return trial.Sample{Value: max(0, set.Reported.Sub(since).Seconds())}
	})
	graceful := trial.Metric{Name: "graceful_share", Unit: stats.Ratio, HigherIsBetter: true}
	t.Folded(graceful, trial.Mean, t.EachPod(sets, func(p *census.Pod) (float64, bool) {
		return trial.One(p.Status.Phase == corev1.PodSucceeded), onLeaving(p) && !p.Ready.IsZero()
	}))
	t.Folded(trial.Cost("pods_recreated", stats.Count), trial.Sum, t.EachPod(sets, func(p *census.Pod) (float64, bool) {
		return trial.One(p.Created.After(spent.Began)), onLeaving(p)
	}))
	t.Folded(trial.Cost("time_to_status", stats.Seconds), trial.Most, times)
	reportMissed(t, answerTimes(t, owed, created, ended.Sub(spent.Began)))
	finish(0)
}

// drain does what an autoscaler does before it deletes nodes, and waits for the pods that are owed to them again.
func drain(t *trial.T, sets []*appsv1.DaemonSet, leaving map[string]*corev1.Node) (owed []expectation) {
	var tainted []*corev1.Node
	var pods []*corev1.Pod
	evicted := map[[2]string]bool{}
	for _, node := range leaving {
		tainted = append(tainted, objects.Changed(node, objects.Taint(leavingTaint, corev1.TaintEffectNoSchedule)))
		for _, e := range newlyWanted(sets, nil, node, time.Time{}) {
			if pod := t.PodOf(trial.Target{Set: e.set, Node: e.node}); pod != nil && pod.Spec.NodeName != "" { // A drain sees only the pods that are bound.
				pods = append(pods, pod)
				evicted[[2]string{e.set, e.node}] = true
			}
		}
		owed = append(owed, newlyWanted(sets, nil, tainted[len(tainted)-1], time.Now())...)
	}
	owed = slices.DeleteFunc(owed, func(e expectation) bool { return !evicted[[2]string{e.set, e.node}] })
	t.Must(bulk.Each(t.Context(), tainted, t.PutNode))
	t.Must(bulk.Each(t.Context(), pods, t.EvictPod))
	if _, gone := t.Until(t.Patience(), bulk.Remaining(pods, func(p *census.Pod) bool { return !p.Gone.IsZero() })); !gone {
		t.Must(errors.New("the fleet did not end the evicted pods"))
	}
	awaitAnswers(t, owed, func(p *census.Pod) time.Time { return p.Ready }, t.Patience())
	t.Pause(shutdown / 2) // A node takes a moment to go, in which a pod that isn't owed can come too.
	t.Look(func(c *census.Census) {
		owed = slices.DeleteFunc(owed, func(e expectation) bool { return e.blocked(c) && e.met(c, created).IsZero() })
	})
	return owed
}
