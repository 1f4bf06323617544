package bulk

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

// ExistingPods returns the matching pods that aren't gone, as the census has them.
func (d *Driver) ExistingPods(match func(*census.Pod) bool) (pods []*corev1.Pod) {
	d.WithCensus(func(c *census.Census) {
		for _, pod := range c.Pods {
			if !Gone(pod) && match(pod) {
				pods = append(pods, pod.Pod)
			}
		}
	})
	return pods
}

// BoundPods returns the pods that are bound to each of the nodes, whole, as the API server has them now.
func (d *Driver) BoundPods(ctx context.Context, nodes []string) (map[string][]*corev1.Pod, error) {
	wanted := sets.New(nodes...)
	var mu sync.Mutex
	byNode := map[string][]*corev1.Pod{}
	known := d.ExistingPods(func(p *census.Pod) bool { return wanted.Has(p.Spec.NodeName) })
	return byNode, ForEach(ctx, known, func(ctx context.Context, condensed *corev1.Pod) error {
		pod, err := d.Client.CoreV1().Pods(d.Namespace).Get(ctx, condensed.Name, metav1.GetOptions{})
		if err == nil && pod.UID == condensed.UID {
			mu.Lock()
			defer mu.Unlock()
			byNode[pod.Spec.NodeName] = append(byNode[pod.Spec.NodeName], pod)
		}
		return ignoreNotFound(err, "reading", condensed)
	})
}

// CreatePod creates a pod that belongs to no DaemonSet, and overwrites pod with the stored object.
func (d *Driver) CreatePod(ctx context.Context, pod *corev1.Pod) error {
	metav1.SetMetaDataLabel(&pod.ObjectMeta, objects.FleetLabel, d.Name)
	d.RecordStimulus(history.Stimulus{Text: "creates pod " + pod.Name, Creates: pod.Name})
	created, err := d.Client.CoreV1().Pods(d.Namespace).Create(ctx, pod, metav1.CreateOptions{})
	if err == nil {
		*pod = *created
	}
	return err
}

// DeletePod deletes a pod without a grace period, which causes a single watch event.
func (d *Driver) DeletePod(ctx context.Context, pod *corev1.Pod) error {
	d.RecordStimulus(history.Stimulus{Text: "deletes pod " + pod.Name, Deletes: pod.UID})
	err := d.Client.CoreV1().RESTClient().Delete().Namespace(d.Namespace).Resource("pods").Name(pod.Name).
		Body(metav1.NewDeleteOptions(0)).Do(ctx).Error()
	return ignoreNotFound(err, "deleting", pod)
}

// EvictPod evicts a pod through the Eviction API, with the grace period in its spec, or else the one that is stored.
func (d *Driver) EvictPod(ctx context.Context, pod *corev1.Pod) error {
	d.RecordStimulus(history.Stimulus{Text: "evicts pod " + pod.Name, Deletes: pod.UID})
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Namespace: d.Namespace}}
	eviction.DeleteOptions = &metav1.DeleteOptions{GracePeriodSeconds: pod.Spec.TerminationGracePeriodSeconds}
	return ignoreNotFound(d.Client.CoreV1().Pods(d.Namespace).EvictV1(ctx, eviction), "evicting", pod)
}

// FailPod sets a pod's status to Failed, as a kubelet eviction does. Having the fleet do that would take one more write and event.
func (d *Driver) FailPod(ctx context.Context, pod *corev1.Pod) error {
	patch := []byte(`{"status":{"phase":"Failed","reason":"Evicted","conditions":[{"type":"Ready","status":"False"}]}}`)
	d.RecordStimulus(history.Stimulus{Text: "fails pod " + pod.Name, Deletes: pod.UID})
	_, err := d.Client.CoreV1().Pods(d.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	return ignoreNotFound(err, "failing", pod)
}

// HoldPod gives a pod a finalizer, so that it isn't gone before ReleasePod.
func (d *Driver) HoldPod(ctx context.Context, pod *corev1.Pod) error {
	return d.setFinalizers(ctx, pod, `["rollcall.test/held"]`)
}

// ReleasePod undoes HoldPod.
func (d *Driver) ReleasePod(ctx context.Context, pod *corev1.Pod) error {
	return d.setFinalizers(ctx, pod, "null")
}

func (d *Driver) setFinalizers(ctx context.Context, pod *corev1.Pod, list string) error {
	patch := []byte(`{"metadata":{"finalizers":` + list + `}}`)
	_, err := d.Client.CoreV1().Pods(d.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return ignoreNotFound(err, "changing the finalizers of", pod)
}

// MarkPodNotReady does what the node lifecycle controller does to the pod of a node that has stopped answering.
func (d *Driver) MarkPodNotReady(ctx context.Context, pod *corev1.Pod) error {
	patch := []byte(`{"status":{"conditions":[{"type":"Ready","status":"False"}]}}`)
	d.RecordStimulus(history.Stimulus{Text: "marks pod " + pod.Name + " as not Ready"})
	_, err := d.Client.CoreV1().Pods(d.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	return ignoreNotFound(err, "marking", pod)
}

func ignoreNotFound(err error, doing string, pod *corev1.Pod) error {
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("%s pod %s: %w", doing, pod.Name, err)
	}
	return nil
}

// DeletePods deletes the matching pods, and waits until the watch shows that they are gone.
func (d *Driver) DeletePods(ctx context.Context, match func(*census.Pod) bool) error {
	pods := d.ExistingPods(match)
	if err := ForEach(ctx, pods, d.DeletePod); err != nil {
		return err
	}
	if _, err := d.Await(ctx, deletionTimeout, PodsRemaining(pods, Gone)); err != nil {
		return fmt.Errorf("waiting for deleted pods to go: %w", err)
	}
	return nil
}
