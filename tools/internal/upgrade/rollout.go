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
	if !r.Mapping.Can(workload.Budget) {
		return nil, nil
	}
	h := &heldRollout{rehearsal: r, name: fmt.Sprintf("rollcall-rolling-%d", number), nodes: map[string]*corev1.Node{}}
	pool := r.Name + "-rolling"
	for i := range rolloutNodes {
		name := fmt.Sprintf("%s-0-rolling-%d", r.Name, i)
		h.nodes[name] = r.driver.Node(name, objects.Label(objects.PoolLabel, pool))
	}
	ds := r.driver.Adopt(bulk.Plain(h.name), bulk.BoundByFleet(),
		objects.Selecting(objects.PoolLabel, pool), objects.MaxUnavailable(strconv.Itoa(rolloutBudget)))
	next := ds.DeepCopy()
	objects.Template("v2")(next)
	waitFor := func(remaining func(*census.Set) int) func() error {
		return func() error {
			return r.await(ctx, "does not roll an update out", func(c *census.Census) int { return max(0, remaining(c.Sets[h.name])) })
		}
	}
	for _, action := range []func() error{
		func() error { return h.setStartDelay(ctx, 0, nil) },
		func() error { return r.driver.PutSet(ctx, ds) },
		waitFor(func(ds *census.Set) int { return ds.Left(r.Mapping.Unreported()) }),
		func() error { return h.setStartDelay(ctx, time.Hour, nil) },
		// After the canary, the fleet has seen the nodes' new start delay.
		func() error { return r.driver.Canary(ctx, stallTimeout, bulk.BoundByFleet()) },
		func() error { return r.driver.PutSet(ctx, next) },
		waitFor(func(ds *census.Set) int { return 1 - ds.Updated }),
		func() error { return h.setStartDelay(ctx, 0, func(slot *census.Slot) bool { return slot.Updated > 0 }) },
		waitFor(func(ds *census.Set) int { return max(0, 1-ds.Done) + max(0, ds.Done+1-ds.Updated) }),
	} {
		if err := action(); err != nil {
			return nil, err
		}
	}
	return h, nil
}

// setStartDelay sets how long pods take to start, on the nodes that match, or on all if matches is nil.
func (h *heldRollout) setStartDelay(ctx context.Context, delay time.Duration, matches func(*census.Slot) bool) error {
	var nodes []*corev1.Node
	h.driver.Look(func(c *census.Census) {
		for name, node := range h.nodes {
			if matches == nil || matches(c.Sets[h.name].On(name)) {
				nodes = append(nodes, objects.Changed(node, objects.Slow(delay, 0)))
			}
		}
	})
	return bulk.Each(ctx, nodes, h.driver.PutNode)
}

// finish lets the held pods start, judges the rollout, and removes it. For a nil rollout it only notes that none was tried.
func (h *heldRollout) finish(ctx context.Context, step *StepResult) (evidence []results.Evidence, _ error) {
	if h == nil {
		step.Rollout = "none was tried, since the subject lacks the capability " + string(workload.Budget)
		return nil, nil
	}
	var done int
	h.driver.Look(func(c *census.Census) { done = c.Sets[h.name].Done })
	if err := h.setStartDelay(ctx, 0, nil); err != nil {
		return nil, err
	}
	_, err := h.driver.Await(ctx, stallTimeout, func(c *census.Census) int { return c.Sets[h.name].Left(h.Mapping.Unreported()) })
	if errors.Is(err, bulk.ErrStalled) {
		why, subjectsFault := h.driver.Shortfall()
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
	evidence = append(evidence, judge.EachGuarantee(filtered)...)
	step.Rollout = fmt.Sprintf("held with %d of %d nodes updated, it finished within its budget of %d", done, rolloutNodes, rolloutBudget)
	if len(evidence) > 0 {
		step.Rollout = evidence[0].Message
	}
	if err := h.driver.RemoveSets(ctx, h.name); err != nil {
		return nil, err
	}
	return evidence, bulk.Each(ctx, slices.Collect(maps.Keys(h.nodes)), h.driver.RemoveNode)
}
