package bench

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/stats"
)

// This file has the variants of resync in which something stands in the subject's way.

const (
	// In a storm, stormDaemonSets more DaemonSets exist, for no node, and updatesPerJoin nodes are updated for each that joins.
	stormDaemonSets, updatesPerJoin = 50, 20
	// manyDaemonSets run on a twentieth of the nodes, but on no fewer than manyDaemonSetsNodes.
	manyDaemonSets, manyDaemonSetsNodes = 20, 40
	chosenLabel                         = "rollcall.test/chosen"
)

// nodeUpdate is the update with that number in a storm. It calls for no action.
type nodeUpdate func(ctx context.Context, t *trial.T, node *corev1.Node, number int) error

func reportStatus(ctx context.Context, t *trial.T, node *corev1.Node, _ int) error {
	return t.SendStatusReport(ctx, node.Name, time.Now())
}

func relabel(ctx context.Context, t *trial.T, node *corev1.Node, number int) error {
	return t.ApplyNode(ctx, objects.Changed(node, objects.Label("rollcall.test/irrelevant", strconv.Itoa(number))))
}

// holdBack takes the targets' nodes out of those that ApplyNodes creates, and returns them.
func holdBack(t *trial.T, targets []trial.Target) (joining []*corev1.Node) {
	for _, target := range targets {
		joining = append(joining, t.Nodes[target.Index])
		t.Nodes[target.Index] = nil
	}
	return joining
}

// resyncInStorm lets nodes join while the others are updated in turn. Its costs are for each update.
func resyncInStorm(update nodeUpdate) func(*trial.T) {
	return func(t *trial.T) {
		daemonSets := t.Workload()
		joining := holdBack(t, t.PickTargets(daemonSets, t.EventCount()))
		updated := lists.Without(t.Nodes, nil)
		if len(joining) == 0 || len(updated) == 0 {
			t.Skip("it needs a node that joins and runs a daemon, and another that is updated")
		}
		bystanders := make([]*appsv1.DaemonSet, stormDaemonSets)
		for i := range bystanders {
			bystanders[i] = t.NewDaemonSet(fmt.Sprintf("rollcall-bystander-%02d", i), objects.Selecting(chosenLabel, ""))
		}
		t.ApplyNodes()
		t.Deploy(slices.Concat(daemonSets, bystanders))

		const period = updatesPerJoin + 1
		m, samples := measureResponses(t, daemonSets, podCreated, t.Timeouts.Progress, func() (expected []expectation) {
			due := t.SendEvents(len(joining)*period, t.EventInterval()/period, func(ctx context.Context, i int) error {
				if i%period == updatesPerJoin {
					return t.ApplyNode(ctx, joining[i/period])
				}
				return update(ctx, t, updated[i%len(updated)], i)
			})
			for i, node := range joining {
				expected = append(expected, expectPods(daemonSets, nil, node, due[i*period+updatesPerJoin])...)
			}
			return expected
		})
		t.ReportDistribution(trial.Cost("latency", stats.Seconds), samples)
		t.ReportMissed(samples)
		t.ReportCosts(m, len(joining)*updatesPerJoin)
	}
}

// chooseNodes labels up to n nodes, and returns them with a function that makes small DaemonSets for them.
func chooseNodes(t *trial.T, n int) (targets []trial.Target, newDaemonSet func(name string) *appsv1.DaemonSet) {
	targets = t.PickTargets(t.Workload(), n)
	if len(targets) == 0 {
		t.Skip("no node can run a daemon without tolerations")
	}
	for _, target := range targets {
		t.EditNode(target.Index, objects.Label(chosenLabel, ""))
	}
	return targets, func(name string) *appsv1.DaemonSet {
		return t.NewDaemonSet(name, objects.Selecting(chosenLabel, ""), objects.Requesting(resource.MustParse("1m")))
	}
}

// resyncAmongMany lets half of the nodes of many DaemonSets join at once.
func resyncAmongMany(t *trial.T) {
	targets, newDaemonSet := chooseNodes(t, max(manyDaemonSetsNodes, len(t.Nodes)/manyDaemonSets))
	daemonSets := make([]*appsv1.DaemonSet, manyDaemonSets)
	for i := range daemonSets {
		daemonSets[i] = newDaemonSet(fmt.Sprintf("agent-%02d", i+1))
	}
	joining := holdBack(t, targets[len(targets)/2:])
	t.ApplyNodes()
	t.Deploy(daemonSets)
	m, samples := measureResponses(t, daemonSets, podCreated, t.Timeouts.Progress, func() (expected []expectation) {
		due := time.Now()
		trial.ForEach(t, joining, t.ApplyNode)
		return lists.FlatMap(joining, func(node *corev1.Node) []expectation { return expectPods(daemonSets, nil, node, due) })
	})
	t.ReportDistribution(trial.Cost("latency", stats.Seconds), samples)
	t.ReportAggregate(trial.Cost("slowest_first_pod", stats.Seconds), trial.Max, firstOfEach(samples))
	t.ReportAggregate(trial.Cost("slowest_last_pod", stats.Seconds), trial.Max, samples)
	t.ReportMissed(samples)
	t.ReportCosts(m, 0)
}

// firstOfEach returns each DaemonSet's shortest latency.
func firstOfEach(samples []trial.Sample) []trial.Sample {
	return lists.Map(lists.GroupBy(samples, func(s trial.Sample) string { return s.DaemonSet }), func(own []trial.Sample) trial.Sample {
		return slices.MinFunc(own, func(a, b trial.Sample) int { return cmp.Compare(a.Value, b.Value) })
	})
}

// resyncAfterRefusals creates DaemonSets while all pods are refused, each that long before the refusals end.
func resyncAfterRefusals(t *trial.T) {
	lengths := []time.Duration{4 * time.Second, 2 * time.Second, time.Second}
	nameFor := func(length time.Duration) string { return "refused-for-" + length.String() }
	_, newDaemonSet := chooseNodes(t, 10)
	daemonSets := lists.Map(lists.Map(lengths, nameFor), newDaemonSet)
	t.ApplyNodes()
	m, samples := measureResponses(t, daemonSets, podCreated, t.Timeouts.Progress+lengths[0], func() (expected []expectation) {
		allow := t.RefusePods()
		end := time.Now().Add(lengths[0])
		for i, ds := range daemonSets {
			t.Sleep(time.Until(end.Add(-lengths[i])))
			t.Must(t.ApplyDaemonSet(t.Context(), ds))
		}
		t.Sleep(time.Until(end))
		end = time.Now()
		allow()
		return lists.FlatMap(t.Nodes, func(node *corev1.Node) []expectation { return expectPods(daemonSets, nil, node, end) })
	})
	for _, length := range slices.Backward(lengths) {
		own := lists.Filter(samples, func(s trial.Sample) bool { return s.DaemonSet == nameFor(length) })
		t.ReportAggregate(trial.Cost("delay_after_"+length.String(), stats.Seconds), trial.Max, firstOfEach(own))
	}
	t.ReportMissed(samples)
	t.ReportCosts(m, 0)
}
