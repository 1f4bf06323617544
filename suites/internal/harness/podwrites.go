package harness

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/timeline"
)

// Finalizer is the finalizer that specs use to keep a deleted object from being removed.
const Finalizer = "rollcall.test/hold"

// Grace periods for DeletePod.
const (
	// DefaultGracePeriod stands for the pod's own terminationGracePeriodSeconds.
	DefaultGracePeriod time.Duration = -1
	// NoGracePeriod force-deletes the pod, as pod GC does.
	NoGracePeriod time.Duration = 0
)

func (t *T) podsIn(namespace string) typedcorev1.PodInterface {
	return t.client.CoreV1().Pods(namespace)
}

// CreatePod creates a pod. The invariants don't blame the subject for it.
func (t *T) CreatePod(pod *corev1.Pod) *corev1.Pod {
	where := t.place(&pod.ObjectMeta)
	t.recordStimulus(history.Stimulus{Text: "creates " + timeline.Pod(pod) + where, Creates: pod.Name})
	created, err := t.podsIn(pod.Namespace).Create(t.requestContext(), pod, metav1.CreateOptions{})
	t.waitForOwnWrite(created, err, "creating a pod")
	return created
}

// DuplicateOf builds a pod with the node, labels and owners of the original, for CreatePod.
func (t *T) DuplicateOf(original *corev1.Pod) *corev1.Pod {
	// The cached pod may have extra owner references: see intermediateOwners.
	stored, err := t.podsIn(original.Namespace).Get(t.requestContext(), original.Name, metav1.GetOptions{})
	t.failIfPodRemoved(original, err)
	t.must(err, "reading a pod")
	t.owned.duplicateCount++
	duplicate := objects.Pod(fmt.Sprint("twin-", t.owned.duplicateCount), daemonset.NodeOf(original))
	duplicate.Labels, duplicate.OwnerReferences = stored.Labels, stored.OwnerReferences
	return duplicate
}

// UpdatePodMetadata patches a pod's metadata. In the timeline, action precedes the pod's name, as in "annotates".
func (t *T) UpdatePodMetadata(pod *corev1.Pod, action string, mutate func(*metav1.ObjectMeta)) {
	t.UpdatePod(pod, action, func(pod *corev1.Pod) { mutate(&pod.ObjectMeta) })
}

// UpdatePod is UpdatePodMetadata for the few fields of a pod's spec that may change.
func (t *T) UpdatePod(pod *corev1.Pod, action string, mutate func(*corev1.Pod)) {
	patched, err := t.patchPod(pod, action, mutate)
	t.failIfPodRemoved(pod, err)
	t.waitForOwnWrite(patched, err, "changing a pod")
}

// ResizePod changes the CPU request of a pod's first container in place. The spec must need OwnCluster, and is unsupported if the
// API server can't resize pods.
func (t *T) ResizePod(pod *corev1.Pod, cpu resource.Quantity) {
	t.mustNeed(OwnCluster)
	patched, err := t.patchPod(pod, "resizes", func(pod *corev1.Pod) { pod.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = cpu }, "resize")
	if apierrors.IsNotFound(err) {
		t.mustSyncHistory(history.Pods)
		t.ExpectNotDeleted(pod)
		t.Unsupportedf("the API server can't resize a pod in place; --kubernetes chooses a release")
	}
	t.waitForOwnWrite(patched, err, "resizing a pod")
}

func (t *T) patchPod(pod *corev1.Pod, action string, mutate func(*corev1.Pod), subresource ...string) (*corev1.Pod, error) {
	t.Logf("%s %s", action, timeline.Pod(pod))
	before := t.LatestPod(pod)
	after := before.DeepCopy()
	mutate(after)
	patch := t.mergePatch(before, after)
	return t.podsIn(pod.Namespace).Patch(t.requestContext(), pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}, subresource...)
}

// failIfPodRemoved fails the spec if err shows that a pod was removed, which only the subject can have done. In a
// scenario it ends only the current step, and does so for a terminating pod too, which accepts no new finalizer.
func (t *T) failIfPodRemoved(pod *corev1.Pod, err error) {
	if t.scenario.inStep && (apierrors.IsNotFound(err) || apierrors.IsInvalid(err)) {
		panic(stepAbandoned{})
	}
	if apierrors.IsNotFound(err) {
		t.Failf("expected %s to stay, but it is gone", timeline.Pod(pod))
	}
}

// DeletePod deletes a pod with a grace period, and returns once the pod is terminating or removed.
func (t *T) DeletePod(pod *corev1.Pod, gracePeriod time.Duration) {
	action, options := "deletes ", metav1.DeleteOptions{}
	if gracePeriod != DefaultGracePeriod {
		action = fmt.Sprintf("deletes, with %v of grace, ", gracePeriod)
		options.GracePeriodSeconds = new(int64(gracePeriod.Seconds()))
	}
	t.recordStimulus(history.Stimulus{Text: action + timeline.Pod(pod), Deletes: pod.UID})
	t.waitForPodDeletion(pod, t.podsIn(pod.Namespace).Delete(t.requestContext(), pod.Name, options))
}

// EvictPod deletes a pod through the Eviction API, and returns once the pod is terminating or removed.
func (t *T) EvictPod(pod *corev1.Pod) {
	t.recordStimulus(history.Stimulus{Text: "evicts " + timeline.Pod(pod), Deletes: pod.UID})
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}}
	t.waitForPodDeletion(pod, t.podsIn(pod.Namespace).EvictV1(t.requestContext(), eviction))
}

func (t *T) waitForPodDeletion(pod *corev1.Pod, deleteErr error) {
	if !apierrors.IsNotFound(deleteErr) { // The spec decides whether the pod should still have existed.
		t.must(deleteErr, "deleting a pod")
	}
	t.WaitForCluster("the deletion of "+timeline.Pod(pod), func() bool { return t.cache.hasSeenDeletion(pod.UID) })
}

// WaitForPodsRemoved waits until the objects of terminating pods are gone. That is the kubelets' job, so a timeout aborts the spec.
func (t *T) WaitForPodsRemoved(pods ...*corev1.Pod) {
	for _, pod := range pods {
		t.WaitForCluster("the removal of "+timeline.Pod(pod), func() bool { return t.IsRemoved(pod) })
	}
}
