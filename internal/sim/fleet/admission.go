package fleet

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/sim/placement"
)

// shortage names the resource that the node has too little of for the pod, or "" if it fits. Only a pod that
// bypassed the scheduler can be short. A kubelet ignores the resources that its node doesn't list.
func (f *Fleet) shortage(pod *corev1.Pod, node *corev1.Node) corev1.ResourceName {
	if pod.Spec.SchedulerName == Scheduler && holds(pod, corev1.PodScheduled) {
		return ""
	}
	items, _ := f.pods.GetIndexer().ByIndex(byNode, node.Name) // It fails only for an unknown index.
	var running []*corev1.Pod
	for _, item := range items {
		if other := item.(*corev1.Pod); reported(other) != nothing && reported(other) < exited {
			running = append(running, other)
		}
	}
	for _, name := range placement.Shortages(pod, node, running) {
		if _, listed := node.Status.Allocatable[name]; listed {
			return name
		}
	}
	return ""
}
