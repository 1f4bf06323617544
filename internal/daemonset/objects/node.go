package objects

import (
	"runtime"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset/script"
)

// NodeOption changes a node.
type NodeOption func(*corev1.Node)

// Node builds a Ready node for a fleet to simulate.
func Node(name, fleetName, pool string, options ...NodeOption) *corev1.Node {
	allocatable := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("4"),
		corev1.ResourceMemory: resource.MustParse("16Gi"),
		corev1.ResourcePods:   resource.MustParse("110"),
	}
	now := metav1.Now()
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			FleetLabel:             fleetName,
			PoolLabel:              pool,
			corev1.LabelHostname:   name,
			corev1.LabelOSStable:   "linux",
			corev1.LabelArchStable: runtime.GOARCH,
			// Where the node lifecycle controller runs, it would add these two at a time of its own choosing.
			"beta.kubernetes.io/os":   "linux",
			"beta.kubernetes.io/arch": runtime.GOARCH,
		}},
		Status: corev1.NodeStatus{
			Capacity:    allocatable,
			Allocatable: allocatable,
			Conditions: []corev1.NodeCondition{{
				Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", LastHeartbeatTime: now, LastTransitionTime: now,
			}},
		},
	}
	return Apply(node, options...)
}

// Changed returns a copy of a node with the options applied.
func Changed(node *corev1.Node, options ...NodeOption) *corev1.Node {
	return Apply(node.DeepCopy(), options...)
}

// Label sets a label.
func Label(key, value string) NodeOption {
	return func(node *corev1.Node) { metav1.SetMetaDataLabel(&node.ObjectMeta, key, value) }
}

// Rename gives a node that doesn't exist yet another name, and host name.
func Rename(name string) NodeOption {
	return func(node *corev1.Node) { node.Name, node.Labels[corev1.LabelHostname] = name, name }
}

// Unlabel removes a label.
func Unlabel(key string) NodeOption { return func(node *corev1.Node) { delete(node.Labels, key) } }

// Taint adds a taint that has no value.
func Taint(key string, effect corev1.TaintEffect) NodeOption { return TaintValue(key, "", effect) }

// TaintValue adds a taint.
func TaintValue(key, value string, effect corev1.TaintEffect) NodeOption {
	return func(node *corev1.Node) {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Value: value, Effect: effect})
	}
}

// Untaint removes every taint with the key.
func Untaint(key string) NodeOption {
	return func(node *corev1.Node) {
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
	}
}

// Cordon does what kubectl cordon and then the node lifecycle controller do.
func Cordon() NodeOption {
	return func(node *corev1.Node) {
		node.Spec.Unschedulable = true
		Taint(corev1.TaintNodeUnschedulable, corev1.TaintEffectNoSchedule)(node)
	}
}

// Unreachable stops the kubelet, and taints the node as the node lifecycle controller then does.
func Unreachable() NodeOption {
	return func(node *corev1.Node) {
		StopKubelet()(node)
		Taint(corev1.TaintNodeUnreachable, corev1.TaintEffectNoSchedule)(node)
		Taint(corev1.TaintNodeUnreachable, corev1.TaintEffectNoExecute)(node)
	}
}

// StopKubelet stops the kubelet.
func StopKubelet() NodeOption { return editScript(func(s *script.Node) { s.KubeletStopped = true }) }

// StartKubelet restarts a stopped kubelet.
func StartKubelet() NodeOption { return editScript(func(s *script.Node) { s.KubeletStopped = false }) }

// IgnorePods keeps the node alive, and has its kubelet neither start, stop nor report on pods.
func IgnorePods() NodeOption { return editScript(func(s *script.Node) { s.IgnoresPods = true }) }

// Clock puts the node's clock ahead of the true time, or behind it if the offset is negative.
func Clock(offset time.Duration) NodeOption {
	return editScript(func(s *script.Node) { s.Clock.Duration = offset })
}

// DefaultBehaviour sets the simulated behaviour of the node's pods that have no script of their own.
func DefaultBehaviour(behaviour script.Behaviour) NodeOption {
	return editScript(func(s *script.Node) { s.Pods.Behaviour = behaviour })
}

// SkipContainerCreating makes the node's pods that have no script of their own turn Ready in a single status update.
func SkipContainerCreating() NodeOption {
	return editScript(func(s *script.Node) { s.Pods.SkipContainerCreating = true })
}

// PodDelays sets how long the node's pods that have no script of their own take to start and to stop.
func PodDelays(start, stop time.Duration) NodeOption {
	return editScript(func(s *script.Node) { s.Pods.Start.Duration, s.Pods.Stop.Duration = start, stop })
}

func editScript(change func(*script.Node)) NodeOption {
	return func(node *corev1.Node) {
		s, _, _ := script.Read[script.Node](node.Annotations) // Only this function writes the annotation.
		change(&s)
		script.Write(&node.ObjectMeta, s)
	}
}
