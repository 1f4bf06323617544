package model

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/script"
)

// unbind leaves a pod pinned to its node by affinity, as it is before the scheduler binds it.
func unbind(pod *corev1.Pod) {
	pod.Spec.Affinity = objects.Required(corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{
		{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{pod.Spec.NodeName}},
	}})
	pod.Spec.NodeName = ""
	pod.Spec.Tolerations = nil
}

func TestPodsThatTheClusterWillStillChange(t *testing.T) {
	type change = func(*corev1.Pod, *corev1.Node)
	unchanged := func(*corev1.Pod, *corev1.Node) {}
	unbound := func(pod *corev1.Pod, _ *corev1.Node) { unbind(pod) }
	simulating := func(behaviour script.Pod) change {
		return func(pod *corev1.Pod, _ *corev1.Node) { script.Write(&pod.ObjectMeta, behaviour) }
	}
	forceDeleted := func(finalizers ...string) change {
		return func(pod *corev1.Pod, _ *corev1.Node) {
			pod.DeletionGracePeriodSeconds = new(int64(0))
			pod.Finalizers = finalizers
		}
	}
	tooLarge := func(pod *corev1.Pod, _ *corev1.Node) {
		unbind(pod)
		pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}
	}
	for name, c := range map[string]struct {
		node   string
		change change
		want   bool
	}{
		"Ready":                         {"v2", unchanged, false},
		"starting":                      {"v2 unready", unchanged, true},
		"finished":                      {"v2 succeeded", unchanged, false},
		"never Ready, as scripted":      {"v2 unready", simulating(script.Pod{Behaviour: script.NeverReady}), false},
		"about to crash":                {"v2", simulating(script.Pod{Behaviour: script.Crash}), true},
		"about to fail":                 {"v2", simulating(script.Pod{Behaviour: script.Fail}), true},
		"terminating":                   {"v2 deleted", unchanged, true},
		"slow to stop":                  {"v2 deleted", simulating(script.Pod{Stop: metav1.Duration{Duration: time.Hour}}), false},
		"force-deleted":                 {"v2 deleted", forceDeleted(), true},
		"kept by a finalizer":           {"v2 deleted", forceDeleted("example.com/hold"), false},
		"its kubelet is stopped":        {"v2 unready", func(_ *corev1.Pod, node *corev1.Node) { objects.StopKubelet()(node) }, false},
		"its node is deleted":           {"v2 unready, gone", unchanged, false},
		"schedulable":                   {"v2 unready", unbound, true},
		"unschedulable by a taint":      {"v2 unready, NoSchedule", unbound, false},
		"unschedulable for want of CPU": {"v2 unready, full", tooLarge, false},
	} {
		w := snapshotOf(nil, c.node)
		c.change(w.Pods[0], w.Nodes["node-1"])
		if got := w.PodInTransition() == w.Pods[0]; got != c.want {
			t.Errorf("%s: in transition is %v, want %v", name, got, c.want)
		}
	}
}

func TestPodGCTakesOnlyBoundPodsOfDeletedNodes(t *testing.T) {
	w := snapshotOf(nil, "v2", "gone, v2", "gone, v2")
	unbind(w.Pods[2])
	if got := w.PodsOnDeletedNodes(); len(got) != 1 || got[0] != w.Pods[1] {
		t.Errorf("got %d pods, want only %s", len(got), w.Pods[1].Name)
	}
}
