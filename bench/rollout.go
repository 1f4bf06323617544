package bench

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sys/stats"
)

const (
	// budget, which makes three waves, and minReady are the built-in DaemonSet's. A user's keep their own.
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
	strategy, start := objects.MaxUnavailable(budget), time.Duration(0)
	if c.surge {
		strategy = objects.MaxSurge(budget)
	}
	var sets []*appsv1.DaemonSet
	switch {
	case t.Own():
		sets = t.Sets()
	case t.Mapping.Can(workload.MinReady):
		sets = t.Sets(strategy, objects.MinReady(minReady))
	default:
		sets, start = t.Sets(strategy), minReady // The pods take that long to start instead.
	}
	starts := map[string]time.Duration{}
	for i, node := range t.Fleet {
		starts[node.Name] = start
		if c.stragglers && i%20 == 0 {
			starts[node.Name] += straggle
		}
	}
	rolled := sets
	if t.Own() {
		rolled = c.choose(t, sets, starts)
	}
	t.Populate()
	t.Deploy(sets)

	// The old pods have true timestamps, so they all count as available.
	for i, node := range t.Fleet {
		t.Change(i, objects.Slow(starts[node.Name], 0), objects.Clock(c.clockOf(i)))
	}
	t.Populate()
	order := t.Predict(sets).UpdateWaves(updated(rolled))

	var waves *trial.Waves
	spent, finish := t.Measure(func() { waves = t.PutWaves(order, t.Patience()+2*max(minReady, bulk.LongestWait(sets))+ahead) })
	times := reportWall(t, rolled, spent.Began, waves)
	reportIdeal(t, rolled, times, starts)
	t.Report(trial.Cost("stalled", stats.Count), trial.One(!waves.Settled || trial.Most(times).AtLeast))
	if waves.Settled {
		warnOfHeld(t, rolled)
	} else {
		t.Stalled()
	}
	checkClocks(t, sets, spent.Began)
	reportSafety(t, rolled, spent.Began)
	finish(0)
}

func (c conditions) clockOf(index int) time.Duration {
	if len(c.clocks) == 0 {
		return 0
	}
	return c.clocks[index%len(c.clocks)]
}

// updated gives copies of DaemonSets their next template.
func updated(sets []*appsv1.DaemonSet) (next []*appsv1.DaemonSet) {
	for _, ds := range sets {
		ds = ds.DeepCopy()
		ds.Spec.Template.Labels[daemonset.TemplateLabel] = "v2"
		// A controller that updates in place takes a new label for no reason to restart a pod.
		ds.Spec.Template.Spec.Containers[0].Env = append(ds.Spec.Template.Spec.Containers[0].Env, corev1.EnvVar{Name: "ROLLCALL_TEMPLATE", Value: "v2"})
		next = append(next, ds)
	}
	return next
}

// reportIdeal leaves out a DaemonSet whose pods are available as soon as they are created: its ideal is no time at all.
func reportIdeal(t *trial.T, sets []*appsv1.DaemonSet, times []trial.Sample, starts map[string]time.Duration) {
	var ratios []trial.Sample
	for _, took := range times {
		ds := sets[slices.IndexFunc(sets, func(ds *appsv1.DaemonSet) bool { return ds.Name == took.Set })]
		if best := ideal(t, ds, starts); best > 0 {
			took.Value /= best.Seconds()
			ratios = append(ratios, took)
		}
	}
	if len(ratios) > 0 {
		t.Folded(trial.Fact("wall_to_ideal", stats.Ratio), trial.Most, ratios)
	}
}

// ideal is a time that no rollout within the budget can beat by the true clock: that of the waves, of all the work
// spread evenly over the budget, or of the slowest node. starts says how long a pod takes to start on each node.
func ideal(t *trial.T, ds *appsv1.DaemonSet, starts map[string]time.Duration) time.Duration {
	var all []time.Duration
	var sum time.Duration
	wanted := 0
	for _, node := range t.Fleet {
		if trial.Wants(ds, node) {
			wanted++
		}
		if t.Runs(ds, node) {
			takes := starts[node.Name] + time.Duration(ds.Spec.MinReadySeconds)*time.Second
			all, sum = append(all, takes), sum+takes
		}
	}
	if len(all) == 0 {
		return 0
	}
	b := daemonset.BudgetOf(ds, wanted)
	width := b.Unavailable + b.Surge
	return max(time.Duration((len(all)+width-1)/width)*slices.Min(all), sum/time.Duration(width), slices.Max(all))
}

// checkClocks makes sure that the skew took effect: no pod was seen to be Ready before its timestamp says that it
// truly was, nor long after.
func checkClocks(t *trial.T, sets []*appsv1.DaemonSet, since time.Time) {
	if wrong := t.EachPod(sets, func(p *census.Pod) (float64, bool) {
		stamp, ready := daemonset.ReadySince(p.Pod)
		lag := p.Ready.Sub(stamp.Add(-p.Clock))
		return 0, ready && p.Created.After(since) && (lag < -time.Second || lag > -behind/2)
	}); len(wrong) > 0 {
		t.Must(fmt.Errorf("the timestamps of %d pods don't follow their nodes' clocks; the fleet's machine and this one must agree on the time", len(wrong)))
	}
}
