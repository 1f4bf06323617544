package invariants

import (
	"container/heap"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/oracle/census"
)

// staleness is what the subject may not have seen of a node, because someone else has changed it since the last barrier.
// A node with any staleness counts against neither budget.
type staleness uint8

const (
	// staleNode marks a node whose eligibility has changed, or on which rollcall has created a pod.
	staleNode staleness = 1 << iota
	// staleAvailability marks a node that has lost an available pod, gained an old one, or become eligible.
	staleAvailability
)

// scanView is a Scanner's view of one DaemonSet. It keeps the budget usage up to date, node by node.
type scanView struct {
	state   *census.DaemonSetState
	scanner *Scanner
	// deletionSeen is true once a barrier has followed the DaemonSet's deletion.
	deletionSeen bool
	// decided bounds when the subject decided on the write that is being judged. It never moves back.
	decided interval
	// usageByNode has the nodes that are eligible or have had a pod, and total is their sum.
	usageByNode map[string]budgetUsage
	total       budgetUsage
	stale       map[string]staleness
	// unreplaced has, by node, the time of each deletion that the subject hasn't followed with a new pod.
	unreplaced map[string]time.Time
	// A node is recounted when its pod may have become available, and again when it surely has.
	maybeAvailableAt, surelyAvailableAt timerHeap
}

func newScanView(s *Scanner, state *census.DaemonSetState) *scanView {
	return &scanView{
		state: state, scanner: s, usageByNode: map[string]budgetUsage{}, stale: map[string]staleness{}, unreplaced: map[string]time.Time{},
	}
}

func (v *scanView) checkCreation(node string, pod *corev1.Pod, decided interval) *Violation {
	v.advance(decided)
	delete(v.unreplaced, node)
	if v.state.Gone && !v.deletionSeen {
		return nil
	}
	return v.unlessExcused(node, checkPodCreation(v, pod))
}

func (v *scanView) checkRemoval(node string, pod *corev1.Pod, decided interval) *Violation {
	v.advance(decided)
	violation := v.unlessExcused(node, checkPodDeletion(v, pod))
	if violation != nil && violation.Guarantee == AvailabilityBudget && v.overlooksDeletions(decided.earliest.Add(maxSyncDuration)) {
		violation.Like = overlookedDeletionsSpec
	}
	return violation
}

// unlessExcused returns the violation, or nil if a stale cache entry for the node can explain it.
func (v *scanView) unlessExcused(node string, violation *Violation) *Violation {
	if violation != nil && v.stale[node]&violation.excusedBy != 0 {
		return nil
	}
	return violation
}

// overlookedDeletionsSpec is the spec in which a sync begins before the subject has seen the previous sync's deletions.
const overlookedDeletionsSpec = "faults/other-deletions-keep-budget"

// overlooksDeletions reports whether one more deletion would be within the budget, were it not for the deletions of
// earlier syncs that the subject hasn't shown to have seen. A sync ends with a status write.
func (v *scanView) overlooksDeletions(lastStatus time.Time) bool {
	unseen := 0
	for node, deleted := range v.unreplaced {
		if deleted.Before(lastStatus) {
			unseen += v.usageByNode[node].unavailable
		}
	}
	return v.total.unavailable+1-unseen <= daemonset.BudgetOf(v.state.DaemonSet, v.total.desired).Unavailable
}

func (v *scanView) daemonSet() *appsv1.DaemonSet {
	if v.state.Gone {
		return nil
	}
	return v.state.DaemonSet
}

func (v *scanView) node(name string) nodeState     { return v.nodeAt(name, v.decided) }
func (v *scanView) usage() (budgetUsage, []string) { return v.total, nil }

func (v *scanView) nodeAt(name string, decided interval) nodeState {
	actual := v.state.OnNode(name)
	n := nodeState{name: name, exists: v.scanner.census.Nodes[name] != nil, fit: actual.Fit}
	if n.fit != daemonset.Eligible {
		_, n.reason = v.state.FitOf(name)
	}
	for _, p := range actual.Pods {
		transition := func() readyTransition { return v.scanner.transitions[p.UID] }
		n.pods = append(n.pods, newPodState(p.Pod, v.state.DaemonSet, v.scanner.createdByHarness[p.Name], decided, transition))
	}
	return n
}

func (v *scanView) recount(node string) {
	usage := v.node(node).usage()
	if v.stale[node]&staleNode != 0 {
		usage.desired = 1
	}
	if v.stale[node] != 0 {
		usage.unavailable, usage.surging = 0, 0
	}
	v.total.add(v.usageByNode[node], -1)
	v.total.add(usage, 1)
	v.usageByNode[node] = usage
}

// updateFit follows a change to a node or to the DaemonSet's spec, and reports whether a counted node's fit has changed.
func (v *scanView) updateFit(node string, before daemonset.Fit) bool {
	actual := v.state.OnNode(node)
	if actual.Fit != before && (before == daemonset.Eligible || len(actual.Pods) > 0) {
		v.stale[node] |= staleNode
	}
	if _, counted := v.usageByNode[node]; !counted && actual.Fit != daemonset.Eligible {
		return false
	}
	for _, p := range actual.Pods { // minReadySeconds may have changed.
		if daemonset.Ready(p.Pod) {
			v.scheduleRecount(node, v.scanner.transitions[p.UID])
		}
	}
	v.recount(node)
	return actual.Fit != before
}

func (v *scanView) markStale(node string, s staleness) {
	v.stale[node] |= s
	v.recount(node)
}

func (v *scanView) clearStale(s staleness) {
	for node := range v.stale {
		v.stale[node] &^= s
		if v.stale[node] == 0 {
			delete(v.stale, node)
		}
		v.recount(node)
	}
}

// caughtUp records that a barrier has proved that the subject has seen every change so far.
func (v *scanView) caughtUp(during interval) {
	v.clearStale(staleNode | staleAvailability)
	v.advance(during)
	v.deletionSeen = v.state.Gone
}

// scheduleRecount has a node recounted when its pod becomes available.
func (v *scanView) scheduleRecount(node string, transition readyTransition) {
	if v.state.Spec.MinReadySeconds > 0 {
		from := transition.availableFrom(v.state.DaemonSet)
		heap.Push(&v.maybeAvailableAt, timer{from.earliest, node})
		heap.Push(&v.surelyAvailableAt, timer{from.latest, node})
	}
}

// advance moves the time of the decision forward, and recounts the nodes whose timers have expired.
func (v *scanView) advance(to interval) {
	v.decided = interval{later(v.decided.earliest, to.earliest), later(v.decided.latest, to.latest)}
	for len(v.maybeAvailableAt) > 0 && !v.maybeAvailableAt[0].at.After(v.decided.latest) {
		v.recount(heap.Pop(&v.maybeAvailableAt).(timer).node)
	}
	for len(v.surelyAvailableAt) > 0 && v.surelyAvailableAt[0].at.Before(v.decided.earliest) {
		v.recount(heap.Pop(&v.surelyAvailableAt).(timer).node)
	}
}

type timer struct {
	at   time.Time
	node string
}

// timerHeap implements heap.Interface, with the earliest timer first.
type timerHeap []timer

func (t timerHeap) Len() int           { return len(t) }
func (t timerHeap) Less(i, j int) bool { return t[i].at.Before(t[j].at) }
func (t timerHeap) Swap(i, j int)      { t[i], t[j] = t[j], t[i] }
func (t *timerHeap) Push(x any)        { *t = append(*t, x.(timer)) }

func (t *timerHeap) Pop() any {
	last := (*t)[len(*t)-1]
	*t = (*t)[:len(*t)-1]
	return last
}
