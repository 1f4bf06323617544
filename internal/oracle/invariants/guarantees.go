package invariants

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

// Guarantee is the name of an invariant.
type Guarantee string

// The guarantees. The wording of each stands above the function of the same name.
const (
	EligibleNodesOnly    Guarantee = "eligible-nodes-only"
	OnePodPerNode        Guarantee = "one-pod-per-node"
	HealthyPodsStay      Guarantee = "healthy-pods-stay"
	AvailabilityBudget   Guarantee = "availability-budget"
	SurgeBudget          Guarantee = "surge-budget"
	OwnObjectsOnly       Guarantee = "own-objects-only"
	OwnBusinessOnly      Guarantee = "own-business-only"
	NothingWhileDeleting Guarantee = "nothing-while-deleting"
	GenerationNeverBack  Guarantee = "generation-never-back"
	StatusMatchesPods    Guarantee = "status-matches-pods"
)

// rule ties a guarantee to the function that decides it.
type rule struct {
	name Guarantee
	// decide is a func(A) string for one type of action A. It describes the violation, or returns "" if there is none.
	decide any
	// excusedBy is the staleness of the pod's node for which the Scanner drops a violation.
	excusedBy staleness
	// needsTap is set if watch events are not enough to decide, since they don't say who changed an object.
	needsTap bool
}

// rules has a row for each guarantee. Both checkers call a row's function for every action of its parameter's type.
// An action is reported for the first row that it violates.
var rules = []rule{
	{name: EligibleNodesOnly, decide: by(eligibleNodesOnly), excusedBy: staleNode},
	{name: OnePodPerNode, decide: by(onePodPerNode)},
	{name: HealthyPodsStay, decide: by(healthyPodsStay), excusedBy: staleNode},
	{name: AvailabilityBudget, decide: by(availabilityBudget), excusedBy: staleNode | staleAvailability},
	{name: SurgeBudget, decide: by(surgeBudget), excusedBy: staleNode | staleAvailability},
	{name: OwnObjectsOnly, decide: by(ownObjectsOnly), needsTap: true},
	{name: OwnBusinessOnly, decide: by(ownBusinessOnly), needsTap: true},
	{name: NothingWhileDeleting, decide: by(nothingWhileDeleting)},
	{name: GenerationNeverBack, decide: by(generationNeverBack)},
	{name: StatusMatchesPods, decide: by(statusMatchesPods)},
}

// by makes the compiler reject a function that no checker would ever call.
func by[A action](decide func(A) string) any { return decide }

// eligibleNodesOnly: no pod is created for a node that is ineligible. Until pod GC has removed the old pod of a deleted node, a surge may
// still give that pod a successor.
func eligibleNodesOnly(c podCreation) string {
	awaitsPodGC := func(p podState) bool { return !p.current && p.Spec.NodeName != "" }
	switch {
	case c.node.name == "":
		return fmt.Sprintf("pod %s was created without being bound or pinned to one node", c.pod.Name)
	case !c.node.exists && daemonset.Surges(c.daemonSet()) && slices.ContainsFunc(c.node.livePods(), awaitsPodGC):
		return ""
	case c.node.fit != daemonset.Eligible:
		return fmt.Sprintf("pod %s was created for %s, which %s", c.pod.Name, c.node.name, c.node.reason)
	}
	return ""
}

// onePodPerNode: no pod is created for a node that has a live pod, or a terminating pod that still runs. With surge, a
// node may have one live pod of each of two templates.
func onePodPerNode(c podCreation) string {
	if !daemonset.Surges(c.daemonSet()) {
		// A terminating pod that still runs holds the node's ports and devices too.
		if i := slices.IndexFunc(c.node.pods, func(p podState) bool { return !daemonset.Finished(p.Pod) }); i >= 0 {
			return fmt.Sprintf("pod %s was created for %s, where %s had not finished", c.pod.Name, c.node.name, c.node.pods[i].Name)
		}
		return ""
	}
	switch live := c.node.livePods(); {
	case len(live) > 1:
		return fmt.Sprintf("pod %s was created for %s, which had %d live pods already", c.pod.Name, c.node.name, len(live))
	case len(live) == 1 && !live[0].adopted && daemonset.TemplateOf(live[0].Pod) == daemonset.TemplateOf(c.pod):
		return fmt.Sprintf("pod %s was created for %s, which had %s of the same template", c.pod.Name, c.node.name, live[0].Name)
	}
	return ""
}

// healthyPodsStay: no Ready pod of the current template is deleted from an eligible node.
func healthyPodsStay(d disruption) string {
	// An adopted pod may lack the labels by which the subject recognises its own revisions, so it may count as old.
	if !d.pod.current || d.pod.adopted {
		return ""
	}
	return fmt.Sprintf("pod %s was deleted from %s, though it was Ready and current, and the node eligible", d.pod.Name, d.node)
}

// availabilityBudget: a rollout's deletions never leave more nodes without an available pod than maxUnavailable. OnDelete has no budget.
func availabilityBudget(d disruption) string {
	if d.daemonSet().Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
		return fmt.Sprintf("the Ready pod %s was deleted from %s, though the update strategy is OnDelete", d.pod.Name, d.node)
	}
	if !d.pod.surelyAvailable || slices.ContainsFunc(d.remaining, maybeAvailable) {
		return ""
	}
	used, names := d.usage()
	unavailable, budget := used.unavailable+1, daemonset.BudgetOf(d.daemonSet(), used.desired).Unavailable
	if unavailable <= budget {
		return ""
	}
	const maxNamedNodes = 10
	examples := ""
	if len(names) == used.unavailable {
		names = append(names, d.node)
		slices.Sort(names)
		examples = " (" + strings.Join(names, ", ") + ")"
		if len(names) > maxNamedNodes {
			examples = fmt.Sprintf(" (%s and %d more)", strings.Join(names[:maxNamedNodes], ", "), len(names)-maxNamedNodes)
		}
	}
	return fmt.Sprintf("deleting pod %s from %s left %d without an available pod%s; maxUnavailable allows %d",
		d.pod.Name, d.node, unavailable, examples, budget)
}

// surgeBudget: no more than maxSurge nodes have an available pod beside a new pod that isn't available yet.
func surgeBudget(c podCreation) string {
	if !slices.ContainsFunc(c.node.livePods(), surelyAvailable) {
		return "" // Replacing an unavailable pod is outside the budget.
	}
	used, _ := c.usage()
	surging, budget := used.surging+1, daemonset.BudgetOf(c.daemonSet(), used.desired).Surge
	if surging <= budget {
		return ""
	}
	return fmt.Sprintf("creating pod %s for %s made %d nodes surge at once; maxSurge allows %d", c.pod.Name, c.node.name, surging, budget)
}

// ownObjectsOnly: no pod or revision is written that no DaemonSet owns or may adopt.
func ownObjectsOnly(w dependentWrite) string {
	switch {
	case w.owned:
		return ""
	case w.effect == history.Create:
		return fmt.Sprintf("%s/%s was created without a DaemonSet as its controller", w.resource, w.name)
	}
	return fmt.Sprintf("the subject %sd %s/%s, which no DaemonSet owned or could adopt", w.effect, w.resource, w.name)
}

// ownBusinessOnly: nothing is written, in any namespace, that is outside a DaemonSet controller's scope. Of a workload
// itself, the subject may write the status, the metadata and the fields that the user has left unset.
func ownBusinessOnly(w appliedWrite) string {
	switch {
	case w.inScope:
		return ""
	case w.Resource != history.DaemonSets:
		return fmt.Sprintf("the subject %sd %s, which none of its workloads owns, and its profile doesn't list under writes",
			w.Effect(), describeTarget(w.Request))
	case w.Effect() != history.Update:
		return fmt.Sprintf("the subject %sd the workload %s/%s, which only its user may do", w.Effect(), w.Namespace, w.Name)
	case len(w.Overwrites) > 0:
		return fmt.Sprintf("the subject overwrote %s of the workload %s/%s, which its user had set",
			strings.Join(w.Overwrites, ", "), w.Namespace, w.Name)
	case w.Subresource != "" && w.Subresource != "status":
		return fmt.Sprintf("the subject updated %s, which only its user may do", describeTarget(w.Request))
	}
	return ""
}

// nothingWhileDeleting: nothing is created for a DaemonSet that is being deleted.
func nothingWhileDeleting(c creation) string {
	if !deleting(c.daemonSet()) {
		return ""
	}
	return fmt.Sprintf("%s/%s was created for a DaemonSet that was being deleted", c.resource, c.name)
}

// generationNeverBack: observedGeneration never decreases.
func generationNeverBack(c statusChange) string {
	before, after := c.before.Status.ObservedGeneration, c.after.Status.ObservedGeneration
	if after >= before {
		return ""
	}
	return fmt.Sprintf("observedGeneration of %s went back from %d to %d", c.after.Name, before, after)
}

// FinalResyncPrefix begins the message of each violation of StatusMatchesPods.
const FinalResyncPrefix = "after the final forced resync, "

// statusMatchesPods: after the forced resync that ends a spec, every counter that the workload has matches the pods.
func statusMatchesPods(s finalStatus) string {
	wrong := s.expected.mismatches(daemonset.CountsOf(&s.ds.Status), s.unreported)
	if len(wrong) == 0 {
		return ""
	}
	return fmt.Sprintf("%sthe status of %s has %s", FinalResyncPrefix, s.ds.Name, strings.Join(wrong, "; "))
}
