package census

import (
	"iter"
	"maps"

	"github.com/rollcall/rollcall/internal/daemonset"
)

// Block notes why the DaemonSet's current pod can't be scheduled on a node, or with "" that it can. That is the
// simulation's knowledge. No history has it, so no invariant depends on it.
func (s *Set) Block(node, reason string) {
	if slot := s.slots[node]; slot != nil && slot.Reason != reason {
		slot.Reason = reason
		s.recount(node, slot)
	}
}

// Slots yields, in no order, the nodes that want a pod or have had one.
func (s *Set) Slots() iter.Seq2[string, *Slot] { return maps.All(s.slots) }

// countBlocked completes the counts of an eligible node.
func (slot *Slot) countBlocked(c *Counts) {
	// A second pod of the current template is the controller's to remove, whether it can be scheduled or not.
	if slot.Reason != "" && len(slot.Pods) == c.Updated+c.Old {
		c.Blocked, c.BlockedOld = 1, c.Old
	} else if len(slot.Pods) == 1 && c.Old == 1 {
		c.Queued = c.Up
	}
}

// Settled reports whether the controller has done all that it can. That is so if Left is 0, and also if all that
// is left waits for pods that can't be scheduled, and the status says so.
func (s *Set) Settled(unreported []string) bool {
	if s.Blocked == 0 {
		return s.Left(unreported) == 0
	}
	resting := s.Done + s.Blocked - s.BlockedOld
	budget := daemonset.BudgetOf(s.DaemonSet, s.Wanted)
	switch {
	case budget.Surge > 0 && s.BlockedOld >= budget.Surge, budget.Unavailable > 0 && s.Blocked >= budget.Unavailable:
		resting += s.BlockedOld + s.Queued // The blocked nodes have used up the budget.
	case budget.Surge > 0:
		resting += s.BlockedOld
	}
	return resting == s.Wanted && s.Overdue == 0 && s.Gap(unreported) == 0
}
