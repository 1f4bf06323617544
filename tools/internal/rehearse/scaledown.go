package rehearse

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/sim/autoscaler"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sim/miniature"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
)

// scaleDown has an autoscaler remove the selected nodes, or one node of each pool.
type scaleDown struct {
	by         autoscaler.Autoscaler
	onePerPool bool
}

// choose leaves out the nodes that are down, since no pod ever ends there.
func (d *scaleDown) choose(replica *miniature.Replica) []string {
	nodes := lists.Filter(replica.Nodes, func(node miniature.ReplicaNode) bool { return node.Selected && !node.Down })
	if d.onePerPool {
		pools := lists.GroupBy(nodes, func(node miniature.ReplicaNode) string { return node.Pool })
		nodes = lists.Map(pools, func(pool []miniature.ReplicaNode) miniature.ReplicaNode { return pool[0] })
	}
	return lists.Map(nodes, func(node miniature.ReplicaNode) string { return node.Name })
}

func (d *scaleDown) check(replica *miniature.Replica) error {
	if len(d.choose(replica)) == 0 {
		return usage.Errorf("--scale-down: every selected node is down")
	}
	return nil
}

func (d *scaleDown) apply(ctx context.Context, s *stage, r *results.Rehearsal) error {
	names := d.choose(s.replica)
	title := map[autoscaler.Autoscaler]string{autoscaler.ClusterAutoscaler: "Cluster Autoscaler", autoscaler.Karpenter: "Karpenter"}[d.by]
	r.Change = fmt.Sprintf("%s removes %s", title, spelling.Plural(len(names), "node"))
	if d.onePerPool {
		r.Assumptions = append(r.Assumptions, "One node of each pool was removed; --on chooses others.")
	}
	before := s.snapshot()
	return progress.Do(s.Progress, "Removing the nodes", func() error {
		awaited, err := d.remove(ctx, s, names)
		if err != nil {
			return err
		}
		s.describeShutdowns(before, names, awaited, r)
		for _, name := range names {
			delete(s.nodes, name)
		}
		if err := s.driver.CollectOrphans(ctx); err != nil {
			return err
		}
		if err := s.settle(ctx); err != nil {
			return err
		}
		s.describeMoves(before, r)
		return nil
	})
}

// remove drains and deletes the nodes, and returns the pods that the autoscaler has waited for. Where it waits only for the other pods, those
// outlast the daemons, which is when a daemon can come back: they end once the controller has done all that it would.
func (d *scaleDown) remove(ctx context.Context, s *stage, names []string) (awaited map[types.UID]bool, _ error) {
	pods, err := s.driver.BoundPods(ctx, names)
	if err != nil {
		return nil, err
	}
	awaited = map[types.UID]bool{}
	var slow, outlasted []*corev1.Pod
	var deletedAtOnce []*corev1.Node
	for _, name := range names {
		steps := d.by.Drain(pods[name])
		for _, pod := range lists.FlatMap(steps, func(step autoscaler.Step) []*corev1.Pod { return step.Await }) {
			awaited[pod.UID] = true
		}
		switch {
		case d.by != autoscaler.ClusterAutoscaler:
		case len(steps[0].Await) == 0:
			deletedAtOnce = append(deletedAtOnce, objects.Changed(s.nodes[name], objects.PodDelays(0, time.Hour)))
		default:
			slow = append(slow, steps[0].Await...)
			outlasted = append(outlasted, lists.Filter(steps[0].Evict, func(pod *corev1.Pod) bool { return !awaited[pod.UID] })...)
		}
	}
	if err := s.updateNodes(ctx, deletedAtOnce); err != nil {
		return nil, err
	}
	if err := bulk.ForEach(ctx, slow, s.driver.HoldPod); err != nil {
		return nil, err
	}
	if err := d.by.Mark(ctx, s.driver, lists.Map(names, func(name string) *corev1.Node { return s.nodes[name] })); err != nil {
		return nil, err
	}
	// A real drain is slow enough for the controller to have seen the taint.
	if err := s.catchUp(ctx); err != nil {
		return nil, err
	}
	removal, removalCtx := errgroup.WithContext(ctx)
	removal.Go(func() error { return d.by.Remove(removalCtx, s.driver, names, pods) })
	removal.Go(func() error { return s.releaseAfter(removalCtx, slow, outlasted) })
	return awaited, removal.Wait()
}

// releaseAfter lets the held pods go once the others are gone, and the controller has replaced those that it would.
func (s *stage) releaseAfter(ctx context.Context, held, others []*corev1.Pod) error {
	if len(held) == 0 {
		return nil
	}
	if _, err := s.driver.Await(ctx, stallTimeout, bulk.PodsRemaining(others, bulk.Gone)); err != nil {
		return fmt.Errorf("waiting for evicted pods to go: %w", err)
	}
	if _, err := s.driver.Await(ctx, s.timeout(), func(c *census.Census) (missing int) {
		for _, pod := range others {
			if owner := c.Pods[pod.UID].Owner; owner != nil {
				state := owner.OnNode(pod.Spec.NodeName)
				missing += max(0, state.Desired-state.Ready-state.Blocked)
			}
		}
		return missing
	}); err != nil {
		return s.explainStall(err, "does not replace an evicted pod")
	}
	if err := s.catchUp(ctx); err != nil { // The controller may also create a pod that it shouldn't.
		return err
	}
	return bulk.ForEach(ctx, held, s.driver.ReleasePod)
}

// describeShutdowns adds how the daemons of the removed nodes have ended. It comes before pod GC.
func (s *stage) describeShutdowns(before snapshot, nodes []string, awaited map[types.UID]bool, r *results.Rehearsal) {
	s.driver.WithCensus(func(c *census.Census) {
		for i := range r.DaemonSets {
			ds, shutdown := &r.DaemonSets[i], results.Shutdown{}
			for _, node := range nodes {
				pod := c.Pods[before.presences[[2]string{ds.Name, node}].running]
				switch {
				case pod == nil:
					continue
				case awaited[pod.UID]:
					shutdown.Graceful++
				case pod.RemovedByHarness:
					shutdown.Unawaited++
				default:
					shutdown.CutOff++
				}
				ds.Removed, ds.Shutdown = ds.Removed+1, &shutdown
				if slices.ContainsFunc(pod.Owner.OnNode(node).AllPods, func(p *census.Pod) bool { return p.Created.After(before.at) && !p.Ready.IsZero() }) {
					ds.Returned++
				}
			}
		}
	})
}
