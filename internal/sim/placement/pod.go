// Package placement decides what kube-scheduler, with its default profile, does with a pod that is pinned to one node.
//
// It belongs to the simulation, and uses the scheduler's own helpers. Nothing that judges a subject may import it.
// Volume claims count as bound, and disruption budgets don't steer the choice of a preemption's victims.
package placement

import (
	"cmp"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
)

// Pod holds the parts of a pod that a scheduler reads.
type Pod struct {
	UID             types.UID
	Namespace, Name string
	Priority        int32
	// A terminating pod keeps its resources until it is gone.
	terminating bool

	labels map[string]string
	// selection supplies the node selector, node affinity and tolerations. It is nil for a bound pod, and for one from a template.
	selection *corev1.Pod
	preempts  bool
	requests  amounts
	ports     []corev1.ContainerPort
	disks     []disk
	// affinity, antiAffinity and spread hold only the required rules, not the preferred ones.
	affinity, antiAffinity []term
	spread                 []spreadRule
}

// NewPod parses a pod that has the API server's defaults.
func NewPod(pod *corev1.Pod) *Pod {
	spec := &pod.Spec
	p := &Pod{
		UID: pod.UID, Namespace: pod.Namespace, Name: pod.Name, Priority: scheduling.PodPriority(pod), labels: pod.Labels,
		terminating: pod.DeletionTimestamp != nil, requests: amountsOf(Requests(pod)), ports: hostPorts(spec), disks: disksOf(spec),
		preempts: spec.PreemptionPolicy == nil || *spec.PreemptionPolicy != corev1.PreemptNever,
	}
	if spec.NodeName == "" {
		p.selection = pod
	}
	p.affinity, p.antiAffinity = termsOf(pod)
	p.spread = spreadRulesOf(pod)
	return p
}

var systemPriorities = map[string]int32{"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}

// FromTemplate returns the pod that a DaemonSet's template describes, with the API server's defaults. The pod always passes the
// filters for node affinity and taints, so schedule it only on nodes that are eligible for the DaemonSet.
func FromTemplate(ds *appsv1.DaemonSet, namespace string) *Pod {
	pod := podWithDefaults(&ds.Spec.Template)
	pod.Namespace, pod.Name = namespace, ds.Name
	p := NewPod(pod)
	p.selection = nil
	return p
}

func podWithDefaults(template *corev1.PodTemplateSpec) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: *template.Spec.DeepCopy()}
	spec := &pod.Spec
	spec.Priority = cmp.Or(spec.Priority, new(systemPriorities[spec.PriorityClassName]))
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			containers[i].Resources.Requests = mergeResources(containers[i].Resources.Limits, containers[i].Resources.Requests)
		}
	}
	if podLevel := spec.Resources; podLevel != nil {
		// A pod-level limit is the default for the request only if no container requests that resource.
		limits := maps.Clone(podLevel.Limits)
		for name := range resource.AggregateContainerRequests(pod, resource.PodResourcesOptions{}) {
			delete(limits, name)
		}
		podLevel.Requests = mergeResources(limits, podLevel.Requests)
	}
	return pod
}

func mergeResources(under, over corev1.ResourceList) corev1.ResourceList {
	list := corev1.ResourceList{}
	maps.Copy(list, under)
	maps.Copy(list, over)
	return list
}

// Requests returns the effective requests of a pod as the scheduler computes them, with sidecars, init containers, pod-level
// resources and overhead. They include 1 of the resource "pods".
func Requests(pod *corev1.Pod) corev1.ResourceList {
	requests := resource.PodRequests(pod, resource.PodResourcesOptions{})
	requests[corev1.ResourcePods] = onePod
	return requests
}

// PodRequests is Requests for a pod that may lack the API server's defaults.
func PodRequests(pod *corev1.Pod) corev1.ResourceList {
	return Requests(podWithDefaults(&corev1.PodTemplateSpec{Spec: pod.Spec}))
}

// TemplateRequests returns the effective requests of each pod of a DaemonSet, including 1 of the resource "pods".
func TemplateRequests(ds *appsv1.DaemonSet) corev1.ResourceList {
	return Requests(podWithDefaults(&ds.Spec.Template))
}

func (p *Pod) sameAs(other *Pod) bool { return p.UID == other.UID }

func (p *Pod) outranks(other *Pod) bool { return p.Priority > other.Priority }
