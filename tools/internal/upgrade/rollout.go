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

const (
	// The rollout has nodes of its own. It is held with a wave done, a wave that can't start, and a wave to come.
	rolloutNodes, rolloutBudget = 6, 2
	stuck                       = time.Hour
)

// heldRollout is one that waits for pods which don't start until they are let.
type heldRollout struct {
	*rehearsal
	name  string
	nodes map[string]*corev1.Node
}

// holdRollout is nil for a subject that promises no budget.
func (r *rehearsal) holdRollout(ctx context.Context, number int) (*heldRollout, error) {
	if !r.Mapping.Can(workload.Budget) {
		return nil, nil
	}
	h := &heldRollout{rehearsal: r, name: fmt.Sprintf("rollcall-rolling-%d", number), nodes: map[string]*corev1.Node{}}
	pool := r.Name + "-rolling"
	for i := range rolloutNodes {
		name := fmt.Sprintf("%s-0-rolling-%d", r.Name, i)
		h.nodes[name] = r.driver.Node(name, objects.Label(objects.PoolLabel, pool))
	}
	ds := r.driver.Adopt(bulk.Plain(h.name), bulk.BoundByFleet(), objects.Selecting(objects.PoolLabel, pool), objects.MaxUnavailable(strconv.Itoa(rolloutBudget)))
	next := ds.DeepCopy()
	objects.Template("v2")(next)
	reach := func(left func(*census.Set) int) func() error {
		return func() error {
			return r.await(ctx, "does not roll an update out", func(c *census.Census) int { return max(0, left(c.Sets[h.name])) })
		}
	}
	for _, do := range []func() error{
		func() error { return h.pace(ctx, 0, nil) },
		func() error { return r.driver.PutSet(ctx, ds) },
		reach(func(set *census.Set) int { return set.Left(r.Mapping.Unreported()) }),
		func() error { return h.pace(ctx, stuck, nil) },
		func() error { return r.driver.Canary(ctx, stallTimeout, bulk.BoundByFleet()) }, // The fleet has then seen the nodes' scripts.
		func() error { return r.driver.PutSet(ctx, next) },
		reach(func(set *census.Set) int { return 1 - set.Updated }),
		func() error { return h.pace(ctx, 0, func(slot *census.Slot) bool { return slot.Updated > 0 }) },
		reach(func(set *census.Set) int { return max(0, 1-set.Done) + max(0, set.Done+1-set.Updated) }),
	} {
		if err := do(); err != nil {
			return nil, err
		}
	}
	return h, nil
}

// pace sets how long pods take to start, on the nodes that are picked or on all.
func (h *heldRollout) pace(ctx context.Context, start time.Duration, pick func(*census.Slot) bool) error {
	var nodes []*corev1.Node
	h.driver.Look(func(c *census.Census) {
		for name, node := range h.nodes {
			if pick == nil || pick(c.Sets[h.name].On(name)) {
				nodes = append(nodes, objects.Changed(node, objects.Slow(start, 0)))
			}
		}
	})
	return bulk.Each(ctx, nodes, h.driver.PutNode)
}

// finish lets the pods start, and returns what was wrong with the rollout.
func (h *heldRollout) finish(ctx context.Context, step *Step) (evidence []results.Evidence, _ error) {
	if h == nil {
		step.Rollout = "none was tried, since the subject lacks the capability " + string(workload.Budget)
		return nil, nil
	}
	var done int
	h.driver.Look(func(c *census.Census) { done = c.Sets[h.name].Done })
	if err := h.pace(ctx, 0, nil); err != nil {
		return nil, err
	}
	_, err := h.driver.Await(ctx, stallTimeout, func(c *census.Census) int { return c.Sets[h.name].Left(h.Mapping.Unreported()) })
	if errors.Is(err, bulk.ErrStalled) {
		why, subjects := h.driver.Shortfall()
		if !subjects {
			return nil, h.ExplainShortfall("", h.driver)
		}
		evidence = append(evidence, results.Evidence{Message: "the rollout stalled: " + why})
	} else if err != nil {
		return nil, err
	}
	// What became of the other DaemonSets is told apart from this.
	own := h.driver.History()
	own.Events = slices.DeleteFunc(slices.Clone(own.Events), func(e history.Event) bool {
		return e.Change != nil && e.Change.DaemonSet != nil && e.Change.DaemonSet.Name != h.name
	})
	evidence = append(evidence, judge.EachGuarantee(own)...)
	step.Rollout = fmt.Sprintf("held with %d of %d nodes updated, it finished within its budget of %d", done, rolloutNodes, rolloutBudget)
	if len(evidence) > 0 {
		step.Rollout = evidence[0].Message
	}
	if err := h.driver.RemoveSets(ctx, h.name); err != nil {
		return nil, err
	}
	return evidence, bulk.Each(ctx, slices.Collect(maps.Keys(h.nodes)), h.driver.RemoveNode)
}
