package census

import (
	"iter"
	"maps"
	"math"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
)

// Set is a DaemonSet with the true counts of its nodes, which its status should reflect.
type Set struct {
	*appsv1.DaemonSet
	Counts
	// Reported is when the status last changed. Changed also covers the DaemonSet's pods.
	Reported, Changed time.Time
	Gone              bool

	census *Census
	// nodes has the nodes that are eligible, or have had a pod.
	nodes map[string]*Slot
	// gauges counts, for each rule, the nodes by the time until which they meet it.
	gauges map[gaugeKey]int
}

type gaugeKey struct {
	rule  int
	until time.Time
}

// Counts is the numbers of nodes in each state. A node can be in several.
type Counts struct {
	Wanted  int // eligible
	Updated int // eligible, with a live pod of the current template
	Old     int // eligible, with a live pod of another template
	Up      int // eligible, with a live, Ready pod
	Done    int // eligible, with a single pod, which is live, Ready and current
	Overdue int // excluded, with a live pod that should have been deleted

	Blocked    int // eligible, but the current pod can't be scheduled there
	blockedOld int // both Blocked and Old
	queued     int // eligible, with nothing but a Ready pod of another template

	kept  int // with a pod, and failing only the required affinity, which a controller may or may not act on
	stray int // with a pod, and ineligible for another reason
}

func (c *Counts) add(other Counts, sign int) {
	c.Wanted += sign * other.Wanted
	c.Updated += sign * other.Updated
	c.Up += sign * other.Up
	c.Done += sign * other.Done
	c.Old += sign * other.Old
	c.kept += sign * other.kept
	c.stray += sign * other.stray
	c.Overdue += sign * other.Overdue
	c.Blocked += sign * other.Blocked
	c.blockedOld += sign * other.blockedOld
	c.queued += sign * other.queued
}

// Slot is the state of one node with respect to one DaemonSet.
type Slot struct {
	Fit daemonset.Fit
	// Pods leaves out the pods that are gone, and Ever includes them. Both have the oldest first.
	Pods, Ever []*Pod
	// Reason is why the current pod can't be scheduled on the node, or "".
	Reason string
	// Counts is what the node adds to the DaemonSet's counts.
	Counts
	until []time.Time
}

// Rule returns the time until which an eligible node counts towards a gauge, if nothing more happens.
type Rule func(*Slot) (until time.Time)

// Down returns the rule that counts nodes without an available pod. from returns when a Ready pod becomes available.
func Down(from func(*Pod) time.Time) Rule {
	return func(n *Slot) time.Time {
		until := time.Unix(1<<40, 0) // Far enough in the future to mean never.
		for _, pod := range n.Pods {
			if pod.Up() && from(pod).Before(until) {
				until = from(pod)
			}
		}
		return until
	}
}

// Gauge counts the nodes that meet the census's rule of the given index. It is cheap because timestamps are whole seconds.
func (s *Set) Gauge(rule int, now time.Time) (sum int) {
	for key, nodes := range s.gauges {
		if key.rule == rule && key.until.After(now) {
			sum += nodes
		}
	}
	return sum
}

// On returns the state of a node. For a node that is ineligible and has never had a pod, only Fit is set.
func (s *Set) On(node string) *Slot {
	if n := s.nodes[node]; n != nil {
		return n
	}
	fit, _ := s.FitOf(node)
	return &Slot{Fit: fit, until: make([]time.Time, len(s.census.rules))}
}

// FitOf applies daemonset.FitOf to the current state of a node.
func (s *Set) FitOf(node string) (daemonset.Fit, string) {
	if known := s.census.Nodes[node]; known != nil {
		return daemonset.FitOf(&s.Spec.Template.Spec, known)
	}
	return daemonset.Excluded, "doesn't exist"
}

func (s *Set) updateFit(node string) {
	fit, _ := s.FitOf(node)
	if fit == daemonset.Eligible || s.nodes[node] != nil {
		n := s.On(node)
		n.Fit = fit
		s.recount(node, n)
	}
}

func (s *Set) updatePod(pod *Pod) {
	n := s.On(pod.Node)
	if !slices.Contains(n.Pods, pod) {
		n.Pods = append(n.Pods, pod)
		n.Ever = append(n.Ever, pod)
	}
	n.Pods = slices.DeleteFunc(n.Pods, func(p *Pod) bool { return !p.Gone.IsZero() })
	s.recount(pod.Node, n)
}

func (s *Set) recount(node string, n *Slot) {
	s.nodes[node] = n
	s.add(n.Counts, -1)
	n.Counts = n.count(s.census.Nodes[node] != nil)
	s.add(n.Counts, 1)
	for i, rule := range s.census.rules {
		before := gaugeKey{i, n.until[i]}
		s.gauges[before]--
		if s.gauges[before] <= 0 {
			delete(s.gauges, before)
		}
		n.until[i] = time.Time{}
		if n.Fit == daemonset.Eligible {
			n.until[i] = rule(n)
		}
		if !n.until[i].IsZero() {
			s.gauges[gaugeKey{i, n.until[i]}]++
		}
	}
}

func (n *Slot) count(exists bool) (c Counts) {
	oneIfAny := func(is func(*Pod) bool) int {
		if slices.ContainsFunc(n.Pods, is) {
			return 1
		}
		return 0
	}
	present := min(1, len(n.Pods))
	switch {
	case n.Fit == daemonset.Eligible:
		c.Wanted = 1
		c.Up = oneIfAny((*Pod).Up)
		c.Updated = oneIfAny(func(p *Pod) bool { return daemonset.Live(p.Pod) && p.Current() })
		c.Old = oneIfAny(func(p *Pod) bool { return daemonset.Live(p.Pod) && !p.Current() })
		c.Done = oneIfAny(func(p *Pod) bool { return len(n.Pods) == 1 && p.Up() && p.Current() })
		// A second pod of the current template is the controller's to remove, whether it can be scheduled or not.
		if n.Reason != "" && len(n.Pods) == c.Updated+c.Old {
			c.Blocked, c.blockedOld = 1, c.Old
		} else if len(n.Pods) == 1 && c.Old == 1 {
			c.queued = c.Up
		}
	case n.Fit == daemonset.OutsideAffinity:
		c.kept = present
	case n.Fit == daemonset.Excluded && exists:
		c.stray = present
		c.Overdue = oneIfAny(func(p *Pod) bool { return daemonset.Live(p.Pod) })
	default:
		c.stray = present
	}
	return c
}

// Gap returns how far the status is from the true counts, in nodes, or 0 if it is right. It expects each Ready pod to count as
// available, and lets kept pods count either way. unreported names the status fields that the workload lacks.
func (s *Set) Gap(unreported []string) int {
	distance, status := 0, &s.Status
	check := func(field workload.Field, got int32, low, high int) {
		if !field.In(unreported) {
			distance += max(0, low-int(got), int(got)-high)
		}
	}
	check(workload.Desired, status.DesiredNumberScheduled, s.Wanted, s.Wanted+s.kept)
	check(workload.Ready, status.NumberReady, s.Up, s.Up+s.kept)
	check(workload.Available, status.NumberAvailable, s.Up, s.Up+s.kept)
	check(workload.Updated, status.UpdatedNumberScheduled, s.Done, s.Updated+s.kept)
	check(workload.Misscheduled, status.NumberMisscheduled, 0, s.stray+s.kept)
	check(workload.ObservedGeneration, int32(status.ObservedGeneration), int(s.Generation), math.MaxInt32)
	return distance
}

// Left measures the work that the controller has yet to do. Every step of every pod lowers it, and it is 0 once each node has its pod
// and the status says so.
func (s *Set) Left(unreported []string) int {
	// What the pods lack weighs more than what the status then has to catch up on.
	return 4*(2*s.Wanted-s.Updated-s.Done+s.Old+s.Overdue) + s.Gap(unreported)
}

// Settled reports whether the controller has done all that it can: either no work remains, or all that remains waits for pods that
// can't be scheduled and the status is right.
func (s *Set) Settled(unreported []string) bool {
	if s.Blocked == 0 {
		return s.Left(unreported) == 0
	}
	settled := s.Done + s.Blocked - s.blockedOld
	budget := daemonset.BudgetOf(s.DaemonSet, s.Wanted)
	switch {
	case budget.Surge > 0 && s.blockedOld >= budget.Surge, budget.Unavailable > 0 && s.Blocked >= budget.Unavailable:
		settled += s.blockedOld + s.queued // The blocked nodes have used up the budget.
	case budget.Surge > 0:
		settled += s.blockedOld
	}
	return settled == s.Wanted && s.Overdue == 0 && s.Gap(unreported) == 0
}

// Block records why the DaemonSet's current pod can't be scheduled on a node, or with "" that it can. Only the simulation knows this.
// No history has it, so no invariant depends on it.
func (s *Set) Block(node, reason string) {
	if n := s.nodes[node]; n != nil && n.Reason != reason {
		n.Reason = reason
		s.recount(node, n)
	}
}

// Slots yields, in no order, the nodes that are eligible or have had a pod.
func (s *Set) Slots() iter.Seq2[string, *Slot] { return maps.All(s.nodes) }
