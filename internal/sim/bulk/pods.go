package bulk

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

// present is the pods that aren't gone, of those that all the tests pass.
func (r *Driver) present(tests ...func(*census.Pod) bool) (pods []*corev1.Pod) {
	r.Look(func(c *census.Census) {
		for _, pod := range c.Pods {
			if pod.Gone.IsZero() && !slices.ContainsFunc(tests, func(passes func(*census.Pod) bool) bool { return !passes(pod) }) {
				pods = append(pods, pod.Pod)
			}
		}
	})
	return pods
}

// CreatePod creates one that belongs to no DaemonSet.
func (r *Driver) CreatePod(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	metav1.SetMetaDataLabel(&pod.ObjectMeta, objects.FleetLabel, r.Name)
	r.Narrate(history.Stimulus{Text: "creates pod " + pod.Name, Creates: pod.Name})
	return r.Client.CoreV1().Pods(r.Namespace).Create(ctx, pod, metav1.CreateOptions{})
}

// DeletePod removes a pod at once, in a single event.
func (r *Driver) DeletePod(ctx context.Context, pod *corev1.Pod) error {
	r.Narrate(history.Stimulus{Text: "deletes pod " + pod.Name, Deletes: pod.UID})
	err := r.Client.CoreV1().RESTClient().Delete().Namespace(r.Namespace).Resource("pods").Name(pod.Name).Body(metav1.NewDeleteOptions(0)).Do(ctx).Error()
	return unlessGone(err, "deleting", pod)
}

// EvictPod gives it its grace period.
func (r *Driver) EvictPod(ctx context.Context, pod *corev1.Pod) error {
	r.Narrate(history.Stimulus{Text: "evicts pod " + pod.Name, Deletes: pod.UID})
	err := r.Client.CoreV1().Pods(r.Namespace).EvictV1(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Namespace: r.Namespace}})
	return unlessGone(err, "evicting", pod)
}

// FailPod reports that its kubelet has evicted it. A script would take a write and an event more.
func (r *Driver) FailPod(ctx context.Context, pod *corev1.Pod) error {
	const failed = `{"status":{"phase":"Failed","reason":"Evicted","conditions":[{"type":"Ready","status":"False"}]}}`
	r.Narrate(history.Stimulus{Text: "fails pod " + pod.Name, Deletes: pod.UID})
	_, err := r.Client.CoreV1().Pods(r.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, []byte(failed), metav1.PatchOptions{}, "status")
	return unlessGone(err, "failing", pod)
}

func unlessGone(err error, doing string, pod *corev1.Pod) error {
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("%s pod %s: %w", doing, pod.Name, err)
	}
	return nil
}

// RemovePods deletes the pods that are picked, and waits until they are seen to be gone.
func (r *Driver) RemovePods(ctx context.Context, pick func(*census.Pod) bool) error {
	doomed := r.present(pick)
	if err := Each(ctx, doomed, r.DeletePod); err != nil {
		return err
	}
	if _, err := r.Await(ctx, removalPatience, Remaining(doomed, func(p *census.Pod) bool { return !p.Gone.IsZero() })); err != nil {
		return fmt.Errorf("waiting for deleted pods to go: %w", err)
	}
	return nil
}

// Remaining is what to Await for each of some pods to reach a state that lasts.
func Remaining(pods []*corev1.Pod, reached func(*census.Pod) bool) func(*census.Census) int {
	return func(c *census.Census) int {
		for len(pods) > 0 && c.Pods[pods[0].UID] != nil && reached(c.Pods[pods[0].UID]) {
			pods = pods[1:]
		}
		return len(pods)
	}
}
