package invariants

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

// Scanner checks a condensed history in one pass, at a cost per event that doesn't grow with the cluster. It judges by
// the true state, and makes allowance for the changes that the subject may not have seen yet: see staleness.
type Scanner struct {
	census   *census.Census
	history  *history.History
	requests requestIndex
	views    map[*census.DaemonSetState]*scanView
	// createdByHarness has the names of the pods that rollcall created.
	createdByHarness map[string]bool
	transitions      map[types.UID]readyTransition
}

// NewScanner returns a Scanner for a history. The caller then feeds it the history's events, in order.
func NewScanner(h *history.History) *Scanner {
	return &Scanner{census.New(), h, indexRequests(h), map[*census.DaemonSetState]*scanView{}, map[string]bool{}, map[types.UID]readyTransition{}}
}

func scan(h *history.History) (found []Violation) {
	s := NewScanner(h)
	for _, e := range h.Events {
		found = append(found, s.Apply(e)...)
	}
	return found
}

// Apply applies the next event, and returns the violations that the event shows.
func (s *Scanner) Apply(e history.Event) []Violation {
	switch {
	case e.Barrier != nil && e.Barrier.Closing:
		// A closing barrier says that the statuses were waited for, which doesn't prove what the subject has seen.
		if e.Barrier.ResyncForced.IsZero() {
			return s.CheckStatuses(e.At, e.At)
		}
		return s.CheckStatuses(e.Barrier.ResyncForced, e.At)
	case e.Barrier != nil:
		for _, v := range s.views {
			v.caughtUp(interval{e.Barrier.ResyncForced, e.At})
		}
	case e.Request != nil:
		return appendViolation(nil, s.checkRequest(e.Request), e.At, "")
	case e.Stimulus != nil:
		s.census.Apply(e)
		s.createdByHarness[e.Stimulus.Creates] = true
	case e.Change == nil:
	case e.Change.Node != nil:
		s.nodeChanged(e)
	case e.Change.DaemonSet != nil:
		return appendViolation(nil, s.daemonSetChanged(e), e.At, "")
	case e.Change.Pod != nil:
		return s.podChanged(e)
	}
	return nil
}

// checkRequest judges the writes to foreign pods and revisions that watch events don't show.
func (s *Scanner) checkRequest(r *history.Request) *Violation {
	if !isFollowedWrite(s.history, r) || !isDependent(r.Resource) {
		return nil
	}
	switch pod := s.census.Pods[r.UID]; {
	case r.Effect() == history.Create:
		owned := s.history.Scope == nil || s.requests.daemonSetOf[r.UID] != ""
		return firstViolation(dependentWrite{history.Create, r.Resource, r.Name, owned})
	case r.Resource == history.Pods && strings.HasPrefix(r.Name, objects.CrowdPrefix):
		return firstViolation(dependentWrite{r.Effect(), history.Pods, r.Name, false})
	case r.Effect() == history.Update && pod != nil:
		return firstViolation(dependentWrite{history.Update, history.Pods, pod.Name, pod.Labels[census.DaemonSetLabel] != ""})
	}
	return nil
}

func (s *Scanner) nodeChanged(e history.Event) {
	name := e.Change.Node.Name
	before := map[*scanView]daemonset.Fit{}
	for _, v := range s.views {
		before[v] = v.state.OnNode(name).Fit
	}
	s.census.Apply(e)
	for v, fit := range before {
		changed := v.updateFit(name, fit)
		if changed {
			v.markStale(name, staleAvailability)
		}
	}
}

func (s *Scanner) daemonSetChanged(e history.Event) (violation *Violation) {
	ds := e.Change.DaemonSet
	v := s.views[s.census.DaemonSets[ds.Name]]
	if v != nil && ds.Generation <= v.state.Generation {
		if ds.ResourceVersion != "" { // An object without a version is one that rollcall sent.
			violation = firstViolation(statusChange{v.state.DaemonSet, ds})
		}
		s.census.Apply(e)
		return violation
	}
	before := map[string]daemonset.Fit{}
	for name := range s.census.Nodes {
		before[name] = daemonset.Excluded
		if v != nil {
			before[name] = v.state.OnNode(name).Fit
		}
	}
	s.census.Apply(e)
	if v == nil {
		v = newScanView(s, s.census.DaemonSets[ds.Name])
		s.views[v.state] = v
	}
	// Benchmarks change a spec only while the subject is idle, and the subject reacts to the change later.
	v.clearStale(staleAvailability)
	v.advance(interval{e.At, e.At})
	for name, fit := range before {
		v.updateFit(name, fit)
	}
	return nil
}

func (s *Scanner) podChanged(e history.Event) []Violation {
	e.Change = s.withDaemonSetLabel(e.Change)
	pod, before := e.Change.Pod, s.census.Pods[e.Change.Pod.UID]
	v, node := s.views[s.census.DaemonSets[pod.Labels[census.DaemonSetLabel]]], daemonset.NodeOf(pod)
	if before != nil {
		v, node = s.views[before.Owner], before.Node
	}
	request := s.requests.causeOf(e.Change)
	created := before == nil && !s.createdByHarness[pod.Name]
	removed := before != nil && s.removedBySubject(before, e.Change, request)
	var violation *Violation
	switch {
	case v == nil && removed && s.census.Nodes[node] != nil:
		violation = firstViolation(dependentWrite{history.Delete, history.Pods, pod.Name, before.Labels[census.DaemonSetLabel] != ""})
	case v == nil:
	case created:
		violation = v.checkCreation(node, pod, s.requests.decisionTime(v.state.Name, request, e.At))
	case removed:
		violation = v.checkRemoval(node, before.Pod, s.requests.decisionTime(v.state.Name, request, e.At))
		v.unreplaced[node] = cmp.Or(request, &e).At
	case before == nil:
		v.markStale(node, staleNode|staleAvailability)
	case shrinksBudget(before, e.Change):
		v.markStale(node, staleAvailability)
	}
	s.census.Apply(e)
	if v != nil {
		s.trackReadiness(e, v, node)
		v.recount(node)
	}
	return appendViolation(nil, violation, e.At, node)
}

// withDaemonSetLabel labels a pod that belongs to a DaemonSet, but that the subject created without the template's labels.
func (s *Scanner) withDaemonSetLabel(c *history.Change) *history.Change {
	owner := s.requests.daemonSetOf[c.Pod.UID]
	if owner == "" || c.Pod.Labels[census.DaemonSetLabel] != "" {
		return c
	}
	labelled := c.Pod.DeepCopy()
	labelled.Labels = map[string]string{census.DaemonSetLabel: owner}
	return &history.Change{Pod: labelled, Gone: c.Gone}
}

// removedBySubject reports whether a change shows that the subject deleted a pod, or updated it to the same effect.
func (s *Scanner) removedBySubject(before *census.Pod, c *history.Change, request *history.Event) bool {
	switch {
	case before.RemovedByHarness || !before.Deleted.IsZero():
		return false
	case c.Deleted():
		return true
	}
	return request != nil && request.Request.Effect() == history.Update &&
		updateRemovesPod(request.Request, before.Pod, c.Pod, s.history.Scope != nil && len(request.Request.Owners) == 0)
}

// shrinksBudget reports whether a change can make a write wrong that was right before: a Ready pod is lost, or an old
// pod turns Ready, so that replacing it now counts against the budgets.
func shrinksBudget(before *census.Pod, c *history.Change) bool {
	ready := !c.Gone && daemonset.Live(c.Pod) && daemonset.Ready(c.Pod)
	return before.LiveAndReady() && !ready || !before.LiveAndReady() && ready && !before.Current()
}

func (s *Scanner) trackReadiness(e history.Event, v *scanView, node string) {
	uid := e.Change.Pod.UID
	timestamp, ready := daemonset.ReadySince(e.Change.Pod)
	if ready && !s.transitions[uid].timestamp.Equal(timestamp) {
		s.transitions[uid] = readyTransition{timestamp, e.At, s.census.ClockOffsets[node]}
		v.scheduleRecount(node, s.transitions[uid])
	}
}

// CheckStatuses checks the current statuses, assuming that the subject synced each DaemonSet between from and to.
func (s *Scanner) CheckStatuses(from, to time.Time) (found []Violation) {
	for _, name := range slices.Sorted(maps.Keys(s.census.DaemonSets)) {
		v := s.views[s.census.DaemonSets[name]]
		if v.state.Gone {
			continue
		}
		var expected expectedStatus
		for node := range v.usageByNode {
			expected.add(v.nodeAt(node, interval{from, to}))
		}
		found = appendViolation(found, firstViolation(finalStatus{v.state.DaemonSet, expected, s.history.Unreported}), to, "")
	}
	return found
}
