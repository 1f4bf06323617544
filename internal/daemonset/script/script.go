// Package script declares how a simulated pod or node behaves. The declaration is an annotation on the object itself, so whatever
// simulates its kubelet needs no private channel to the spec, and a change takes effect like any other update.
package script

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Annotation holds a Pod script on pods and a Node script on nodes, as JSON.
const Annotation = "rollcall.test/script"

// These constants are shared by the fleet and the agent, which follows a script on a real kubelet.
const (
	// AgentImage is loaded into kind's nodes. Nothing pulls it.
	AgentImage = "rollcall.test/agent:1"
	// AgentPort answers the readiness probe.
	AgentPort = 8099
	// Signalled is the termination message of a container that got SIGTERM.
	Signalled = "got SIGTERM"
)

// Behaviour is what a pod's containers do once started.
type Behaviour string

// The simulated behaviours. A daemon pod's restart policy is Always, so only the kubelet can make it finish.
const (
	// Ready runs and passes its readiness probe. It is the default.
	Ready Behaviour = "ready"
	// NeverReady runs and fails its readiness probe.
	NeverReady Behaviour = "never-ready"
	// Crash exits with status 1 and is restarted with back-off. The pod stays in phase Running.
	Crash Behaviour = "crash"
	// Succeed ends in phase Succeeded, as in a graceful node shutdown.
	Succeed Behaviour = "succeed"
	// Fail ends in phase Failed, as in an eviction under node pressure.
	Fail Behaviour = "fail"
)

// UnmarshalText rejects an unknown value.
func (b *Behaviour) UnmarshalText(text []byte) error {
	*b = Behaviour(text)
	switch *b {
	case Ready, NeverReady, Crash, Succeed, Fail:
		return nil
	}
	return fmt.Errorf("unknown simulated behaviour %q", text)
}

// Pod is a pod's script. The zero value starts, turns Ready and stops at once.
type Pod struct {
	Behaviour Behaviour `json:"fate,omitempty"`
	// Start is how long the containers take to start.
	Start metav1.Duration `json:"start,omitzero"`
	// Stop is how long the containers take to exit after SIGTERM, up to the grace period.
	Stop metav1.Duration `json:"stop,omitzero"`
	// SkipContainerCreating leaves out the ContainerCreating status, as a kubelet does when containers start between two reports.
	SkipContainerCreating bool `json:"brisk,omitempty"`
}

// Node is a fleet node's script.
type Node struct {
	// Clock is how far the node's clock is ahead of the true time.
	Clock metav1.Duration `json:"clock,omitzero"`
	// KubeletStopped stops the kubelet: no status, no lease, and no pod is ever confirmed as terminated.
	KubeletStopped bool `json:"dead,omitempty"`
	// IgnoresPods leaves the node's pods as they are. The lease is still renewed, so no node lifecycle controller steps in.
	IgnoresPods bool `json:"ignoresPods,omitempty"`
	// Pods is the default script for the node's pods that have none of their own.
	Pods Pod `json:"pods,omitzero"`
}

// Read returns the script in the annotations, and whether there is one.
func Read[S Pod | Node](annotations map[string]string) (script S, found bool, err error) {
	text, found := annotations[Annotation]
	if !found {
		return script, false, nil
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&script); err != nil {
		return script, true, fmt.Errorf("annotation %s: %w", Annotation, err)
	}
	return script, true, nil
}

// Write stores a script in an object's annotations.
func Write[S Pod | Node](meta *metav1.ObjectMeta, script S) {
	text, err := json.Marshal(script)
	if err != nil {
		panic(err) // Neither type has a field that can fail to marshal.
	}
	metav1.SetMetaDataAnnotation(meta, Annotation, string(text))
}

// ClockOffset returns how far a node's clock is ahead of the true time. It is 0 for a nil node.
func ClockOffset(node *corev1.Node) time.Duration {
	if node == nil {
		return 0
	}
	script, _, _ := Read[Node](node.Annotations) // The fleet reports an invalid script.
	return script.Clock.Duration
}
