package model

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/script"
)

// Stranded is the pods that pod GC would remove: those bound to a node that is gone.
func (w World) Stranded() []*corev1.Pod {
	return where(w.Pods, func(pod *corev1.Pod) bool {
		return pod.Spec.NodeName != "" && w.Nodes[pod.Spec.NodeName] == nil && !letGo(pod)
	})
}

// FillerName is that of the unrelated pod which takes all of a node's CPU.
func FillerName(node string) string { return "filler-" + node }

func (w World) lacksRoom(node string, spec *corev1.PodSpec) bool {
	return !spec.Containers[0].Resources.Requests.Cpu().IsZero() &&
		slices.ContainsFunc(w.Pods, func(pod *corev1.Pod) bool { return pod.Name == FillerName(node) && !daemonset.Finished(pod) })
}

// full reports whether a node has no room for a new pod.
func (w World) full(node string) bool { return w.lacksRoom(node, &w.Set.Spec.Template.Spec) }

// notReady reports whether a node exists, and says that it isn't Ready.
func (w World) notReady(node string) bool {
	return w.Nodes[node] != nil && slices.ContainsFunc(w.Nodes[node].Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
	})
}

// mayHoldBack reports whether a subject may leave an eligible node without a new pod for now. It may wait for room,
// for a node whose pod has ended to be Ready again (lifecycle/node-shutting-down), and for an earlier DaemonSet's
// terminating pod to go (ownership/namesake-beside-terminating-pods).
func (w World) mayHoldBack(node string) bool {
	predecessor := func(pod *corev1.Pod) bool {
		return w.Inherited[pod.UID] && daemonset.OwnerOf(pod) != w.Set.UID && pod.DeletionTimestamp != nil && daemonset.NodeOf(pod) == node
	}
	return w.full(node) || w.Ended[node] && w.notReady(node) || slices.ContainsFunc(w.Pods, predecessor)
}

// letGo reports whether only finalizers hold the object.
func letGo(pod *corev1.Pod) bool {
	return pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds == 0
}

// InTransit is a pod that the scheduler or a kubelet still has to move, or nil. Until then things aren't quiet, and
// that is no fault of the subject's.
func (w World) InTransit() *corev1.Pod {
	if i := slices.IndexFunc(w.Pods, w.moves); i >= 0 {
		return w.Pods[i]
	}
	return nil
}

func (w World) moves(pod *corev1.Pod) bool {
	node := w.Nodes[daemonset.NodeOf(pod)]
	switch {
	case letGo(pod):
		return len(pod.Finalizers) == 0
	case node == nil:
		return false
	case pod.Spec.NodeName == "":
		fit, _ := daemonset.FitOf(&pod.Spec, node)
		return fit == daemonset.Eligible && !w.lacksRoom(node.Name, &pod.Spec)
	}
	// Only rollcall writes these.
	kubelet, _, _ := script.Read[script.Node](node.Annotations)
	plan, _, _ := script.Read[script.Pod](pod.Annotations)
	running := pod.Status.Phase == corev1.PodRunning
	switch {
	case kubelet.Dead:
		return false
	case pod.DeletionTimestamp != nil:
		crashed := len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].State.Running == nil
		return !running || crashed || plan.Stop.Duration == 0 || plan.Fate == script.Fail
	case daemonset.Finished(pod):
		return false
	case plan.Fate == script.NeverReady, plan.Fate == script.Crash:
		return !running || daemonset.Ready(pod)
	}
	return plan.Fate == script.Fail || plan.Fate == script.Succeed || !daemonset.Ready(pod)
}
