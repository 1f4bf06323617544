// Package placement decides what kube-scheduler, with its default profile, does with a pod that is pinned to one node.
//
// It belongs to the simulation, and uses the scheduler's own helpers. Nothing that judges a subject may import it.
// Volume claims count as bound, and disruption budgets don't steer the choice of a preemption's victims.
package placement

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
)

// Pod is what a scheduler reads of a pod.
type Pod struct {
	UID             types.UID
	Namespace, Name string
	Priority        int32
	// Terminating pods keep their share of the node until they are gone.
	Terminating bool

	labels map[string]string
	// selection has the pod's node selector, node affinity and tolerations. It is nil for a template's pod and a bound one.
	selection   *corev1.Pod
	tolerations []corev1.Toleration
	preempts    bool
	requests    amounts
	ports       []corev1.ContainerPort
	disks       []disk
	// affinity, antiAffinity and spread have only the rules that are required.
	affinity, antiAffinity []term
	spread                 []spreadRule
}

// NewPod reads a pod as the API server stores it.
func NewPod(pod *corev1.Pod) *Pod {
	spec := &pod.Spec
	p := &Pod{
		UID: pod.UID, Namespace: pod.Namespace, Name: pod.Name, Priority: scheduling.PodPriority(pod), Terminating: pod.DeletionTimestamp != nil,
		labels: pod.Labels, tolerations: spec.Tolerations, requests: amountsOf(Requests(pod)), ports: hostPorts(spec), disks: disksOf(spec),
		preempts: spec.PreemptionPolicy == nil || *spec.PreemptionPolicy != corev1.PreemptNever,
	}
	if spec.NodeName == "" {
		p.selection = pod
	}
	p.affinity, p.antiAffinity = termsOf(pod)
	p.spread = spreadRulesOf(pod)
	return p
}

// systemPriorities has the values of the priority classes that every cluster has.
var systemPriorities = map[string]int32{"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}

// FromTemplate returns the pod that a DaemonSet asks for, with the API server's defaults. It passes the filters for
// node affinity and taints, so it is only to be tried on nodes that are eligible for the DaemonSet.
func FromTemplate(ds *appsv1.DaemonSet, namespace string) *Pod {
	stored := defaulted(&ds.Spec.Template)
	stored.Namespace, stored.Name = namespace, ds.Name
	p := NewPod(stored)
	p.selection = nil
	return p
}

func defaulted(template *corev1.PodTemplateSpec) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: *template.Spec.DeepCopy()}
	spec := &pod.Spec
	spec.Priority = cmp.Or(spec.Priority, new(systemPriorities[spec.PriorityClassName]))
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			containers[i].Resources.Requests = overlaid(containers[i].Resources.Limits, containers[i].Resources.Requests)
		}
	}
	if own := spec.Resources; own != nil {
		// A pod's limit stands in for its request only where no container has one.
		limits, containers := maps.Clone(own.Limits), resource.AggregateContainerRequests(pod, resource.PodResourcesOptions{})
		for name := range containers {
			delete(limits, name)
		}
		own.Requests = overlaid(limits, own.Requests)
	}
	return pod
}

func overlaid(under, over corev1.ResourceList) corev1.ResourceList {
	list := corev1.ResourceList{}
	maps.Copy(list, under)
	maps.Copy(list, over)
	return list
}

// Requests is what a pod takes of its node: one of the node's pods, and the requests of its containers, sidecars and
// init containers or those of the whole pod, with its overhead.
func Requests(pod *corev1.Pod) corev1.ResourceList {
	requests := resource.PodRequests(pod, resource.PodResourcesOptions{})
	requests[corev1.ResourcePods] = onePod
	return requests
}

// TemplateRequests is Requests for each pod of a DaemonSet.
func TemplateRequests(ds *appsv1.DaemonSet) corev1.ResourceList {
	return Requests(defaulted(&ds.Spec.Template))
}

// spansNodes reports whether the pods on other nodes can decide whether this pod fits its own.
func (p *Pod) spansNodes() bool {
	wide := func(t term) bool { return t.topologyKey != corev1.LabelHostname }
	return slices.ContainsFunc(p.affinity, wide) || slices.ContainsFunc(p.antiAffinity, wide) ||
		len(p.affinity) > 0 && p.affinity[0].matches(p) || slices.ContainsFunc(p.spread, func(r spreadRule) bool { return r.allNodes })
}
