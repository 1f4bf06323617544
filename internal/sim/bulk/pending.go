package bulk

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sim/fleet"
	"github.com/rollcall/rollcall/internal/sim/placement"
	"github.com/rollcall/rollcall/results"
)

// pendingTracker tells the census on which nodes a DaemonSet's pod is unschedulable, so that no wait includes that pod.
//
// The scheduler's condition alone isn't enough: the scheduler also rejects a pod that will fit in a moment, and a pod that the
// subject built wrongly. So a node counts only if a pod made straight from the DaemonSet's template doesn't fit either.
type pendingTracker struct {
	census    *census.Census
	namespace string
	view      *placement.Cluster
	templates map[string]*placement.Pod
	// rejected holds the complete pods that their scheduler has marked Unschedulable.
	rejected map[types.UID]*corev1.Pod
	// unexplained marks the rejected pods for which view knows no reason.
	unexplained map[types.UID]bool
	// withheld marks, by placementKey, the nodes for which the subject has not created the pod although it had time to.
	withheld map[string]bool
}

func newPendingTracker(c *census.Census, namespace string) *pendingTracker {
	return &pendingTracker{
		census: c, namespace: namespace, view: placement.NewCluster(), templates: map[string]*placement.Pod{},
		rejected: map[types.UID]*corev1.Pod{}, unexplained: map[types.UID]bool{}, withheld: map[string]bool{},
	}
}

func placementKey(ds, node string) string { return ds + "/" + node }

// apply processes a change that the census has already seen. For a pod event, full is the pod before it was condensed.
func (t *pendingTracker) apply(change *history.Change, full *corev1.Pod) {
	switch {
	case change.Node != nil && change.Gone:
		t.view.SetNode(change.Node.Name, nil)
	case change.Node != nil:
		t.view.SetNode(change.Node.Name, change.Node)
	case change.DaemonSet != nil && len(change.DaemonSet.Spec.Template.Spec.Containers) > 0:
		ds := t.census.DaemonSets[change.DaemonSet.Name]
		t.templates[ds.Name] = placement.FromTemplate(ds.DaemonSet, t.namespace)
		for node := range ds.NodeStates() {
			delete(t.withheld, placementKey(ds.Name, node))
			t.update(ds, node)
		}
	case full != nil:
		t.applyPod(full, change.Gone)
	}
	for _, key := range t.view.TakeRetries() {
		ds, node, _ := strings.Cut(key, "/")
		t.update(t.census.DaemonSets[ds], node)
	}
}

func (t *pendingTracker) applyPod(pod *corev1.Pod, gone bool) {
	known := t.census.Pods[pod.UID]
	t.view.Observe(pod, known.Node, gone)
	delete(t.rejected, pod.UID)
	if !gone && daemonset.Unschedulable(pod) {
		t.rejected[pod.UID] = pod
	}
	if known.Owner != nil {
		if template := t.templates[known.Owner.Name]; template != nil && pod.Spec.Priority != nil {
			template.Priority = *pod.Spec.Priority // Only the API server knows the value of a class.
		}
		t.update(known.Owner, known.Node)
	}
	if len(t.rejected) > 0 {
		for _, ds := range t.census.DaemonSets { // This pod may have taken the capacity that a rejected pod needs.
			t.update(ds, known.Node)
		}
	}
}

func (t *pendingTracker) update(ds *census.DaemonSetState, node string) {
	ds.SetUnschedulable(node, t.reason(ds, node))
}

// reason returns why the DaemonSet's pod stays Pending on the node until something else changes, or "" if it doesn't.
func (t *pendingTracker) reason(ds *census.DaemonSetState, node string) string {
	key, state := placementKey(ds.Name, node), ds.OnNode(node)
	if len(t.rejected)+len(t.withheld) == 0 || t.templates[ds.Name] == nil {
		return ""
	}
	var rejected *corev1.Pod
	for _, pod := range state.Pods {
		switch {
		case t.rejected[pod.UID] != nil:
			rejected = t.rejected[pod.UID]
		case pod.Current() || !daemonset.Surges(ds.DaemonSet):
			return ""
		}
	}
	if rejected == nil && !t.withheld[key] {
		return ""
	}
	decision := t.view.Schedule(t.templates[ds.Name], node, key)
	switch {
	case decision.Unschedulable() && !t.view.HasTerminatingPod(node):
		return string(decision.Reason)
	case rejected != nil && t.unexplained[rejected.UID]:
		return rejected.Status.Conditions[0].Message
	}
	return ""
}

// sweep checks every node that lacks its current pod. A subject may withhold a pod that would be unschedulable, and no event shows that.
func (t *pendingTracker) sweep() {
	for _, ds := range t.census.DaemonSets {
		for node, state := range ds.NodeStates() {
			if ds.Gone || state.Desired == state.Done {
				continue
			}
			key := placementKey(ds.Name, node)
			t.withheld[key] = state.Updated == 0
			t.update(ds, node)
			if state.UnschedulableReason == "" || state.Updated > 0 {
				delete(t.withheld, key)
			}
		}
	}
}

// misconfigured reports whether the scheduler rejected a pod because of something that its DaemonSet's template doesn't have.
func (t *pendingTracker) misconfigured(pod *census.Pod) bool {
	rejected, state := t.rejected[pod.UID], pod.Owner.OnNode(pod.Node)
	return rejected != nil && state.UnschedulableReason == "" &&
		t.view.Schedule(placement.NewPod(rejected), pod.Node, placementKey(pod.Owner.Name, pod.Node)).Unschedulable()
}

// trustScheduler accepts as unschedulable the pods that a real scheduler keeps rejecting. That scheduler may have more plug-ins
// than the view, and an existing cluster has pods and admission policies that the view doesn't know.
func (t *pendingTracker) trustScheduler(existingCluster bool) {
	for uid, rejected := range t.rejected {
		pod := t.census.Pods[uid]
		if pod.Owner != nil && (existingCluster || rejected.Spec.SchedulerName != fleet.SchedulerName && !t.misconfigured(pod)) {
			t.unexplained[uid] = true
			t.update(pod.Owner, pod.Node)
		}
	}
}

// preempted reports whether an event is the start of a pod's preemption by the scheduler.
func (t *pendingTracker) preempted(pod *corev1.Pod, gone bool) bool {
	known := t.census.Pods[pod.UID]
	if known == nil || known.RemovedByHarness || !known.Deleted.IsZero() {
		return false
	}
	if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue && strings.HasPrefix(c.Reason, "PreemptionBy")
	}) {
		return true
	}
	if pod.DeletionTimestamp == nil && !gone || pod.Spec.Priority == nil {
		return false
	}
	// Before 1.26 the scheduler sets no condition on its victims.
	for _, ds := range t.census.DaemonSets {
		if !slices.ContainsFunc(ds.OnNode(known.Node).Pods, func(p *census.Pod) bool { return p.Bound.IsZero() }) {
			continue
		}
		template := t.templates[ds.Name]
		outranked := template != nil && *pod.Spec.Priority < template.Priority
		if outranked && len(t.view.Schedule(template, known.Node, placementKey(ds.Name, known.Node)).Victims) > 0 {
			return true
		}
	}
	return false
}

// PendingPods counts the unschedulable pods of a DaemonSet, by reason.
func (d *Driver) PendingPods(name string) (pending []results.Pending) {
	reasons := map[string]int{}
	d.WithCensus(func(c *census.Census) {
		ds := c.DaemonSets[name]
		if ds == nil || ds.Gone || ds.Blocked == 0 {
			return
		}
		for _, state := range ds.NodeStates() {
			// A node on which the old pod runs, and no new one was tried, has nothing Pending.
			if state.Blocked > 0 && (state.Ready == 0 || state.Updated > 0) {
				reasons[state.UnschedulableReason]++
			}
		}
	})
	for _, reason := range slices.Sorted(maps.Keys(reasons)) {
		pending = append(pending, results.Pending{DaemonSet: name, Reason: reason, Pods: reasons[reason]})
	}
	return pending
}
