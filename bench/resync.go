package bench

import (
	"context"
	"errors"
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
	"github.com/rollcall/rollcall/internal/sys/stats"
)

func resync() trial.Scenario {
	const lasts = 4 * time.Second
	keptOff := func(option objects.NodeOption) func(*trial.T) {
		return func(t *trial.T) {
			resyncNodes(t, func(node *corev1.Node) *corev1.Node { return objects.Changed(node, option) })
		}
	}
	return trial.Scenario{Name: "resync", Question: "How long from an event to the subject's corrective write?", Variants: []trial.Variant{
		{Name: "pod-deleted", Lasts: lasts, Run: func(t *trial.T) { resyncPods(t, t.DeletePod, created) }},
		{Name: "pod-failed", Lasts: lasts, Run: func(t *trial.T) { resyncPods(t, t.FailPod, deletedOrCreated) }},
		{Name: "node-added", Lasts: lasts, Run: func(t *trial.T) { resyncNodes(t, func(*corev1.Node) *corev1.Node { return nil }) }},
		{Name: "label-added", Lasts: lasts, Run: keptOff(objects.Unlabel(objects.PoolLabel))},
		{Name: "taint-removed", Lasts: lasts, Run: keptOff(objects.Taint("rollcall.test/held", corev1.TaintEffectNoSchedule))},
		{Name: "subject-restarted", Lasts: lasts, Run: resyncRestart},
		{Name: "capacity-freed", Lasts: lasts, Run: resyncCapacity, Setting: trial.Setting{Scheduler: true}},
	}}
}

// deletedOrCreated takes either write for the answer to a failed pod.
func deletedOrCreated(p *census.Pod) time.Time {
	if p.Struck {
		return p.Deleted
	}
	return p.Created
}

// measureLatency runs send, which returns what its events make the subject owe.
func measureLatency(t *trial.T, by answer, limit time.Duration, send func() []expectation) {
	var awaited []expectation
	_, finish := t.Measure(func() {
		awaited = send()
		// A first write is not the whole job, which the costs must cover.
		if awaitAnswers(t, awaited, by, limit) {
			if _, settled := t.Settle(limit + 2*bulk.LongestWait(t.Given())); !settled {
				t.Stalled()
			}
		}
	})
	times := answerTimes(t, awaited, by, answerLimit(limit, len(awaited), t.Events()))
	t.Distribution(trial.Cost("latency", stats.Seconds), times)
	reportMissed(t, times)
	finish(0)
}

func resyncPods(t *trial.T, strike func(context.Context, *corev1.Pod) error, by answer) {
	sets := t.Sets()
	t.Populate()
	t.Deploy(sets)
	targets := t.Pick(sets, t.Events())
	measureLatency(t, by, t.Patience(), func() []expectation { return strikePods(t, targets, t.Pace(), strike) })
}

func strikePods(t *trial.T, targets []trial.Target, interval time.Duration, strike func(context.Context, *corev1.Pod) error) (awaited []expectation) {
	for i, due := range t.Schedule(len(targets), interval, func(ctx context.Context, i int) error { return strikePod(ctx, t, targets[i], strike) }) {
		awaited = append(awaited, expectation{targets[i].Set, targets[i].Node, due})
	}
	return awaited
}

// strikePod does nothing where the subject has created no pod, as it may if the pod wouldn't be scheduled.
func strikePod(ctx context.Context, t *trial.T, target trial.Target, strike func(context.Context, *corev1.Pod) error) error {
	if pod := t.PodOf(target); pod != nil {
		return strike(ctx, pod)
	}
	return nil
}

// resyncNodes starts some nodes in a state that keeps pods off, or missing, and then sets them right.
func resyncNodes(t *trial.T, spoil func(*corev1.Node) *corev1.Node) {
	sets, right := t.Sets(), slices.Clone(t.Fleet)
	affected := slices.DeleteFunc(slices.Clone(sets), func(ds *appsv1.DaemonSet) bool {
		at := slices.IndexFunc(right, func(node *corev1.Node) bool { return trial.Wants(ds, node) })
		return at < 0 || trial.Wants(ds, spoil(right[at]))
	})
	targets := t.Pick(affected, t.Events())
	if len(targets) == 0 {
		t.Skip("every DaemonSet that runs tolerates the taint")
	}
	for _, target := range targets {
		t.Fleet[target.Index] = spoil(right[target.Index])
	}
	t.Populate()
	t.Deploy(sets)
	measureLatency(t, created, t.Patience(), func() (awaited []expectation) {
		for i, due := range t.Schedule(len(targets), t.Pace(), func(ctx context.Context, i int) error { return t.PutNode(ctx, right[targets[i].Index]) }) {
			awaited = append(awaited, newlyWanted(sets, t.Fleet[targets[i].Index], right[targets[i].Index], due)...)
		}
		return awaited
	})
}

// resyncRestart counts from the start of the subject's process, which finds a pod of each DaemonSet missing.
func resyncRestart(t *trial.T) {
	const restarts = 3
	if t.Guest {
		t.Skip("the cluster's own controller can't be restarted")
	}
	sets := t.Sets()
	t.Populate()
	t.Deploy(sets)
	limit := t.PatienceFor(sets)
	measureLatency(t, created, limit, func() (awaited []expectation) {
		for range restarts {
			targets := t.Pick(sets, len(sets))
			began := t.Restart(func() {
				t.Must(bulk.Each(t.Context(), targets, func(ctx context.Context, target trial.Target) error { return strikePod(ctx, t, target, t.DeletePod) }))
			})
			for _, target := range targets {
				awaited = append(awaited, expectation{target.Set, target.Node, began})
			}
			if _, settled := t.Until(limit, func(c *census.Census) int {
				return t.Unsettled(c) + len(slices.DeleteFunc(slices.Clone(awaited), func(e expectation) bool { return !e.met(c, created).IsZero() || e.blocked(c) }))
			}); !settled {
				break
			}
		}
		return awaited
	})
}

// resyncCapacity counts until the pod is bound, since one controller holds it back and another leaves that to the scheduler.
func resyncCapacity(t *trial.T) {
	sets := t.Sets()
	hungry := slices.DeleteFunc(slices.Clone(sets), func(ds *appsv1.DaemonSet) bool {
		asked := placement.TemplateRequests(ds)
		return asked.Cpu().IsZero()
	})
	targets := t.Pick(hungry, t.Events())
	if len(targets) == 0 {
		t.Skip("no DaemonSet that runs requests CPU, so none can be short of it")
	}
	t.Populate()
	var full []string
	room := map[string]resource.Quantity{}
	for _, target := range targets {
		full, room[target.Node] = append(full, target.Node), *t.Fleet[target.Index].Status.Allocatable.Cpu()
	}
	fillers := t.Lodge("filler", full, func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: room[pod.Spec.NodeName]}
		if slices.ContainsFunc(sets, func(ds *appsv1.DaemonSet) bool { return ds.Spec.Template.Spec.PriorityClassName != "" }) {
			pod.Spec.PriorityClassName = "system-node-critical" // No daemon pod can preempt it.
		}
	})
	t.Deploy(sets)
	t.Pause(time.Second) // The scheduler's back-off after a first try.

	// Older schedulers try every waiting pod at each deletion, and so back off for up to ten seconds.
	measureLatency(t, func(p *census.Pod) time.Time { return p.Bound }, t.Patience()+10*time.Second, func() (awaited []expectation) {
		for i, due := range t.Schedule(len(fillers), t.Pace(), func(ctx context.Context, i int) error { return t.DeletePod(ctx, fillers[i]) }) {
			awaited = append(awaited, newlyWanted(hungry, nil, t.Fleet[targets[i].Index], due)...)
		}
		// Until then the pods still count as such that can't be scheduled.
		if _, gone := t.Until(t.Patience(), bulk.Remaining(fillers, func(p *census.Pod) bool { return !p.Gone.IsZero() })); !gone {
			t.Must(errors.New("the pods that filled the nodes did not go"))
		}
		return awaited
	})
}
