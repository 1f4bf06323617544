package daemonset

import corev1 "k8s.io/api/core/v1"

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
