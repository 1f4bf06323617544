package harness

import (
	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

// A subject that creates pods without end would keep each wait alive for minutes, since every pod looks like progress, and would take
// the cluster from the other specs meanwhile.

const (
	// podsPerStep is how many pods the subject may create for each node, in a spec or in one step of a scenario. A rollout takes one.
	podsPerStep = 10
	// sparePods is what a spec allows on top of that.
	sparePods = 60
)

// creations counts the objects that have been created.
type creations struct {
	nodes, pods int
	// evicted counts the pods that a kubelet has refused or evicted. Nothing but a back-off limits how often they are replaced.
	evicted int
}

func (c *creations) count(previous, change *history.Change) {
	switch {
	case change.Pod != nil && change.Pod.Status.Reason != "" && daemonset.Finished(change.Pod) && (previous == nil || !daemonset.Finished(previous.Pod)):
		c.evicted++
	case previous != nil:
	case change.Node != nil:
		c.nodes++
	case change.Pod != nil:
		c.pods++
	}
}

// isRunaway reports whether the subject has created far more pods than anything in the spec calls for.
func (t *T) isRunaway() bool {
	c := t.progress.created
	if t.spec.Generated {
		return c.pods > podsPerStep*max(1, c.nodes)*(len(t.scenario.stepStarts)+1)
	}
	return c.pods-c.evicted > podsPerStep*c.nodes+sparePods
}
