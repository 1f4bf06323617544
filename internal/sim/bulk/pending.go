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

// blocking tells the census on which nodes a DaemonSet's pod can't be scheduled, so that no wait goes on for it.
//
// The scheduler's word alone isn't enough. It also refuses a pod that will fit in a moment, and one that the subject
// has built wrongly. So a node is blocked only if a pod straight from the DaemonSet's template doesn't fit either.
type blocking struct {
	census    *census.Census
	view      *placement.Cluster
	templates map[string]*placement.Pod
	// refused has the pods that their scheduler has found no room for, in full.
	refused map[types.UID]*corev1.Pod
	// unexplained has those of them that were refused for a reason which the view doesn't know.
	unexplained map[types.UID]bool
	// withheld has the keys of the slots for which the subject has let time pass without creating the pod.
	withheld map[string]bool
}

func newBlocking(c *census.Census) *blocking {
	return &blocking{
		census: c, view: placement.NewCluster(), templates: map[string]*placement.Pod{},
		refused: map[types.UID]*corev1.Pod{}, unexplained: map[types.UID]bool{}, withheld: map[string]bool{},
	}
}

func slotKey(set, node string) string { return set + "/" + node }

// apply follows a change that the census has had. For a pod's change, full is the pod before it was condensed.
func (b *blocking) apply(change *history.Change, full *corev1.Pod, namespace string) {
	switch {
	case change.Node != nil && change.Gone:
		b.view.SetNode(change.Node.Name, nil)
	case change.Node != nil:
		b.view.SetNode(change.Node.Name, change.Node)
	case change.DaemonSet != nil && len(change.DaemonSet.Spec.Template.Spec.Containers) > 0:
		set := b.census.Sets[change.DaemonSet.Name]
		b.templates[set.Name] = placement.FromTemplate(set.DaemonSet, namespace)
		for node := range set.Slots() {
			delete(b.withheld, slotKey(set.Name, node))
			b.review(set, node)
		}
	case full != nil:
		b.applyPod(full, change.Gone)
	}
	for _, key := range b.view.Woken() {
		set, node, _ := strings.Cut(key, "/")
		b.review(b.census.Sets[set], node)
	}
}

func (b *blocking) applyPod(pod *corev1.Pod, gone bool) {
	known := b.census.Pods[pod.UID]
	b.view.Observe(pod, known.Node, gone)
	delete(b.refused, pod.UID)
	if !gone && daemonset.Unschedulable(pod) {
		b.refused[pod.UID] = pod
	}
	if known.Set != nil {
		if template := b.templates[known.Set.Name]; template != nil && pod.Spec.Priority != nil {
			template.Priority = *pod.Spec.Priority // Only the API server knows the value of a class.
		}
		b.review(known.Set, known.Node)
	}
	if len(b.refused) > 0 {
		for _, set := range b.census.Sets { // This pod may have taken the room that another was refused.
			b.review(set, known.Node)
		}
	}
}

func (b *blocking) review(set *census.Set, node string) { set.Block(node, b.reason(set, node)) }

// reason is "" unless the DaemonSet's pod stays Pending on the node until something else changes.
func (b *blocking) reason(set *census.Set, node string) string {
	key, slot := slotKey(set.Name, node), set.On(node)
	if len(b.refused)+len(b.withheld) == 0 || b.templates[set.Name] == nil {
		return ""
	}
	var refused *corev1.Pod
	for _, pod := range slot.Pods {
		switch {
		case b.refused[pod.UID] != nil:
			refused = b.refused[pod.UID]
		case pod.Current() || !daemonset.Surges(set.DaemonSet):
			return ""
		}
	}
	if refused == nil && !b.withheld[key] {
		return ""
	}
	verdict := b.view.Try(b.templates[set.Name], node, key)
	switch {
	case verdict.Stuck() && !b.view.Draining(node):
		return string(verdict.Reason)
	case refused != nil && b.unexplained[refused.UID]:
		return refused.Status.Conditions[0].Message
	}
	return ""
}

// sweep looks at every node that lacks its current pod. A subject may hold a pod back that wouldn't be scheduled, and
// then no event tells.
func (b *blocking) sweep() {
	for _, set := range b.census.Sets {
		for node, slot := range set.Slots() {
			if set.Gone || slot.Wanted == slot.Done {
				continue
			}
			key := slotKey(set.Name, node)
			b.withheld[key] = slot.Updated == 0
			b.review(set, node)
			if slot.Reason == "" || slot.Updated > 0 {
				delete(b.withheld, key)
			}
		}
	}
}

// misbuilt reports whether the scheduler has refused a pod for something that its DaemonSet's template doesn't have.
func (b *blocking) misbuilt(pod *census.Pod) bool {
	refused, slot := b.refused[pod.UID], pod.Set.On(pod.Node)
	return refused != nil && slot.Reason == "" && b.view.Try(placement.NewPod(refused), pod.Node, slotKey(pod.Set.Name, pod.Node)).Stuck()
}

// concede takes the word of a real scheduler that has gone on refusing a pod. It may have more plug-ins, and on someone
// else's cluster there are pods and admission policies that the view doesn't know.
func (b *blocking) concede(guest bool) {
	for uid, refused := range b.refused {
		if pod := b.census.Pods[uid]; pod.Set != nil && (guest || refused.Spec.SchedulerName != fleet.Scheduler && !b.misbuilt(pod)) {
			b.unexplained[uid] = true
			b.review(pod.Set, pod.Node)
		}
	}
}

// preempted reports whether the scheduler is taking a pod away, which was not yet being deleted.
func (b *blocking) preempted(pod *corev1.Pod, gone bool) bool {
	known := b.census.Pods[pod.UID]
	if known == nil || known.Struck || !known.Deleted.IsZero() {
		return false
	}
	if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue && strings.HasPrefix(c.Reason, "PreemptionBy")
	}) {
		return true
	}
	if pod.DeletionTimestamp == nil && !gone {
		return false
	}
	// Before 1.26 the scheduler leaves no mark on its victims.
	for _, set := range b.census.Sets {
		if !slices.ContainsFunc(set.On(known.Node).Pods, func(p *census.Pod) bool { return p.Bound.IsZero() }) {
			continue
		}
		template := b.templates[set.Name]
		if template != nil && pod.Spec.Priority != nil && *pod.Spec.Priority < template.Priority && len(b.view.Try(template, known.Node, slotKey(set.Name, known.Node)).Victims) > 0 {
			return true
		}
	}
	return false
}

// Pending lists the pods of a DaemonSet that can't be scheduled, by reason.
func (r *Driver) Pending(name string) (pending []results.Pending) {
	reasons := map[string]int{}
	r.Look(func(c *census.Census) {
		set := c.Sets[name]
		if set == nil || set.Gone || set.Blocked == 0 {
			return
		}
		for _, slot := range set.Slots() {
			// A node on which the old pod runs, and no new one was tried, has nothing Pending.
			if slot.Blocked > 0 && (slot.Up == 0 || slot.Updated > 0) {
				reasons[slot.Reason]++
			}
		}
	})
	for _, reason := range slices.Sorted(maps.Keys(reasons)) {
		pending = append(pending, results.Pending{DaemonSet: name, Reason: reason, Pods: reasons[reason]})
	}
	return pending
}
