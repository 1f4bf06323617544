package rig

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/census"
	"github.com/rollcall/rollcall/internal/daemon"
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
		if w.least, w.gained = left, now; left == 0 {
			close(w.done)
		}
	}
}

// Await returns the time of the event that brought left to 0. It gives up when left has reached no new low for as
// long as patience, so a slow subject is waited for and a busy one that gets nowhere isn't. left must be cheap.
func (r *Rig) Await(ctx context.Context, patience time.Duration, left func(*census.Census) int) (time.Time, error) {
	w := &waiter{left: left, least: math.MaxInt, done: make(chan struct{})}
	r.Look(func(c *census.Census) {
		w.look(c, time.Now())
		r.waiter = w
	})
	defer r.Look(func(*census.Census) { r.waiter = nil })
	for {
		var gained time.Time
		r.Look(func(*census.Census) { gained = w.gained })
		if time.Since(gained) >= patience {
			return time.Now(), ErrStalled
		}
		select {
		case <-w.done:
			return w.gained, nil
		case <-time.After(time.Until(gained.Add(patience))):
		case <-r.broken:
			return time.Now(), r.breakage
		case <-ctx.Done():
			return time.Now(), context.Cause(ctx)
		}
	}
}

// Unsettled is what to Await for every DaemonSet to be at rest.
func (r *Rig) Unsettled(c *census.Census) (left int) {
	for _, set := range c.Sets {
		if !set.Gone {
			left += set.Left(r.history.Unreported)
		}
	}
	return left
}

// Misreported is what to Await for every status to be right.
func (r *Rig) Misreported(c *census.Census) (gap int) {
	for _, set := range c.Sets {
		if !set.Gone {
			gap += set.Gap(r.history.Unreported)
		}
	}
	return gap
}

// Shortfall says why the DaemonSets are not at rest, and whether that is the subject's doing: a pod that is there
// and doesn't start is the cluster's.
func (r *Rig) Shortfall() (why string, subjects bool) {
	r.Look(func(c *census.Census) {
		for _, name := range slices.Sorted(maps.Keys(c.Sets)) {
			switch set := c.Sets[name]; {
			case set.Gone || set.Left(r.history.Unreported) == 0:
				continue
			case stuck(c, set, set.Gap(r.history.Unreported) == 0) > 0:
				why, subjects = fmt.Sprintf("%d pods of %s were not scheduled or started", stuck(c, set, true), name), false
				return
			case set.Done < set.Wanted || set.Overdue > 0:
				why = fmt.Sprintf("%s has its one current pod on %d of %d nodes, and pods on %d that exclude it", name, set.Done, set.Wanted, set.Overdue)
			default:
				why = fmt.Sprintf("%s has %d Ready pods, but its status has %v", name, set.Up, daemon.CountsOf(&set.Status))
			}
			subjects = true
		}
	})
	return why, subjects
}

// stuck counts the pods that have waited long to turn Ready. One without room may be meant to, and counts only if asked.
func stuck(c *census.Census, set *census.Set, withoutRoom bool) (n int) {
	for _, pod := range c.Pods {
		if pod.Set == set && pod.Deleted.IsZero() && daemon.Live(pod.Pod) && !pod.Up() && time.Since(pod.Created) > 5*time.Second && (withoutRoom || !daemon.Unschedulable(pod.Pod)) {
			n++
		}
	}
	return n
}
