package harness

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/oracle/timeline"
)

// Pods is a choice of pods as last seen, in the order of their creation. They must not be changed.
type Pods []*corev1.Pod

// Pods is every pod in the spec's namespace.
func (t *T) Pods() Pods { return t.pods(false) }

func (t *T) pods(withGone bool) Pods {
	var pods Pods
	for _, change := range t.mirror.latest {
		switch {
		case change.Pod == nil:
		case !change.Gone:
			pods = append(pods, change.Pod)
		case withGone:
			// A pod that was removed outright may have no deletion timestamp, and must not pass for live.
			gone := *change.Pod
			if gone.DeletionTimestamp == nil {
				gone.DeletionTimestamp = &gone.CreationTimestamp
			}
			pods = append(pods, &gone)
		}
	}
	return pods
}

// Latest returns a pod as last seen, whether or not it is gone.
func (t *T) Latest(pod *corev1.Pod) *corev1.Pod { return t.mirror.last(pod.UID).Pod }

// Gone reports whether a pod's object has been removed.
func (t *T) Gone(pod *corev1.Pod) bool { return t.mirror.last(pod.UID).Gone }

func (p Pods) where(keep func(*corev1.Pod) bool) Pods {
	return slices.DeleteFunc(slices.Clone(p), func(pod *corev1.Pod) bool { return !keep(pod) })
}

// On keeps the pods that are bound or pinned to one of the nodes.
func (p Pods) On(nodes ...string) Pods {
	return p.where(func(pod *corev1.Pod) bool { return slices.Contains(nodes, daemonset.NodeOf(pod)) })
}

// Of keeps the pods of a template.
func (p Pods) Of(template string) Pods {
	return p.where(func(pod *corev1.Pod) bool { return daemonset.TemplateOf(pod) == template })
}

// Live keeps the pods that are neither finished nor being deleted.
func (p Pods) Live() Pods { return p.where(daemonset.Live) }

// Ready keeps the Ready pods.
func (p Pods) Ready() Pods { return p.where(daemonset.Ready) }

// Running keeps the pods in that phase.
func (p Pods) Running() Pods {
	return p.where(func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning })
}

// Deleted keeps the pods whose deletion has begun.
func (p Pods) Deleted() Pods {
	return p.where(func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}

// Unbound keeps the pods that no scheduler has placed.
func (p Pods) Unbound() Pods {
	return p.where(func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" })
}

// Except leaves out some pods.
func (p Pods) Except(others ...*corev1.Pod) Pods {
	return p.where(func(pod *corev1.Pod) bool {
		return !slices.ContainsFunc(others, func(other *corev1.Pod) bool { return other.UID == pod.UID })
	})
}

// Number is a Check that there are n pods.
func (p Pods) Number(n int) error {
	if len(p) == n {
		return nil
	}
	return p.state()
}

func (p Pods) count(noun string) string {
	if len(p) == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", len(p), noun)
}

// state words the pods as the second half of a failure.
func (p Pods) state() error {
	const shown = 4
	if len(p) == 0 {
		return errors.New("there is none")
	}
	var words []string
	for _, pod := range p[:min(len(p), shown)] {
		words = append(words, timeline.Pod(pod)+", "+timeline.State(pod))
	}
	if len(p) > shown {
		words = append(words, "and more")
	}
	if len(p) == 1 {
		return errors.New("there is 1: " + words[0])
	}
	return fmt.Errorf("there are %d: %s", len(p), strings.Join(words, "; "))
}
