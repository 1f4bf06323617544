// Package daemonset reads DaemonSets and their pods the way Kubernetes' documentation defines them. It shares no code
// with any controller, so that a controller's mistake can't become rollcall's expectation.
package daemonset

import (
	"cmp"
	"encoding/json"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Labels that rollcall puts on what it makes.
const (
	// TemplateLabel names a pod template. It tells a pod's revision without relying on the subject's own hash.
	TemplateLabel = "rollcall.test/template"
	// SentinelLabel marks the objects that only serve to prove that the subject has caught up.
	SentinelLabel = "rollcall.test/sentinel"
)

// SentinelName is part of the name of each sentinel.
const SentinelName = "sentinel"

// RestartedAt is the template annotation that kubectl rollout restart sets. The command changes nothing else.
const RestartedAt = "kubectl.kubernetes.io/restartedAt"

// ChangeCause is the annotation that kubectl rollout history shows. A revision inherits it from its DaemonSet.
const ChangeCause = "kubernetes.io/change-cause"

func templateName(meta *metav1.ObjectMeta) string {
	if _, restarted := meta.Annotations[RestartedAt]; restarted {
		return meta.Labels[TemplateLabel] + "-restarted"
	}
	return meta.Labels[TemplateLabel]
}

// TemplateOf returns the name of the template that a pod was created from.
func TemplateOf(pod *corev1.Pod) string { return templateName(&pod.ObjectMeta) }

// CurrentTemplate returns the name of a DaemonSet's template.
func CurrentTemplate(ds *appsv1.DaemonSet) string { return templateName(&ds.Spec.Template.ObjectMeta) }

// TemplateIn returns the name of a revision's template. Like kubectl rollout, it reads the data as a patch of the DaemonSet.
func TemplateIn(revision *appsv1.ControllerRevision) string {
	var patch appsv1.DaemonSet
	if err := json.Unmarshal(revision.Data.Raw, &patch); err != nil {
		return "unreadable"
	}
	return cmp.Or(CurrentTemplate(&patch), "no template")
}

// IsSentinel reports whether an object has SentinelLabel.
func IsSentinel(object metav1.Object) bool {
	_, is := object.GetLabels()[SentinelLabel]
	return is
}

// OwnerOf returns the UID of an object's controller, or "" for an orphan.
func OwnerOf(object metav1.Object) types.UID {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		return owner.UID
	}
	return ""
}

// NodeOf returns the node that a pod is bound or pinned to, or "" if it could go to several.
func NodeOf(pod *corev1.Pod) string {
	if pod.Spec.NodeName != "" {
		return pod.Spec.NodeName
	}
	node := ""
	for _, term := range RequiredNodeTerms(&pod.Spec) {
		pinned := pinnedNode(term)
		if pinned == "" || node != "" && pinned != node {
			return ""
		}
		node = pinned
	}
	return node
}

func pinnedNode(term corev1.NodeSelectorTerm) string {
	for _, field := range term.MatchFields {
		if field.Key == metav1.ObjectNameField && field.Operator == corev1.NodeSelectorOpIn && len(field.Values) == 1 {
			return field.Values[0]
		}
	}
	return ""
}

// Finished reports whether a pod is in a terminal phase.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Live reports whether a pod is neither finished nor being deleted.
func Live(pod *corev1.Pod) bool { return !Finished(pod) && pod.DeletionTimestamp == nil }

// ReadySince returns when a pod turned Ready by its node's clock, and whether it is Ready.
func ReadySince(pod *corev1.Pod) (time.Time, bool) {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
			return condition.LastTransitionTime.Time, true
		}
	}
	return time.Time{}, false
}

// Ready reports whether a pod's Ready condition is True.
func Ready(pod *corev1.Pod) bool {
	_, ready := ReadySince(pod)
	return ready
}

// Unschedulable reports whether the scheduler has tried a pod and found no node for it.
func Unschedulable(pod *corev1.Pod) bool {
	return pod.Spec.NodeName == "" && len(pod.Status.Conditions) > 0 && pod.Status.Conditions[0].Reason == corev1.PodReasonUnschedulable
}

// RequiredPodTerms returns pointers to the required terms of pod affinity, followed by those of pod anti-affinity.
func RequiredPodTerms(spec *corev1.PodSpec) (terms []*corev1.PodAffinityTerm) {
	add := func(list []corev1.PodAffinityTerm) {
		for i := range list {
			terms = append(terms, &list[i])
		}
	}
	if spec.Affinity != nil && spec.Affinity.PodAffinity != nil {
		add(spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	if spec.Affinity != nil && spec.Affinity.PodAntiAffinity != nil {
		add(spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	return terms
}

// SumResources returns a new resource list with the total of the given lists.
func SumResources(lists ...corev1.ResourceList) corev1.ResourceList {
	sum := corev1.ResourceList{}
	for _, list := range lists {
		for name, quantity := range list {
			total := sum[name]
			total.Add(quantity)
			sum[name] = total
		}
	}
	return sum
}
