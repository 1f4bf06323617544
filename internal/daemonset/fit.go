package daemonset

import (
	"math"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Fit says whether a node is eligible for a DaemonSet's pod, and if not, what that means for a pod that is there.
type Fit int

// The fits, from the weakest objection to the strongest.
const (
	// Eligible nodes must have a pod.
	Eligible Fit = iota
	// OutsideAffinity nodes fail only the required node affinity. They get no new pod, and the documentation
	// allows both keeping and deleting one that is there.
	OutsideAffinity
	// Tainted nodes have a NoSchedule taint that isn't tolerated. They get no new pod.
	Tainted
	// Excluded nodes fail nodeName or nodeSelector, have a NoExecute taint that isn't tolerated, or don't exist.
	Excluded
)

// FitOf returns how a node, which may be nil, fits a pod spec. For any fit but Eligible it also returns the reason.
func FitOf(spec *corev1.PodSpec, node *corev1.Node) (Fit, string) {
	if node == nil {
		return Excluded, "is not one of the spec's nodes"
	}
	if spec.NodeName != "" && spec.NodeName != node.Name {
		return Excluded, "is not the template's nodeName"
	}
	for key, want := range spec.NodeSelector {
		if got, has := node.Labels[key]; !has || got != want {
			return Excluded, "doesn't match the nodeSelector"
		}
	}
	if taint := untoleratedTaint(spec, node, corev1.TaintEffectNoExecute); taint != nil {
		return Excluded, "has the untolerated taint " + taint.ToString()
	}
	if taint := untoleratedTaint(spec, node, corev1.TaintEffectNoSchedule); taint != nil {
		return Tainted, "has the untolerated taint " + taint.ToString()
	}
	terms := RequiredNodeTerms(spec)
	if len(terms) > 0 && !slices.ContainsFunc(terms, func(term corev1.NodeSelectorTerm) bool { return termMatches(term, node) }) {
		return OutsideAffinity, "doesn't match the required node affinity"
	}
	return Eligible, ""
}

// RequiredNodeTerms returns the terms of a pod's required node affinity.
func RequiredNodeTerms(spec *corev1.PodSpec) []corev1.NodeSelectorTerm {
	if a := spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		return a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	}
	return nil
}

// termMatches is false for an empty term, as the API defines.
func termMatches(term corev1.NodeSelectorTerm, node *corev1.Node) bool {
	for _, requirement := range term.MatchExpressions {
		if value, has := node.Labels[requirement.Key]; !requirementMatches(requirement, value, has) {
			return false
		}
	}
	for _, requirement := range term.MatchFields { // The API accepts no field but metadata.name.
		if !requirementMatches(requirement, node.Name, true) {
			return false
		}
	}
	return len(term.MatchExpressions)+len(term.MatchFields) > 0
}

func requirementMatches(r corev1.NodeSelectorRequirement, value string, has bool) bool {
	listed := has && slices.Contains(r.Values, value)
	switch r.Operator {
	case corev1.NodeSelectorOpIn:
		return listed
	case corev1.NodeSelectorOpNotIn:
		return !listed
	case corev1.NodeSelectorOpExists:
		return has
	case corev1.NodeSelectorOpDoesNotExist:
		return !has
	}
	if len(r.Values) != 1 {
		return false
	}
	number, numberErr := strconv.ParseInt(value, 10, 64)
	limit, limitErr := strconv.ParseInt(r.Values[0], 10, 64)
	return numberErr == nil && limitErr == nil &&
		(r.Operator == corev1.NodeSelectorOpGt && number > limit || r.Operator == corev1.NodeSelectorOpLt && number < limit)
}

func untoleratedTaint(spec *corev1.PodSpec, node *corev1.Node, effect corev1.TaintEffect) *corev1.Taint {
	for i := range node.Spec.Taints {
		taint := &node.Spec.Taints[i]
		if taint.Effect == effect && !alwaysTolerated(spec, taint) &&
			!slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool { return tolerates(t, taint) }) {
			return taint
		}
	}
	return nil
}

// Tolerates reports whether one of a pod's own tolerations matches the taint.
func Tolerates(pod *corev1.Pod, taint *corev1.Taint) bool {
	return slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return tolerates(t, taint) })
}

// TaintEvictionDelay returns how long the node's NoExecute taints let a pod stay, and false if it may stay for good. For each taint the
// first toleration that matches counts.
func TaintEvictionDelay(pod *corev1.Pod, node *corev1.Node) (delay time.Duration, evicted bool) {
	for _, taint := range node.Spec.Taints {
		if taint.Effect != corev1.TaintEffectNoExecute {
			continue
		}
		i := slices.IndexFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return tolerates(t, &taint) })
		if i < 0 {
			return 0, true
		}
		if seconds := pod.Spec.Tolerations[i].TolerationSeconds; seconds != nil {
			limit := time.Duration(min(max(0, *seconds), math.MaxInt32)) * time.Second
			if !evicted || limit < delay {
				delay, evicted = limit, true
			}
		}
	}
	return delay, evicted
}

// alwaysTolerated implements the table of automatic tolerations in Kubernetes' documentation of DaemonSets.
func alwaysTolerated(spec *corev1.PodSpec, taint *corev1.Taint) bool {
	switch taint.Key {
	case corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable:
		return taint.Effect == corev1.TaintEffectNoExecute
	case corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable:
		return taint.Effect == corev1.TaintEffectNoSchedule
	case corev1.TaintNodeNetworkUnavailable:
		return taint.Effect == corev1.TaintEffectNoSchedule && spec.HostNetwork
	}
	return false
}

func tolerates(t corev1.Toleration, taint *corev1.Taint) bool {
	return (t.Effect == "" || t.Effect == taint.Effect) && (t.Key == "" || t.Key == taint.Key) && toleratesValue(t, taint.Value)
}

func toleratesValue(t corev1.Toleration, value string) bool {
	if t.Operator != corev1.TolerationOpGt && t.Operator != corev1.TolerationOpLt {
		return t.Operator == corev1.TolerationOpExists || t.Value == value
	}
	limit, limitIsNumber := decimal(t.Value)
	number, isNumber := decimal(value)
	return limitIsNumber && isNumber && number != limit && (number > limit) == (t.Operator == corev1.TolerationOpGt)
}

// decimal parses a number as Gt and Lt in a toleration want it: with no plus sign and no leading zero.
func decimal(text string) (int64, bool) {
	number, err := strconv.ParseInt(text, 10, 64)
	return number, err == nil && strconv.FormatInt(number, 10) == text
}
