package bench

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/objects"
	"github.com/rollcall/rollcall/internal/rig"
	"github.com/rollcall/rollcall/internal/stats"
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

// newCramped populates the cluster and brings the workload up.
func newCramped(t *trial.T, sets []*appsv1.DaemonSet) *cramped {
	c := &cramped{T: t}
	for _, target := range t.Pick(sets, 3) {
		if room := *t.Change(target.Index, objects.Label(crampedLabel, "")).Status.Allocatable.Cpu(); room.Cmp(c.room) > 0 {
			c.room = room
		}
		c.nodes = append(c.nodes, target.Node)
	}
	t.Populate()
	t.Deploy(sets)
	c.lodge("resident", len(c.nodes))
	return c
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
		sets = append(sets, c.Set(rig.Plain(fmt.Sprintf("rollcall-waiting-%d", c.waiting)), objects.Selecting(crampedLabel, ""), objects.Requesting(c.room),
			objects.Tolerating(corev1.Toleration{Operator: corev1.TolerationOpExists}), objects.Spec(func(spec *corev1.PodSpec) {
				if !c.Scheduled() {
					spec.SchedulerName = "nobody" // The fleet would bind them regardless.
				}
			})))
	}
	c.Put(sets)
	c.Until(c.Patience(), c.Misreported)
}

// spacing keeps events so far apart that the subject finishes with each, going by what one has cost it. Closer events
// would share a sync, and look cheaper than they are. A costly subject gets fewer of them.
func spacing(t *trial.T, one trial.Spending) (interval time.Duration, events int) {
	interval = max(t.Pace(), time.Duration(3*one.CPU*float64(time.Second)))
	return interval, min(t.Events(), max(t.Events()/3, int(time.Duration(t.Events())*4*t.Pace()/interval), 1))
}

// reportGrowth fits the cost per event to the number of DaemonSets, before and after the crowd came.
func reportGrowth(t *trial.T, sets int, alone, crowded trial.Spending, aloneEvents, crowdedEvents int) {
	costs := []float64{alone.CPU / float64(aloneEvents), crowded.CPU / float64(crowdedEvents)}
	t.ReportCPU(trial.Fact("crowded_cpu_per_event", stats.Seconds), crowded, costs[1])
	if exponent, fitted := stats.Exponent([]float64{float64(sets), float64(sets + crowd)}, costs); fitted || !alone.Known {
		t.ReportCPU(trial.Fact("growth_with_daemonsets", stats.Ratio), alone, exponent)
	}
	if alone.CPU > 0.6*alone.Ended.Sub(alone.Began).Seconds() {
		t.Warn("the subject was busy most of the time, so events shared its work, and the cost per event is understated")
	}
}

func fanoutOwn(t *trial.T) {
	sets := t.Sets()
	c := newCramped(t, sets)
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
	if finish(sent); spent.Known {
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
	c := newCramped(t, sets)
	unrelated := c.lodge("unrelated", 2+t.Events()*3/2)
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
	interval = max(interval, time.Duration(3*spent.CPU/float64(events)*float64(time.Second)*(crowd+waiters)/waiters))
	again := max(1, events/2)
	reportGrowth(t, len(sets)+waiters, spent, t.Spend(remove(again, interval)), events, again)
}
