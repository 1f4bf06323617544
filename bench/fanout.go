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

	"github.com/rollcall/rollcall/bench/internal/crowd"
	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/sim/placement"
	"github.com/rollcall/rollcall/internal/sys/stats"
)

func fanout() trial.Scenario {
	crowded := func(name string, kind crowd.Kind) trial.Variant {
		return trial.Variant{Name: name, Estimate: 6 * time.Second, Nodes: 20, Run: fanoutResync(), ClusterConfig: trial.ClusterConfig{Crowd: kind}}
	}
	return trial.Scenario{Name: "fanout", Variants: []trial.Variant{
		{Name: "own-pod", Estimate: 7 * time.Second, Run: fanoutOwnPod},
		{Name: "other-pod", Estimate: 7 * time.Second, Run: fanoutOtherPod},
		{Name: "resync", Nodes: 100, Run: fanoutResync()},
		{Name: "large-template", Estimate: 2 * time.Second, Nodes: 100, Run: fanoutResync(largeTemplate())},
		crowded("crowded-namespace", crowd.Neighbours),
		crowded("orphans-elsewhere", crowd.Orphans),
	}}
}

const (
	// pendingDaemonSets is how many DaemonSets have Pending pods while unrelated pods are deleted. extraDaemonSets more are added
	// afterwards, to see how the cost grows.
	pendingDaemonSets, extraDaemonSets = 4, 12
	fullNodeLabel                      = "rollcall.test/cramped"
)

// fullNodes is up to three nodes on which some DaemonSets' pods stay Pending, whichever unrelated pods are deleted.
type fullNodes struct {
	t     *trial.T
	names []string
	// maxCPU is the largest allocatable CPU of the nodes, and added counts the DaemonSets that request that much.
	maxCPU resource.Quantity
	added  int
}

// deployWithFullNodes creates the nodes and deploys the workload. The full nodes get capacity for that many small pods, and each
// runs one more that is never deleted. A node isn't used if the added capacity would let a Pending daemon pod run.
func deployWithFullNodes(t *trial.T, daemonSets []*appsv1.DaemonSet, smallPods int) *fullNodes {
	f := &fullNodes{t: t}
	forecast := t.Predict(daemonSets)
	// One spare pod slot makes CPU the only resource that the Pending pods lack.
	extra := corev1.ResourceList{
		corev1.ResourcePods: *resource.NewQuantity(int64(smallPods+2), resource.DecimalSI),
		corev1.ResourceCPU:  *resource.NewMilliQuantity(int64(smallPods+1), resource.DecimalSI),
	}
	for _, target := range t.PickTargets(daemonSets, len(t.Nodes)) {
		fits := forecast.Fits(target.Node, extra)
		if len(f.names) == 3 || !fits && slices.ContainsFunc(slices.Collect(maps.Values(forecast.Pending[target.Node])), lacksPodsOrCPU) {
			continue
		}
		node := t.EditNode(target.Index, objects.Label(fullNodeLabel, ""))
		if !fits {
			node.Status.Allocatable = daemonset.SumResources(node.Status.Allocatable, extra)
			node.Status.Capacity = node.Status.Allocatable
		}
		if cpu := *node.Status.Allocatable.Cpu(); cpu.Cmp(f.maxCPU) > 0 {
			f.maxCPU = cpu
		}
		f.names = append(f.names, target.Node)
	}
	if len(f.names) == 0 {
		t.Skip("it needs a node with capacity for %d more pods, and every node already has Pending daemon pods", smallPods+2)
	}
	t.ApplyNodes()
	t.Deploy(daemonSets)
	f.runSmallPods("resident", len(f.names))
	return f
}

func lacksPodsOrCPU(reason placement.Reason) bool {
	return reason == placement.TooManyPods || reason == placement.Insufficient(corev1.ResourceCPU)
}

func (f *fullNodes) runSmallPods(prefix string, n int) []*corev1.Pod {
	return f.t.RunPods(prefix, slices.Repeat(f.names, n)[:n], func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1m")}
	})
}

// addPendingDaemonSets creates n DaemonSets that request a whole node's CPU, and then measures the subject's idle rate again.
func (f *fullNodes) addPendingDaemonSets(n int) {
	options := []objects.DaemonSetOption{objects.Selecting(fullNodeLabel, ""), objects.Requesting(f.maxCPU), tolerateAll()}
	var daemonSets []*appsv1.DaemonSet
	for range n {
		f.added++
		daemonSets = append(daemonSets, f.t.NewDaemonSet(fmt.Sprintf("rollcall-waiting-%d", f.added), options...))
	}
	f.t.ApplyAndWait(f.t.Timeouts.Progress, daemonSets)
	f.t.MeasureIdleRate()
}

// spaceEvents stretches the interval to three times the CPU seconds of one event. Closer events would share a sync, and look cheaper
// than they are. A costly subject gets fewer events, but at least a third of them.
func spaceEvents(interval time.Duration, events int, cost float64) (time.Duration, int) {
	stretched := max(interval, time.Duration(3*cost*float64(time.Second)))
	return stretched, min(events, max(events/3, int(time.Duration(events)*4*interval/stretched), 1))
}

// reportGrowth reports the exponent by which the cost per event grows with the number of DaemonSets, from measurements before and
// after extraDaemonSets were added. It leaves out the idle rate, which would flatten the growth.
func reportGrowth(t *trial.T, daemonSets int, before, after trial.CPUUsage, eventsBefore, eventsAfter int) {
	t.ReportCPU(trial.Info("crowded_cpu_per_event", stats.Seconds), after, after.CPU/float64(eventsAfter))
	costs := []float64{before.AboveIdle / float64(eventsBefore), after.AboveIdle / float64(eventsAfter)}
	exponent, fitted := stats.FitExponent([]float64{float64(daemonSets), float64(daemonSets + extraDaemonSets)}, costs)
	if fitted && before.Significant && after.Significant || !before.Known {
		t.ReportCPU(trial.Info("growth_with_daemonsets", stats.Ratio), before, exponent)
	} else {
		t.Warn("there is no growth_with_daemonsets, since the cost of the events is lost in the noise of the subject's idle rate")
	}
	if before.CPU > 0.6*before.End.Sub(before.Start).Seconds() {
		t.Warn("the subject was busy most of the time, so events shared its work, and the cost per event is understated")
	}
}

func fanoutOwnPod(t *trial.T) {
	daemonSets := t.Workload()
	full := deployWithFullNodes(t, daemonSets, 0)
	var expected []expectation
	deletePods := func(targets []trial.Target, interval time.Duration) trial.CPUUsage {
		return t.MeasureCPU(func() {
			replacements := disruptPods(t, targets, interval, t.DeletePod)
			waitForResponses(t, replacements, podCreated, t.Timeouts.Progress)
			expected = append(expected, replacements...)
		})
	}
	t.MeasureIdleRate()
	probe := deletePods(t.PickTargets(daemonSets, 1), 0)
	interval, events := spaceEvents(t.EventInterval(), t.EventCount(), probe.AboveIdle)

	var costs []trial.Sample
	sent := 0
	m := t.Measure(func() {
		for _, ds := range daemonSets {
			targets := t.PickTargets([]*appsv1.DaemonSet{ds}, max(events/len(daemonSets), min(events, 5)))
			if len(targets) > 0 {
				usage := deletePods(targets, interval)
				costs = append(costs, trial.Sample{DaemonSet: ds.Name, Value: usage.CPU / float64(len(targets))})
				sent += len(targets)
			}
		}
	})
	t.ReportCosts(m, sent)
	if m.Known {
		t.ReportPerDaemonSet(trial.Cost("subject_cpu_per_event", stats.Seconds), trial.Mean, costs)
	}
	t.Report(trial.Info("event_interval", stats.Seconds), interval.Seconds())

	full.addPendingDaemonSets(extraDaemonSets)
	targets := t.PickTargets(daemonSets, max(1, events/2))
	reportGrowth(t, len(daemonSets), m.CPUUsage, deletePods(targets, interval), sent, len(targets))
	t.ReportMissed(latencies(t, expected, podCreated, t.Timeouts.Progress))
}

func fanoutOtherPod(t *trial.T) {
	daemonSets := t.Workload()
	smallPods := 2 + t.EventCount()*3/2
	full := deployWithFullNodes(t, daemonSets, smallPods)
	unrelated := full.runSmallPods("unrelated", smallPods)
	deletePods := func(n int, interval time.Duration) {
		t.SendEvents(n, interval, func(ctx context.Context, i int) error { return t.DeletePod(ctx, unrelated[i]) })
		unrelated = unrelated[n:]
	}
	full.addPendingDaemonSets(pendingDaemonSets)
	probe := t.MeasureCPU(func() { deletePods(1, 0) })
	interval, events := spaceEvents(t.EventInterval(), t.EventCount(), probe.AboveIdle)
	m := t.Measure(func() { deletePods(events, interval) })
	t.ReportCosts(m, events)
	t.Report(trial.Info("event_interval", stats.Seconds), interval.Seconds())

	full.addPendingDaemonSets(extraDaemonSets)
	// The cost may grow in proportion to the number of DaemonSets.
	interval, _ = spaceEvents(interval, events, m.AboveIdle/float64(events)*(extraDaemonSets+pendingDaemonSets)/pendingDaemonSets)
	eventsAfter := max(1, events/2)
	after := t.MeasureCPU(func() { deletePods(eventsAfter, interval) })
	reportGrowth(t, len(daemonSets)+pendingDaemonSets, m.CPUUsage, after, events, eventsAfter)
}
