package harness

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/timeline"
)

// Finalizer is the one that specs hold objects with.
const Finalizer = "rollcall.test/hold"

func (t *T) podClient() typedcorev1.PodInterface { return t.client.CoreV1().Pods(t.job.Namespace) }

// Plant creates a pod of the spec's own.
func (t *T) Plant(pod *corev1.Pod) *corev1.Pod {
	t.stimulate(history.Stimulus{Text: "creates " + timeline.Pod(pod), Creates: pod.Name})
	metav1.SetMetaDataLabel(&pod.ObjectMeta, objects.FleetLabel, t.job.Fleet)
	ctx, cancel := t.request()
	defer cancel()
	created, err := t.podClient().Create(ctx, pod, metav1.CreateOptions{})
	t.wrote(created, err, "creating a pod")
	return created
}

// Fill runs an unrelated pod that takes all of a fleet node's CPU.
func (t *T) Fill(node string) *corev1.Pod {
	pod := objects.Pod(fmt.Sprintf("filler-%d", len(t.history.Events)), node)
	pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: *t.node(node).Status.Allocatable.Cpu()}
	pod = t.Plant(pod)
	t.Ensure("a running filler on "+node, func() bool { return daemonset.Ready(t.Latest(pod)) })
	return pod
}

// Twin plants a pod with the labels and owners of another, on the same node.
func (t *T) Twin(of *corev1.Pod) *corev1.Pod {
	ctx, cancel := t.request()
	defer cancel()
	stored, err := t.podClient().Get(ctx, of.Name, metav1.GetOptions{}) // The mirror's copy may name other owners.
	t.present(of, err)
	t.must(err, "reading a pod")
	twin := objects.Pod("twin", daemonset.NodeOf(of))
	if t.spec.Generated {
		twin.Name += fmt.Sprint("-", len(t.story.steps))
	}
	twin.Labels, twin.OwnerReferences = stored.Labels, stored.OwnerReferences
	return t.Plant(twin)
}

// Edit changes a pod's metadata.
func (t *T) Edit(pod *corev1.Pod, what string, change func(*metav1.ObjectMeta)) {
	t.narrate("%s %s", what, timeline.Pod(pod))
	before := t.Latest(pod)
	after := before.DeepCopy()
	change(&after.ObjectMeta)
	ctx, cancel := t.request()
	defer cancel()
	patched, err := t.podClient().Patch(ctx, pod.Name, types.MergePatchType, mergePatch(t, before, after), metav1.PatchOptions{})
	t.present(pod, err)
	t.wrote(patched, err, "changing a pod")
}

// present fails the spec if a pod was deleted under its hands. Nothing but the subject does that.
func (t *T) present(pod *corev1.Pod, err error) {
	if t.story.attempting && (apierrors.IsNotFound(err) || apierrors.IsInvalid(err)) { // One that is being deleted takes no finalizer.
		panic(vanished{})
	} else if apierrors.IsNotFound(err) {
		t.Failf("expected %s to stay, but it is gone", timeline.Pod(pod))
	}
}

// Hold puts a finalizer on a pod, so that its object outlives its deletion.
func (t *T) Hold(pod *corev1.Pod) {
	t.Edit(pod, "puts a finalizer on", func(meta *metav1.ObjectMeta) { meta.Finalizers = append(meta.Finalizers, Finalizer) })
}

// Script changes how a pod behaves.
func (t *T) Script(pod *corev1.Pod, what string, plan script.Pod) {
	t.Edit(pod, what, func(meta *metav1.ObjectMeta) { script.Write(meta, plan) })
}

// Make gives a pod a fate, and waits until its status shows it.
func (t *T) Make(pod *corev1.Pod, fate script.Fate) {
	t.Script(pod, fmt.Sprintf("gives the fate %q to", fate), script.Pod{Fate: fate})
	shows := func() bool {
		now := t.Latest(pod)
		switch fate {
		case script.Ready:
			return daemonset.Ready(now)
		case script.Succeed:
			return now.Status.Phase == corev1.PodSucceeded
		case script.Fail:
			return now.Status.Phase == corev1.PodFailed
		}
		return now.Status.Phase == corev1.PodRunning && !daemonset.Ready(now)
	}
	t.Ensure(fmt.Sprintf("the fate %q of %s", fate, timeline.Pod(pod)), func() bool { return shows() || t.Gone(pod) })
	if !shows() {
		t.ExpectUntouched(pod)
	}
}

// Release lets lingering pods stop.
func (t *T) Release(pods ...*corev1.Pod) {
	for _, pod := range pods {
		t.Script(pod, "releases", script.Pod{})
	}
}

// Delete begins a pod's deletion, with the grace period in its spec.
func (t *T) Delete(pod *corev1.Pod) {
	t.remove(pod, "deletes", func(ctx context.Context) error { return t.podClient().Delete(ctx, pod.Name, metav1.DeleteOptions{}) })
}

// DeleteWithin begins a pod's deletion with another grace period. With none it plays pod GC.
func (t *T) DeleteWithin(pod *corev1.Pod, grace time.Duration) {
	t.remove(pod, fmt.Sprintf("deletes, with %v of grace,", grace), func(ctx context.Context) error {
		return t.podClient().Delete(ctx, pod.Name, *metav1.NewDeleteOptions(int64(grace.Seconds())))
	})
}

// Evict begins a pod's deletion through the Eviction API.
func (t *T) Evict(pod *corev1.Pod) {
	t.remove(pod, "evicts", func(ctx context.Context) error {
		return t.podClient().EvictV1(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}})
	})
}

func (t *T) remove(pod *corev1.Pod, what string, send func(context.Context) error) {
	t.stimulate(history.Stimulus{Text: what + " " + timeline.Pod(pod), Deletes: pod.UID})
	ctx, cancel := t.request()
	defer cancel()
	if err := send(ctx); !apierrors.IsNotFound(err) { // Whether the pod should still have been there is the spec's to say.
		t.must(err, "deleting a pod")
	}
	t.Ensure("the deletion of "+timeline.Pod(pod), func() bool { return t.mirror.showsDeleted(pod.UID) })
}

// EnsureGone waits until the kubelets have let go of pods that are being deleted.
func (t *T) EnsureGone(pods ...*corev1.Pod) {
	for _, pod := range pods {
		t.Ensure("the removal of "+timeline.Pod(pod), func() bool { return t.Gone(pod) })
	}
}
