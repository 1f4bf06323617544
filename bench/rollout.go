package bench

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/census"
	"github.com/rollcall/rollcall/internal/daemon"
	"github.com/rollcall/rollcall/internal/objects"
	"github.com/rollcall/rollcall/internal/stats"
	"github.com/rollcall/rollcall/internal/workload"
)

const (
	// budget makes three waves.
	budget   = "34%"
	minReady = 2 * time.Second
	// ahead is enough that a pod's timestamp, rounded down, is still too young when minReady has truly passed.
	ahead  = 3 * time.Second
	behind = -time.Minute
	// straggle is how much longer one pod in twenty takes to start.
	straggle = 3 * time.Second
)

// conditions is what a rollout has to cope with.
type conditions struct {
	// clocks go round the nodes.
	clocks            []time.Duration
	stragglers, surge bool
}

func rollout() trial.Scenario {
	variant := func(name string, seconds int, c conditions, requires ...workload.Capability) trial.Variant {
		return trial.Variant{Name: name, Lasts: time.Duration(seconds) * time.Second, Requires: append(requires, workload.Budget), Run: c.roll}
	}
	return trial.Scenario{Name: "rollout", Question: "How long does an update take under skew, and does it stay safe?", Variants: []trial.Variant{
		variant("clocks-true", 9, conditions{}),
		variant("clocks-ahead", 19, conditions{clocks: []time.Duration{ahead}}, workload.MinReady),
		variant("clocks-behind", 5, conditions{clocks: []time.Duration{behind}}, workload.MinReady),
		variant("clocks-mixed", 13, conditions{clocks: []time.Duration{0, ahead, behind}}, workload.MinReady),
		variant("stragglers", 12, conditions{stragglers: true}),
		variant("surge", 9, conditions{surge: true}, workload.Surge),
	}}
}

func (c conditions) roll(t *trial.T) {
	strategy, wait := objects.MaxUnavailable(budget), minReady
	if c.surge {
		strategy = objects.MaxSurge(budget)
	}
	if !t.Mapping.Can(workload.MinReady) {
		wait = 0 // The pods take that long to start instead.
	}
	sets := t.Sets(strategy, objects.MinReady(wait))
	if c.surge && t.Scheduled() && slices.ContainsFunc(sets, holdsHostPort) {
		t.Skip("the scheduler puts no two pods with one host port on a node")
	}
	t.Populate()
	t.Deploy(sets)

	// The old pods have true timestamps, so they all count as available.
	takes := map[string]time.Duration{}
	for i, node := range t.Fleet {
		start, clock := minReady-wait, time.Duration(0)
		if c.stragglers && i%20 == 0 {
			start += straggle
		}
		if len(c.clocks) > 0 {
			clock = c.clocks[i%len(c.clocks)]
		}
		takes[node.Name] = start + wait
		t.Change(i, objects.Slow(start, 0), objects.Clock(clock))
	}
	t.Populate()
	var updated []*appsv1.DaemonSet
	for _, ds := range sets {
		ds = ds.DeepCopy()
		ds.Spec.Template.Labels[daemon.TemplateLabel] = "v2"
		// A controller that updates in place takes a new label for no reason to restart a pod.
		ds.Spec.Template.Spec.Containers[0].Env = append(ds.Spec.Template.Spec.Containers[0].Env, corev1.EnvVar{Name: "ROLLCALL_TEMPLATE", Value: "v2"})
		updated = append(updated, ds)
	}

	var ended time.Time
	var settled bool
	spent, finish := t.Measure(func() {
		t.Put(updated)
		ended, settled = t.Until(t.Patience()+2*minReady+ahead, t.Unsettled)
	})
	times := restTimes(t, sets, spent.Began, ended)
	t.Folded(wall, trial.Most, times)
	for i := range times {
		times[i].Value /= ideal(t, sets[slices.IndexFunc(sets, func(ds *appsv1.DaemonSet) bool { return ds.Name == times[i].Set })], takes).Seconds()
	}
	t.Folded(trial.Fact("wall_to_ideal", stats.Ratio), trial.Most, times)
	if t.Report(trial.Cost("stalled", stats.Count), trial.One(!settled)); !settled {
		if _, subjects := t.Shortfall(); !subjects {
			t.Blame("")
		}
		t.Stalled()
	}
	checkClocks(t, sets, spent.Began)
	reportSafety(t, sets, spent.Began)
	finish(0)
}

func holdsHostPort(ds *appsv1.DaemonSet) bool {
	spec := &ds.Spec.Template.Spec
	return slices.ContainsFunc(spec.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return spec.HostNetwork || p.HostPort != 0 })
	})
}

// ideal is a time that no rollout within the budget can beat by the true clock: that of the waves, of all the work
// spread evenly over the budget, or of the slowest node.
func ideal(t *trial.T, ds *appsv1.DaemonSet, takes map[string]time.Duration) time.Duration {
	var all []time.Duration
	var sum time.Duration
	for _, node := range t.Fleet {
		if trial.Wants(ds, node) {
			all, sum = append(all, takes[node.Name]), sum+takes[node.Name]
		}
	}
	if len(all) == 0 { // It has pods only where it shouldn't, which the invariants tell.
		return minReady
	}
	b := daemon.BudgetOf(ds, len(all))
	width := b.Unavailable + b.Surge
	return max(time.Duration((len(all)+width-1)/width)*slices.Min(all), sum/time.Duration(width), slices.Max(all))
}

// checkClocks makes sure that the skew took effect: no pod was seen to be Ready before its timestamp says that it
// truly was, nor long after.
func checkClocks(t *trial.T, sets []*appsv1.DaemonSet, since time.Time) {
	if wrong := t.EachPod(sets, func(p *census.Pod) (float64, bool) {
		stamp, ready := daemon.ReadySince(p.Pod)
		lag := p.Ready.Sub(stamp.Add(-p.Clock))
		return 0, ready && p.Created.After(since) && (lag < -time.Second || lag > -behind/2)
	}); len(wrong) > 0 {
		t.Must(fmt.Errorf("the timestamps of %d pods don't follow their nodes' clocks; the fleet's machine and this one must agree on the time", len(wrong)))
	}
}
