package existing

import (
	"context"
	"slices"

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

// autoscalerStatus is the ConfigMap of the Cluster Autoscaler, which shows it even where a provider runs it out of sight.
const autoscalerStatus = "cluster-autoscaler-status"

// survey is what the cluster has of its own, as far as further nodes matter to it.
type survey struct {
	nodes     []*corev1.Node
	workloads []workload
	// hinted names the Services that route by topology hints.
	hinted []string
	// autoscalers names those that were found otherwise than by their workload.
	autoscalers []string
	// byUID finds the workload that controls an object.
	byUID map[types.UID]workload
	// sampled has the controllers of which a pod is among the workloads.
	sampled map[types.UID]bool
}

// workload is a source of pods that have yet to be scheduled.
type workload struct {
	kind, namespace, name string
	spec                  *corev1.PodSpec
}

func (w workload) String() string { return w.kind + " " + w.namespace + "/" + w.name }

// survey reads the cluster, a page at a time. If partial is set, it passes over what the user may not read.
func (c *Cluster) survey(ctx context.Context, partial bool) (*survey, error) {
	s := &survey{byUID: map[types.UID]workload{}, sampled: map[types.UID]bool{}}
	excused := func(err error) bool { return err == nil || partial && apierrors.IsForbidden(err) }
	core, apps, batch := c.client.CoreV1(), c.client.AppsV1(), c.client.BatchV1()
	for _, list := range []*pager.ListPager{ // Owners come before what they own.
		paged(core.Nodes().List), paged(core.Services("").List),
		paged(apps.DaemonSets("").List), paged(apps.Deployments("").List), paged(apps.StatefulSets("").List), paged(apps.ReplicaSets("").List),
		paged(core.ReplicationControllers("").List), paged(batch.CronJobs("").List), paged(batch.Jobs("").List), paged(core.Pods("").List),
	} {
		err := list.EachListItemWithAlloc(ctx, metav1.ListOptions{LabelSelector: "!" + objects.FleetLabel}, func(object runtime.Object) error {
			s.add(object)
			return nil
		})
		if !excused(err) {
			return nil, err
		}
	}
	_, err := core.ConfigMaps(metav1.NamespaceSystem).Get(ctx, autoscalerStatus, metav1.GetOptions{})
	if err == nil {
		s.autoscalers = append(s.autoscalers, "ConfigMap "+metav1.NamespaceSystem+"/"+autoscalerStatus)
	} else if !apierrors.IsNotFound(err) && !excused(err) {
		return nil, err
	}
	groups, err := c.client.Discovery().ServerGroupsWithContext(ctx)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(groups.Groups, func(group metav1.APIGroup) bool { return group.Name == "karpenter.sh" }) {
		s.autoscalers = append(s.autoscalers, "Karpenter (the API group karpenter.sh)")
	}
	return s, nil
}

func paged[List runtime.Object](list func(context.Context, metav1.ListOptions) (List, error)) *pager.ListPager {
	return pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
}

func (s *survey) add(object runtime.Object) {
	switch o := object.(type) {
	case *corev1.Node:
		s.nodes = append(s.nodes, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: o.Name, Labels: o.Labels}, Spec: o.Spec})
	case *corev1.Service:
		if usesHints(o) {
			s.hinted = append(s.hinted, "Service "+o.Namespace+"/"+o.Name)
		}
	case *appsv1.DaemonSet:
		s.addTemplate("DaemonSet", o, &o.Spec.Template.Spec)
	case *appsv1.Deployment:
		s.addTemplate("Deployment", o, &o.Spec.Template.Spec)
	case *appsv1.StatefulSet:
		s.addTemplate("StatefulSet", o, &o.Spec.Template.Spec)
	case *appsv1.ReplicaSet:
		if *o.Spec.Replicas > 0 || metav1.GetControllerOfNoCopy(o) == nil { // The others are old revisions.
			s.addTemplate("ReplicaSet", o, &o.Spec.Template.Spec)
		}
	case *corev1.ReplicationController:
		s.addTemplate("ReplicationController", o, &o.Spec.Template.Spec)
	case *batchv1.CronJob:
		s.addTemplate("CronJob", o, &o.Spec.JobTemplate.Spec.Template.Spec)
	case *batchv1.Job:
		if !finished(o) {
			s.addTemplate("Job", o, &o.Spec.Template.Spec)
		}
	case *corev1.Pod:
		s.addPod(o)
	}
}

// usesHints follows the EndpointSlice controller, for which the older annotation comes first.
func usesHints(service *corev1.Service) bool {
	mode, has := service.Annotations[corev1.DeprecatedAnnotationTopologyAwareHints]
	if !has {
		mode = service.Annotations[corev1.AnnotationTopologyMode]
	}
	return mode == "Auto" || mode == "auto"
}

func finished(job *batchv1.Job) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue
	})
}

// addTemplate files a pod spec under the name of the outermost owner that is known.
func (s *survey) addTemplate(kind string, object metav1.Object, spec *corev1.PodSpec) {
	w := workload{kind: kind, namespace: object.GetNamespace(), name: object.GetName()}
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		if known, has := s.byUID[owner.UID]; has {
			w = known
		} else if kind == "Pod" {
			w.kind, w.name = owner.Kind, owner.Name
		}
	}
	w.spec = spec
	s.workloads = append(s.workloads, w)
	s.byUID[object.GetUID()] = w
}

// addPod takes one pod of each controller for the pods that will follow it. That covers custom kinds, and the
// tolerations that admission adds to a template's.
func (s *survey) addPod(pod *corev1.Pod) {
	owner := metav1.GetControllerOfNoCopy(pod)
	switch {
	case daemonset.Finished(pod):
	case owner == nil || owner.Kind == "Node": // Nothing replaces it, so it matters only if it has no node yet.
		s.addTemplate("Pod", pod, &pod.Spec)
	case !s.sampled[owner.UID]:
		s.sampled[owner.UID] = true
		pod.Spec.NodeName = ""
		if known, has := s.byUID[owner.UID]; has {
			pod.Spec.NodeName, pod.Spec.Affinity = known.spec.NodeName, known.spec.Affinity
		} else if owner.Kind == "DaemonSet" && pod.Spec.Affinity != nil {
			pod.Spec.Affinity.NodeAffinity = nil // It pins this pod to its node, and hides what the template asks for.
		}
		s.addTemplate("Pod", pod, &pod.Spec)
	}
}
