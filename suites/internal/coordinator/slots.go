package coordinator

import (
	"context"
	"slices"
	"sync"

	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// activity is what a running spec is doing, as far as the other specs are concerned.
type activity int

const (
	// active specs run side by side, up to the limit.
	active activity = iota
	// A spec that is awaitingQuiet has set up, and waits for the others to stop changing the cluster.
	awaitingQuiet
	// A spec that is inQuiet has its quiet period, and one that is pastQuiet has ended it. Only specs that share it run beside them.
	inQuiet
	pastQuiet
)

// limits is how many specs may be active in all and on the main copy of the subject, and how many may have a copy of their own.
type limits struct {
	active, shared, copies int
	// spill gives a copy also to a spec that needs none, if the main copy is busy.
	spill bool
}

// slots decides which specs may be active and on which copy of the subject, and lends them the cluster's real nodes.
type slots struct {
	limits limits

	// changed is broadcast at each change of the fields below, which its lock guards.
	changed *sync.Cond
	held    []*slot
	// allStarted is true once no more specs will ask for a slot.
	allStarted bool
	// totalKubelets is how many real nodes there are, and freeKubelets those that no spec holds.
	totalKubelets int
	freeKubelets  []string
}

// slot is one running spec's permission to run.
type slot struct {
	*slots
	phase    harness.Phase
	activity activity
	// ownCopy is true if the spec gets a copy of the subject to itself.
	ownCopy bool
	// kubelets is the real nodes that are lent to the spec.
	kubelets []string
}

func newSlots(limits limits, kubelets []string) *slots {
	return &slots{limits: limits, changed: sync.NewCond(&sync.Mutex{}), totalKubelets: len(kubelets), freeKubelets: slices.Clone(kubelets)}
}

// updateWhen waits until the condition holds, and then calls update. Both run under the lock.
func (ss *slots) updateWhen(ctx context.Context, condition func() bool, update func()) error {
	defer context.AfterFunc(ctx, func() { ss.update(func() {}) })() // An empty update ends the Wait below.
	ss.changed.L.Lock()
	defer ss.changed.L.Unlock()
	for ctx.Err() == nil {
		if condition() {
			update()
			ss.changed.Broadcast()
			return nil
		}
		ss.changed.Wait()
	}
	return context.Cause(ctx)
}

func (ss *slots) update(update func()) {
	_ = ss.updateWhen(context.Background(), func() bool { return true }, update)
}

func (ss *slots) count(a activity) int {
	return len(lists.Filter(ss.held, func(s *slot) bool { return s.activity == a }))
}

func (ss *slots) kubeletsNeeded(p planned) int {
	if p.Phase == harness.Serial {
		return ss.totalKubelets
	}
	return min(p.RealNodes, ss.totalKubelets)
}

// nextToStart returns the index of a queued spec that may start now, or -1. A spec gets all its real nodes at once, so two can't
// hold each other up. Real nodes are scarce, so the spec that takes most of the free ones goes first, and smaller ones fill the gaps.
func (ss *slots) nextToStart(queue []planned) int {
	switch {
	case queue[0].Phase == harness.Serial && len(ss.held) == 0:
		return 0
	case queue[0].Phase == harness.Serial, ss.count(active) >= ss.limits.active:
		return -1
	case slices.ContainsFunc(ss.held, func(s *slot) bool { return s.phase == harness.Serial }):
		return -1
	}
	copies := len(lists.Filter(ss.held, func(s *slot) bool { return s.ownCopy }))
	mayStart := func(p planned) bool {
		if ss.getsCopy(p) {
			return copies < ss.limits.copies
		}
		return !ss.mainCopyIsBusy() && ss.kubeletsNeeded(p) <= len(ss.freeKubelets)
	}
	for kubelets := len(ss.freeKubelets); kubelets >= 0; kubelets-- {
		if i := slices.IndexFunc(queue, func(p planned) bool { return ss.kubeletsNeeded(p) == kubelets && mayStart(p) }); i >= 0 {
			return i
		}
	}
	return -1
}

func (ss *slots) mainCopyIsBusy() bool {
	return len(lists.Filter(ss.held, func(s *slot) bool { return s.activity == active && !s.ownCopy })) >= ss.limits.shared
}

func (ss *slots) getsCopy(p planned) bool {
	return ss.limits.copies > 0 && (needsCopy(p.Spec) || ss.limits.spill && canUseCopy(p.Spec) && ss.mainCopyIsBusy())
}

// acquire waits until one of the queued specs may start, and returns its index and its slot.
func (ss *slots) acquire(ctx context.Context, queue []planned) (index int, s *slot, err error) {
	err = ss.updateWhen(ctx, func() bool { return ss.nextToStart(queue) >= 0 }, func() {
		index = ss.nextToStart(queue)
		n := ss.kubeletsNeeded(queue[index])
		s = &slot{slots: ss, phase: queue[index].Phase, ownCopy: ss.getsCopy(queue[index]), kubelets: slices.Clone(ss.freeKubelets[:n])}
		ss.held = append(ss.held, s)
		ss.freeKubelets = ss.freeKubelets[n:]
	})
	return index, s, err
}

// markAllStarted says that no more specs will start. No quiet period begins before that.
func (ss *slots) markAllStarted() { ss.update(func() { ss.allStarted = true }) }

// beginQuiet lets another spec take this one's place among the active specs, and waits until each has ended or awaits a quiet period too.
func (s *slot) beginQuiet(ctx context.Context) error {
	if s.phase == harness.Serial {
		return nil
	}
	s.update(func() { s.activity = awaitingQuiet })
	if s.ownCopy { // Nothing that the others do reaches it.
		return nil
	}
	mayBegin := func() bool { return s.activity == inQuiet || s.allStarted && s.count(awaitingQuiet) == len(s.held) }
	return s.updateWhen(ctx, mayBegin, func() {
		for _, other := range s.held {
			shares := other == s || s.phase == harness.SharedQuiet && other.phase == harness.SharedQuiet
			if other.activity == awaitingQuiet && shares {
				other.activity = inQuiet
			}
		}
	})
}

// endQuiet waits until every spec that shares the quiet period has ended it.
func (s *slot) endQuiet(ctx context.Context) error {
	s.update(func() { s.activity = pastQuiet })
	return s.updateWhen(ctx, func() bool { return s.count(inQuiet) == 0 }, func() {})
}

func (s *slot) release() {
	s.update(func() {
		s.held = slices.DeleteFunc(s.held, func(other *slot) bool { return other == s })
		s.freeKubelets = append(s.freeKubelets, s.kubelets...)
	})
}
