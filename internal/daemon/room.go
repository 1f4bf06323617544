package daemon

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Requests is the most that a pod could take of each resource. A limit stands in for a missing request, as in the API.
func Requests(spec *corev1.PodSpec) corev1.ResourceList {
	var all []corev1.ResourceList
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		asked := Sum(c.Resources.Limits)
		maps.Copy(asked, c.Resources.Requests)
		all = append(all, asked)
	}
	return Sum(all...)
}

// Sum is a new list.
func Sum(lists ...corev1.ResourceList) corev1.ResourceList {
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
