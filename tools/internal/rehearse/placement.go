package rehearse

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/sim/miniature"
	"github.com/rollcall/rollcall/internal/sim/placement"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/results"
)

// pools returns the replica's nodes, grouped by pool.
func (s *stage) pools() [][]miniature.ReplicaNode {
	return lists.GroupBy(s.replica.Nodes, func(node miniature.ReplicaNode) string { return node.Pool })
}

// newResult returns what is known before the change.
func (s *stage) newResult() *results.Rehearsal {
	r := &results.Rehearsal{FormatVersion: 1, Nodes: len(s.nodes), Notes: s.replica.Notes, Deviations: []results.Deviation{}}
	for _, ds := range s.daemonSets {
		r.DaemonSets = append(r.DaemonSets, results.RehearsedDaemonSet{Name: ds.Name, Namespace: s.replica.Namespaces[ds.Name], Deviations: []string{}})
	}
	r.Pools = lists.Map(s.pools(), s.describePool)
	assume := func(holds bool, format string, args ...any) {
		if holds {
			r.Assumptions = append(r.Assumptions, fmt.Sprintf(format, args...))
		}
	}
	listed, occupied := s.replica.ListedNodes, slices.ContainsFunc(s.replica.Nodes, func(n miniature.ReplicaNode) bool { return len(n.Pods) > 0 })
	assume(listed == 0, "The nodes are plain Linux nodes; --nodes-from gives them your labels, taints and sizes.")
	assume(listed > 0 && (s.Nodes > 0 || listed != r.Nodes), "Your %s were scaled to %d, all of them well.", spelling.Plural(listed, "node"), r.Nodes)
	assume(!occupied, "The nodes were taken to be empty; to fill them, add your pods to --workload.")
	assume(len(s.dead) > 0, "Your list has %s down.", results.DescribeNodes(s.dead))
	displaced := 0
	s.driver.WithCensus(func(c *census.Census) {
		displaced = len(lists.Filter(slices.Collect(maps.Values(c.Pods)), func(p *census.Pod) bool {
			return p.Owner == nil && (!p.Deleted.IsZero() || daemonset.Finished(p.Pod))
		}))
	})
	assume(displaced > 0, "%s of other owners had no room, or made way for a daemon.", spelling.Plural(displaced, "pod"))
	return r
}

func (s *stage) describePool(nodes []miniature.ReplicaNode) results.Pool {
	var allocatable, requested corev1.ResourceList
	for _, node := range nodes {
		allocatable = daemonset.SumResources(allocatable, s.nodes[node.Name].Status.Allocatable)
	}
	s.driver.WithCensus(func(c *census.Census) {
		for _, ds := range s.daemonSets {
			requests := placement.TemplateRequests(ds)
			for _, node := range nodes {
				if slices.ContainsFunc(c.DaemonSets[ds.Name].OnNode(node.Name).Pods, isBoundAndLive) {
					requested = daemonset.SumResources(requested, requests)
				}
			}
		}
	})
	share := func(name corev1.ResourceName) float64 {
		part, whole := requested[name], allocatable[name]
		if whole.IsZero() {
			return 0
		}
		return part.AsApproximateFloat64() / whole.AsApproximateFloat64()
	}
	return results.Pool{
		Name: nodes[0].Pool, Nodes: len(nodes), CPU: share(corev1.ResourceCPU), Memory: share(corev1.ResourceMemory), Pods: share(corev1.ResourcePods),
	}
}

func isBoundAndLive(p *census.Pod) bool { return p.Spec.NodeName != "" && daemonset.Live(p.Pod) }

// describePlacement adds where each DaemonSet is now.
func (s *stage) describePlacement(r *results.Rehearsal) {
	pools := s.pools()
	s.driver.WithCensus(func(c *census.Census) {
		for i := range r.DaemonSets {
			ds := &r.DaemonSets[i]
			on := func(nodes []miniature.ReplicaNode) results.Placement {
				return s.placementOn(c.DaemonSets[ds.Name], nodes)
			}
			ds.Placement, ds.ByPool = on(s.replica.Nodes), lists.Map(pools, on)
		}
	})
}

func (s *stage) placementOn(ds *census.DaemonSetState, nodes []miniature.ReplicaNode) (p results.Placement) {
	for _, node := range nodes {
		if s.nodes[node.Name] == nil {
			continue
		}
		state := ds.OnNode(node.Name)
		p.Desired += state.Desired
		running := slices.ContainsFunc(state.Pods, (*census.Pod).LiveAndReady)
		if running {
			p.Running++
		}
		if reason := whyPending(state); reason != "" {
			p.Pending++
			p.PendingBecause = addToGroup(p.PendingBecause, reason, node.Name)
		} else if state.Desired == 0 && !running {
			p.LeftOutBecause = addToGroup(p.LeftOutBecause, whyLeftOut(&ds.Spec.Template.Spec, s.nodes[node.Name]), node.Name)
		}
	}
	return p
}

func addToGroup(groups []results.NodeGroup, reason, node string) []results.NodeGroup {
	i := slices.IndexFunc(groups, func(g results.NodeGroup) bool { return g.Reason == reason })
	if i < 0 {
		return append(groups, results.NodeGroup{Reason: reason, Nodes: []string{node}})
	}
	groups[i].Nodes = append(groups[i].Nodes, node)
	return groups
}

// whyPending returns the scheduler's reason for not binding the node's pod, or "" if the node has no such pod. A controller may also
// withhold a pod that wouldn't fit.
func whyPending(state *census.NodeState) string {
	for _, pod := range state.Pods {
		if daemonset.Live(pod.Pod) && daemonset.Unschedulable(pod.Pod) {
			return cmp.Or(ownNodesReason(pod.Status.Conditions[0].Message), state.UnschedulableReason, pod.Status.Conditions[0].Message)
		}
	}
	if state.Blocked > 0 && len(state.Pods) == 0 {
		return state.UnschedulableReason
	}
	return ""
}

// countedReason matches one part of "0/3 nodes are available: 1 Insufficient cpu, 2 node(s) didn't match Pod's node affinity/selector."
var countedReason = regexp.MustCompile(`^\d+ (?:node\(s\) )?(.*)`)

// ownNodesReason returns the part of a scheduler's message that is about the node which a daemon pod is pinned to. Only one node fails in that way.
func ownNodesReason(message string) string {
	_, reasons, _ := strings.Cut(message, " nodes are available: ")
	reasons, _, _ = strings.Cut(reasons+" ", ". ")
	var own []string
	for part := range strings.SplitSeq(reasons, ", ") {
		aboutOthers := strings.Contains(strings.ToLower(strings.ReplaceAll(part, " ", "")), "nodeaffinity") || strings.Contains(part, "prefilter") ||
			strings.Contains(part, "taint") || strings.Contains(part, "unschedulable")
		if match := countedReason.FindStringSubmatch(part); match != nil && !aboutOthers {
			own = append(own, match[1])
		}
	}
	return strings.Join(own, ", ")
}

// whyLeftOut names the selector or the taint that keeps a DaemonSet from a node.
func whyLeftOut(spec *corev1.PodSpec, node *corev1.Node) string {
	excludes := func(spec *corev1.PodSpec, node *corev1.Node) bool {
		fit, _ := daemonset.FitOf(spec, node)
		return fit != daemonset.Eligible
	}
	for _, key := range slices.Sorted(maps.Keys(spec.NodeSelector)) {
		if value, has := node.Labels[key]; !has || value != spec.NodeSelector[key] {
			return miniature.OwnTerms(fmt.Sprintf("nodeSelector %s=%s", key, spec.NodeSelector[key]))
		}
	}
	untainted := &corev1.Node{ObjectMeta: node.ObjectMeta}
	if terms := daemonset.RequiredNodeTerms(spec); excludes(&corev1.PodSpec{Affinity: spec.Affinity}, untainted) {
		var unmet []string
		for _, term := range terms {
			if i := slices.IndexFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
				return excludes(&corev1.PodSpec{Affinity: objects.Required(objects.Term(r.Key, r.Operator, r.Values...))}, untainted)
			}); i >= 0 {
				r := term.MatchExpressions[i]
				unmet = lists.AppendUnique(unmet, strings.TrimSpace(fmt.Sprintf("%s %s %s", r.Key, r.Operator, strings.Join(r.Values, ","))))
			}
		}
		return miniature.OwnTerms(strings.TrimSpace("node affinity " + strings.Join(unmet, " or ")))
	}
	for _, taint := range node.Spec.Taints {
		tainted := &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{taint}}}
		if excludes(&corev1.PodSpec{Tolerations: spec.Tolerations, HostNetwork: spec.HostNetwork}, tainted) {
			return "taint " + taint.ToString()
		}
	}
	return "nodeName " + spec.NodeName
}
