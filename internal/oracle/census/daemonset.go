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

// DaemonSetState is a DaemonSet with the true counts of its nodes, which its status should reflect.
type DaemonSetState struct {
	*appsv1.DaemonSet
	Counts
	// StatusChanged is when the status last changed. LastChanged also covers the DaemonSet's pods.
	StatusChanged, LastChanged time.Time
	Gone                       bool

	census *Census
	// nodes has the nodes that are eligible, or have had a pod.
	nodes map[string]*NodeState
	// gauges counts, for each rule, the nodes by the time until which they meet it.
	gauges map[gaugeKey]int
}

type gaugeKey struct {
	rule  int
	until time.Time
}

// Counts is the numbers of nodes in each state. A node can be in several.
type Counts struct {
	Desired int // eligible
	Updated int // eligible, with a live pod of the current template
	Old     int // eligible, with a live pod of another template
	Ready   int // eligible, with a live, Ready pod
	Done    int // eligible, with a single pod, which is live, Ready and current
	Overdue int // excluded, with a live pod that should have been deleted

	Blocked    int // eligible, but the current pod can't be scheduled there
	blockedOld int // both Blocked and Old
	queued     int // eligible, with nothing but a Ready pod of another template

	kept  int // with a pod, and failing only the required affinity, which a controller may or may not act on
	stray int // with a pod, and ineligible for another reason
}

func (c *Counts) add(other Counts, sign int) {
	c.Desired += sign * other.Desired
	c.Updated += sign * other.Updated
	c.Ready += sign * other.Ready
	c.Done += sign * other.Done
	c.Old += sign * other.Old
	c.kept += sign * other.kept
	c.stray += sign * other.stray
	c.Overdue += sign * other.Overdue
	c.Blocked += sign * other.Blocked
	c.blockedOld += sign * other.blockedOld
	c.queued += sign * other.queued
}

// NodeState is the state of one node with respect to one DaemonSet.
type NodeState struct {
	Fit daemonset.Fit
	// Pods leaves out the pods that are gone, and AllPods includes them. Both have the oldest first.
	Pods, AllPods []*Pod
	// UnschedulableReason is why the current pod can't be scheduled on the node, or "".
	UnschedulableReason string
	// Counts is what the node adds to the DaemonSet's counts.
	Counts
	until []time.Time
}

// GaugeRule returns the time until which an eligible node counts towards a gauge, if nothing more happens.
type GaugeRule func(*NodeState) (until time.Time)

// UnavailableRule returns the rule that counts nodes without an available pod. from returns when a Ready pod becomes available.
func UnavailableRule(from func(*Pod) time.Time) GaugeRule {
	return func(n *NodeState) time.Time {
		until := time.Unix(1<<40, 0) // Far enough in the future to mean never.
		for _, pod := range n.Pods {
			if pod.LiveAndReady() && from(pod).Before(until) {
				until = from(pod)
			}
		}
		return until
	}
}

// Gauge counts the nodes that meet the census's rule of the given index. It is cheap because timestamps are whole seconds.
func (s *DaemonSetState) Gauge(rule int, now time.Time) (sum int) {
	for key, nodes := range s.gauges {
		if key.rule == rule && key.until.After(now) {
			sum += nodes
		}
	}
	return sum
}

// OnNode returns the state of a node. For a node that is ineligible and has never had a pod, only Fit is set.
func (s *DaemonSetState) OnNode(node string) *NodeState {
	if n := s.nodes[node]; n != nil {
		return n
	}
	fit, _ := s.FitOf(node)
	return &NodeState{Fit: fit, until: make([]time.Time, len(s.census.rules))}
}

// FitOf applies daemonset.FitOf to the current state of a node.
func (s *DaemonSetState) FitOf(node string) (daemonset.Fit, string) {
	if known := s.census.Nodes[node]; known != nil {
		return daemonset.FitOf(&s.Spec.Template.Spec, known)
	}
	return daemonset.Excluded, "doesn't exist"
}

func (s *DaemonSetState) updateFit(node string) {
	fit, _ := s.FitOf(node)
	if fit == daemonset.Eligible || s.nodes[node] != nil {
		n := s.OnNode(node)
		n.Fit = fit
		s.recount(node, n)
	}
}

func (s *DaemonSetState) updatePod(pod *Pod) {
	n := s.OnNode(pod.Node)
	if !slices.Contains(n.Pods, pod) {
		n.Pods = append(n.Pods, pod)
		n.AllPods = append(n.AllPods, pod)
	}
	n.Pods = slices.DeleteFunc(n.Pods, func(p *Pod) bool { return !p.Gone.IsZero() })
	s.recount(pod.Node, n)
}

func (s *DaemonSetState) recount(node string, n *NodeState) {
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

func (n *NodeState) count(exists bool) (c Counts) {
	oneIfAny := func(is func(*Pod) bool) int {
		if slices.ContainsFunc(n.Pods, is) {
			return 1
		}
		return 0
	}
	present := min(1, len(n.Pods))
	switch {
	case n.Fit == daemonset.Eligible:
		c.Desired = 1
		c.Ready = oneIfAny((*Pod).LiveAndReady)
		c.Updated = oneIfAny(func(p *Pod) bool { return daemonset.Live(p.Pod) && p.Current() })
		c.Old = oneIfAny(func(p *Pod) bool { return daemonset.Live(p.Pod) && !p.Current() })
		c.Done = oneIfAny(func(p *Pod) bool { return len(n.Pods) == 1 && p.LiveAndReady() && p.Current() })
		// A second pod of the current template is the controller's to remove, whether it can be scheduled or not.
		if n.UnschedulableReason != "" && len(n.Pods) == c.Updated+c.Old {
			c.Blocked, c.blockedOld = 1, c.Old
		} else if len(n.Pods) == 1 && c.Old == 1 {
			c.queued = c.Ready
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

// StatusDistance returns how far the status is from the true counts, in nodes, or 0 if it is right. It expects each Ready pod to count as
// available, and lets kept pods count either way. unreported names the status fields that the workload lacks.
func (s *DaemonSetState) StatusDistance(unreported []string) int {
	distance, status := 0, &s.Status
	check := func(field workload.Field, got int32, low, high int) {
		if !field.In(unreported) {
			distance += max(0, low-int(got), int(got)-high)
		}
	}
	check(workload.Desired, status.DesiredNumberScheduled, s.Desired, s.Desired+s.kept)
	check(workload.Ready, status.NumberReady, s.Ready, s.Ready+s.kept)
	check(workload.Available, status.NumberAvailable, s.Ready, s.Ready+s.kept)
	check(workload.Updated, status.UpdatedNumberScheduled, s.Done, s.Updated+s.kept)
	check(workload.Misscheduled, status.NumberMisscheduled, 0, s.stray+s.kept)
	check(workload.ObservedGeneration, int32(status.ObservedGeneration), int(s.Generation), math.MaxInt32)
	return distance
}

// RemainingWork measures the work that the controller has yet to do. Every step of every pod lowers it, and it is 0 once each node has its pod
// and the status says so.
func (s *DaemonSetState) RemainingWork(unreported []string) int {
	// What the pods lack weighs more than what the status then has to catch up on.
	return 4*(2*s.Desired-s.Updated-s.Done+s.Old+s.Overdue) + s.StatusDistance(unreported)
}

// Settled reports whether the controller has done all that it can: either no work remains, or all that remains waits for pods that
// can't be scheduled and the status is right.
func (s *DaemonSetState) Settled(unreported []string) bool {
	if s.Blocked == 0 {
		return s.RemainingWork(unreported) == 0
	}
	settled := s.Done + s.Blocked - s.blockedOld
	budget := daemonset.BudgetOf(s.DaemonSet, s.Desired)
	switch {
	case budget.Surge > 0 && s.blockedOld >= budget.Surge, budget.Unavailable > 0 && s.Blocked >= budget.Unavailable:
		settled += s.blockedOld + s.queued // The blocked nodes have used up the budget.
	case budget.Surge > 0:
		settled += s.blockedOld
	}
	return settled == s.Desired && s.Overdue == 0 && s.StatusDistance(unreported) == 0
}

// SetUnschedulable records why the DaemonSet's current pod can't be scheduled on a node, or with "" that it can. Only the simulation knows this.
// No history has it, so no invariant depends on it.
func (s *DaemonSetState) SetUnschedulable(node, reason string) {
	if n := s.nodes[node]; n != nil && n.UnschedulableReason != reason {
		n.UnschedulableReason = reason
		s.recount(node, n)
	}
}

// NodeStates yields, in no order, the nodes that are eligible or have had a pod.
func (s *DaemonSetState) NodeStates() iter.Seq2[string, *NodeState] { return maps.All(s.nodes) }
