package census

import (
	"math"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
)

// Set is a DaemonSet, and the truth that its status should tell.
type Set struct {
	*appsv1.DaemonSet
	Counts
	// Reported is when its status last changed, and Changed when that or one of its pods did.
	Reported, Changed time.Time
	Gone              bool

	census *Census
	// slots has the nodes that want a pod, or have had one.
	slots map[string]*Slot
	// gauges counts, for each rule, the nodes by the time until which they meet it.
	gauges []map[time.Time]int
}

// Counts is numbers of nodes.
type Counts struct {
	// Wanted nodes are eligible. Of those, Served ones have a live pod, Updated ones a live one of the current
	// template, Up ones a Ready one, and Done ones a single pod that is all three.
	Wanted, Served, Updated, Up, Done int
	// Old ones have a live pod of another template.
	Old int
	// Kept nodes have a pod and fail only the required affinity, which a controller may or may not act on. Stray
	// ones have a pod and don't want it for another reason, and on Overdue ones it ought to have been deleted.
	Kept, Stray, Overdue int
	// Blocked ones want a pod that can't be scheduled there, and BlockedOld is those of them that are Old too. Queued
	// ones have nothing but a Ready pod of another template.
	Blocked, BlockedOld, Queued int
}

func (c *Counts) add(other Counts, sign int) {
	c.Wanted += sign * other.Wanted
	c.Served += sign * other.Served
	c.Updated += sign * other.Updated
	c.Up += sign * other.Up
	c.Done += sign * other.Done
	c.Old += sign * other.Old
	c.Kept += sign * other.Kept
	c.Stray += sign * other.Stray
	c.Overdue += sign * other.Overdue
	c.Blocked += sign * other.Blocked
	c.BlockedOld += sign * other.BlockedOld
	c.Queued += sign * other.Queued
}

// Slot is one node, for one DaemonSet.
type Slot struct {
	Fit daemonset.Fit
	// Pods are those that aren't gone, and Ever all that were seen, both oldest first.
	Pods, Ever []*Pod
	// Reason is what Block has said of the node.
	Reason string
	// Counts is what the node adds to the set's.
	Counts
	until []time.Time
}

// Rule says until when a node that wants a pod counts for something, if nothing more happens.
type Rule func(*Slot) (until time.Time)

// Never ends.
var Never = time.Unix(1<<40, 0)

// Down is the rule for nodes without an available pod, given the time from which a Ready one is available.
func Down(from func(*Pod) time.Time) Rule {
	return func(slot *Slot) time.Time {
		until := Never
		for _, pod := range slot.Pods {
			if pod.Up() && from(pod).Before(until) {
				until = from(pod)
			}
		}
		return until
	}
}

func newSet(c *Census) *Set {
	set := &Set{census: c, slots: map[string]*Slot{}}
	for range c.rules {
		set.gauges = append(set.gauges, map[time.Time]int{})
	}
	return set
}

// Gauge counts the nodes that meet the census's rule of that index. Timestamps are whole seconds, so few times are kept apart.
func (s *Set) Gauge(rule int, now time.Time) int {
	sum := 0
	for until, nodes := range s.gauges[rule] {
		if until.After(now) {
			sum += nodes
		}
	}
	return sum
}

// On returns a node's slot. One that is made for the call says only how the node fits.
func (s *Set) On(node string) *Slot {
	if slot := s.slots[node]; slot != nil {
		return slot
	}
	fit, _ := s.FitOf(node)
	return &Slot{Fit: fit, until: make([]time.Time, len(s.gauges))}
}

// FitOf judges a node as it is now.
func (s *Set) FitOf(node string) (daemonset.Fit, string) {
	if known := s.census.Nodes[node]; known != nil {
		return daemonset.FitOf(&s.Spec.Template.Spec, known.Node)
	}
	return daemonset.Excluded, "doesn't exist"
}

func (s *Set) refit(node string) {
	fit, _ := s.FitOf(node)
	if fit == daemonset.Eligible || s.slots[node] != nil {
		slot := s.On(node)
		slot.Fit = fit
		s.recount(node, slot)
	}
}

func (s *Set) place(pod *Pod) {
	slot := s.On(pod.Node)
	if !slices.Contains(slot.Pods, pod) {
		slot.Pods, slot.Ever = append(slot.Pods, pod), append(slot.Ever, pod)
	}
	slot.Pods = slices.DeleteFunc(slot.Pods, func(p *Pod) bool { return !p.Gone.IsZero() })
	s.recount(pod.Node, slot)
}

func (s *Set) recount(node string, slot *Slot) {
	s.slots[node] = slot
	s.add(slot.Counts, -1)
	slot.Counts = slot.count(s.census.Nodes[node] != nil)
	s.add(slot.Counts, 1)
	for i, rule := range s.census.rules {
		gauge, before := s.gauges[i], slot.until[i]
		gauge[before]--
		if gauge[before] <= 0 {
			delete(gauge, before)
		}
		slot.until[i] = (time.Time{})
		if slot.Fit == daemonset.Eligible {
			slot.until[i] = rule(slot)
		}
		if !slot.until[i].IsZero() {
			gauge[slot.until[i]]++
		}
	}
}

func (slot *Slot) count(exists bool) (c Counts) {
	some := func(is func(*Pod) bool) int {
		if slices.ContainsFunc(slot.Pods, is) {
			return 1
		}
		return 0
	}
	present, live := some(func(*Pod) bool { return true }), some(func(p *Pod) bool { return daemonset.Live(p.Pod) })
	switch {
	case slot.Fit == daemonset.Eligible:
		c.Wanted, c.Served, c.Up = 1, live, some((*Pod).Up)
		c.Updated = some(func(p *Pod) bool { return daemonset.Live(p.Pod) && p.Current() })
		c.Old = some(func(p *Pod) bool { return daemonset.Live(p.Pod) && !p.Current() })
		c.Done = some(func(p *Pod) bool { return len(slot.Pods) == 1 && p.Up() && p.Current() })
		slot.countBlocked(&c)
	case slot.Fit == daemonset.OutsideAffinity:
		c.Kept = present
	case slot.Fit == daemonset.Excluded && exists:
		c.Stray, c.Overdue = present, live
	default:
		c.Stray = present
	}
	return c
}

// Gap says how far the status is from the truth, in nodes, and is 0 if it is right. It expects each Ready pod to
// count as available, and leaves open what becomes of kept ones. unreported is the fields that the status lacks.
func (s *Set) Gap(unreported []string) int {
	gap, status := 0, &s.Status
	check := func(field workload.Field, got int32, low, high int) {
		if !slices.Contains(unreported, string(field)) {
			gap += max(0, low-int(got), int(got)-high)
		}
	}
	check(workload.Desired, status.DesiredNumberScheduled, s.Wanted, s.Wanted+s.Kept)
	check(workload.Ready, status.NumberReady, s.Up, s.Up+s.Kept)
	check(workload.Available, status.NumberAvailable, s.Up, s.Up+s.Kept)
	check(workload.Updated, status.UpdatedNumberScheduled, s.Done, s.Updated+s.Kept)
	check(workload.Misscheduled, status.NumberMisscheduled, 0, s.Stray+s.Kept)
	check(workload.ObservedGeneration, int32(status.ObservedGeneration), int(s.Generation), math.MaxInt32)
	return gap
}

// Left says how far the DaemonSet is from rest, and is 0 once each node has its pod and the status says so. Every
// step of every pod lowers it.
func (s *Set) Left(unreported []string) int {
	// What the pods lack weighs more than what the status then has to catch up on.
	return 4*(2*s.Wanted-s.Updated-s.Done+s.Old+s.Overdue) + s.Gap(unreported)
}
