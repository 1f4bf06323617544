package invariants

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

// judgeCreate returns the first guarantee that the creation of a pod breaks. The outlook doesn't have the pod yet.
func judgeCreate(o outlook, pod *corev1.Pod) *Violation {
	if v := nothingWhileDeleting(o, history.Pods, pod.Name); v != nil {
		return v
	}
	node := o.node(daemonset.NodeOf(pod))
	for _, guarantee := range []func(outlook, nodeState, *corev1.Pod) *Violation{eligibleNodesOnly, onePodPerNode, surgeBudget} {
		if v := guarantee(o, node, pod); v != nil {
			return v
		}
	}
	return nil
}

func nothingWhileDeleting(o outlook, resource history.Resource, name string) *Violation {
	if isGoing(o) {
		return breach(NothingWhileDeleting, "%s/%s was created for a DaemonSet that was being deleted", resource, name)
	}
	return nil
}

func isGoing(o outlook) bool { return o.daemonSet() == nil || o.daemonSet().DeletionTimestamp != nil }

func eligibleNodesOnly(_ outlook, node nodeState, pod *corev1.Pod) *Violation {
	switch {
	case daemonset.NodeOf(pod) == "":
		return breach(EligibleNodesOnly, "pod %s was created without being bound or pinned to one node", pod.Name)
	case node.fit != daemonset.Eligible:
		return breach(EligibleNodesOnly, "pod %s was created for %s, which %s", pod.Name, daemonset.NodeOf(pod), node.reason)
	}
	return nil
}

func onePodPerNode(o outlook, node nodeState, pod *corev1.Pod) *Violation {
	if !daemonset.Surges(o.daemonSet()) {
		// A terminating pod that still runs holds the node's ports and devices too.
		if i := slices.IndexFunc(node.pods, func(p podState) bool { return !daemonset.Finished(p.Pod) }); i >= 0 {
			return breach(OnePodPerNode, "pod %s was created for %s, where %s had not finished", pod.Name, daemonset.NodeOf(pod), node.pods[i].Name)
		}
		return nil
	}
	switch beside := node.livePods(); {
	case len(beside) > 1:
		return breach(OnePodPerNode, "pod %s was created for %s, which had %d live pods already", pod.Name, daemonset.NodeOf(pod), len(beside))
	case len(beside) == 1 && !beside[0].adopted && daemonset.TemplateOf(beside[0].Pod) == daemonset.TemplateOf(pod):
		return breach(OnePodPerNode, "pod %s was created for %s, which had %s of the same template", pod.Name, daemonset.NodeOf(pod), beside[0].Name)
	}
	return nil
}

func surgeBudget(o outlook, node nodeState, pod *corev1.Pod) *Violation {
	if !slices.ContainsFunc(node.livePods(), surelyAvailable) {
		return nil // Replacing an unavailable pod is outside the budget.
	}
	used := o.usage()
	if surging, budget := used.surging+1, daemonset.BudgetOf(o.daemonSet(), used.wanting).Surge; surging > budget {
		return breach(SurgeBudget, "creating pod %s for %s made %d nodes surge at once; maxSurge allows %d", pod.Name, daemonset.NodeOf(pod), surging, budget)
	}
	return nil
}
