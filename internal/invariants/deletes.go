package invariants

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollcall/rollcall/internal/daemon"
)

func deletingPod(v view, w *write) (*Violation, bool) {
	if v.set == nil || v.set.DeletionTimestamp != nil {
		return nil, true
	}
	target := seenPod{v.see(w.pod), w.pod}
	if target.Pod == nil {
		return nil, false
	}
	if fit, _ := v.fit(w.node); fit != daemon.Eligible || !daemon.Live(target.Pod) || !daemon.Ready(target.Pod) {
		return nil, true
	}
	byNode := v.podsByNode()
	others := slices.DeleteFunc(live(byNode[w.node]), func(p seenPod) bool { return p.of == w.pod })
	template := daemon.TemplateOf(target.Pod)
	if slices.ContainsFunc(others, func(p seenPod) bool { return !daemon.Surges(v.set) || daemon.TemplateOf(p.Pod) == template }) {
		return nil, true // It was a duplicate.
	}
	// An adopted pod may lack the marks by which the subject knows its own revisions, so it may count as old.
	if template == daemon.CurrentTemplate(v.set) && w.pod.createdFor == v.uid() {
		return breach(HealthyPodsStay, "pod %s was deleted from %s, though it was Ready and current, and the node eligible", target.Name, w.node), true
	}
	if v.set.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
		return breach(AvailabilityBudget, "the Ready pod %s was deleted from %s, though the update strategy is OnDelete", target.Name, w.node), true
	}
	if !v.surelyAvailable(target) || slices.ContainsFunc(others, v.maybeAvailable) {
		return nil, true
	}

	var bare []string
	for node := range v.nodes {
		if fit, _ := v.fit(node); fit == daemon.Eligible && (node == w.node || !slices.ContainsFunc(live(byNode[node]), v.maybeAvailable)) {
			bare = append(bare, node)
		}
	}
	if budget := v.budget(byNode).Unavailable; len(bare) > budget {
		slices.Sort(bare)
		return breach(AvailabilityBudget, "deleting pod %s from %s left %d without an available pod (%s); maxUnavailable allows %d",
			target.Name, w.node, len(bare), strings.Join(bare[:min(len(bare), 5)], ", "), budget), true
	}
	return nil, true
}
