package fleet

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/sim/placement"
)

// updateView changes what the fleet knows as a scheduler, and queues the Pending pods that may fit now.
func (f *Fleet) updateView(change func(*placement.Cluster)) {
	if !f.options.Binds {
		return
	}
	f.viewMu.Lock()
	defer f.viewMu.Unlock()
	change(f.view)
	for _, key := range f.view.Woken() {
		f.queue.Add(job{key: key})
	}
}

func (f *Fleet) seeNode(node *corev1.Node, gone bool) {
	name := node.Name
	if gone {
		node = nil
	}
	if f.plays(name) {
		f.updateView(func(view *placement.Cluster) { view.SetNode(name, node) })
	}
}

func (f *Fleet) seePod(pod *corev1.Pod, gone bool) {
	if node := daemonset.NodeOf(pod); node != "" {
		f.updateView(func(view *placement.Cluster) { view.Observe(pod, node, gone) })
	}
}

// schedule stands in for kube-scheduler. It binds the pod to the node that it is pinned to, or says in the pod's
// status why it doesn't fit there, and preempts pods of lower priority if that helps.
func (f *Fleet) schedule(ctx context.Context, key string, pod *corev1.Pod) error {
	node := daemonset.NodeOf(pod)
	if pod.Spec.SchedulerName != Scheduler || pod.DeletionTimestamp != nil || daemonset.Finished(pod) || len(pod.Spec.SchedulingGates) > 0 || node == "" {
		return nil
	}
	candidate := placement.NewPod(pod)
	var verdict placement.Verdict
	var settled bool
	f.updateView(func(view *placement.Cluster) {
		// A pod that has left the cache may have left the view too, and nothing would free its room again.
		item, found, _ := f.pods.GetStore().GetByKey(key) // The store never fails.
		settled = !found || item.(*corev1.Pod).UID != pod.UID || view.Has(pod.UID)
		if settled {
			return
		}
		verdict = view.Try(candidate, node, key)
		if verdict.Reason == "" {
			view.SetPod(candidate, node) // The next pod must not get the same room while the binding is on its way.
		} else if !verdict.Stuck() {
			view.Nominate(candidate, node)
		}
	})
	switch {
	case settled, verdict.Reason == placement.NodeMissing: // The node is another fleet's, or has yet to be seen.
		return nil
	case verdict.Reason == "":
		err := f.bind(ctx, pod, node)
		if err != nil {
			f.updateView(func(view *placement.Cluster) { view.RemovePod(pod.UID, node) })
		}
		return err
	}
	err := f.reportUnschedulable(ctx, pod, verdict.Reason)
	for _, victim := range verdict.Victims {
		if err == nil {
			err = f.preempt(ctx, victim)
		}
	}
	return err
}

func (f *Fleet) bind(ctx context.Context, pod *corev1.Pod, node string) error {
	return f.client.CoreV1().Pods(pod.Namespace).Bind(ctx, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: node},
	}, metav1.CreateOptions{})
}

func (f *Fleet) reportUnschedulable(ctx context.Context, pod *corev1.Pod, reason placement.Reason) error {
	return f.reportCondition(ctx, pod, corev1.PodCondition{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: fmt.Sprintf("0/1 nodes are available: 1 %s.", reason),
	})
}

// reportCondition writes nothing if the pod has the condition already.
func (f *Fleet) reportCondition(ctx context.Context, pod *corev1.Pod, condition corev1.PodCondition) error {
	if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == condition.Type && c.Message == condition.Message }) {
		return nil
	}
	condition.LastTransitionTime = metav1.Now()
	updated := *pod
	updated.Status.Conditions = append(slices.DeleteFunc(slices.Clone(pod.Status.Conditions), func(c corev1.PodCondition) bool { return c.Type == condition.Type }), condition)
	return f.report(ctx, &updated)
}

// preempt marks a pod as the scheduler's victim, and then deletes it. It never touches one that isn't the run's own.
func (f *Fleet) preempt(ctx context.Context, victim *placement.Pod) error {
	key := cache.NewObjectName(victim.Namespace, victim.Name).String()
	item, found, err := f.pods.GetStore().GetByKey(key)
	if !found || !f.owns(key) || item.(*corev1.Pod).DeletionTimestamp != nil {
		return err
	}
	err = f.reportCondition(ctx, item.(*corev1.Pod), corev1.PodCondition{
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: corev1.PodReasonPreemptionByScheduler, Message: "A pod of higher priority needs the room.",
	})
	if err == nil {
		err = f.client.CoreV1().Pods(victim.Namespace).Delete(ctx, victim.Name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(victim.UID))})
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
