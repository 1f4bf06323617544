package invariants

import (
	"container/heap"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/oracle/census"
)

// doubt is what the subject may not have seen of a node, because someone else has changed it since the last barrier.
type doubt uint8

const (
	// unsureOfNode is for a node whose fit has changed, or that got a pod of rollcall's.
	unsureOfNode doubt = 1 << iota
	// unsureOfAvailability is for one that has lost an available pod, gained an old one, or come to want one. It
	// counts against no budget.
	unsureOfAvailability
)

// scannedSet is the outlook of a Scanner on one DaemonSet. It keeps the usage up to date, node by node.
type scannedSet struct {
	*census.Set
	scanner *Scanner
	// knownGone says that a barrier has followed the DaemonSet's deletion.
	knownGone bool
	// decided bounds when the subject decided on the write that is being judged. It only moves on.
	decided interval
	// counted has the nodes that want a pod or have had one, and total is their sum.
	counted map[string]usage
	total   usage
	doubts  map[string]doubt
	// unreplaced has the time of each of the subject's deletions that it hasn't followed with a new pod on that node.
	unreplaced map[string]time.Time
	// The nodes are to be counted again when a pod may have become available, and when it surely has.
	whenMaybe, whenSurely timers
}

func newScannedSet(s *Scanner, set *census.Set) *scannedSet {
	return &scannedSet{Set: set, scanner: s, counted: map[string]usage{}, doubts: map[string]doubt{}, unreplaced: map[string]time.Time{}}
}

// judge is for the creation of a pod, or for its removal if it is known.
func (s *scannedSet) judge(node string, pod *corev1.Pod, known *census.Pod) (v *Violation) {
	switch {
	case s.Gone && !s.knownGone:
		return nil
	case known == nil:
		v = judgeCreate(s, pod)
	default:
		v = judgeDelete(s, known.Pod)
	}
	if v == nil {
		return nil
	}
	budget := v.Guarantee == SurgeBudget || v.Guarantee == AvailabilityBudget
	if budget && s.doubts[node] != 0 || s.doubts[node]&unsureOfNode != 0 && (known != nil || v.Guarantee == EligibleNodesOnly) {
		return nil
	}
	return v
}

// OtherDeletionsSpec stages a sync that begins before the subject has seen the deletions of the one before.
const OtherDeletionsSpec = "faults/other-deletions-keep-budget"

// overlooksDeletions reports whether one more deletion would keep to the budget, but for those of earlier syncs that
// the subject hasn't shown to have seen. A sync ends with a status.
func (s *scannedSet) overlooksDeletions(lastStatus time.Time) bool {
	unseen := 0
	for node, deleted := range s.unreplaced {
		if deleted.Before(lastStatus) {
			unseen += s.counted[node].unavailable
		}
	}
	return s.total.unavailable+1-unseen <= daemonset.BudgetOf(s.DaemonSet, s.total.wanting).Unavailable
}

func (s *scannedSet) daemonSet() *appsv1.DaemonSet {
	if s.Gone {
		return nil
	}
	return s.DaemonSet
}

func (s *scannedSet) node(name string) nodeState { return s.nodeAt(name, s.decided) }

func (s *scannedSet) usage() usage { return s.total }

func (s *scannedSet) unavailableNodes() []string { return nil }

func (s *scannedSet) nodeAt(name string, decided interval) nodeState {
	slot := s.On(name)
	n := nodeState{exists: s.scanner.census.Nodes[name] != nil, fit: slot.Fit}
	if n.fit != daemonset.Eligible {
		_, n.reason = s.FitOf(name)
	}
	for _, p := range slot.Pods {
		turned := func() readiness { return s.scanner.readiness[p.UID] }
		n.pods = append(n.pods, newPodState(p.Pod, s.DaemonSet, s.scanner.planted[p.Name], decided, turned))
	}
	return n
}

func (s *scannedSet) recount(node string) {
	now := s.node(node).usage()
	if s.doubts[node]&unsureOfNode != 0 {
		now.wanting = 1
	}
	if s.doubts[node] != 0 {
		now.unavailable, now.surging = 0, 0
	}
	s.total, s.counted[node] = s.total.plus(s.counted[node], -1).plus(now, 1), now
}

// refit follows a change to the node or to the DaemonSet's spec, and reports whether that has changed the fit.
func (s *scannedSet) refit(node string, was daemonset.Fit) bool {
	slot := s.On(node)
	if slot.Fit != was && (was == daemonset.Eligible || len(slot.Pods) > 0) {
		s.doubts[node] |= unsureOfNode
	}
	if _, counted := s.counted[node]; !counted && slot.Fit != daemonset.Eligible {
		return false
	}
	for _, p := range slot.Pods { // minReadySeconds may have changed.
		if daemonset.Ready(p.Pod) {
			s.expect(node, s.scanner.readiness[p.UID])
		}
	}
	s.recount(node)
	return slot.Fit != was
}

func (s *scannedSet) doubt(node string, d doubt) {
	s.doubts[node] |= d
	s.recount(node)
}

func (s *scannedSet) dispel(d doubt) {
	for node := range s.doubts {
		s.doubts[node] &^= d
		if s.doubts[node] == 0 {
			delete(s.doubts, node)
		}
		s.recount(node)
	}
}

// expect has a node counted again as its pod becomes available.
func (s *scannedSet) expect(node string, turned readiness) {
	if s.Spec.MinReadySeconds > 0 {
		from := turned.availableFrom(s.DaemonSet)
		heap.Push(&s.whenMaybe, timer{from.earliest, node})
		heap.Push(&s.whenSurely, timer{from.latest, node})
	}
}

func (s *scannedSet) advance(to interval) {
	if to.earliest.After(s.decided.earliest) {
		s.decided.earliest = to.earliest
	}
	if to.latest.After(s.decided.latest) {
		s.decided.latest = to.latest
	}
	for len(s.whenMaybe) > 0 && !s.whenMaybe[0].at.After(s.decided.latest) {
		s.recount(heap.Pop(&s.whenMaybe).(timer).node)
	}
	for len(s.whenSurely) > 0 && s.whenSurely[0].at.Before(s.decided.earliest) {
		s.recount(heap.Pop(&s.whenSurely).(timer).node)
	}
}

type timer struct {
	at   time.Time
	node string
}

// timers is a heap, with the earliest first.
type timers []timer

func (t timers) Len() int           { return len(t) }
func (t timers) Less(i, j int) bool { return t[i].at.Before(t[j].at) }
func (t timers) Swap(i, j int)      { t[i], t[j] = t[j], t[i] }
func (t *timers) Push(x any)        { *t = append(*t, x.(timer)) }

func (t *timers) Pop() any {
	last := (*t)[len(*t)-1]
	*t = (*t)[:len(*t)-1]
	return last
}
