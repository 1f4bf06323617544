package bench

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/sim/autoscaler"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/stats"
)

const (
	// podShutdown is how long a daemon takes to stop.
	podShutdown = time.Second
	// podGCDelay replaces the minute that pod GC waits before it deletes the pods of a deleted node.
	podGCDelay = 2 * time.Second
	// maxDrain is more than the fleet needs to end the pods of the largest scale-down.
	maxDrain = 10 * time.Minute
)

func scaledown() trial.Scenario {
	variant := func(name string, estimate time.Duration, by autoscaler.Autoscaler, options ...objects.DaemonSetOption) trial.Variant {
		return trial.Variant{Name: name, Estimate: estimate, Method: 1, Run: func(t *trial.T) { removeNodes(t, t.Workload(options...), by) }}
	}
	return trial.Scenario{Name: "scaledown", Variants: []trial.Variant{
		{Name: "nodes-deleted", Estimate: 3 * time.Second, Run: func(t *trial.T) { removeNodes(t, t.Workload(), "") }},
		variant("tainted", 9*time.Second, autoscaler.ClusterAutoscaler),
		variant("wildcard-toleration", 9*time.Second, autoscaler.ClusterAutoscaler, tolerateAll()),
		variant("karpenter", 4*time.Second, autoscaler.Karpenter),
	}}
}

func tolerateAll() objects.DaemonSetOption {
	return objects.Tolerating(corev1.Toleration{Operator: corev1.TolerationOpExists})
}

// removeNodes removes a tenth of the nodes as an autoscaler does, or just deletes them if by is "".
func removeNodes(t *trial.T, daemonSets []*appsv1.DaemonSet, by autoscaler.Autoscaler) {
	var names []string
	leaving := map[string]*corev1.Node{}
	count := max(1, len(t.Nodes)/10)
	if by == autoscaler.ClusterAutoscaler {
		count = max(count, 3) // One for each way to be occupied.
	}
	for _, target := range t.PickTargets(daemonSets, count) {
		names = append(names, target.Node)
		leaving[target.Node] = t.EditNode(target.Index, objects.PodDelays(0, podShutdown))
	}
	onLeavingNode := func(p *census.Pod) bool { return leaving[p.Node] != nil }
	t.ApplyNodes()
	t.Deploy(daemonSets)
	var slowPods []*corev1.Pod
	if by == autoscaler.ClusterAutoscaler {
		slowPods = occupy(t, names)
	}

	var nodesGone, end time.Time
	var expected []expectation
	m := t.Measure(func() {
		nodesGone = time.Now()
		if by == "" {
			trial.ForEach(t, names, t.DeleteNode)
		} else {
			expected = scaleDown(t, by, daemonSets, leaving, slowPods)
			nodesGone = time.Now()
		}
		t.Sleep(podGCDelay)
		t.Must(t.DeletePods(t.Context(), onLeavingNode))
		end, _ = t.WaitFor(t.Timeouts.Progress, t.StatusErrors)
	})
	timesToStatus := t.SampleDaemonSets(daemonSets, func(ds *census.DaemonSetState) trial.Sample {
		if ds.StatusDistance(t.Mapping.Unreported()) > 0 {
			return trial.Sample{Value: end.Sub(nodesGone).Seconds(), AtLeast: true}
		}
		return trial.Sample{Value: max(0, ds.StatusChanged.Sub(nodesGone).Seconds())}
	})
	graceful := t.SamplePods(daemonSets, func(p *census.Pod) (float64, bool) {
		return trial.OneIf(p.Status.Phase == corev1.PodSucceeded), onLeavingNode(p) && !p.Ready.IsZero() && p.Created.Before(m.Start)
	})
	recreated := t.SamplePods(daemonSets, func(p *census.Pod) (float64, bool) { return trial.OneIf(p.Created.After(m.Start)), onLeavingNode(p) })
	t.ReportAggregate(trial.Metric{Name: "graceful_share", Unit: stats.Ratio, HigherIsBetter: true}, trial.Mean, graceful)
	t.ReportAggregate(trial.Cost("pods_recreated", stats.Count), trial.Sum, recreated)
	t.ReportAggregate(trial.Cost("time_to_status", stats.Seconds), trial.Max, timesToStatus)
	t.ReportMissed(latencies(t, expected, podCreated, end.Sub(m.Start)))
	t.ReportCosts(m, 0)
}

// occupy gives a third of the nodes a pod that outlasts the daemons, and another third one that stops at once. The rest stay empty.
// It returns the slow pods, which never stop by themselves.
func occupy(t *trial.T, nodes []string) (slow []*corev1.Pod) {
	var thirds [3][]string
	for i, node := range nodes {
		if t.HasRoomForPod(node) {
			thirds[i%3] = append(thirds[i%3], node)
		}
	}
	t.RunPods("quick", thirds[1], func(pod *corev1.Pod) { script.Write(&pod.ObjectMeta, script.Pod{}) })
	return t.RunPods("slow", thirds[0], func(pod *corev1.Pod) {
		script.Write(&pod.ObjectMeta, script.Pod{Stop: metav1.Duration{Duration: time.Hour}})
		pod.Spec.TerminationGracePeriodSeconds = new(int64(time.Hour.Seconds()))
	})
}

// scaleDown has the autoscaler remove the nodes. On the nodes of the slow pods, a DaemonSet that tolerates its taint has the time to replace
// an evicted pod, and must: scaleDown ends the slow pods only after that, and returns those expectations.
func scaleDown(t *trial.T, by autoscaler.Autoscaler, daemonSets []*appsv1.DaemonSet, nodes map[string]*corev1.Node, slowPods []*corev1.Pod) (expected []expectation) {
	names := slices.Sorted(maps.Keys(nodes))
	t.Must(by.Mark(t.Context(), t.Driver, slices.Collect(maps.Values(nodes))))
	pods, err := t.BoundPods(t.Context(), names)
	t.Must(err)
	var outlasted []*corev1.Pod
	for _, slow := range slowPods {
		node := slow.Spec.NodeName
		for _, pod := range by.Drain(pods[node])[0].Evict {
			if owner := lists.Filter(daemonSets, func(ds *appsv1.DaemonSet) bool { return ds.Name == pod.Labels[census.DaemonSetLabel] }); len(owner) > 0 {
				outlasted = append(outlasted, pod)
				expected = append(expected, expectPods(owner, nil, by.Marked(nodes[node]), time.Now())...)
			}
		}
	}
	awaitRemoval := t.Go(func(ctx context.Context) error {
		ctx, cancel := context.WithTimeoutCause(ctx, maxDrain+2*t.Timeouts.Progress, errors.New("the fleet did not terminate the evicted pods"))
		defer cancel()
		return by.Remove(ctx, t.Driver, names, pods)
	})
	if len(slowPods) > 0 {
		t.WaitForPods(outlasted, bulk.Gone, "the fleet did not terminate the evicted pods")
		waitForResponses(t, expected, func(p *census.Pod) time.Time { return p.Ready }, t.Timeouts.Progress)
		t.Sleep(podShutdown / 2) // The subject may also create a pod that it shouldn't.
		t.WithCensus(func(c *census.Census) {
			expected = slices.DeleteFunc(expected, func(e expectation) bool { return e.unschedulable(c) && e.metAt(c, podCreated).IsZero() })
		})
		trial.ForEach(t, slowPods, t.DeletePod)
	}
	awaitRemoval()
	return expected
}
