package harness

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/timeline"
	"github.com/rollcall/rollcall/internal/sys/lists"
)

// WaitForReadyPods waits until each of the nodes has exactly one live pod, which is Ready and has the current template,
// and no other node has a live pod. It returns the pods in the order of the nodes.
func (d *DaemonSet) WaitForReadyPods(nodes ...string) Pods {
	template := daemonset.CurrentTemplate(d.Object())
	what := fmt.Sprintf("one Ready pod of template %s on each of [%s] and no live pod elsewhere", template, strings.Join(nodes, ", "))
	d.t.WaitFor(what, func() error { return d.Pods().checkOneReadyPerNode(template, nodes) })
	return lists.Map(nodes, func(node string) *corev1.Pod { return d.Pods().On(node).Live()[0] })
}

func (p Pods) checkOneReadyPerNode(template string, nodes []string) error {
	live := p.Live()
	for _, node := range nodes {
		if onNode := live.On(node); len(onNode) != 1 || len(onNode.Ready().OfTemplate(template)) != 1 {
			return fmt.Errorf("on %s %w", node, p.On(node).describe())
		}
	}
	return live.NotOn(nodes...).CheckCount(0)
}

// WaitForAvailablePods is WaitForReadyPods, but also waits until the status counts the pods as available.
func (d *DaemonSet) WaitForAvailablePods(nodes ...string) Pods {
	pods := d.WaitForReadyPods(nodes...)
	field := workload.Available
	if !d.t.assignment.Workload.Has(field) { // Such a workload has no minReadySeconds either.
		field = workload.Ready
	}
	d.waitForCounter(field, int32(len(nodes)))
	return pods
}

// WaitForReplacement waits until the node of a pod has a different Ready pod, and returns the new pod.
func (d *DaemonSet) WaitForReplacement(old *corev1.Pod) *corev1.Pod {
	node := daemonset.NodeOf(old)
	replacements := func() Pods { return d.Pods().On(node).Live().Ready().Except(old) }
	d.t.WaitFor("a Ready replacement for "+timeline.Pod(old), func() error {
		return ErrorUnless(len(replacements()) > 0, "on that node %w", d.Pods().On(node).describe())
	})
	return replacements()[0]
}

// WaitForStatus waits until all the status counters that the workload reports have the wanted values at the same time.
func (d *DaemonSet) WaitForStatus(want daemonset.Counts) {
	for _, field := range d.t.spec.Checks {
		d.t.CanCheck(field)
	}
	unreported := d.t.history.Unreported
	want = want.Without(unreported)
	what := fmt.Sprintf("the status to read [%s]", want.Describe(unreported))
	d.t.WaitFor(what, func() error { return ErrorUnless(d.counts() == want, "it reads [%s]", d.counts().Describe(unreported)) })
}

// WaitForStatusField waits until one status counter has a value. Except for numberReady, the spec must require workload.Reports(field),
// or list the field under Checks.
func (d *DaemonSet) WaitForStatusField(field workload.Field, want int32) {
	if field != workload.Ready && !slices.Contains(d.t.spec.Checks, field) {
		d.t.mustRequire(workload.Reports(field))
	}
	if d.t.CanCheck(field) {
		d.waitForCounter(field, want)
	}
}

// CanCheck reports whether the workload has a field of the status. If not, the result names the field as unchecked.
func (t *T) CanCheck(field workload.Field) bool {
	has := t.assignment.Workload.Has(field)
	if !has {
		t.verdict.Unchecked = lists.AppendUnique(t.verdict.Unchecked, string(field))
	}
	return has
}

func (d *DaemonSet) waitForCounter(field workload.Field, want int32) {
	d.t.WaitFor(fmt.Sprintf("%s to be %d", field, want), func() error {
		got := *new(d.counts()).Counter(field)
		return ErrorUnless(got == want, "it is %d", got)
	})
}

// WaitForObservedGeneration waits until status.observedGeneration has reached the DaemonSet's current generation.
func (d *DaemonSet) WaitForObservedGeneration() {
	want := d.Object().Generation
	d.t.WaitFor(fmt.Sprintf("observedGeneration of %.40s to reach %d", d.Name, want), func() error {
		got := d.Object().Status.ObservedGeneration
		return ErrorUnless(got >= want, "it is %d", got)
	})
}

// WaitForPodCount waits until list returns exactly n pods, and returns them. what describes the pods, as in "Ready pods".
func (t *T) WaitForPodCount(n int, what string, list func() Pods) Pods {
	t.WaitFor(fmt.Sprintf("%d %s", n, what), func() error { return list().CheckCount(n) })
	return list()
}

// ExpectPodCount fails the spec unless there are exactly n pods. what describes the pods, as in "new pods".
func (t *T) ExpectPodCount(n int, what string, pods Pods) {
	if err := pods.CheckCount(n); err != nil {
		t.Failf("expected %d %s, but %v", n, what, err)
	}
}

// ExpectNotDeleted fails the spec if any of the pods is terminating or has been removed.
func (t *T) ExpectNotDeleted(pods ...*corev1.Pod) {
	for _, pod := range pods {
		if t.cache.hasSeenDeletion(pod.UID) {
			t.Failf("expected %s to stay, but it was deleted", timeline.Pod(pod))
		}
	}
}

// ErrorUnless returns nil if ok is true, and otherwise a formatted error. It suits the check of a WaitFor.
func ErrorUnless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}
