package upgrade

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/judge"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/results"
)

// The held rollout has nodes of its own, in three batches: one that is done, one whose pods can't start, and one to come.
const rolloutNodes, rolloutBudget = 6, 2

// heldRollout is a rolling update that is kept halfway, by pods that don't start until finish is called.
type heldRollout struct {
	*rehearsal
	name  string
	nodes map[string]*corev1.Node
}

// holdRollout starts a rollout and holds it halfway. It returns nil for a subject that promises no availability budget.
func (r *rehearsal) holdRollout(ctx context.Context, number int) (*heldRollout, error) {
	if !r.Mapping.HasCapability(workload.Budget) {
		return nil, nil
	}
	h := &heldRollout{rehearsal: r, name: fmt.Sprintf("rollcall-rolling-%d", number), nodes: map[string]*corev1.Node{}}
	pool := r.Name + "-rolling"
	for i := range rolloutNodes {
		name := fmt.Sprintf("%s-0-rolling-%d", r.Name, i)
		h.nodes[name] = r.driver.NewNode(name, objects.Label(objects.PoolLabel, pool))
	}
	ds := r.driver.AdaptDaemonSet(bulk.NewDaemonSet(h.name), bulk.BoundByFleet(),
		objects.Selecting(objects.PoolLabel, pool), objects.MaxUnavailable(strconv.Itoa(rolloutBudget)))
	next := objects.Apply(ds.DeepCopy(), objects.Template("v2"))
	waitFor := func(remaining func(*census.DaemonSetState) int) func() error {
		return func() error {
			return r.await(ctx, "does not roll an update out", func(c *census.Census) int { return max(0, remaining(c.DaemonSets[h.name])) })
		}
	}
	for _, action := range []func() error{
		func() error { return h.setStartDelay(ctx, 0, nil) },
		func() error { return r.driver.ApplyDaemonSet(ctx, ds) },
		waitFor(func(ds *census.DaemonSetState) int { return ds.RemainingWork(r.Mapping.Unreported()) }),
		func() error { return h.setStartDelay(ctx, time.Hour, nil) },
		// After the canary, the fleet has seen the nodes' new start delay.
		func() error { return r.driver.RunCanary(ctx, stallTimeout, bulk.BoundByFleet()) },
		func() error { return r.driver.ApplyDaemonSet(ctx, next) },
		waitFor(func(ds *census.DaemonSetState) int { return 1 - ds.Updated }),
		func() error {
			return h.setStartDelay(ctx, 0, func(node *census.NodeState) bool { return node.Updated > 0 })
		},
		waitFor(func(ds *census.DaemonSetState) int { return max(0, 1-ds.Done) + max(0, ds.Done+1-ds.Updated) }),
	} {
		if err := action(); err != nil {
			return nil, err
		}
	}
	return h, nil
}

// setStartDelay sets how long pods take to start, on the nodes that match, or on all if matches is nil.
func (h *heldRollout) setStartDelay(ctx context.Context, delay time.Duration, matches func(*census.NodeState) bool) error {
	var nodes []*corev1.Node
	h.driver.WithCensus(func(c *census.Census) {
		for name, node := range h.nodes {
			if matches == nil || matches(c.DaemonSets[h.name].OnNode(name)) {
				nodes = append(nodes, objects.Changed(node, objects.PodDelays(delay, 0)))
			}
		}
	})
	return bulk.ForEach(ctx, nodes, h.driver.ApplyNode)
}

// finish lets the held pods start, judges the rollout, and removes it. For a nil rollout it only notes that none was tried.
func (h *heldRollout) finish(ctx context.Context, step *StepResult) (evidence []results.Evidence, _ error) {
	if h == nil {
		step.Rollout = "none was tried, since the subject lacks the capability " + string(workload.Budget)
		return nil, nil
	}
	var done int
	h.driver.WithCensus(func(c *census.Census) { done = c.DaemonSets[h.name].Done })
	if err := h.setStartDelay(ctx, 0, nil); err != nil {
		return nil, err
	}
	_, err := h.driver.Await(ctx, stallTimeout, func(c *census.Census) int { return c.DaemonSets[h.name].RemainingWork(h.Mapping.Unreported()) })
	if errors.Is(err, bulk.ErrStalled) {
		why, subjectsFault := h.driver.ExplainUnsettled()
		if !subjectsFault {
			return nil, h.ExplainShortfall("", h.driver)
		}
		evidence = append(evidence, results.Evidence{Message: "the rollout stalled: " + why})
	} else if err != nil {
		return nil, err
	}
	// Only this DaemonSet is judged here. The others are judged with the whole history.
	filtered := h.driver.History()
	filtered.Events = slices.DeleteFunc(slices.Clone(filtered.Events), func(e history.Event) bool {
		return e.Change != nil && e.Change.DaemonSet != nil && e.Change.DaemonSet.Name != h.name
	})
	evidence = append(evidence, judge.FirstOfEachGuarantee(filtered)...)
	step.Rollout = fmt.Sprintf("held with %d of %d nodes updated, it finished within its budget of %d", done, rolloutNodes, rolloutBudget)
	if len(evidence) > 0 {
		step.Rollout = evidence[0].Message
	}
	if err := h.driver.DeleteDaemonSets(ctx, h.name); err != nil {
		return nil, err
	}
	return evidence, bulk.ForEach(ctx, slices.Collect(maps.Keys(h.nodes)), h.driver.DeleteNode)
}
