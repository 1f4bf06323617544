package fleet

import corev1 "k8s.io/api/core/v1"

// shortage names the resource that the node has too little of for the pod, or "" if it fits. Only a pod that
// bypassed the scheduler can be short.
func (f *Fleet) shortage(pod *corev1.Pod, node *corev1.Node) corev1.ResourceName {
	neighbours, _ := f.pods.GetIndexer().ByIndex(byNode, node.Name) // It fails only for an unknown index.
	for _, resource := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		need := request(pod, resource)
		if need == 0 {
			continue
		}
		for _, item := range neighbours {
			if other := item.(*corev1.Pod); reported(other) != nothing && reported(other) < exited {
				need += request(other, resource)
			}
		}
		if room := node.Status.Allocatable[resource]; need > room.MilliValue() {
			return resource
		}
	}
	return ""
}

// request is in thousandths.
func request(pod *corev1.Pod, resource corev1.ResourceName) int64 {
	var sum int64
	for i := range pod.Spec.Containers {
		quantity := pod.Spec.Containers[i].Resources.Requests[resource]
		sum += quantity.MilliValue()
	}
	return sum
}
