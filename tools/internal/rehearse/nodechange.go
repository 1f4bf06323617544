package rehearse

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sim/miniature"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
)

// nodeChange changes the labels or the taints of the selected nodes.
type nodeChange struct {
	// format takes the number of nodes, as in "3 nodes".
	format string
	edit   objects.NodeOption
	// removesLabel is the key of a label that some selected node must have.
	removesLabel string
	evicts       bool
}

func addLabel(key, value string) *nodeChange {
	return &nodeChange{format: "the label " + key + "=" + value + " is put on %s", edit: objects.Label(key, value)}
}

func removeLabel(key string) *nodeChange {
	return &nodeChange{format: "the label " + key + " is removed from %s", edit: objects.Unlabel(key), removesLabel: key}
}

func addTaint(taint corev1.Taint) *nodeChange {
	return &nodeChange{format: "the taint " + taint.ToString() + " is put on %s", edit: withTaint(taint), evicts: taint.Effect == corev1.TaintEffectNoExecute}
}

// withTaint adds a taint, in place of any with the same key and effect.
func withTaint(taint corev1.Taint) objects.NodeOption {
	return func(node *corev1.Node) {
		node.Spec.Taints = append(slices.DeleteFunc(node.Spec.Taints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) }), taint)
	}
}

func (n *nodeChange) affects(node miniature.ReplicaNode) bool {
	return node.Selected && (n.removesLabel == "" || node.OwnLabels().Has(n.removesLabel))
}

func (n *nodeChange) check(replica *miniature.Replica) error {
	if !slices.ContainsFunc(replica.Nodes, n.affects) {
		return usage.Errorf("--unlabel: no selected node has the label %s", n.removesLabel)
	}
	return nil
}

func (n *nodeChange) apply(ctx context.Context, s *stage, r *results.Rehearsal) error {
	changed := lists.Map(lists.Filter(s.replica.Nodes, n.affects), func(node miniature.ReplicaNode) *corev1.Node {
		return objects.Changed(s.nodes[node.Name], n.edit, miniature.FollowHostLabel)
	})
	r.Change = fmt.Sprintf(n.format, spelling.Plural(len(changed), "node"))
	before := s.snapshot()
	return progress.Do(s.Progress, "Rehearsing the change", func() error {
		if err := s.updateNodes(ctx, changed); err != nil {
			return err
		}
		if n.evicts {
			if err := s.evictForTaints(ctx, changed, r); err != nil {
				return err
			}
		}
		if err := s.settle(ctx); err != nil {
			return err
		}
		s.describeMoves(before, r)
		return nil
	})
}

// evictForTaints does the work of taint eviction, without waiting out any tolerationSeconds.
func (s *stage) evictForTaints(ctx context.Context, nodes []*corev1.Node, r *results.Rehearsal) error {
	nodes = lists.Filter(nodes, func(node *corev1.Node) bool { return !slices.Contains(s.dead, node.Name) })
	evictions, err := s.driver.TaintEvictions(ctx, nodes...)
	if err != nil {
		return err
	}
	for _, eviction := range evictions {
		i := slices.IndexFunc(r.DaemonSets, func(ds results.RehearsedDaemonSet) bool { return ds.Name == eviction.Pod.Labels[census.DaemonSetLabel] })
		if i >= 0 {
			r.DaemonSets[i].EvictedEverySeconds = max(r.DaemonSets[i].EvictedEverySeconds, eviction.After.Seconds())
		}
	}
	pods := lists.Map(evictions, func(e bulk.TaintEviction) *corev1.Pod { return e.Pod })
	if err := bulk.ForEach(ctx, pods, s.driver.EvictPod); err != nil {
		return err
	}
	if _, err := s.driver.Await(ctx, stallTimeout, bulk.PodsRemaining(pods, bulk.Gone)); err != nil {
		return fmt.Errorf("evicting pods for the taint: %w", err)
	}
	return nil
}

// presence is a DaemonSet's standing on one node.
type presence struct {
	// running is its Ready pod, or "".
	running          types.UID
	desired, pending bool
}

// snapshot has the presence of each DaemonSet on each node, by their names.
type snapshot struct {
	at        time.Time
	presences map[[2]string]presence
}

func (s *stage) snapshot() snapshot {
	taken := snapshot{time.Now(), map[[2]string]presence{}}
	s.driver.WithCensus(func(c *census.Census) {
		for _, ds := range s.daemonSets {
			for node, state := range c.DaemonSets[ds.Name].NodeStates() {
				taken.presences[[2]string{ds.Name, node}] = presenceOf(state)
			}
		}
	})
	return taken
}

func presenceOf(state *census.NodeState) presence {
	p := presence{desired: state.Desired > 0, pending: whyPending(state) != ""}
	if i := slices.IndexFunc(state.Pods, (*census.Pod).LiveAndReady); i >= 0 {
		p.running = state.Pods[i].UID
	}
	return p
}

// describeMoves adds which daemons have left the nodes that still exist, which have arrived, and where all are now.
func (s *stage) describeMoves(before snapshot, r *results.Rehearsal) {
	s.describePlacement(r)
	s.driver.WithCensus(func(c *census.Census) {
		for i := range r.DaemonSets {
			ds := &r.DaemonSets[i]
			for _, node := range s.replica.Nodes {
				if state := c.DaemonSets[ds.Name].OnNode(node.Name); s.nodes[node.Name] != nil {
					addMove(ds, node.Name, before.presences[[2]string{ds.Name, node.Name}], state)
				}
			}
		}
	})
}

func addMove(ds *results.RehearsedDaemonSet, node string, was presence, state *census.NodeState) {
	now := presenceOf(state)
	switch {
	case was.running == "" && now.running != "":
		ds.Gained = append(ds.Gained, node)
	case was.running != "" && now.running == "":
		ds.Removed++
		ds.Lost = append(ds.Lost, node)
	case was.running != now.running && ds.Rollout == nil:
		ds.Removed++
		ds.Returned++
	case now.running != "" && was.desired && !now.desired:
		ds.Stranded = append(ds.Stranded, node)
	}
	if now.pending && !was.pending {
		ds.Blocked = addToGroup(ds.Blocked, whyPending(state), node)
	}
}
