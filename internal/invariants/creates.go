package invariants

import (
	"slices"

	"github.com/rollcall/rollcall/internal/daemon"
)

func creatingWhileDeleting(v view, w *write) (*Violation, bool) {
	if v.set == nil || v.set.DeletionTimestamp != nil {
		return breach(NothingWhileDeleting, "%s/%s was created for a DaemonSet that was being deleted", w.Resource, w.Name), true
	}
	return nil, true
}

func creatingPod(v view, w *write) (*Violation, bool) {
	if violation, _ := creatingWhileDeleting(v, w); violation != nil {
		return violation, true
	}
	if w.node == "" {
		return breach(EligibleNodesOnly, "pod %s was created without being bound or pinned to one node", w.Name), true
	}
	if fit, reason := v.fit(w.node); fit != daemon.Eligible {
		return breach(EligibleNodesOnly, "pod %s was created for %s, which %s", w.Name, w.node, reason), true
	}
	byNode := v.podsByNode()
	if !daemon.Surges(v.set) {
		// A terminating pod that still runs holds the node's ports and devices too.
		if i := slices.IndexFunc(byNode[w.node], func(p seenPod) bool { return !daemon.Finished(p.Pod) }); i >= 0 {
			return breach(OnePodPerNode, "pod %s was created for %s, where %s had not finished", w.Name, w.node, byNode[w.node][i].Name), true
		}
		return nil, true
	}

	beside := live(byNode[w.node])
	switch {
	case len(beside) == 0:
		return nil, true
	case len(beside) > 1:
		return breach(OnePodPerNode, "pod %s was created for %s, which had %d live pods already", w.Name, w.node, len(beside)), true
	case beside[0].of.createdFor == v.uid() && daemon.TemplateOf(beside[0].Pod) == daemon.TemplateOf(w.pod.life[0].object):
		return breach(OnePodPerNode, "pod %s was created for %s, which had %s of the same template", w.Name, w.node, beside[0].Name), true
	case !v.surelyAvailable(beside[0]):
		return nil, true // Replacing an unavailable pod is outside the budget.
	}
	surging := 1
	for node, pods := range byNode {
		if fit, _ := v.fit(node); fit == daemon.Eligible && v.awaitsSuccessor(live(pods)) {
			surging++
		}
	}
	if budget := v.budget(byNode).Surge; surging > budget {
		return breach(SurgeBudget, "creating pod %s for %s made %d nodes surge at once; maxSurge allows %d", w.Name, w.node, surging, budget), true
	}
	return nil, true
}

// awaitsSuccessor reports whether a node uses up surge: it has an available pod, and another that isn't yet.
func (v view) awaitsSuccessor(pods []seenPod) bool {
	return slices.ContainsFunc(pods, v.surelyAvailable) && slices.ContainsFunc(pods, func(p seenPod) bool {
		return daemon.TemplateOf(p.Pod) == daemon.CurrentTemplate(v.set) && !v.maybeAvailable(p)
	})
}

// budget takes percentages of the most nodes that a controller may count as wanting a pod.
func (v view) budget(byNode map[string][]seenPod) daemon.Budget {
	wanting := 0
	for node := range v.nodes {
		if fit, _ := v.fit(node); fit == daemon.Eligible || fit == daemon.OutsideAffinity && len(byNode[node]) > 0 {
			wanting++
		}
	}
	return daemon.BudgetOf(v.set, wanting)
}

func live(pods []seenPod) []seenPod {
	return slices.DeleteFunc(slices.Clone(pods), func(p seenPod) bool { return !daemon.Live(p.Pod) })
}
