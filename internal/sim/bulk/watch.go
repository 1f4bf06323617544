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
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sys/kubeapi"
)

// Watch starts watching the namespace. Called after Close, it first records what has changed in the meantime.
func (d *Driver) Watch(ctx context.Context) error {
	watchCtx, stop := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	d.stopWatches = func() { stop(); running.Wait() }
	const noCrowd = "!" + objects.CrowdLabel
	watchPods := func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		options.LabelSelector = noCrowd
		return kubeapi.WatchSlimPods(ctx, cmp.Or(d.Watcher, d.Client), d.Namespace, options, kubeapi.Observer)
	}
	podList, podErr := d.Client.CoreV1().Pods(d.Namespace).List(ctx, metav1.ListOptions{LabelSelector: noCrowd})
	dsList, dsErr := d.workloads.Raw().List(ctx, metav1.ListOptions{})
	if err := cmp.Or(podErr, dsErr); err != nil {
		return fmt.Errorf("listing the namespace: %w", err)
	}
	d.recordListedPods(podList.Items)
	for i := range dsList.Items {
		if err := d.recordObject(&dsList.Items[i], false); err != nil {
			return err
		}
	}
	running.Go(func() { d.watchUntilDone(watchCtx, watchPods, podList.ResourceVersion) })
	running.Go(func() { d.watchUntilDone(watchCtx, d.workloads.Raw().Watch, dsList.GetResourceVersion()) })
	return nil
}

func (d *Driver) recordListedPods(listed []corev1.Pod) {
	exists := map[types.UID]bool{}
	for i := range listed {
		exists[listed[i].UID] = true
	}
	for _, vanished := range d.ExistingPods(func(p *census.Pod) bool { return !exists[p.UID] }) {
		d.recordPod(vanished, true)
	}
	for i := range listed {
		d.recordPod(&listed[i], false)
	}
}

// watchUntilDone keeps one watch going. It never relists, which could skip a state, so a watch that can't be resumed fails every
// wait. Unlike client-go's RetryWatcher, it resumes without delay: the API server ends a watch that falls a few events behind in a
// burst, and any delay would be charged to the subject.
func (d *Driver) watchUntilDone(watchCtx context.Context, startWatch cache.WatchFuncWithContext, version string) {
	var err error
	for err == nil && watchCtx.Err() == nil {
		var watcher watch.Interface
		watcher, err = startWatch(watchCtx, metav1.ListOptions{ResourceVersion: version, AllowWatchBookmarks: true})
		if err == nil {
			err = d.consume(watcher, &version)
		}
	}
	d.WithCensus(func(*census.Census) {
		if watchCtx.Err() == nil && d.watchErr == nil {
			d.watchErr = fmt.Errorf("one of rollcall's watches failed: %w", err)
			close(d.watchFailed)
		}
	})
}

// consume records the events of a watch until it ends, and keeps version at the latest resourceVersion.
func (d *Driver) consume(watcher watch.Interface, version *string) error {
	defer watcher.Stop()
	seen := false
	for event := range watcher.ResultChan() {
		if event.Type == watch.Error {
			return apierrors.FromObject(event.Object)
		}
		seen = true
		*version = event.Object.(metav1.Object).GetResourceVersion()
		if event.Type == watch.Bookmark {
			continue
		}
		if err := d.recordObject(event.Object, event.Type == watch.Deleted); err != nil {
			return err
		}
	}
	if !seen { // A server that is shutting down ends each watch at once.
		time.Sleep(10 * time.Millisecond)
	}
	return nil
}

func (d *Driver) recordObject(object runtime.Object, gone bool) error {
	switch object := object.(type) {
	case *corev1.Pod:
		d.recordPod(object, gone)
	case *unstructured.Unstructured:
		ds, err := d.Mapping.Decode(object)
		if err != nil {
			return err
		}
		// The spec and its generation were recorded when they were sent.
		statusOnly := &appsv1.DaemonSet{ObjectMeta: identity(&ds.ObjectMeta), Status: ds.Status}
		d.record(history.Event{Change: &history.Change{DaemonSet: statusOnly, Gone: gone}})
	}
	return nil
}

func identity(m *metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: m.Name, UID: m.UID, ResourceVersion: m.ResourceVersion, DeletionTimestamp: m.DeletionTimestamp}
}

// condense returns a copy of a pod with only the fields that the census reads.
// The caller must hold d.mu.
func (d *Driver) condense(pod *corev1.Pod) *corev1.Pod {
	condensed := &corev1.Pod{ObjectMeta: identity(&pod.ObjectMeta), Spec: corev1.PodSpec{NodeName: pod.Spec.NodeName}}
	condensed.Status.Phase = pod.Status.Phase
	if name, has := pod.Labels[census.DaemonSetLabel]; has {
		key := [2]string{name, pod.Labels[daemonset.TemplateLabel]}
		if d.podLabels[key] == nil {
			d.podLabels[key] = map[string]string{census.DaemonSetLabel: key[0], daemonset.TemplateLabel: key[1]}
		}
		condensed.Labels = d.podLabels[key]
	}
	if node := daemonset.NodeOf(pod); pod.Spec.NodeName == "" && node != "" {
		condensed.Spec.Affinity = objects.Required(corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{
			{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}},
		}})
	}
	if since, ready := daemonset.ReadySince(pod); ready {
		condition := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(since)}
		condensed.Status.Conditions = []corev1.PodCondition{condition}
	} else if daemonset.Unschedulable(pod) {
		condensed.Status.Conditions = []corev1.PodCondition{pod.Status.Conditions[0]}
	}
	return condensed
}
