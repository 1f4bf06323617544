package harness

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/timeline"
)

// AwaitReady waits until each of the nodes has exactly one live pod, Ready and of the present template, and no
// other node has a live pod. It returns those pods, in the order of the nodes.
func (d *DaemonSet) AwaitReady(nodes ...string) Pods {
	template := daemonset.CurrentTemplate(d.Object())
	what := fmt.Sprintf("one Ready pod of template %s on each of [%s] and no live pod elsewhere", template, strings.Join(nodes, ", "))
	if len(nodes) == 0 {
		what = "no live pod"
	}
	d.t.Await(what, func() error {
		live := d.Pods().Live()
		for _, node := range nodes {
			if there := live.On(node); len(there) != 1 || len(there.Ready().Of(template)) != 1 {
				return fmt.Errorf("on %s %w", node, d.Pods().On(node).state())
			}
		}
		return live.where(func(pod *corev1.Pod) bool { return !slices.Contains(nodes, daemonset.NodeOf(pod)) }).Number(0)
	})
	pods := make(Pods, len(nodes))
	for i, node := range nodes {
		pods[i] = d.PodOn(node)
	}
	return pods
}

// AwaitAvailable is AwaitReady, and then waits for the status to count those pods as available.
func (d *DaemonSet) AwaitAvailable(nodes ...string) Pods {
	pods := d.AwaitReady(nodes...)
	counter := workload.Available
	if !d.t.job.Workload.Has(counter) { // Then it has no minReadySeconds either.
		counter = workload.Ready
	}
	d.awaitCounter(counter, int32(len(nodes)))
	return pods
}

// AwaitPods waits until a choice of pods has n members, and returns them.
func (t *T) AwaitPods(n int, what string, choose func() Pods) Pods {
	t.Await(fmt.Sprintf("%d %s", n, what), func() error { return choose().Number(n) })
	return choose()
}

// AwaitReplacement waits until the node of a pod has another one that is Ready, and returns that.
func (d *DaemonSet) AwaitReplacement(old *corev1.Pod) *corev1.Pod {
	node := daemonset.NodeOf(old)
	successors := func() Pods { return d.Pods().On(node).Live().Ready().Except(old) }
	d.t.Await("a Ready replacement for "+timeline.Pod(old), func() error {
		if len(successors()) == 0 {
			return fmt.Errorf("on that node %w", d.Pods().On(node).state())
		}
		return nil
	})
	return successors()[0]
}

// AwaitStatus waits for every counter that the workload has, at once.
func (d *DaemonSet) AwaitStatus(want daemonset.Counts) {
	want = want.Without(d.t.history.Unreported)
	d.t.Await(fmt.Sprintf("the status to read [%v]", want), func() error {
		if got := d.Counts(); got != want {
			return fmt.Errorf("it reads [%v]", got)
		}
		return nil
	})
}

// AwaitCounter waits for one counter.
func (d *DaemonSet) AwaitCounter(field workload.Field, want int32) {
	if field != workload.Ready {
		d.t.uses(workload.Reports(field))
	}
	d.awaitCounter(field, want)
}

func (d *DaemonSet) awaitCounter(field workload.Field, want int32) {
	d.t.Await(fmt.Sprintf("%s to be %d", field, want), func() error {
		if got := *new(d.Counts()).Counter(field); got != want {
			return fmt.Errorf("it is %d", got)
		}
		return nil
	})
}

// ExpectPods fails the spec unless there are n pods.
func (t *T) ExpectPods(n int, what string, pods Pods) {
	if err := pods.Number(n); err != nil {
		t.Failf("expected %d %s, but %v", n, what, err)
	}
}

// ExpectUntouched fails the spec if one of the pods has been deleted.
func (t *T) ExpectUntouched(pods ...*corev1.Pod) {
	for _, pod := range pods {
		if t.mirror.showsDeleted(pod.UID) {
			t.Failf("expected %s to stay, but it was deleted", timeline.Pod(pod))
		}
	}
}

// ExpectOnly settles, and fails the spec if the DaemonSet ever had a pod for a node other than these.
func (d *DaemonSet) ExpectOnly(nodes ...string) {
	d.AwaitReady(nodes...)
	d.t.Settle()
	d.t.ExpectPods(0, "pods for nodes that aren't eligible",
		d.Ever().where(func(pod *corev1.Pod) bool { return !slices.Contains(nodes, daemonset.NodeOf(pod)) }))
}

// Events is the history so far, in no particular order. The subject's requests are in it up to the last Settle
// or CatchUp.
func (t *T) Events() []history.Event { return t.history.Events }
