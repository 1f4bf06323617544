// Package model says what must hold of a DaemonSet once things are quiet. It is written from Kubernetes' documentation,
// and shares nothing with a controller. Where that allows several states, or an observed spec does, it allows them all.
package model

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/invariants"
	"github.com/rollcall/rollcall/internal/oracle/timeline"
)

// The guarantees, besides the invariants.
const (
	EveryNodeServed      = "every-node-served"
	NoDuplicates         = "no-duplicates"
	ExcludedNodesEmptied = "excluded-nodes-emptied"
	FinishedPodsReplaced = "finished-pods-replaced"
	RolloutGoesOn        = "rollout-goes-on"
	PodsFollowTemplate   = "pods-follow-template"
	ClaimsFollowSelector = "claims-follow-selector"
	RevisionsKept        = "revisions-kept"
	GenerationObserved   = "generation-observed"
	ConditionsKept       = "conditions-kept"
	// These two are about the way to a quiet state.
	UndisturbedPodsStay = "undisturbed-pods-stay"
	DeletionsGraceful   = "deletions-graceful"
	// KeepsWorking is broken by a subject that never comes to rest, or doesn't answer.
	KeepsWorking = "keeps-working"
)

// Guarantees lists all that a scenario is judged by.
func Guarantees() []string {
	all := []string{
		EveryNodeServed, NoDuplicates, ExcludedNodesEmptied, FinishedPodsReplaced, RolloutGoesOn, PodsFollowTemplate, ClaimsFollowSelector,
		RevisionsKept, GenerationObserved, ConditionsKept, UndisturbedPodsStay, DeletionsGraceful, KeepsWorking,
	}
	for _, invariant := range invariants.Guarantees() {
		all = append(all, string(invariant))
	}
	return all
}

// World is one pool at one moment. Its objects are never changed.
type World struct {
	Workload workload.Mapping
	Set      *appsv1.DaemonSet
	Nodes    map[string]*corev1.Node
	// Pods and Revisions are all in the namespace, whoever owns them.
	Pods      []*corev1.Pod
	Revisions []*appsv1.ControllerRevision
	// Inherited is the pods of earlier DaemonSets, whose revisions may have gone with them.
	Inherited map[types.UID]bool
	// Ended is the nodes whose newest pod has failed or succeeded by itself, whether or not its object is still there.
	Ended map[string]bool
	// Conditions is those that others have put into the status.
	Conditions []appsv1.DaemonSetConditionType
}

// Breach is a guarantee that doesn't hold.
type Breach struct{ Guarantee, Node, Message string }

func (b *Breach) Error() string { return b.Message }

// Broken makes one.
func Broken(guarantee, node, format string, args ...any) *Breach {
	return &Breach{guarantee, node, fmt.Sprintf(format, args...)}
}

// Check returns nil if the world may stay as it is, once every Ready pod has become available. What is wrong with the
// pods comes before what is wrong with the books.
func (w World) Check() *Breach {
	for _, rule := range []func() *Breach{w.claims, w.placement, w.shapes, w.rollout, w.revisions, w.records, w.conditions, w.status} {
		if b := rule(); b != nil {
			return b
		}
	}
	return nil
}

// Fit is that of a node, which need not exist.
func (w World) Fit(node string) daemonset.Fit {
	fit, _ := daemonset.FitOf(&w.Set.Spec.Template.Spec, w.Nodes[node])
	return fit
}

// Current reports whether a pod is of the present template.
func (w World) Current(pod *corev1.Pod) bool {
	return daemonset.TemplateOf(pod) == daemonset.CurrentTemplate(w.Set)
}

func where(pods []*corev1.Pod, keep func(*corev1.Pod) bool) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return !keep(pod) })
}

func (w World) owned() []*corev1.Pod {
	return where(w.Pods, func(pod *corev1.Pod) bool { return daemonset.OwnerOf(pod) == w.Set.UID })
}

// byNode has every node, and the names of those that are gone and still have a pod.
func (w World) byNode() (names []string, pods map[string][]*corev1.Pod) {
	pods = map[string][]*corev1.Pod{}
	for name := range w.Nodes {
		pods[name] = nil
	}
	for _, pod := range w.owned() {
		pods[daemonset.NodeOf(pod)] = append(pods[daemonset.NodeOf(pod)], pod)
	}
	return slices.Sorted(maps.Keys(pods)), pods
}

func tell(pod *corev1.Pod) string { return timeline.Pod(pod) + ", " + timeline.State(pod) + "," }

func (w World) claims() *Breach {
	if !w.Workload.Can(workload.Adoption) {
		return nil
	}
	selector := labels.SelectorFromSet(w.Set.Spec.Selector.MatchLabels) // A scenario's has no expressions.
	for _, pod := range where(w.Pods, daemonset.Live) {
		switch owner, selected := daemonset.OwnerOf(pod), selector.Matches(labels.Set(pod.Labels)); {
		case owner == "" && selected:
			return Broken(ClaimsFollowSelector, daemonset.NodeOf(pod), "the orphan %s matches the selector and isn't adopted", tell(pod))
		case owner == w.Set.UID && !selected:
			return Broken(ClaimsFollowSelector, daemonset.NodeOf(pod), "%s no longer matches the selector and isn't released", tell(pod))
		}
	}
	return nil
}

func (w World) placement() *Breach {
	names, pods := w.byNode()
	for _, node := range names {
		live := where(pods[node], daemonset.Live)
		switch fit, reason := daemonset.FitOf(&w.Set.Spec.Template.Spec, w.Nodes[node]); {
		case fit == daemonset.Eligible:
			if b := w.serving(node, pods[node], live); b != nil {
				return b
			}
		case fit == daemonset.Excluded && len(live) > 0 && w.Nodes[node] != nil:
			return Broken(ExcludedNodesEmptied, node, "%s stays though the node %s", tell(live[0]), reason)
		case w.Nodes[node] == nil && slices.ContainsFunc(live, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" }): // Pod GC takes only the bound ones.
			return Broken(ExcludedNodesEmptied, node, "an unscheduled pod stays pinned to %s, which is gone", node)
		}
	}
	return nil
}

func (w World) serving(node string, pods, live []*corev1.Pod) *Breach {
	finished := where(pods, func(pod *corev1.Pod) bool { return daemonset.Finished(pod) && pod.DeletionTimestamp == nil })
	stillRuns := slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil && !daemonset.Finished(pod) })
	surging := len(live) == 2 && daemonset.Surges(w.Set) && w.Current(live[0]) != w.Current(live[1])
	switch {
	case len(live) == 0 && w.mayHoldBack(node):
	case len(live) == 0 && !stillRuns && len(finished) > 0:
		return Broken(FinishedPodsReplaced, node, "%s isn't replaced", tell(finished[0]))
	case len(live) == 0 && !stillRuns && len(pods) > 0:
		return Broken(EveryNodeServed, node, "%s is eligible and has no live pod, only %s which has ended", node, tell(pods[0]))
	case len(live) == 0 && !stillRuns:
		return Broken(EveryNodeServed, node, "%s is eligible and has no pod", node)
	case len(live) > 1 && !surging:
		return Broken(NoDuplicates, node, "%s has %d live pods", node, len(live))
	}
	return nil
}

// shapes passes over the pods that a scenario has planted, which have a name of their own.
func (w World) shapes() *Breach {
	template := &w.Set.Spec.Template.Spec
	for _, pod := range where(w.owned(), func(pod *corev1.Pod) bool { return w.Current(pod) && pod.GenerateName != "" }) {
		lacks := ""
		if owner := metav1.GetControllerOfNoCopy(pod); w.Workload.Through == nil && !*cmp.Or(owner.BlockOwnerDeletion, new(false)) {
			lacks = "blockOwnerDeletion"
		} else if !equality.Semantic.DeepEqual(pod.Spec.SecurityContext, template.SecurityContext) {
			lacks = "the template's securityContext"
		} else if !slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == corev1.TaintNodeUnschedulable || t.Key == "" }) {
			lacks = "the automatic tolerations"
		}
		if lacks != "" {
			return Broken(PodsFollowTemplate, daemonset.NodeOf(pod), "%s lacks %s", tell(pod), lacks)
		}
	}
	return nil
}

// rollout lets a rolling update stand still only if its budget is used up, by the most cautious count.
func (w World) rollout() *Breach {
	if w.Set.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
		return nil
	}
	// These are the old pods that have their nodes to themselves, and wait to be replaced.
	var ready, unready []*corev1.Pod
	// spent counts all other nodes that a subject may charge to the budget.
	eligible, spent := 0, 0
	names, pods := w.byNode()
	for _, node := range names {
		live, wanted := where(pods[node], daemonset.Live), w.Fit(node) == daemonset.Eligible
		current, old := where(live, w.Current), where(live, func(pod *corev1.Pod) bool { return !w.Current(pod) })
		if wanted {
			eligible++
		}
		// A subject may stop at a node that isn't Ready, or pass it by: rollout/dead-node-and-default-budget.
		blocked := w.Nodes[node] == nil || w.full(node) || w.notReady(node) || len(current) == 0 && w.mayHoldBack(node)
		waits := wanted && !blocked && len(old) == 1 && len(pods[node]) == 1
		switch {
		case wanted && len(old) > 0 && len(current) > 0 && daemonset.Ready(current[0]):
			return Broken(RolloutGoesOn, node, "the old %s stays beside its Ready successor", tell(old[0]))
		case waits && daemonset.Ready(old[0]):
			ready = append(ready, old[0])
		case waits:
			unready = append(unready, old[0])
		case blocked || len(pods[node]) > 1 || len(where(live, daemonset.Ready)) < len(pods[node]):
			spent++
		}
	}
	budget := daemonset.BudgetOf(w.Set, eligible)
	allowed := cmp.Or(budget.Surge, budget.Unavailable)
	switch {
	// Without surge, old pods that aren't Ready may take turns: rollout/old-pods-turn-unready-together.
	case len(unready) > 0 && (budget.Surge > 0 || spent < allowed):
		return Broken(RolloutGoesOn, daemonset.NodeOf(unready[0]), "the old %s isn't available and isn't replaced", tell(unready[0]))
	case len(ready) > 0 && spent < allowed:
		return Broken(RolloutGoesOn, daemonset.NodeOf(ready[0]), "the old %s waits though only %d of a budget of %d is in use", tell(ready[0]), spent, allowed)
	}
	return nil
}
