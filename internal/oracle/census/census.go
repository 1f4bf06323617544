// Package census follows a condensed history, and keeps running counts of what each DaemonSet has on each node. A pod event costs the
// same however many nodes there are, so benchmarks can both wait on the counts and be judged by them.
package census

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

// DaemonSetLabel holds the DaemonSet's name on each of its pods, whatever kind of object owns them directly.
const DaemonSetLabel = "rollcall.test/daemonset"

// Census is the cluster's state after the events that have been applied.
type Census struct {
	Nodes map[string]*corev1.Node
	// ClockOffsets has how far each node's clock is ahead of the true time.
	ClockOffsets map[string]time.Duration
	DaemonSets   map[string]*DaemonSetState
	// Pods includes the pods that are gone.
	Pods  map[types.UID]*Pod
	rules []GaugeRule
}

// Pod is a pod's latest state, with the time at which it was first seen in each stage of its life.
type Pod struct {
	*corev1.Pod
	Node string
	// Owner is nil for a pod that belongs to no DaemonSet.
	Owner                                *DaemonSetState
	Created, Bound, Ready, Deleted, Gone time.Time
	// ClockOffset is how far the node's clock was ahead of the true time when the pod turned Ready.
	ClockOffset time.Duration
	// RemovedByHarness is true if rollcall deleted the pod or made it fail, so that the subject is not blamed.
	RemovedByHarness bool
}

// LiveAndReady reports whether the pod is live and Ready.
func (p *Pod) LiveAndReady() bool { return daemonset.Live(p.Pod) && daemonset.Ready(p.Pod) }

// Current reports whether the pod has its DaemonSet's template.
func (p *Pod) Current() bool {
	return daemonset.TemplateOf(p.Pod) == daemonset.CurrentTemplate(p.Owner.DaemonSet)
}

// AvailableAt returns when a Ready pod has been Ready for minReadySeconds, by its own timestamp and by the true time. Timestamps are rounded
// down to seconds, so neither result is too late.
func (p *Pod) AvailableAt() (byTimestamp, byTrueTime time.Time) {
	timestamp, _ := daemonset.ReadySince(p.Pod)
	byTimestamp = timestamp.Add(time.Duration(p.Owner.Spec.MinReadySeconds) * time.Second)
	return byTimestamp, byTimestamp.Add(-p.ClockOffset)
}

// New returns an empty Census, in which every DaemonSet has a gauge for each of the rules.
func New(rules ...GaugeRule) *Census {
	return &Census{map[string]*corev1.Node{}, map[string]time.Duration{}, map[string]*DaemonSetState{}, map[types.UID]*Pod{}, rules}
}

// PodChange is what an event did to a pod.
type PodChange struct {
	*Pod
	// Before is nil for a new pod.
	Before *corev1.Pod
}

// DeletedBySubject reports whether the event began a deletion of the pod that rollcall did not ask for.
func (m PodChange) DeletedBySubject() bool {
	return m.Pod != nil && m.Before != nil && m.Before.DeletionTimestamp == nil && !m.Deleted.IsZero() && !m.RemovedByHarness
}

// Apply updates the census with the next event. The result has no Pod unless the event is a change to a pod.
func (c *Census) Apply(e history.Event) PodChange {
	switch change := e.Change; {
	case e.Stimulus != nil && c.Pods[e.Stimulus.Deletes] != nil:
		c.Pods[e.Stimulus.Deletes].RemovedByHarness = true
	case change == nil:
	case change.Node != nil:
		c.applyNode(change)
	case change.DaemonSet != nil:
		c.applyDaemonSet(e.At, change)
	case change.Pod != nil:
		return c.applyPod(e.At, change)
	}
	return PodChange{}
}

func (c *Census) applyNode(change *history.Change) {
	name := change.Node.Name
	delete(c.Nodes, name)
	delete(c.ClockOffsets, name)
	if !change.Gone {
		c.Nodes[name], c.ClockOffsets[name] = change.Node, script.ClockOffset(change.Node)
	}
	for _, state := range c.DaemonSets {
		state.updateFit(name)
	}
}

// applyDaemonSet takes the spec only from a new generation: a spec is recorded when sent, so older generations' statuses may follow it.
func (c *Census) applyDaemonSet(at time.Time, change *history.Change) {
	ds := *change.DaemonSet
	state := c.DaemonSets[ds.Name]
	if state == nil {
		state = &DaemonSetState{census: c, nodes: map[string]*NodeState{}, gauges: map[gaugeKey]int{}}
		c.DaemonSets[ds.Name] = state
	} else if ds.Generation <= state.Generation {
		ds.ObjectMeta, ds.Spec = state.ObjectMeta, state.Spec
		state.DaemonSet = &ds
		state.StatusChanged, state.LastChanged = at, at
		state.Gone = state.Gone || change.Gone
		return
	}
	state.DaemonSet = &ds
	for name := range c.Nodes {
		state.updateFit(name)
	}
}

func (c *Census) applyPod(at time.Time, change *history.Change) PodChange {
	pod := c.Pods[change.Pod.UID]
	if pod == nil {
		pod = &Pod{Node: daemonset.NodeOf(change.Pod), Owner: c.DaemonSets[change.Pod.Labels[DaemonSetLabel]], Created: at}
		c.Pods[change.Pod.UID] = pod
	}
	result := PodChange{pod, pod.Pod}
	pod.Pod = change.Pod
	recordFirst := func(when *time.Time, holds bool) {
		if holds && when.IsZero() {
			*when = at
		}
	}
	recordFirst(&pod.Bound, pod.Spec.NodeName != "")
	recordFirst(&pod.Deleted, change.Deleted())
	recordFirst(&pod.Gone, change.Gone)
	if pod.Ready.IsZero() && daemonset.Ready(pod.Pod) {
		pod.Ready, pod.ClockOffset = at, c.ClockOffsets[pod.Node]
	}
	if pod.Owner != nil {
		pod.Owner.LastChanged = at
		pod.Owner.updatePod(pod)
	}
	return result
}
