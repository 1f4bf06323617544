// Package model says what must hold of a DaemonSet and its pods in a steady state, when nothing changes any more. It checks
// liveness, whereas the invariants check safety. It is written from Kubernetes' documentation and shares nothing with a controller.
// Where the documentation or an observed spec allows several states, the model allows them all.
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
	"github.com/rollcall/rollcall/internal/sys/lists"
)

// The guarantees that a scenario is judged by, besides the invariants. docs/explore.md defines them.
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
	// UndisturbedPodsStay and DeletionsGraceful are about the way to a steady state, so Check doesn't decide them.
	UndisturbedPodsStay = "undisturbed-pods-stay"
	DeletionsGraceful   = "deletions-graceful"
	// KeepsWorking is broken by a subject that never reaches a steady state, or doesn't respond to a forced resync.
	KeepsWorking = "keeps-working"
	// ExpectationsMet is broken if a step of the scenario expects something that doesn't come about.
	ExpectationsMet = "expectations-met"
)

// Guarantees lists every guarantee that a scenario is judged by, including the invariants.
func Guarantees() []string {
	all := []string{
		EveryNodeServed, NoDuplicates, ExcludedNodesEmptied, FinishedPodsReplaced, RolloutGoesOn, PodsFollowTemplate, ClaimsFollowSelector,
		RevisionsKept, GenerationObserved, ConditionsKept, UndisturbedPodsStay, DeletionsGraceful, KeepsWorking, ExpectationsMet,
	}
	return append(all, lists.Map(invariants.Guarantees(), func(invariant invariants.Guarantee) string { return string(invariant) })...)
}

// Snapshot is a scenario's DaemonSet, nodes, pods and revisions at one moment. Its objects must not be modified.
type Snapshot struct {
	Workload  workload.Mapping
	DaemonSet *appsv1.DaemonSet
	Nodes     map[string]*corev1.Node
	// Pods and Revisions hold everything in the DaemonSet's namespace, except what another live DaemonSet controls.
	Pods      []*corev1.Pod
	Revisions []*appsv1.ControllerRevision
	// Inherited marks the pods of earlier DaemonSets, whose revisions may have been deleted with them.
	Inherited map[types.UID]bool
	// NewestPodFinished marks the nodes whose newest pod has failed or succeeded by itself, even if that pod has been deleted since.
	NewestPodFinished map[string]bool
	// PodGCIsLate is true while the pods of deleted nodes are left as they are.
	PodGCIsLate bool
	// ForeignConditions lists the conditions that other clients have put into the DaemonSet's status.
	ForeignConditions []appsv1.DaemonSetConditionType
}

// Mismatch describes a guarantee that doesn't hold. Node is empty unless it concerns one node.
type Mismatch struct{ Guarantee, Node, Message string }

func (m *Mismatch) Error() string { return m.Message }

func mismatchf(guarantee, node, format string, args ...any) *Mismatch {
	return &Mismatch{guarantee, node, fmt.Sprintf(format, args...)}
}

// Check returns the first guarantee that would not hold if this state lasted, or nil. It assumes that every Ready pod has become
// available. Pods are checked before revisions and the status.
func (s Snapshot) Check() *Mismatch {
	for _, check := range []func() *Mismatch{
		s.checkOwnership, s.checkPlacement, s.checkPodSpecs, s.checkRollout,
		s.checkRevisions, s.checkRevisionContents, s.checkConditions, s.checkGeneration, s.CheckCounters,
	} {
		if m := check(); m != nil {
			return m
		}
	}
	return nil
}

// Fit says whether a node, which need not exist, is eligible for the DaemonSet's pods.
func (s Snapshot) Fit(node string) daemonset.Fit {
	fit, _ := daemonset.FitOf(&s.DaemonSet.Spec.Template.Spec, s.Nodes[node])
	return fit
}

// IsCurrent reports whether a pod was made from the DaemonSet's current template.
func (s Snapshot) IsCurrent(pod *corev1.Pod) bool {
	return daemonset.TemplateOf(pod) == daemonset.CurrentTemplate(s.DaemonSet)
}

func (s Snapshot) ownedPods() []*corev1.Pod {
	return lists.Filter(s.Pods, func(pod *corev1.Pod) bool { return daemonset.OwnerOf(pod) == s.DaemonSet.UID })
}

// podsByNode returns the DaemonSet's pods by node, and the sorted names of all nodes, including deleted nodes that still have a pod.
func (s Snapshot) podsByNode() (names []string, pods map[string][]*corev1.Pod) {
	pods = map[string][]*corev1.Pod{}
	for name := range s.Nodes {
		pods[name] = nil
	}
	for _, pod := range s.ownedPods() {
		pods[daemonset.NodeOf(pod)] = append(pods[daemonset.NodeOf(pod)], pod)
	}
	return slices.Sorted(maps.Keys(pods)), pods
}

func describe(pod *corev1.Pod) string { return timeline.Pod(pod) + ", " + timeline.State(pod) + "," }

func (s Snapshot) checkOwnership() *Mismatch {
	if !s.Workload.HasCapability(workload.Adoption) {
		return nil
	}
	selector := labels.SelectorFromSet(s.DaemonSet.Spec.Selector.MatchLabels) // A scenario's selector has no matchExpressions.
	for _, pod := range lists.Filter(s.Pods, daemonset.Live) {
		switch owner, selected := daemonset.OwnerOf(pod), selector.Matches(labels.Set(pod.Labels)); {
		case owner == "" && selected:
			return mismatchf(ClaimsFollowSelector, daemonset.NodeOf(pod), "the orphan %s matches the selector and isn't adopted", describe(pod))
		case owner == s.DaemonSet.UID && !selected:
			return mismatchf(ClaimsFollowSelector, daemonset.NodeOf(pod), "%s no longer matches the selector and isn't released", describe(pod))
		}
	}
	return nil
}

func (s Snapshot) checkPlacement() *Mismatch {
	names, pods := s.podsByNode()
	for _, node := range names {
		live := lists.Filter(pods[node], daemonset.Live)
		unbound := slices.ContainsFunc(live, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" })
		switch fit, reason := daemonset.FitOf(&s.DaemonSet.Spec.Template.Spec, s.Nodes[node]); {
		case fit == daemonset.Eligible:
			if m := s.checkEligibleNode(node, pods[node], live); m != nil {
				return m
			}
		case fit == daemonset.Excluded && len(live) > 0 && s.Nodes[node] != nil:
			return mismatchf(ExcludedNodesEmptied, node, "%s stays though the node %s", describe(live[0]), reason)
		case s.Nodes[node] == nil && unbound: // Pod GC deletes only the pods that are bound.
			return mismatchf(ExcludedNodesEmptied, node, "an unscheduled pod stays pinned to %s, which is gone", node)
		}
	}
	return nil
}

func (s Snapshot) checkEligibleNode(node string, pods, live []*corev1.Pod) *Mismatch {
	finished := lists.Filter(pods, func(pod *corev1.Pod) bool { return daemonset.Finished(pod) && pod.DeletionTimestamp == nil })
	stillRuns := slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil && !daemonset.Finished(pod) })
	surging := len(live) == 2 && daemonset.Surges(s.DaemonSet) && s.IsCurrent(live[0]) != s.IsCurrent(live[1])
	switch {
	case len(live) > 1 && !surging:
		return mismatchf(NoDuplicates, node, "%s has %d live pods", node, len(live))
	case len(live) > 0, stillRuns, s.mayWait(node):
		return nil
	case len(finished) > 0:
		return mismatchf(FinishedPodsReplaced, node, "%s isn't replaced", describe(finished[0]))
	case len(pods) > 0:
		return mismatchf(EveryNodeServed, node, "%s is eligible and has no live pod, only %s which has finished", node, describe(pods[0]))
	}
	return mismatchf(EveryNodeServed, node, "%s is eligible and has no pod", node)
}

// checkPodSpecs checks the pods of the current template. It skips the pods that a scenario has created, which have no generateName.
func (s Snapshot) checkPodSpecs() *Mismatch {
	toleratesCordon := func(t corev1.Toleration) bool { return t.Key == corev1.TaintNodeUnschedulable || t.Key == "" }
	for _, pod := range lists.Filter(s.ownedPods(), func(pod *corev1.Pod) bool { return s.IsCurrent(pod) && pod.GenerateName != "" }) {
		node := daemonset.NodeOf(pod)
		switch {
		case s.Workload.Through == nil && !*cmp.Or(metav1.GetControllerOfNoCopy(pod).BlockOwnerDeletion, new(false)):
			return mismatchf(PodsFollowTemplate, node, "%s lacks blockOwnerDeletion", describe(pod))
		case !equality.Semantic.DeepEqual(pod.Spec.SecurityContext, s.DaemonSet.Spec.Template.Spec.SecurityContext):
			return mismatchf(PodsFollowTemplate, node, "%s lacks the template's securityContext", describe(pod))
		case !slices.ContainsFunc(pod.Spec.Tolerations, toleratesCordon):
			return mismatchf(PodsFollowTemplate, node, "%s lacks the automatic tolerations", describe(pod))
		}
	}
	return nil
}

// checkRollout allows a rolling update to stall only if its budget is used up, by the most cautious count that a subject may make.
func (s Snapshot) checkRollout() *Mismatch {
	if s.DaemonSet.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
		return nil
	}
	// ready and unready are the old pods that are alone on their nodes, and wait to be replaced.
	var ready, unready []*corev1.Pod
	// spent counts all other nodes that a subject may charge to the budget.
	eligible, spent := 0, 0
	names, pods := s.podsByNode()
	for _, node := range names {
		live := lists.Filter(pods[node], daemonset.Live)
		current := lists.Filter(live, s.IsCurrent)
		old := slices.DeleteFunc(slices.Clone(live), s.IsCurrent)
		wanted := s.Fit(node) == daemonset.Eligible
		if wanted {
			eligible++
		}
		// A subject may stop at a node that isn't Ready, or skip it: rollout/dead-node-and-default-budget.
		full := s.lacksCapacity(node, &s.DaemonSet.Spec.Template.Spec)
		blocked := s.Nodes[node] == nil || full || s.notReady(node) || len(current) == 0 && s.mayWait(node)
		waits := wanted && !blocked && len(old) == 1 && len(pods[node]) == 1
		switch {
		case wanted && len(old) > 0 && len(current) > 0 && daemonset.Ready(current[0]):
			return mismatchf(RolloutGoesOn, node, "the old %s stays beside its Ready successor", describe(old[0]))
		case waits && daemonset.Ready(old[0]):
			ready = append(ready, old[0])
		case waits:
			unready = append(unready, old[0])
		case blocked || len(pods[node]) > 1 || len(lists.Filter(live, daemonset.Ready)) < len(pods[node]):
			spent++
		}
	}
	budget := daemonset.BudgetOf(s.DaemonSet, eligible)
	allowed := cmp.Or(budget.Surge, budget.Unavailable)
	switch {
	// Without surge, old pods that aren't Ready may wait for the budget too: rollout/old-pods-turn-unready-together.
	case len(unready) > 0 && (budget.Surge > 0 || spent < allowed):
		return mismatchf(RolloutGoesOn, daemonset.NodeOf(unready[0]), "the old %s isn't available and isn't replaced", describe(unready[0]))
	case len(ready) > 0 && spent < allowed:
		return mismatchf(RolloutGoesOn, daemonset.NodeOf(ready[0]),
			"the old %s waits though only %d of a budget of %d is in use", describe(ready[0]), spent, allowed)
	}
	return nil
}
