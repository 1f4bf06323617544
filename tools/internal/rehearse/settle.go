package rehearse

import (
	"context"
	"errors"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/sim/bulk"
)

// catchUp returns once the controller, the scheduler and the fleet have seen every change to a node.
func (s *stage) catchUp(ctx context.Context) error {
	return s.explainStall(s.driver.RunCanary(ctx, stallTimeout), "does not reconcile")
}

// settle waits until the controller has done all that the nodes call for. A controller may write a status before it acts on it, and do only
// so much in one sync, so it is done when two resyncs in a row have changed no pod.
func (s *stage) settle(ctx context.Context) error {
	// A canary would queue behind the pods that are due. If the controller has missed them, a resync will tell it.
	_, err := s.driver.Await(ctx, s.timeout(), func(c *census.Census) int { return s.missingPods(c, s.daemonSets) })
	if err != nil && !errors.Is(err, bulk.ErrStalled) {
		return err
	}
	if err := s.catchUp(ctx); err != nil {
		return err
	}
	for quiet := 0; quiet < 2; quiet++ {
		began := time.Now()
		if err := s.driver.ForceResync(ctx, func(string) bool { return true }); err != nil {
			return err
		}
		if _, err := s.driver.Await(ctx, s.timeout(), s.remainingWork(s.daemonSets)); err != nil {
			return s.explainStall(err, "does not converge")
		}
		if s.isLooping(s.daemonSets) {
			return s.Unresponsive("does not converge", "it keeps replacing pods")
		} else if s.lastPodChange(s.daemonSets).After(began) {
			quiet = -1
		}
	}
	leaving := s.driver.ExistingPods(func(p *census.Pod) bool {
		return p.Owner != nil && p.DeletionTimestamp != nil && s.nodes[p.Node] != nil && !slices.Contains(s.dead, p.Node)
	})
	_, err = s.driver.Await(ctx, stallTimeout, bulk.PodsRemaining(leaving, bulk.Gone))
	return s.explainStall(err, "does not converge")
}

// missingPods counts the pods that have yet to come or go. It leaves out what no controller can bring about: pods that can't be
// scheduled, or on dead nodes.
func (s *stage) missingPods(c *census.Census, daemonSets []*appsv1.DaemonSet) (missing int) {
	undone := func(counts census.Counts) int { return counts.Desired - counts.Done - counts.Blocked + counts.Overdue }
	for _, ds := range daemonSets {
		missing += undone(c.DaemonSets[ds.Name].Counts)
		for _, node := range s.dead {
			missing -= undone(c.DaemonSets[ds.Name].OnNode(node).Counts)
		}
	}
	return missing
}

// remainingWork returns an argument for Await, which is 0 once no pod is missing and the statuses say so.
func (s *stage) remainingWork(daemonSets []*appsv1.DaemonSet) func(*census.Census) int {
	return func(c *census.Census) int {
		remaining := 4 * s.missingPods(c, daemonSets)
		for _, ds := range daemonSets {
			remaining += c.DaemonSets[ds.Name].StatusDistance(s.Mapping.Unreported())
		}
		return remaining
	}
}

func (s *stage) lastPodChange(daemonSets []*appsv1.DaemonSet) (last time.Time) {
	s.driver.WithCensus(func(c *census.Census) {
		for _, ds := range daemonSets {
			last = slices.MaxFunc([]time.Time{last, lastChangeOfPods(c.DaemonSets[ds.Name])}, time.Time.Compare)
		}
	})
	return last
}

func lastChangeOfPods(ds *census.DaemonSetState) (last time.Time) {
	for _, state := range ds.NodeStates() {
		for _, p := range state.AllPods {
			last = slices.MaxFunc([]time.Time{last, p.Created, p.Bound, p.Ready, p.Deleted, p.Gone}, time.Time.Compare)
		}
	}
	return last
}

// isLooping reports whether some node has had far more pods than a rollout takes.
func (s *stage) isLooping(daemonSets []*appsv1.DaemonSet) (looping bool) {
	const maxPodsPerNode = 10
	s.driver.WithCensus(func(c *census.Census) {
		for _, ds := range daemonSets {
			for _, state := range c.DaemonSets[ds.Name].NodeStates() {
				looping = looping || len(state.AllPods) > maxPodsPerNode
			}
		}
	})
	return looping
}

// timeout is stallTimeout, plus time for a controller that counts minReadySeconds by its own clock.
func (s *stage) timeout() time.Duration { return stallTimeout + bulk.LongestMinReady(s.daemonSets) }

// explainStall replaces bulk.ErrStalled with an error that says whose fault it is. It returns any other error unchanged.
func (s *stage) explainStall(err error, symptom string) error {
	if errors.Is(err, bulk.ErrStalled) {
		return s.ExplainShortfall(symptom, s.driver)
	}
	return err
}
