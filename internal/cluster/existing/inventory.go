package existing

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/sys/kubeapi"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
)

// autoscalerConfigMap reveals the Cluster Autoscaler even where a provider runs it outside the cluster.
const autoscalerConfigMap = "cluster-autoscaler-status"

// inventory holds the cluster's own objects that simulated nodes could affect.
type inventory struct {
	nodes     []*corev1.Node
	workloads []workload
	// topologyAwareServices names the Services that route by topology hints.
	topologyAwareServices []string
	// autoscalers names the autoscalers that were found by a ConfigMap or an API group, not by a workload.
	autoscalers []string
	// byUID maps the UID of an owner to its workload.
	byUID map[types.UID]workload
	// sampled has the UID of each controller for which a sample pod is in workloads.
	sampled map[types.UID]bool
}

// workload is a source of pods that have yet to be scheduled.
type workload struct {
	kind, namespace, name string
	spec                  *corev1.PodSpec
}

func (w workload) String() string { return w.kind + " " + w.namespace + "/" + w.name }

// takeInventory reads the cluster with paginated lists. If skipForbidden is set, it skips what the user may not read.
func (c *Cluster) takeInventory(ctx context.Context, skipForbidden bool) (*inventory, error) {
	inv := &inventory{byUID: map[types.UID]workload{}, sampled: map[types.UID]bool{}}
	tolerated := func(err error) bool { return err == nil || skipForbidden && apierrors.IsForbidden(err) }
	core, apps, batch := c.client.CoreV1(), c.client.AppsV1(), c.client.BatchV1()
	for _, list := range []*pager.ListPager{ // Owners come before what they own.
		kubeapi.Paged(core.Nodes().List), kubeapi.Paged(core.Services("").List),
		kubeapi.Paged(apps.DaemonSets("").List), kubeapi.Paged(apps.Deployments("").List), kubeapi.Paged(apps.StatefulSets("").List),
		kubeapi.Paged(apps.ReplicaSets("").List), kubeapi.Paged(core.ReplicationControllers("").List),
		kubeapi.Paged(batch.CronJobs("").List), kubeapi.Paged(batch.Jobs("").List), kubeapi.Paged(core.Pods("").List),
	} {
		err := list.EachListItemWithAlloc(ctx, metav1.ListOptions{LabelSelector: "!" + objects.FleetLabel}, func(object runtime.Object) error {
			inv.add(object)
			return nil
		})
		if !tolerated(err) {
			return nil, err
		}
	}
	_, err := core.ConfigMaps(metav1.NamespaceSystem).Get(ctx, autoscalerConfigMap, metav1.GetOptions{})
	if err == nil {
		inv.autoscalers = append(inv.autoscalers, "ConfigMap "+metav1.NamespaceSystem+"/"+autoscalerConfigMap)
	} else if !apierrors.IsNotFound(err) && !tolerated(err) {
		return nil, err
	}
	groups, err := c.client.Discovery().ServerGroupsWithContext(ctx)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(groups.Groups, func(group metav1.APIGroup) bool { return group.Name == "karpenter.sh" }) {
		inv.autoscalers = append(inv.autoscalers, "Karpenter (the API group karpenter.sh)")
	}
	return inv, nil
}

func (inv *inventory) add(object runtime.Object) {
	switch o := object.(type) {
	case *corev1.Node:
		inv.nodes = append(inv.nodes, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: o.Name, Labels: o.Labels}, Spec: o.Spec})
	case *corev1.Service:
		if usesTopologyHints(o) {
			inv.topologyAwareServices = append(inv.topologyAwareServices, "Service "+o.Namespace+"/"+o.Name)
		}
	case *appsv1.DaemonSet:
		inv.addTemplate("DaemonSet", o, &o.Spec.Template.Spec)
	case *appsv1.Deployment:
		inv.addTemplate("Deployment", o, &o.Spec.Template.Spec)
	case *appsv1.StatefulSet:
		inv.addTemplate("StatefulSet", o, &o.Spec.Template.Spec)
	case *appsv1.ReplicaSet:
		if *o.Spec.Replicas > 0 || metav1.GetControllerOfNoCopy(o) == nil { // The others are old revisions.
			inv.addTemplate("ReplicaSet", o, &o.Spec.Template.Spec)
		}
	case *corev1.ReplicationController:
		inv.addTemplate("ReplicationController", o, &o.Spec.Template.Spec)
	case *batchv1.CronJob:
		inv.addTemplate("CronJob", o, &o.Spec.JobTemplate.Spec.Template.Spec)
	case *batchv1.Job:
		if !jobFinished(o) {
			inv.addTemplate("Job", o, &o.Spec.Template.Spec)
		}
	case *corev1.Pod:
		inv.addPod(o)
	}
}

// usesTopologyHints follows the EndpointSlice controller, for which the older annotation comes first.
func usesTopologyHints(service *corev1.Service) bool {
	mode, has := service.Annotations[corev1.DeprecatedAnnotationTopologyAwareHints]
	if !has {
		mode = service.Annotations[corev1.AnnotationTopologyMode]
	}
	return mode == "Auto" || mode == "auto"
}

func jobFinished(job *batchv1.Job) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue
	})
}

// addTemplate records a pod spec under the name of the outermost owner that is known.
func (inv *inventory) addTemplate(kind string, object metav1.Object, spec *corev1.PodSpec) {
	w := workload{kind: kind, namespace: object.GetNamespace(), name: object.GetName()}
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		if known, has := inv.byUID[owner.UID]; has {
			w = known
		} else if kind == "Pod" {
			w.kind, w.name = owner.Kind, owner.Name
		}
	}
	w.spec = spec
	inv.workloads = append(inv.workloads, w)
	inv.byUID[object.GetUID()] = w
}

// addPod records one pod of each controller as a sample of its future pods. That covers custom kinds, and the
// tolerations that admission adds to those of a template.
func (inv *inventory) addPod(pod *corev1.Pod) {
	owner := metav1.GetControllerOfNoCopy(pod)
	switch {
	case daemonset.Finished(pod):
	case owner == nil || owner.Kind == "Node": // Nothing replaces the pod, so it matters only if it has no node yet.
		inv.addTemplate("Pod", pod, &pod.Spec)
	case !inv.sampled[owner.UID]:
		inv.sampled[owner.UID] = true
		pod.Spec.NodeName = ""
		if known, has := inv.byUID[owner.UID]; has {
			pod.Spec.NodeName, pod.Spec.Affinity = known.spec.NodeName, known.spec.Affinity
		} else if owner.Kind == "DaemonSet" && pod.Spec.Affinity != nil {
			pod.Spec.Affinity.NodeAffinity = nil // The affinity pins this pod to its node, and hides what the template asks for.
		}
		inv.addTemplate("Pod", pod, &pod.Spec)
	}
}
