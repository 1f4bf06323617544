// Package census follows a condensed history, and keeps count of what each DaemonSet has on each node. A pod's event
// costs the same however many nodes there are, so benchmarks can wait on it, and be judged by it.
package census

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

// SetLabel names the DaemonSet on its pods, whatever kind owns them directly.
const SetLabel = "rollcall.test/daemonset"

// Census is the state after the events that were applied.
type Census struct {
	Nodes map[string]*Node
	Sets  map[string]*Set
	// Pods has those that are gone too.
	Pods map[types.UID]*Pod
	// Present counts the pods that aren't gone.
	Present int
	rules   []Rule
}

// Node is a node, and how far its clock is ahead.
type Node struct {
	*corev1.Node
	Clock time.Duration
}

// Pod is a pod's last state, and when it was first seen in each of them.
type Pod struct {
	*corev1.Pod
	Node string
	// Set is nil for a pod that belongs to none.
	Set                                  *Set
	Created, Bound, Ready, Deleted, Gone time.Time
	// Clock is how far its node's was ahead when it turned Ready.
	Clock time.Duration
	// Struck says that rollcall has deleted it or made it fail, so its end is not the subject's doing.
	Struck bool
}

// Up reports whether the pod is live and Ready.
func (p *Pod) Up() bool { return daemonset.Live(p.Pod) && daemonset.Ready(p.Pod) }

// Current reports whether the pod has its DaemonSet's template.
func (p *Pod) Current() bool {
	return daemonset.TemplateOf(p.Pod) == daemonset.CurrentTemplate(p.Set.DaemonSet)
}

// Ripe is when a Ready pod has been so for minReadySeconds, by its own timestamp and by the true time. Timestamps
// are rounded down to seconds, so neither is too late.
func (p *Pod) Ripe() (byStamp, truly time.Time) {
	stamp, _ := daemonset.ReadySince(p.Pod)
	byStamp = stamp.Add(time.Duration(p.Set.Spec.MinReadySeconds) * time.Second)
	return byStamp, byStamp.Add(-p.Clock)
}

// New has a gauge for each rule in every set.
func New(rules ...Rule) *Census {
	return &Census{Nodes: map[string]*Node{}, Sets: map[string]*Set{}, Pods: map[types.UID]*Pod{}, rules: rules}
}

// Move is what an event did to a pod.
type Move struct {
	*Pod
	// Before is nil for a new pod.
	Before *corev1.Pod
}

// Removes reports whether the event began the pod's deletion, and rollcall didn't.
func (m Move) Removes() bool {
	return m.Pod != nil && m.Before != nil && m.Before.DeletionTimestamp == nil && !m.Deleted.IsZero() && !m.Struck
}

// Apply takes the next event. The move has no pod unless the event is a pod's.
func (c *Census) Apply(e history.Event) Move {
	switch change := e.Change; {
	case e.Stimulus != nil && c.Pods[e.Stimulus.Deletes] != nil:
		c.Pods[e.Stimulus.Deletes].Struck = true
	case change == nil:
	case change.Node != nil:
		c.applyNode(change)
	case change.DaemonSet != nil:
		c.applySet(e.At, change)
	case change.Pod != nil:
		return c.applyPod(e.At, change)
	}
	return Move{}
}

func (c *Census) applyNode(change *history.Change) {
	name := change.Node.Name
	delete(c.Nodes, name)
	if !change.Gone {
		plan, _, _ := script.Read[script.Node](change.Node.Annotations) // The fleet reports a script that is wrong.
		c.Nodes[name] = &Node{change.Node, plan.Clock.Duration}
	}
	for _, set := range c.Sets {
		set.refit(name)
	}
}

// applySet takes the spec only from a new generation, which is recorded when it is sent: the watch may still bring
// statuses of the one before.
func (c *Census) applySet(at time.Time, change *history.Change) {
	ds := *change.DaemonSet
	set := c.Sets[ds.Name]
	if set == nil {
		set = newSet(c)
		c.Sets[ds.Name] = set
	} else if ds.Generation <= set.Generation {
		ds.ObjectMeta, ds.Spec = set.ObjectMeta, set.Spec
		set.DaemonSet, set.Reported, set.Changed, set.Gone = &ds, at, at, set.Gone || change.Gone
		return
	}
	set.DaemonSet = &ds
	for name := range c.Nodes {
		set.refit(name)
	}
}

func (c *Census) applyPod(at time.Time, change *history.Change) Move {
	pod := c.Pods[change.Pod.UID]
	if pod == nil {
		pod = &Pod{Node: daemonset.NodeOf(change.Pod), Set: c.Sets[change.Pod.Labels[SetLabel]], Created: at}
		c.Pods[change.Pod.UID] = pod
		c.Present++
	}
	move := Move{pod, pod.Pod}
	pod.Pod = change.Pod
	first := func(when *time.Time, holds bool) bool {
		holds = holds && when.IsZero()
		if holds {
			*when = at
		}
		return holds
	}
	first(&pod.Bound, pod.Spec.NodeName != "")
	first(&pod.Deleted, pod.DeletionTimestamp != nil || change.Gone)
	if node := c.Nodes[pod.Node]; first(&pod.Ready, daemonset.Ready(pod.Pod)) && node != nil {
		pod.Clock = node.Clock
	}
	if first(&pod.Gone, change.Gone) {
		c.Present--
	}
	if pod.Set != nil {
		pod.Set.Changed = at
		pod.Set.place(pod)
	}
	return move
}
