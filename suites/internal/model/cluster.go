package model

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/sys/lists"
)

// PodsOnDeletedNodes returns the pods that pod GC would delete now: those that are bound to a node that no longer exists.
func (s Snapshot) PodsOnDeletedNodes() []*corev1.Pod {
	return lists.Filter(s.Pods, func(pod *corev1.Pod) bool {
		return !s.PodGCIsLate && pod.Spec.NodeName != "" && s.Nodes[pod.Spec.NodeName] == nil && !GracePeriodOver(pod)
	})
}

// FillerName returns the name of the unrelated pod that requests all of a node's CPU.
func FillerName(node string) string { return "filler-" + node }

func (s Snapshot) lacksCapacity(node string, spec *corev1.PodSpec) bool {
	return !spec.Containers[0].Resources.Requests.Cpu().IsZero() &&
		slices.ContainsFunc(s.Pods, func(pod *corev1.Pod) bool { return pod.Name == FillerName(node) && !daemonset.Finished(pod) })
}

func (s Snapshot) notReady(node string) bool {
	return s.Nodes[node] != nil && slices.ContainsFunc(s.Nodes[node].Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
	})
}

// mayWait reports whether a subject may leave an eligible node without a new pod for now. It may wait for capacity,
// for a node whose pod has finished to be Ready again (lifecycle/node-shutting-down), and for an earlier DaemonSet's
// terminating pod to go (ownership/namesake-beside-terminating-pods).
func (s Snapshot) mayWait(node string) bool {
	predecessor := func(pod *corev1.Pod) bool {
		return s.Inherited[pod.UID] && daemonset.OwnerOf(pod) != s.DaemonSet.UID && pod.DeletionTimestamp != nil && daemonset.NodeOf(pod) == node
	}
	return s.lacksCapacity(node, &s.DaemonSet.Spec.Template.Spec) || s.NewestPodFinished[node] && s.notReady(node) || slices.ContainsFunc(s.Pods, predecessor)
}

// GracePeriodOver reports whether a pod has been deleted with no grace period left, so that only finalizers can keep it.
func GracePeriodOver(pod *corev1.Pod) bool {
	return pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds == 0
}

// PodInTransition returns a pod that the scheduler, a kubelet or the API server is still about to change, or nil. While there is such a pod
// the state isn't steady, through no fault of the subject.
func (s Snapshot) PodInTransition() *corev1.Pod {
	return cmp.Or(lists.Filter(s.Pods, s.inTransition)...)
}

func (s Snapshot) inTransition(pod *corev1.Pod) bool {
	node := s.Nodes[daemonset.NodeOf(pod)]
	switch {
	case GracePeriodOver(pod):
		return len(pod.Finalizers) == 0
	case node == nil:
		return false
	case pod.Spec.NodeName == "":
		fit, _ := daemonset.FitOf(&pod.Spec, node)
		return fit == daemonset.Eligible && !s.lacksCapacity(node.Name, &pod.Spec)
	}
	// Only rollcall writes these annotations, so they always parse.
	kubelet, _, _ := script.Read[script.Node](node.Annotations)
	behaviour, _, _ := script.Read[script.Pod](pod.Annotations)
	running := pod.Status.Phase == corev1.PodRunning
	switch {
	case kubelet.KubeletStopped, kubelet.IgnoresPods:
		return false
	case pod.DeletionTimestamp != nil:
		crashed := len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].State.Running == nil
		return !running || crashed || behaviour.Stop.Duration == 0 || behaviour.Behaviour == script.Fail
	case daemonset.Finished(pod):
		return false
	case behaviour.Behaviour == script.NeverReady, behaviour.Behaviour == script.Crash:
		return !running || daemonset.Ready(pod)
	}
	return behaviour.Behaviour == script.Fail || behaviour.Behaviour == script.Succeed || !daemonset.Ready(pod)
}
