package invariants

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
)

// judgeDelete returns the guarantee that the deletion of a pod breaks. The outlook has the pod as it was before.
func judgeDelete(o outlook, pod *corev1.Pod) *Violation {
	if isGoing(o) {
		return nil
	}
	node := o.node(daemonset.NodeOf(pod))
	others := node.livePods()
	i := slices.IndexFunc(others, func(p podState) bool { return p.UID == pod.UID })
	if i < 0 || node.fit != daemonset.Eligible || !daemonset.Ready(pod) {
		return nil
	}
	target := others[i]
	others = slices.Delete(others, i, i+1)
	duplicates := func(p podState) bool {
		return !daemonset.Surges(o.daemonSet()) || daemonset.TemplateOf(p.Pod) == daemonset.TemplateOf(pod)
	}
	if slices.ContainsFunc(others, duplicates) {
		return nil
	}
	if v := healthyPodsStay(target); v != nil {
		return v
	}
	return availabilityBudget(o, target, others)
}

func healthyPodsStay(target podState) *Violation {
	// An adopted pod may lack the marks by which the subject knows its own revisions, so it may count as old.
	if target.current && !target.adopted {
		return breach(HealthyPodsStay, "pod %s was deleted from %s, though it was Ready and current, and the node eligible", target.Name, daemonset.NodeOf(target.Pod))
	}
	return nil
}

func availabilityBudget(o outlook, target podState, others []podState) *Violation {
	node := daemonset.NodeOf(target.Pod)
	if o.daemonSet().Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
		return breach(AvailabilityBudget, "the Ready pod %s was deleted from %s, though the update strategy is OnDelete", target.Name, node)
	}
	if !target.surelyAvailable || slices.ContainsFunc(others, maybeAvailable) {
		return nil
	}
	used := o.usage()
	unavailable, budget := used.unavailable+1, daemonset.BudgetOf(o.daemonSet(), used.wanting).Unavailable
	if unavailable <= budget {
		return nil
	}
	which := ""
	if names := append(o.unavailableNodes(), node); len(names) == unavailable {
		slices.Sort(names)
		which = " (" + strings.Join(names[:min(len(names), 5)], ", ") + ")"
	}
	return breach(AvailabilityBudget, "deleting pod %s from %s left %d without an available pod%s; maxUnavailable allows %d", target.Name, node, unavailable, which, budget)
}
