package rehearse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/results"
)

// describeRollouts adds the outcome of the rollouts, which began at the times in sent.
func (o *rollout) describeRollouts(s *stage, sent map[string]time.Time, r *results.Rehearsal) {
	timelines := replay(s.driver.History(), sent)
	s.driver.WithCensus(func(c *census.Census) {
		for i := range r.DaemonSets {
			ds := c.DaemonSets[r.DaemonSets[i].Name]
			timeline := timelines[ds.Name]
			if timeline == nil {
				continue
			}
			outcome := &results.RehearsedRollout{
				Finished: ds.RemainingWork(s.Mapping.Unreported()) == 0, Updated: ds.Done,
				PeakUnavailable: slices.Max(lists.Map(timeline.Steps, func(step results.RolloutState) int { return step.Unavailable })),
				Seconds:         timeline.Steps[len(timeline.Steps)-1].Seconds,
			}
			if outcome.Finished { // The last pod may have had to wait out minReadySeconds.
				outcome.Seconds = max(outcome.Seconds, secondsBetween(sent[ds.Name], ds.StatusChanged))
				outcome.Projection = o.project(ds.DaemonSet, ds.Desired, len(s.nodes), outcome.Seconds)
			} else {
				outcome.Obstacles = o.obstacles(ds, s.dead)
			}
			timeline.Downsample()
			outcome.Timeline, r.DaemonSets[i].Rollout = *timeline, outcome
		}
	})
}

// noteRateLimit says so if a rollout would take longer at the rate limit that kube-controller-manager has by default, which rollcall lifts.
func noteRateLimit(r *results.Rehearsal, controller results.Subject) {
	const defaultQPS, writesPerPod = 20, 2
	var floor, seconds float64
	nodes := r.Nodes
	for _, ds := range r.DaemonSets {
		if ds.Rollout != nil && ds.Rollout.Finished {
			at := cmp.Or(ds.Rollout.Projection, &results.Projection{Nodes: r.Nodes, Seconds: ds.Rollout.Seconds})
			floor += float64(writesPerPod*ds.Rollout.Updated*at.Nodes) / float64(defaultQPS*r.Nodes)
			nodes, seconds = at.Nodes, max(seconds, at.Seconds)
		}
	}
	if controller.Release != "" && floor > seconds+1 {
		const format = "The controller's rate limit was lifted. At the default of %d requests a second, %d nodes take at least %v."
		r.Assumptions = append(r.Assumptions, fmt.Sprintf(format, defaultQPS, nodes, time.Duration(floor)*time.Second))
	}
}

func secondsBetween(from, to time.Time) float64 { return float64(to.Sub(from).Milliseconds()) / 1000 }

// replay returns the timeline of each DaemonSet from the time at which it was sent. A node is unavailable if it has no Ready pod.
func replay(h *history.History, sent map[string]time.Time) map[string]*results.Rollout {
	timelines, c := map[string]*results.Rollout{}, census.New()
	for _, e := range h.Events {
		var ds *census.DaemonSetState
		if change := c.Apply(e); change.Pod != nil {
			ds = change.Owner
		} else if e.Change != nil && e.Change.DaemonSet != nil && e.Change.DaemonSet.UID == "" { // Only what rollcall sent has no UID.
			ds = c.DaemonSets[e.Change.DaemonSet.Name]
		}
		if ds == nil || sent[ds.Name].IsZero() || e.At.Before(sent[ds.Name]) {
			continue
		}
		if timelines[ds.Name] == nil {
			timelines[ds.Name] = &results.Rollout{DaemonSet: ds.Name, Nodes: ds.Desired, Budget: daemonset.BudgetOf(ds.DaemonSet, ds.Desired).Unavailable}
		}
		step := results.RolloutState{Seconds: secondsBetween(sent[ds.Name], e.At), Updated: ds.Done, Unavailable: ds.Desired - ds.Ready}
		timelines[ds.Name].Steps = append(timelines[ds.Name].Steps, step)
	}
	return timelines
}

// project returns the time of a rollout that took that many seconds, in a cluster of the size of --project. Each batch takes the wait for
// its pods, which stays, and the control plane's time to replace them, which grows nearly in proportion to the batch.
func (o *rollout) project(ds *appsv1.DaemonSet, desired, nodes int, seconds float64) *results.Projection {
	if o.Project == 0 || desired == 0 {
		return nil
	}
	const exponent = 0.85 // It was fitted to rehearsals on 50 and 500 nodes.
	larger := (desired*o.Project + nodes - 1) / nodes
	perBatch, size := seconds/float64(batches(ds, desired)), float64(batchSize(ds, desired))
	// Any more than this is a further wait, as for a timer of the controller.
	reaction := min(max(0, perBatch-o.waitPerPod(ds).Seconds()), 0.1+0.01*size)
	growth := math.Pow(float64(batchSize(ds, larger))/size, exponent)
	projected := float64(batches(ds, larger)) * (perBatch + reaction*(growth-1))
	return &results.Projection{Nodes: o.Project, Seconds: math.Round(10*projected) / 10}
}

// obstacles returns what the nodes show of why a rollout stands still.
func (o *rollout) obstacles(ds *census.DaemonSetState, dead []string) (found []results.Obstacle) {
	if !isRolling(ds.DaemonSet) {
		return []results.Obstacle{{Holds: "its strategy is OnDelete", Frees: "delete its pods, or use the strategy RollingUpdate"}}
	}
	var onDead, unready []string
	var pending []results.NodeGroup
	besideOldPod := false
	states := maps.Collect(ds.NodeStates())
	for _, node := range slices.Sorted(maps.Keys(states)) {
		switch state := states[node]; {
		case slices.Contains(dead, node) && (state.Desired > 0 || len(state.Pods) > 0):
			onDead = append(onDead, node)
		case whyPending(state) != "":
			pending, besideOldPod = addToGroup(pending, whyPending(state), node), besideOldPod || state.Ready > 0
		case slices.ContainsFunc(state.Pods, func(p *census.Pod) bool { return isBoundAndLive(p) && p.Current() && !p.LiveAndReady() }):
			unready = append(unready, node)
		}
	}
	// While nodes wait for their turn, the budget is what holds them. Otherwise only the nodes that are stuck are missing.
	stuck := len(onDead) + len(unready) + len(lists.FlatMap(pending, func(g results.NodeGroup) []string { return g.Nodes }))
	orRaise := ""
	if waiting := ds.Desired - ds.Done; waiting > stuck || waiting > 0 && ds.Old == waiting {
		budget := "maxUnavailable"
		if daemonset.Surges(ds.DaemonSet) {
			budget = "maxSurge"
		}
		orRaise = fmt.Sprintf("; a %s of more than %d would let the other nodes go on", budget, stuck)
	}
	if len(unready) > 0 {
		found = append(found, results.Obstacle{
			Holds: "the new pod never turns Ready on " + results.DescribeNodes(unready), Frees: "run kubectl rollout undo, or roll out a version that works",
		})
	}
	if len(pending) > 0 && besideOldPod {
		found = append(found, results.Obstacle{
			Holds: "the new pod is Pending beside the old one on " + results.DescribeGroups(pending), Frees: "use maxUnavailable in place of maxSurge",
		})
	} else if len(pending) > 0 {
		found = append(found, results.Obstacle{
			Holds: "its pod is Pending on " + results.DescribeGroups(pending), Frees: "make room on those nodes, or leave them out" + orRaise,
		})
	}
	if len(onDead) > 0 {
		found = append(found, results.Obstacle{
			Holds: "it waits for " + strings.Replace(results.DescribeNodes(onDead), "node", "dead node", 1), Frees: "repair or delete the dead nodes" + orRaise,
		})
	}
	return found
}

// explainSilentStalls finds out, for each stalled rollout that no node explains, whether the controller only has to be woken.
func (o *rollout) explainSilentStalls(ctx context.Context, s *stage, r *results.Rehearsal) error {
	for i, ds := range r.DaemonSets {
		if ds.Rollout == nil || ds.Rollout.Finished || len(ds.Rollout.Obstacles) > 0 {
			continue
		}
		stalled := 0
		work := func(c *census.Census) int { return c.DaemonSets[ds.Name].RemainingWork(s.Mapping.Unreported()) }
		s.driver.WithCensus(func(c *census.Census) { stalled = work(c) })
		if err := s.driver.ForceResync(ctx, func(name string) bool { return name == ds.Name }); err != nil {
			return err
		}
		obstacle := results.Obstacle{Holds: "the controller has missed a wake-up", Frees: "change anything in the DaemonSet outside its template, each time"}
		_, err := s.driver.Await(ctx, stallTimeout, func(c *census.Census) int { return max(0, work(c)-stalled+1) })
		if errors.Is(err, bulk.ErrStalled) {
			obstacle = results.Obstacle{Holds: "the controller does nothing more, even when it is woken", Frees: "see its log, and judge it with rollcall conformance"}
		} else if err != nil {
			return err
		}
		r.DaemonSets[i].Rollout.Obstacles = []results.Obstacle{obstacle}
	}
	return nil
}
