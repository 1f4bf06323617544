package bench

import (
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
	// podShutdown is how long a pod takes to stop.
	podShutdown = time.Second
	// podGCDelay replaces the minute that pod GC waits before it deletes the pods of a deleted node.
	podGCDelay = 2 * time.Second
	// autoscalerTaint is the taint that the cluster autoscaler puts on a node before it deletes the node.
	autoscalerTaint = "ToBeDeletedByClusterAutoscaler"
)

func scaledown() trial.Scenario {
	const duration = 4 * time.Second
	return trial.Scenario{Name: "scaledown", Question: "What happens when a tenth of the nodes leave at once?", Variants: []trial.Variant{
		{Name: "nodes-deleted", Estimate: duration, Run: func(t *trial.T) { removeNodes(t, t.Workload(), false) }},
		{Name: "tainted", Estimate: duration, Run: func(t *trial.T) { removeNodes(t, t.Workload(), true) }},
		{Name: "wildcard-toleration", Estimate: duration, Run: func(t *trial.T) { removeNodes(t, t.Workload(tolerateAll()), true) }},
	}}
}

func tolerateAll() objects.DaemonSetOption {
	return objects.Tolerating(corev1.Toleration{Operator: corev1.TolerationOpExists})
}

func removeNodes(t *trial.T, daemonSets []*appsv1.DaemonSet, drainFirst bool) {
	var names []string
	leaving := map[string]*corev1.Node{}
	for _, target := range t.PickTargets(daemonSets, max(1, len(t.Nodes)/10)) {
		names = append(names, target.Node)
		leaving[target.Node] = t.EditNode(target.Index, objects.PodDelays(0, podShutdown))
	}
	onLeavingNode := func(p *census.Pod) bool { return leaving[p.Node] != nil }
	t.ApplyNodes()
	t.Deploy(daemonSets)

	var nodesDeleted, end time.Time
	var expected []expectation
	m := t.Measure(func() {
		if drainFirst {
			expected = drain(t, daemonSets, leaving)
		}
		nodesDeleted = time.Now()
		trial.ForEach(t, names, t.DeleteNode)
		t.Sleep(podGCDelay)
		t.Must(t.DeletePods(t.Context(), onLeavingNode))
		end, _ = t.WaitFor(t.Timeouts.Progress, t.StatusErrors)
	})
	timesToStatus := t.SampleDaemonSets(daemonSets, func(ds *census.DaemonSetState) trial.Sample {
		// The time counts from the last event that changes the correct status. That is the deletion of the nodes, or the end of
		// the evicted pods if the DaemonSet doesn't have to replace them.
		since := nodesDeleted
		if drainFirst && !slices.ContainsFunc(expected, func(e expectation) bool { return e.daemonSet == ds.Name }) {
			since = m.Start
			for _, node := range names {
				for _, pod := range ds.OnNode(node).AllPods {
					since = slices.MaxFunc([]time.Time{since, pod.Gone}, time.Time.Compare)
				}
			}
		}
		if ds.StatusDistance(t.Mapping.Unreported()) > 0 {
			return trial.Sample{Value: end.Sub(since).Seconds(), AtLeast: true}
		}
		return trial.Sample{Value: max(0, ds.StatusChanged.Sub(since).Seconds())}
	})
	graceful := t.SamplePods(daemonSets, func(p *census.Pod) (float64, bool) {
		return trial.OneIf(p.Status.Phase == corev1.PodSucceeded), onLeavingNode(p) && !p.Ready.IsZero()
	})
	recreated := t.SamplePods(daemonSets, func(p *census.Pod) (float64, bool) { return trial.OneIf(p.Created.After(m.Start)), onLeavingNode(p) })
	t.ReportAggregate(trial.Metric{Name: "graceful_share", Unit: stats.Ratio, HigherIsBetter: true}, trial.Mean, graceful)
	t.ReportAggregate(trial.Cost("pods_recreated", stats.Count), trial.Sum, recreated)
	t.ReportAggregate(trial.Cost("time_to_status", stats.Seconds), trial.Max, timesToStatus)
	t.ReportMissed(latencies(t, expected, podCreated, end.Sub(m.Start)))
	t.ReportCosts(m, 0)
}

// drain taints the nodes and evicts their pods, as an autoscaler does. DaemonSets that tolerate the taint must replace their pods;
// drain waits for those, and returns them as expectations.
func drain(t *trial.T, daemonSets []*appsv1.DaemonSet, nodes map[string]*corev1.Node) (expected []expectation) {
	var taintedNodes []*corev1.Node
	var pods []*corev1.Pod
	for _, node := range nodes {
		tainted := objects.Changed(node, objects.Taint(autoscalerTaint, corev1.TaintEffectNoSchedule))
		taintedNodes = append(taintedNodes, tainted)
		for _, ds := range daemonSets {
			pod := t.LatestPod(trial.Target{DaemonSet: ds.Name, Node: node.Name})
			if trial.Eligible(ds, node) && pod != nil && pod.Spec.NodeName != "" { // A drain sees only the pods that are bound.
				pods = append(pods, pod)
				expected = append(expected, expectPods([]*appsv1.DaemonSet{ds}, nil, tainted, time.Now())...)
			}
		}
	}
	trial.ForEach(t, taintedNodes, t.ApplyNode)
	trial.ForEach(t, pods, t.EvictPod)
	t.WaitForPods(pods, bulk.Gone, "the fleet did not terminate the evicted pods")
	waitForResponses(t, expected, func(p *census.Pod) time.Time { return p.Ready }, t.Timeouts.Progress)
	t.Sleep(podShutdown / 2) // Deleting a real node takes a moment, in which the subject may also create a pod that it shouldn't.
	t.WithCensus(func(c *census.Census) {
		expected = slices.DeleteFunc(expected, func(e expectation) bool { return e.unschedulable(c) && e.metAt(c, podCreated).IsZero() })
	})
	return expected
}
