package harness

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/oracle/timeline"
	"github.com/rollcall/rollcall/internal/sys/lists"
)

// Pods is a snapshot of pods, oldest first. Each filter returns a new list. The pods are shared with the cache, and must not be modified.
type Pods []*corev1.Pod

// Pods returns every pod in the spec's namespaces, including the sentinel's.
func (t *T) Pods() Pods { return t.cache.pods(false) }

// LatestPod returns the last state that was seen of a pod, even if the pod has been removed.
func (t *T) LatestPod(pod *corev1.Pod) *corev1.Pod { return t.cache.get(pod.UID).Pod }

// IsRemoved reports whether a pod or another of the spec's objects no longer exists in the API server.
func (t *T) IsRemoved(object metav1.Object) bool { return t.cache.get(object.GetUID()).Gone }

func (p Pods) where(keep func(*corev1.Pod) bool) Pods { return lists.Filter(p, keep) }

// On returns the pods that are bound to one of the nodes, or pinned to it by node affinity.
func (p Pods) On(nodes ...string) Pods {
	return p.where(func(pod *corev1.Pod) bool { return slices.Contains(nodes, daemonset.NodeOf(pod)) })
}

// NotOn returns the pods that On leaves out.
func (p Pods) NotOn(nodes ...string) Pods {
	return p.where(func(pod *corev1.Pod) bool { return !slices.Contains(nodes, daemonset.NodeOf(pod)) })
}

// OfTemplate returns the pods that were created from the named template.
func (p Pods) OfTemplate(template string) Pods {
	return p.where(func(pod *corev1.Pod) bool { return daemonset.TemplateOf(pod) == template })
}

// Live returns the pods that are neither finished nor being deleted.
func (p Pods) Live() Pods { return p.where(daemonset.Live) }

// Ready returns the pods that are Ready.
func (p Pods) Ready() Pods { return p.where(daemonset.Ready) }

// Running returns the pods in phase Running.
func (p Pods) Running() Pods {
	return p.where(func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning })
}

// Deleted returns the pods that are terminating or have been removed.
func (p Pods) Deleted() Pods {
	return p.where(func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}

// Except returns the pods that aren't among the excluded ones, by UID.
func (p Pods) Except(excluded ...*corev1.Pod) Pods {
	return p.where(func(pod *corev1.Pod) bool {
		return !slices.ContainsFunc(excluded, func(other *corev1.Pod) bool { return other.UID == pod.UID })
	})
}

// CheckCount returns nil if there are exactly n pods, and otherwise an error that describes them.
func (p Pods) CheckCount(n int) error {
	if len(p) == n {
		return nil
	}
	return p.describe()
}

// describe returns an error that lists the pods. It completes a message that starts with "expected ..., but".
func (p Pods) describe() error {
	const maxListed = 4
	if len(p) == 0 {
		return errors.New("there is none")
	}
	listed := lists.Map(p[:min(len(p), maxListed)], func(pod *corev1.Pod) string { return timeline.Pod(pod) + ", " + timeline.State(pod) })
	if len(p) > maxListed {
		listed = append(listed, "and more")
	}
	if len(p) == 1 {
		return errors.New("there is 1: " + listed[0])
	}
	return fmt.Errorf("there are %d: %s", len(p), strings.Join(listed, "; "))
}
