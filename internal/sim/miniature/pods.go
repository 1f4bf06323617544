package miniature

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/sim/placement"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/yamlfile"
)

// OtherPod is a running pod of the user's cluster, reduced to what a scheduler or an autoscaler reads. None of that can be secret.
type OtherPod struct {
	*corev1.Pod
	// Location is its file and line, and owner the NAMESPACE/NAME of its DaemonSet, if it has one.
	Location, owner string
}

// addPod also learns from a pod the value of its priority class, and whether its DaemonSet is short of room.
func (r *workloadReader) addPod(object yamlfile.Object) error {
	var given corev1.Pod
	if _, err := object.Decode(&given); err != nil {
		return err
	}
	if class, priority := given.Spec.PriorityClassName, given.Spec.Priority; class != "" && priority != nil && r.PriorityClasses[class] == nil {
		r.PriorityClasses[class] = &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: class}, Value: *priority, PreemptionPolicy: given.Spec.PreemptionPolicy}
	}
	owner := cmp.Or(metav1.GetControllerOf(&given), &metav1.OwnerReference{})
	if given.Spec.NodeName == "" || !daemonset.Live(&given) {
		if given.Spec.NodeName == "" && owner.Kind == "DaemonSet" {
			r.waiting = lists.AppendUnique(r.waiting, given.Namespace+"/"+owner.Name)
		}
		r.skipped["Pod that doesn't run"]++
		return nil
	}
	pod := OtherPod{Pod: objects.Pod(given.Name, given.Spec.NodeName), Location: object.String()}
	maps.DeleteFunc(given.Labels, func(key, _ string) bool { return strings.HasPrefix(key, "rollcall.test/") })
	pod.Namespace, pod.Labels = given.Namespace, given.Labels
	metav1.SetMetaDataLabel(&pod.ObjectMeta, originalNamespaceLabel, cmp.Or(given.Namespace, metav1.NamespaceDefault))
	if owner.Kind == "DaemonSet" || owner.Kind == "Node" {
		pod.Labels[objects.OwnerKindLabel], pod.owner = owner.Kind, given.Namespace+"/"+owner.Name
	}
	spec := &pod.Spec
	spec.Priority, spec.PriorityClassName = given.Spec.Priority, given.Spec.PriorityClassName
	spec.Tolerations, spec.TerminationGracePeriodSeconds = given.Spec.Tolerations, given.Spec.TerminationGracePeriodSeconds
	spec.Containers[0].Resources, spec.Containers[0].Ports = resourcesOf(&given), hostPortsOf(&given.Spec)
	r.Pods = append(r.Pods, pod)
	return nil
}

// resourcesOf returns the resources of one container that asks for as much as a whole pod.
func resourcesOf(pod *corev1.Pod) corev1.ResourceRequirements {
	requests := placement.PodRequests(pod)
	delete(requests, corev1.ResourcePods)
	return corev1.ResourceRequirements{Requests: requests, Limits: requests} // A device needs a limit.
}

func hostPortsOf(spec *corev1.PodSpec) (ports []corev1.ContainerPort) {
	sidecars := slices.DeleteFunc(slices.Clone(spec.InitContainers), func(c corev1.Container) bool { return c.RestartPolicy == nil })
	for _, container := range slices.Concat(sidecars, spec.Containers) {
		for _, port := range container.Ports {
			if spec.HostNetwork {
				port.HostPort = port.ContainerPort
			}
			port.Name = ""
			if port.HostPort != 0 && !slices.Contains(ports, port) {
				ports = append(ports, port)
			}
		}
	}
	return ports
}

// dropDaemonPods leaves out the pods of the workload's own DaemonSets, which the controller will make, and all but the last of each name.
// A DaemonSet that has a Pending pod moves to the end, where it loses the competition for a node again.
func (r *workloadReader) dropDaemonPods() {
	waits := func(ds *appsv1.DaemonSet) bool { return slices.Contains(r.waiting, key(ds)) }
	r.DaemonSets = append(slices.DeleteFunc(slices.Clone(r.DaemonSets), waits), lists.Filter(r.DaemonSets, waits)...)
	last := map[string]*corev1.Pod{}
	for _, pod := range r.Pods {
		last[pod.Namespace+"/"+pod.Name] = pod.Pod
	}
	r.Pods = slices.DeleteFunc(r.Pods, func(pod OtherPod) bool {
		_, name, _ := strings.Cut(pod.owner, "/")
		own := pod.Labels[objects.OwnerKindLabel] == "DaemonSet" && r.Locations[pod.owner]+r.Locations["/"+name] != ""
		return own || pod.Name != "" && last[pod.Namespace+"/"+pod.Name] != pod.Pod
	})
}
