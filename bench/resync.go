package bench

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sim/placement"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/stats"
)

func resync() trial.Scenario {
	const duration = 4 * time.Second
	excludedBy := func(option objects.NodeOption) func(*trial.T) {
		return func(t *trial.T) {
			resyncNodes(t, func(node *corev1.Node) *corev1.Node { return objects.Changed(node, option) })
		}
	}
	return trial.Scenario{Name: "resync", Variants: []trial.Variant{
		{Name: "pod-deleted", Estimate: duration, Run: func(t *trial.T) { resyncPods(t, t.DeletePod, podCreated) }},
		{Name: "pod-failed", Estimate: duration, Run: func(t *trial.T) { resyncPods(t, t.FailPod, podDeletedOrCreated) }},
		{Name: "node-added", Estimate: duration, Run: func(t *trial.T) { resyncNodes(t, func(*corev1.Node) *corev1.Node { return nil }) }},
		{Name: "label-added", Estimate: duration, Run: excludedBy(objects.Unlabel(objects.PoolLabel))},
		{Name: "taint-removed", Estimate: duration, Run: excludedBy(objects.Taint("rollcall.test/held", corev1.TaintEffectNoSchedule))},
		{Name: "subject-restarted", Estimate: duration, Run: resyncRestart},
		{Name: "capacity-freed", Estimate: duration, Run: resyncCapacity, ClusterConfig: trial.ClusterConfig{RealScheduler: true}},
		{Name: "heartbeat-storm", Estimate: duration, Nodes: 50, Run: resyncInStorm(reportStatus)},
		{Name: "label-storm", Estimate: duration, Nodes: 50, Run: resyncInStorm(relabel)},
		{Name: "many-daemonsets", Estimate: duration, Nodes: manyDaemonSetsNodes, BuiltIn: true, Run: resyncAmongMany},
		{Name: "after-refusals", Estimate: 2 * duration, Nodes: 20, BuiltIn: true, Run: resyncAfterRefusals},
	}}
}

// podDeletedOrCreated accepts two responses to a failed pod: deleting it, and creating its replacement.
func podDeletedOrCreated(p *census.Pod) time.Time {
	if p.RemovedByHarness {
		return p.Deleted
	}
	return p.Created
}

// measureLatency measures and reports a resync variant. send causes the events, and returns what they call for.
func measureLatency(t *trial.T, daemonSets []*appsv1.DaemonSet, response milestone, timeout time.Duration, send func() []expectation) {
	m, samples := measureResponses(t, daemonSets, response, timeout, send)
	t.ReportDistribution(trial.Cost("latency", stats.Seconds), samples)
	t.ReportMissed(samples)
	t.ReportCosts(m, 0)
}

// measureResponses is measureLatency, for a variant that reports the latencies in its own way.
func measureResponses(t *trial.T, daemonSets []*appsv1.DaemonSet, response milestone, timeout time.Duration, send func() []expectation) (*trial.Measurement, []trial.Sample) {
	var expected []expectation
	m := t.Measure(func() {
		expected = send()
		responded := waitForResponses(t, expected, response, timeout)
		if responded { // The costs must cover all the work, not only the first write.
			t.WaitUntilSettled(trial.PlusMinReady(timeout, daemonSets))
		}
	})
	return m, latencies(t, expected, response, trial.PlusQueueing(timeout, len(expected), t.EventCount()))
}

// podAction is something that rollcall does to a pod, such as Driver.DeletePod.
type podAction func(context.Context, *corev1.Pod) error

// onTarget applies an action to a target's pod, if there is one. A subject may withhold a pod that would be unschedulable.
func onTarget(ctx context.Context, t *trial.T, target trial.Target, action podAction) error {
	if pod := t.LatestPod(target); pod != nil {
		return action(ctx, pod)
	}
	return nil
}

// disruptPods applies the action to the pod of each target, an interval apart, and returns the expected replacements.
func disruptPods(t *trial.T, targets []trial.Target, interval time.Duration, action podAction) (expected []expectation) {
	due := t.SendEvents(len(targets), interval, func(ctx context.Context, i int) error { return onTarget(ctx, t, targets[i], action) })
	for i, target := range targets {
		expected = append(expected, expectation{target.DaemonSet, target.Node, due[i]})
	}
	return expected
}

func resyncPods(t *trial.T, action podAction, response milestone) {
	daemonSets := t.Workload()
	t.ApplyNodes()
	t.Deploy(daemonSets)
	targets := t.PickTargets(daemonSets, t.EventCount())
	send := func() []expectation { return disruptPods(t, targets, t.EventInterval(), action) }
	measureLatency(t, daemonSets, response, t.Timeouts.Progress, send)
}

// resyncNodes starts some nodes in the state that exclude returns, which is nil for a missing node, and then restores them.
func resyncNodes(t *trial.T, exclude func(*corev1.Node) *corev1.Node) {
	daemonSets := t.Workload()
	original := slices.Clone(t.Nodes)
	affected := lists.Filter(daemonSets, func(ds *appsv1.DaemonSet) bool {
		i := slices.IndexFunc(original, func(node *corev1.Node) bool { return trial.Eligible(ds, node) })
		return i >= 0 && !trial.Eligible(ds, exclude(original[i]))
	})
	targets := t.PickTargets(affected, t.EventCount())
	if len(targets) == 0 {
		t.Skip("every DaemonSet that runs tolerates the taint")
	}
	for _, target := range targets {
		t.Nodes[target.Index] = exclude(original[target.Index])
	}
	t.ApplyNodes()
	t.Deploy(daemonSets)
	restore := func(ctx context.Context, i int) error { return t.ApplyNode(ctx, original[targets[i].Index]) }
	measureLatency(t, daemonSets, podCreated, t.Timeouts.Progress, func() (expected []expectation) {
		due := t.SendEvents(len(targets), t.EventInterval(), restore)
		for i, target := range targets {
			expected = append(expected, expectPods(daemonSets, t.Nodes[target.Index], original[target.Index], due[i])...)
		}
		return expected
	})
}

// resyncRestart deletes a pod of each DaemonSet while the subject is down. The latency counts from the start of its process.
func resyncRestart(t *trial.T) {
	const restarts = 3
	if t.Existing {
		t.Skip("the cluster's own controller can't be restarted")
	}
	daemonSets := t.Workload()
	t.ApplyNodes()
	t.Deploy(daemonSets)
	timeout := t.Timeouts.Deploy(daemonSets)
	deletePod := func(ctx context.Context, target trial.Target) error { return onTarget(ctx, t, target, t.DeletePod) }
	measureLatency(t, daemonSets, podCreated, timeout, func() (expected []expectation) {
		for range restarts {
			targets := t.PickTargets(daemonSets, len(daemonSets))
			start := t.RestartSubject(func() { trial.ForEach(t, targets, deletePod) })
			for _, target := range targets {
				expected = append(expected, expectation{target.DaemonSet, target.Node, start})
			}
			_, settled := t.WaitFor(timeout, func(c *census.Census) int {
				done := func(e expectation) bool { return !e.metAt(c, podCreated).IsZero() || e.unschedulable(c) }
				return t.Unsettled(c) + len(slices.DeleteFunc(slices.Clone(expected), done))
			})
			if !settled {
				break
			}
		}
		return expected
	})
}

// resyncCapacity deletes pods that fill their nodes. The latency counts until the daemon pod is bound, since one controller withholds
// a pod that doesn't fit, and another leaves it to the scheduler.
func resyncCapacity(t *trial.T) {
	daemonSets := t.Workload()
	needCPU := lists.Filter(daemonSets, func(ds *appsv1.DaemonSet) bool {
		requests := placement.TemplateRequests(ds)
		return !requests.Cpu().IsZero()
	})
	targets := t.PickTargets(needCPU, t.EventCount())
	if len(targets) == 0 {
		t.Skip("no DaemonSet that runs requests CPU, so none can be short of it")
	}
	t.ApplyNodes()
	var nodes []string
	allocatable := map[string]resource.Quantity{}
	for _, target := range targets {
		nodes = append(nodes, target.Node)
		allocatable[target.Node] = *t.Nodes[target.Index].Status.Allocatable.Cpu()
	}
	fillers := t.RunPods("filler", nodes, func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: allocatable[pod.Spec.NodeName]}
		if slices.ContainsFunc(daemonSets, func(ds *appsv1.DaemonSet) bool { return ds.Spec.Template.Spec.PriorityClassName != "" }) {
			pod.Spec.PriorityClassName = "system-node-critical" // No daemon pod can preempt it.
		}
	})
	t.Deploy(daemonSets)
	t.Sleep(time.Second) // This is the scheduler's back-off after a first attempt.

	podBound := func(p *census.Pod) time.Time { return p.Bound }
	// Older schedulers retry every Pending pod at each deletion, and so reach their longest back-off.
	measureLatency(t, daemonSets, podBound, t.Timeouts.Progress+trial.SchedulerBackOff, func() (expected []expectation) {
		due := t.SendEvents(len(fillers), t.EventInterval(), func(ctx context.Context, i int) error { return t.DeletePod(ctx, fillers[i]) })
		for i, target := range targets {
			expected = append(expected, expectPods(needCPU, nil, t.Nodes[target.Index], due[i])...)
		}
		// Until the fillers are gone, the daemon pods count as unschedulable, and would not be waited for.
		t.WaitForPods(fillers, bulk.Gone, "the pods that filled the nodes were not deleted")
		return expected
	})
}
