package bench

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sim/placement"
	"github.com/rollcall/rollcall/internal/sys/stats"
)

func fanout() trial.Scenario {
	return trial.Scenario{Name: "fanout", Question: "What does one pod deletion cost the subject?", Variants: []trial.Variant{
		{Name: "own-pod", Lasts: 7 * time.Second, Run: fanoutOwn},
		{Name: "other-pod", Lasts: 7 * time.Second, Run: fanoutOther},
	}}
}

const (
	// waiters is how many DaemonSets wait for room while unrelated pods are deleted, and crowd how many more are then
	// added to see how the cost grows.
	waiters, crowd = 4, 12
	crampedLabel   = "rollcall.test/cramped"
)

// cramped is a few nodes that have too little room for some DaemonSets, whatever else leaves them.
type cramped struct {
	*trial.T
	nodes   []string
	room    resource.Quantity
	waiting int
}

// newCramped populates the cluster and brings the workload up. The nodes get room for so many small pods besides, and
// for a resident. A node on which that would let a Pending daemon pod run is not used.
func newCramped(t *trial.T, sets []*appsv1.DaemonSet, lodgers int) *cramped {
	c, forecast := &cramped{T: t}, t.Predict(sets)
	// The one pod more keeps the DaemonSets that wait short of nothing but CPU.
	extra := corev1.ResourceList{
		corev1.ResourcePods: *resource.NewQuantity(int64(lodgers+2), resource.DecimalSI),
		corev1.ResourceCPU:  *resource.NewMilliQuantity(int64(lodgers+1), resource.DecimalSI),
	}
	for _, target := range t.Pick(sets, len(t.Fleet)) {
		holds := forecast.Holds(target.Node, extra)
		if len(c.nodes) == 3 || !holds && slices.ContainsFunc(slices.Collect(maps.Values(forecast.Pending[target.Node])), shortOfRoom) {
			continue
		}
		node := t.Change(target.Index, objects.Label(crampedLabel, ""))
		if !holds {
			node.Status.Allocatable = daemonset.Sum(node.Status.Allocatable, extra)
			node.Status.Capacity = node.Status.Allocatable
		}
		if room := *node.Status.Allocatable.Cpu(); room.Cmp(c.room) > 0 {
			c.room = room
		}
		c.nodes = append(c.nodes, target.Node)
	}
	if len(c.nodes) == 0 {
		t.Skip("it needs a node with room for %d more pods, and daemon pods already wait for room on all", lodgers+2)
	}
	t.Populate()
	t.Deploy(sets)
	c.lodge("resident", len(c.nodes))
	return c
}

func shortOfRoom(reason placement.Reason) bool {
	return reason == placement.TooManyPods || reason == placement.Insufficient(corev1.ResourceCPU)
}

func (c *cramped) lodge(prefix string, n int) []*corev1.Pod {
	var nodes []string
	for i := range n {
		nodes = append(nodes, c.nodes[i%len(c.nodes)])
	}
	return c.Lodge(prefix, nodes, func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1m")}
	})
}

// addWaiting creates DaemonSets that ask for a whole node.
func (c *cramped) addWaiting(n int) {
	var sets []*appsv1.DaemonSet
	for range n {
		c.waiting++
		sets = append(sets, c.Set(bulk.Plain(fmt.Sprintf("rollcall-waiting-%d", c.waiting)), objects.Selecting(crampedLabel, ""), objects.Requesting(c.room),
			objects.Tolerating(corev1.Toleration{Operator: corev1.TolerationOpExists})))
	}
	c.Put(sets)
	c.Settle(c.Patience())
}

// spacing keeps events so far apart that the subject finishes with each, going by what one has cost it. Closer events
// would share a sync, and look cheaper than they are. A costly subject gets fewer of them.
func spacing(t *trial.T, one trial.Spending) (interval time.Duration, events int) {
	interval = max(t.Pace(), time.Duration(3*one.AboveIdle*float64(time.Second)))
	return interval, min(t.Events(), max(t.Events()/3, int(time.Duration(t.Events())*4*t.Pace()/interval), 1))
}

// reportGrowth fits the cost per event to the number of DaemonSets, before and after the crowd came. The idle rate
// would flatten that, so it is taken off.
func reportGrowth(t *trial.T, sets int, alone, crowded trial.Spending, aloneEvents, crowdedEvents int) {
	t.ReportCPU(trial.Fact("crowded_cpu_per_event", stats.Seconds), crowded, crowded.CPU/float64(crowdedEvents))
	costs := []float64{alone.AboveIdle / float64(aloneEvents), crowded.AboveIdle / float64(crowdedEvents)}
	if exponent, fitted := stats.Exponent([]float64{float64(sets), float64(sets + crowd)}, costs); fitted && alone.Distinct && crowded.Distinct || !alone.Known {
		t.ReportCPU(trial.Fact("growth_with_daemonsets", stats.Ratio), alone, exponent)
	} else {
		t.Warn("there is no growth_with_daemonsets, since the cost of the events is lost in the noise of the subject's idle rate")
	}
	if alone.CPU > 0.6*alone.Ended.Sub(alone.Began).Seconds() {
		t.Warn("the subject was busy most of the time, so events shared its work, and the cost per event is understated")
	}
}

func fanoutOwn(t *trial.T) {
	sets := t.Sets()
	c := newCramped(t, sets, 0)
	var awaited []expectation
	replace := func(targets []trial.Target, interval time.Duration) trial.Spending {
		return t.Spend(func() {
			struck := strikePods(t, targets, interval, t.DeletePod)
			awaitAnswers(t, struck, created, t.Patience())
			awaited = append(awaited, struck...)
		})
	}
	t.Rest()
	interval, events := spacing(t, replace(t.Pick(sets, 1), 0))

	var costs []trial.Sample
	sent := 0
	spent, finish := t.Measure(func() {
		for _, ds := range sets {
			if targets := t.Pick([]*appsv1.DaemonSet{ds}, max(events/len(sets), min(events, 5))); len(targets) > 0 {
				costs = append(costs, trial.Sample{Set: ds.Name, Value: replace(targets, interval).CPU / float64(len(targets))})
				sent += len(targets)
			}
		}
	})
	finish(sent)
	if spent.Known {
		t.Parts(trial.Cost("subject_cpu_per_event", stats.Seconds), trial.Mean, costs)
	}
	t.Report(trial.Fact("event_interval", stats.Seconds), interval.Seconds())

	c.addWaiting(crowd)
	t.Rest()
	again := t.Pick(sets, max(1, events/2))
	reportGrowth(t, len(sets), spent, replace(again, interval), sent, len(again))
	reportMissed(t, answerTimes(t, awaited, created, t.Patience()))
}

func fanoutOther(t *trial.T) {
	sets := t.Sets()
	lodgers := 2 + t.Events()*3/2
	c := newCramped(t, sets, lodgers)
	unrelated := c.lodge("unrelated", lodgers)
	remove := func(n int, interval time.Duration) func() {
		doomed := unrelated[:n]
		unrelated = unrelated[n:]
		return func() {
			t.Schedule(n, interval, func(ctx context.Context, i int) error { return t.DeletePod(ctx, doomed[i]) })
		}
	}
	c.addWaiting(waiters)
	t.Rest()
	interval, events := spacing(t, t.Spend(remove(1, 0)))
	spent, finish := t.Measure(remove(events, interval))
	finish(events)
	t.Report(trial.Fact("event_interval", stats.Seconds), interval.Seconds())

	c.addWaiting(crowd)
	t.Rest()
	// The cost may grow as the DaemonSets do.
	interval = max(interval, time.Duration(3*spent.AboveIdle/float64(events)*float64(time.Second)*(crowd+waiters)/waiters))
	again := max(1, events/2)
	reportGrowth(t, len(sets)+waiters, spent, t.Spend(remove(again, interval)), events, again)
}
