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
	// withheld marks, by slotKey, the nodes for which the subject has not created the pod although it had time to.
	withheld map[string]bool
}

func newPendingTracker(c *census.Census, namespace string) *pendingTracker {
	return &pendingTracker{
		census: c, namespace: namespace, view: placement.NewCluster(), templates: map[string]*placement.Pod{},
		rejected: map[types.UID]*corev1.Pod{}, unexplained: map[types.UID]bool{}, withheld: map[string]bool{},
	}
}

func slotKey(ds, node string) string { return ds + "/" + node }

// apply processes a change that the census has already seen. For a pod event, full is the pod before it was condensed.
func (u *pendingTracker) apply(change *history.Change, full *corev1.Pod) {
	switch {
	case change.Node != nil && change.Gone:
		u.view.SetNode(change.Node.Name, nil)
	case change.Node != nil:
		u.view.SetNode(change.Node.Name, change.Node)
	case change.DaemonSet != nil && len(change.DaemonSet.Spec.Template.Spec.Containers) > 0:
		ds := u.census.DaemonSets[change.DaemonSet.Name]
		u.templates[ds.Name] = placement.FromTemplate(ds.DaemonSet, u.namespace)
		for node := range ds.NodeStates() {
			delete(u.withheld, slotKey(ds.Name, node))
			u.update(ds, node)
		}
	case full != nil:
		u.applyPod(full, change.Gone)
	}
	for _, key := range u.view.TakeRetries() {
		ds, node, _ := strings.Cut(key, "/")
		u.update(u.census.DaemonSets[ds], node)
	}
}

func (u *pendingTracker) applyPod(pod *corev1.Pod, gone bool) {
	known := u.census.Pods[pod.UID]
	u.view.Observe(pod, known.Node, gone)
	delete(u.rejected, pod.UID)
	if !gone && daemonset.Unschedulable(pod) {
		u.rejected[pod.UID] = pod
	}
	if known.Owner != nil {
		if template := u.templates[known.Owner.Name]; template != nil && pod.Spec.Priority != nil {
			template.Priority = *pod.Spec.Priority // Only the API server knows the value of a class.
		}
		u.update(known.Owner, known.Node)
	}
	if len(u.rejected) > 0 {
		for _, ds := range u.census.DaemonSets { // This pod may have taken the capacity that a rejected pod needs.
			u.update(ds, known.Node)
		}
	}
}

func (u *pendingTracker) update(ds *census.DaemonSetState, node string) {
	ds.SetUnschedulable(node, u.reason(ds, node))
}

// reason returns why the DaemonSet's pod stays Pending on the node until something else changes, or "" if it doesn't.
func (u *pendingTracker) reason(ds *census.DaemonSetState, node string) string {
	key, slot := slotKey(ds.Name, node), ds.OnNode(node)
	if len(u.rejected)+len(u.withheld) == 0 || u.templates[ds.Name] == nil {
		return ""
	}
	var rejected *corev1.Pod
	for _, pod := range slot.Pods {
		switch {
		case u.rejected[pod.UID] != nil:
			rejected = u.rejected[pod.UID]
		case pod.Current() || !daemonset.Surges(ds.DaemonSet):
			return ""
		}
	}
	if rejected == nil && !u.withheld[key] {
		return ""
	}
	decision := u.view.Schedule(u.templates[ds.Name], node, key)
	switch {
	case decision.Unschedulable() && !u.view.HasTerminatingPod(node):
		return string(decision.Reason)
	case rejected != nil && u.unexplained[rejected.UID]:
		return rejected.Status.Conditions[0].Message
	}
	return ""
}

// sweep checks every node that lacks its current pod. A subject may withhold a pod that would be unschedulable, and no event shows that.
func (u *pendingTracker) sweep() {
	for _, ds := range u.census.DaemonSets {
		for node, slot := range ds.NodeStates() {
			if ds.Gone || slot.Desired == slot.Done {
				continue
			}
			key := slotKey(ds.Name, node)
			u.withheld[key] = slot.Updated == 0
			u.update(ds, node)
			if slot.UnschedulableReason == "" || slot.Updated > 0 {
				delete(u.withheld, key)
			}
		}
	}
}

// misconfigured reports whether the scheduler rejected a pod because of something that its DaemonSet's template doesn't have.
func (u *pendingTracker) misconfigured(pod *census.Pod) bool {
	rejected, slot := u.rejected[pod.UID], pod.Owner.OnNode(pod.Node)
	return rejected != nil && slot.UnschedulableReason == "" &&
		u.view.Schedule(placement.NewPod(rejected), pod.Node, slotKey(pod.Owner.Name, pod.Node)).Unschedulable()
}

// trustScheduler accepts as unschedulable the pods that a real scheduler keeps rejecting. That scheduler may have more plug-ins
// than the view, and an existing cluster has pods and admission policies that the view doesn't know.
func (u *pendingTracker) trustScheduler(existingCluster bool) {
	for uid, rejected := range u.rejected {
		pod := u.census.Pods[uid]
		if pod.Owner != nil && (existingCluster || rejected.Spec.SchedulerName != fleet.SchedulerName && !u.misconfigured(pod)) {
			u.unexplained[uid] = true
			u.update(pod.Owner, pod.Node)
		}
	}
}

// preempted reports whether an event is the start of a pod's preemption by the scheduler.
func (u *pendingTracker) preempted(pod *corev1.Pod, gone bool) bool {
	known := u.census.Pods[pod.UID]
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
	for _, ds := range u.census.DaemonSets {
		if !slices.ContainsFunc(ds.OnNode(known.Node).Pods, func(p *census.Pod) bool { return p.Bound.IsZero() }) {
			continue
		}
		template := u.templates[ds.Name]
		outranked := template != nil && *pod.Spec.Priority < template.Priority
		if outranked && len(u.view.Schedule(template, known.Node, slotKey(ds.Name, known.Node)).Victims) > 0 {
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
		for _, slot := range ds.NodeStates() {
			// A node on which the old pod runs, and no new one was tried, has nothing Pending.
			if slot.Blocked > 0 && (slot.Ready == 0 || slot.Updated > 0) {
				reasons[slot.UnschedulableReason]++
			}
		}
	})
	for _, reason := range slices.Sorted(maps.Keys(reasons)) {
		pending = append(pending, results.Pending{DaemonSet: name, Reason: reason, Pods: reasons[reason]})
	}
	return pending
}
