package bulk

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

// Watch follows the namespace from now on. After Close it takes up again, and records what has changed meanwhile.
func (r *Driver) Watch(ctx context.Context) error {
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	r.unwatch = func() { stop(); running.Wait() }
	pods := r.Client.CoreV1().Pods(r.Namespace)
	podList, podErr := pods.List(ctx, metav1.ListOptions{})
	setList, setErr := r.workloads.Raw().List(ctx, metav1.ListOptions{})
	if err := cmp.Or(podErr, setErr); err != nil {
		return fmt.Errorf("listing the namespace: %w", err)
	}
	r.catchUp(podList.Items)
	for i := range setList.Items {
		if err := r.see(&setList.Items[i], false); err != nil {
			return err
		}
	}
	running.Go(func() { r.follow(life, pods.Watch, podList.ResourceVersion) })
	running.Go(func() { r.follow(life, r.workloads.Raw().Watch, setList.GetResourceVersion()) })
	return nil
}

func (r *Driver) catchUp(listed []corev1.Pod) {
	vanished := map[types.UID]*corev1.Pod{}
	for _, pod := range r.present() {
		vanished[pod.UID] = pod
	}
	for i := range listed {
		delete(vanished, listed[i].UID)
	}
	for _, pod := range vanished {
		r.recordPod(pod, true)
	}
	for i := range listed {
		r.recordPod(&listed[i], false)
	}
}

// follow never lists again, which could skip a state: a watch that can't be resumed ends the work. It resumes at once,
// unlike client-go's own, since the API server ends a watch that falls a few events behind in a burst, and any pause
// would count as the subject's.
func (r *Driver) follow(life context.Context, begin cache.WatchFuncWithContext, version string) {
	var err error
	for err == nil && life.Err() == nil {
		var watcher watch.Interface
		watcher, err = begin(life, metav1.ListOptions{ResourceVersion: version, AllowWatchBookmarks: true})
		if err == nil {
			err = r.drink(watcher, &version)
		}
	}
	r.Look(func(*census.Census) {
		if life.Err() == nil && r.breakage == nil {
			r.breakage = fmt.Errorf("a watch of rollcall's failed: %w", err)
			close(r.broken)
		}
	})
}

// drink takes a watch's events until it ends, and keeps version at the last.
func (r *Driver) drink(watcher watch.Interface, version *string) error {
	defer watcher.Stop()
	seen := false
	for event := range watcher.ResultChan() {
		if event.Type == watch.Error {
			return apierrors.FromObject(event.Object)
		}
		*version, seen = event.Object.(metav1.Object).GetResourceVersion(), true
		if event.Type == watch.Bookmark {
			continue
		}
		if err := r.see(event.Object, event.Type == watch.Deleted); err != nil {
			return err
		}
	}
	if !seen { // A server that is going away ends each watch at once.
		time.Sleep(10 * time.Millisecond)
	}
	return nil
}

func (r *Driver) see(object kruntime.Object, gone bool) error {
	switch object := object.(type) {
	case *corev1.Pod:
		r.recordPod(object, gone)
	case *unstructured.Unstructured:
		ds, err := r.Mapping.Decode(object)
		if err != nil {
			return err
		}
		// The spec and its generation were recorded when they were sent.
		r.record(history.Event{Change: &history.Change{DaemonSet: &appsv1.DaemonSet{ObjectMeta: identity(&ds.ObjectMeta), Status: ds.Status}, Gone: gone}})
	}
	return nil
}

func identity(m *metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: m.Name, UID: m.UID, ResourceVersion: m.ResourceVersion, DeletionTimestamp: m.DeletionTimestamp}
}

// condense keeps what a census reads.
func condense(pod *corev1.Pod) *corev1.Pod {
	small := &corev1.Pod{ObjectMeta: identity(&pod.ObjectMeta), Spec: corev1.PodSpec{NodeName: pod.Spec.NodeName}, Status: corev1.PodStatus{Phase: pod.Status.Phase}}
	if set, has := pod.Labels[census.SetLabel]; has {
		small.Labels = map[string]string{census.SetLabel: set, daemonset.TemplateLabel: pod.Labels[daemonset.TemplateLabel]}
	}
	if node := daemonset.NodeOf(pod); pod.Spec.NodeName == "" && node != "" {
		small.Spec.Affinity = objects.Required(corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{
			{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}},
		}})
	}
	if since, ready := daemonset.ReadySince(pod); ready {
		small.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(since)}}
	} else if daemonset.Unschedulable(pod) {
		small.Status.Conditions = []corev1.PodCondition{pod.Status.Conditions[0]}
	}
	return small
}
