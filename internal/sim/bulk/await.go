package bulk

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/oracle/census"
)

// ErrStalled is the error of a wait that made no headway.
var ErrStalled = errors.New("no progress")

// waiter is looked at after each event, so it knows exactly which one ended the wait.
type waiter struct {
	left func(*census.Census) int
	// least is the least that has been left, which it has been from gained on.
	least  int
	gained time.Time
	done   chan struct{}
}

func (w *waiter) look(c *census.Census, now time.Time) {
	if w.least == 0 {
		return
	}
	if left := w.left(c); left < w.least {
		w.least, w.gained = left, now
		if left == 0 {
			close(w.done)
		}
	}
}

// sweepAfter is how long a wait makes no headway before the rig looks for pods that the subject holds back.
const sweepAfter = 2 * time.Second

// Await returns the time of the event that brought left to 0. It gives up when left has reached no new low for as
// long as patience, so a slow subject is waited for and a busy one that gets nowhere isn't. left must be cheap.
func (r *Driver) Await(ctx context.Context, patience time.Duration, left func(*census.Census) int) (time.Time, error) {
	w := &waiter{left: left, least: math.MaxInt, done: make(chan struct{})}
	r.Look(func(c *census.Census) {
		w.look(c, time.Now())
		r.waiter = w
	})
	defer r.Look(func(*census.Census) { r.waiter = nil })
	for {
		var gained time.Time
		var reached bool
		r.Look(func(c *census.Census) {
			if idle := time.Since(w.gained); idle >= min(sweepAfter, patience) && w.least > 0 {
				r.blocking.sweep()
				if idle >= patience {
					r.blocking.concede(r.Guest)
				}
				w.look(c, time.Now())
			}
			gained, reached = w.gained, w.least == 0
		})
		if reached {
			return gained, nil
		}
		if time.Since(gained) >= patience {
			return time.Now(), ErrStalled
		}
		select {
		case <-w.done:
			return w.gained, nil
		case <-time.After(min(sweepAfter, time.Until(gained.Add(patience)))):
		case <-r.broken:
			return time.Now(), r.breakage
		case <-ctx.Done():
			return time.Now(), context.Cause(ctx)
		}
	}
}

// Unsettled is what to Await for every DaemonSet to be at rest. Pods that can't be scheduled aren't waited for.
func (r *Driver) Unsettled(c *census.Census) int {
	return unsettled(maps.Values(c.Sets), func(*census.Set) []string { return r.history.Unreported })
}

// Unsettled is Rig.Unsettled for some of the DaemonSets. ignored gives the fields of a status that may be wrong.
func Unsettled(c *census.Census, sets []*appsv1.DaemonSet, ignored func(*census.Set) []string) int {
	var counted []*census.Set
	for _, ds := range sets {
		counted = append(counted, c.Sets[ds.Name])
	}
	return unsettled(slices.Values(counted), ignored)
}

func unsettled(sets iter.Seq[*census.Set], ignored func(*census.Set) []string) (left int) {
	// A pod that is blocked now may not be once another DaemonSet has moved on, so it counts until all are at rest.
	settled := true
	for set := range sets {
		if !set.Gone {
			left += set.Left(ignored(set))
			settled = settled && set.Settled(ignored(set))
		}
	}
	if settled {
		return 0
	}
	return left
}

// Misreported is what to Await for every status to be right.
func (r *Driver) Misreported(c *census.Census) (gap int) {
	for _, set := range c.Sets {
		if !set.Gone {
			gap += set.Gap(r.history.Unreported)
		}
	}
	return gap
}

// Shortfall says why the DaemonSets are not at rest, and whether that is the subject's doing: a pod that is there,
// could run and doesn't start is the cluster's. A pod that can't be scheduled is nobody's fault.
func (r *Driver) Shortfall() (why string, subjects bool) {
	r.Look(func(c *census.Census) {
		for _, name := range slices.Sorted(maps.Keys(c.Sets)) {
			set := c.Sets[name]
			if set.Gone || set.Settled(r.history.Unreported) {
				continue
			}
			stuck, misbuilt := r.unstarted(set)
			switch {
			case stuck > 0:
				why, subjects = fmt.Sprintf("%d pods of %s were not scheduled or started", stuck, name), false
				return
			case misbuilt != nil:
				why = fmt.Sprintf("the template of %s fits %s, but the scheduler refuses the pod %s: %s", name, misbuilt.Node, misbuilt.Name, misbuilt.Status.Conditions[0].Message)
			case set.Done+set.Blocked < set.Wanted || set.Old+set.Overdue > 0:
				why = fmt.Sprintf("%s has its one current pod on %d of %d nodes, and pods on %d that exclude it", name, set.Done, set.Wanted, set.Overdue)
			default:
				why = fmt.Sprintf("%s has %d Ready pods, but its status has %v", name, set.Up, daemonset.CountsOf(&set.Status))
			}
			subjects = true
		}
	})
	return why, subjects
}

// unstarted counts the pods that have waited long to turn Ready, though nothing is in their way. It also returns one,
// if there is any, that the subject has built so that it can't be scheduled.
func (r *Driver) unstarted(set *census.Set) (stuck int, misbuilt *census.Pod) {
	for _, slot := range set.Slots() {
		for _, pod := range slot.Pods {
			switch {
			case !daemonset.Live(pod.Pod) || pod.Up() || slot.Reason != "":
			case r.blocking.misbuilt(pod):
				if slot.Fit == daemonset.Eligible && slot.Up == 0 {
					misbuilt = pod
				}
			case time.Since(pod.Created) > 5*time.Second:
				stuck++
			}
		}
	}
	return stuck, misbuilt
}
