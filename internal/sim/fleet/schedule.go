package fleet

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/sim/placement"
)

// updateView applies a change to the scheduler's view, and queues the Pending pods that may fit now.
func (f *Fleet) updateView(change func(*placement.Cluster)) {
	if !f.options.BindPods {
		return
	}
	f.viewMu.Lock()
	defer f.viewMu.Unlock()
	change(f.view)
	for _, key := range f.view.TakeRetries() {
		f.queue.Add(workItem{key: key})
	}
}

func (f *Fleet) observePod(pod *corev1.Pod, gone bool) {
	if node := daemonset.NodeOf(pod); node != "" {
		f.updateView(func(view *placement.Cluster) { view.Observe(pod, node, gone) })
	}
}

// schedule does the work of kube-scheduler for one pod. It binds the pod to the node that it is pinned to. If the pod doesn't fit,
// it writes the reason to the pod's status, and preempts pods of lower priority if that helps.
func (f *Fleet) schedule(ctx context.Context, key string, pod *corev1.Pod) error {
	node := daemonset.NodeOf(pod)
	if pod.Spec.SchedulerName != SchedulerName || !daemonset.Live(pod) || len(pod.Spec.SchedulingGates) > 0 || node == "" {
		return nil
	}
	decision, obsolete := f.reserve(key, pod, node)
	switch {
	case obsolete, decision.Reason == placement.NodeMissing: // A missing node is another fleet's, or not yet in the cache.
		return nil
	case decision.Reason == "":
		err := f.bind(ctx, pod, node)
		if err != nil {
			f.updateView(func(view *placement.Cluster) { view.RemovePod(pod.UID, node) })
		}
		return err
	}
	err := f.reportCondition(ctx, pod, corev1.PodCondition{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
		Message: fmt.Sprintf("0/1 nodes are available: 1 %s.", decision.Reason),
	})
	for i := 0; i < len(decision.Victims) && err == nil; i++ {
		err = f.preempt(ctx, decision.Victims[i])
	}
	return err
}

// reserve decides whether a pod fits, and reserves its resources so that no other pod gets them while the binding or preemption
// is under way. obsolete is true if the pod is already bound, or gone: nothing would free the reservation of a deleted pod.
func (f *Fleet) reserve(key string, pod *corev1.Pod, node string) (decision placement.Decision, obsolete bool) {
	candidate := placement.NewPod(pod)
	f.updateView(func(view *placement.Cluster) {
		item, found, _ := f.pods.GetStore().GetByKey(key) // The store never fails.
		obsolete = !found || item.(*corev1.Pod).UID != pod.UID || view.IsBound(pod.UID)
		if obsolete {
			return
		}
		decision = view.Schedule(candidate, node, key)
		if decision.Reason == "" {
			view.SetPod(candidate, node)
		} else if !decision.Unschedulable() {
			view.Nominate(candidate, node)
		}
	})
	return decision, obsolete
}

func (f *Fleet) bind(ctx context.Context, pod *corev1.Pod, node string) error {
	return f.writer.Send(ctx, http.MethodPost, &pod.ObjectMeta, "binding", "Binding", &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: node},
	})
}

// reportCondition sets a condition of a pod, unless the pod has it already.
func (f *Fleet) reportCondition(ctx context.Context, pod *corev1.Pod, condition corev1.PodCondition) error {
	sameType := func(c corev1.PodCondition) bool { return c.Type == condition.Type }
	status := pod.Status
	if slices.ContainsFunc(status.Conditions, func(c corev1.PodCondition) bool { return sameType(c) && c.Message == condition.Message }) {
		return nil
	}
	condition.LastTransitionTime = metav1.Now()
	status.Conditions = append(slices.DeleteFunc(slices.Clone(status.Conditions), sameType), condition)
	return f.updateStatus(ctx, pod, status)
}

// preempt sets the DisruptionTarget condition on a pod, and deletes it. It never touches a pod outside the fleet's namespaces.
func (f *Fleet) preempt(ctx context.Context, victim *placement.Pod) error {
	key := cache.NewObjectName(victim.Namespace, victim.Name).String()
	item, found, err := f.pods.GetStore().GetByKey(key)
	if !found || !f.ownsPod(key) || item.(*corev1.Pod).DeletionTimestamp != nil {
		return err
	}
	err = f.reportCondition(ctx, item.(*corev1.Pod), corev1.PodCondition{
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: corev1.PodReasonPreemptionByScheduler,
		Message: "Preempted by a pod of higher priority.",
	})
	if err == nil {
		err = f.client.CoreV1().Pods(victim.Namespace).Delete(ctx, victim.Name, *metav1.NewPreconditionDeleteOptions(string(victim.UID)))
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
