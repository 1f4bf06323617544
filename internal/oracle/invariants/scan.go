package invariants

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

// Scanner judges a condensed history in one pass, at a cost for each event that doesn't grow with the cluster. Its one
// outlook is the true state, less what the subject may not have seen yet: see doubt.
type Scanner struct {
	census  *census.Census
	history *history.History
	// sent is the subject's requests, where the history has them.
	sent sentWrites
	sets map[*census.Set]*scannedSet
	// planted is the names of the pods that rollcall created.
	planted   map[string]bool
	readiness map[types.UID]readiness
}

// NewScanner has yet to be given the history's events.
func NewScanner(h *history.History) *Scanner {
	return &Scanner{census.New(), h, indexWrites(h), map[*census.Set]*scannedSet{}, map[string]bool{}, map[types.UID]readiness{}}
}

func scan(h *history.History) (found []Violation) {
	s := NewScanner(h)
	for _, e := range h.Events {
		for _, v := range s.Step(e) {
			v.At = e.At
			found = append(found, v)
		}
	}
	return found
}

// Step takes the next event, and returns what it breaks.
func (s *Scanner) Step(e history.Event) []Violation {
	var v *Violation
	switch {
	case e.Barrier != nil:
		return s.barrier(e)
	case e.Request != nil:
		v = s.request(e.Request)
	case e.Stimulus != nil:
		s.census.Apply(e)
		s.planted[e.Stimulus.Creates] = true
	case e.Change == nil:
	case e.Change.Node != nil:
		s.nodeChanged(e)
	case e.Change.DaemonSet != nil:
		v = s.setChanged(e)
	case e.Change.Pod != nil:
		v = s.podChanged(e)
	}
	if v == nil {
		return nil
	}
	return []Violation{*v}
}

// request judges the writes to others' pods and revisions that watch events don't show.
func (s *Scanner) request(r *history.Request) *Violation {
	if !r.Applied() || !follows(s.history, r) || r.Resource != history.Pods && r.Resource != history.Revisions {
		return nil
	}
	switch pod := s.census.Pods[r.UID]; {
	case r.Effect() == history.Create && s.history.Scope != nil && s.sent.setOf[r.UID] == "":
		return createdWithoutOwner(r.Resource, r.Name)
	case r.Effect() == history.Update && pod != nil && pod.Labels[census.SetLabel] == "":
		return wroteToOthers(history.Update, history.Pods, pod.Name)
	}
	return nil
}

func (s *Scanner) nodeChanged(e history.Event) {
	name, was := e.Change.Node.Name, map[*scannedSet]daemonset.Fit{}
	for _, set := range s.sets {
		was[set] = set.On(name).Fit
	}
	s.census.Apply(e)
	for set, fit := range was {
		if set.refit(name, fit) {
			set.doubt(name, unsureOfAvailability)
		}
	}
}

func (s *Scanner) setChanged(e history.Event) (v *Violation) {
	ds := e.Change.DaemonSet
	set := s.sets[s.census.Sets[ds.Name]]
	if set != nil && ds.Generation <= set.Generation {
		if ds.ResourceVersion != "" { // Others are what rollcall sent.
			v = generationNeverBack(set.DaemonSet, ds)
		}
		s.census.Apply(e)
		return v
	}
	was := map[string]daemonset.Fit{}
	for name := range s.census.Nodes {
		was[name] = daemonset.Excluded
		if set != nil {
			was[name] = set.On(name).Fit
		}
	}
	s.census.Apply(e)
	if set == nil {
		set = newScannedSet(s, s.census.Sets[ds.Name])
		s.sets[set.Set] = set
	}
	// Benchmarks change a spec only when the subject is at rest, and what the subject does about it comes later.
	set.dispel(unsureOfAvailability)
	set.advance(interval{e.At, e.At})
	for name, fit := range was {
		set.refit(name, fit)
	}
	return nil
}

func (s *Scanner) podChanged(e history.Event) (v *Violation) {
	if owner := s.sent.setOf[e.Change.Pod.UID]; owner != "" && e.Change.Pod.Labels[census.SetLabel] == "" {
		labelled := e.Change.Pod.DeepCopy()
		labelled.Labels = map[string]string{census.SetLabel: owner}
		e.Change = &history.Change{Pod: labelled, Gone: e.Change.Gone}
	}
	pod, known := e.Change.Pod, s.census.Pods[e.Change.Pod.UID]
	set, node := s.sets[s.census.Sets[pod.Labels[census.SetLabel]]], daemonset.NodeOf(pod)
	if known != nil {
		set, node = s.sets[known.Set], known.Node
	}
	request := s.sent.behind(e.Change)
	creates := known == nil && !s.planted[pod.Name]
	removes := known != nil && !known.Struck && known.Deleted.IsZero() && (e.Change.Gone || pod.DeletionTimestamp != nil || s.takesAway(request, known.Pod, pod))
	switch {
	case set == nil && removes && known.Labels[census.SetLabel] == "" && s.census.Nodes[node] != nil:
		v = wroteToOthers(history.Delete, history.Pods, pod.Name)
	case set == nil:
	case creates || removes:
		decided := s.sent.decided(set.Name, request, e.At)
		set.advance(decided)
		v = set.judge(node, pod, known)
		if v != nil && v.Guarantee == AvailabilityBudget && set.overlooksDeletions(decided.earliest.Add(syncTime)) {
			v.Like = OtherDeletionsSpec
		}
		delete(set.unreplaced, node)
		if removes {
			set.unreplaced[node] = cmp.Or(request, &e).At
		}
	case known == nil:
		set.doubt(node, unsureOfNode|unsureOfAvailability)
	case known.Up() && !isUp(e.Change) || !known.Up() && isUp(e.Change) && !known.Current():
		set.doubt(node, unsureOfAvailability)
	}
	s.census.Apply(e)
	if set != nil {
		s.noteReadiness(e, set, node)
		set.recount(node)
	}
	if v != nil {
		v.Node = node
	}
	return v
}

func isUp(c *history.Change) bool { return !c.Gone && daemonset.Live(c.Pod) && daemonset.Ready(c.Pod) }

// takesAway reports whether an update has done to a pod what a deletion does: ended it, or released it.
func (s *Scanner) takesAway(request *history.Event, before, after *corev1.Pod) bool {
	switch {
	case request == nil || request.Request.Effect() != history.Update:
		return false
	case request.Request.Subresource == "status":
		return !daemonset.Finished(before) && daemonset.Finished(after)
	}
	return s.history.Scope != nil && len(request.Request.Owners) == 0
}

func (s *Scanner) noteReadiness(e history.Event, set *scannedSet, node string) {
	uid := e.Change.Pod.UID
	stamp, ready := daemonset.ReadySince(e.Change.Pod)
	if !ready || s.readiness[uid].stamp.Equal(stamp) {
		return
	}
	turned := readiness{stamp: stamp, seen: e.At}
	if known := s.census.Nodes[node]; known != nil {
		turned.clock = known.Clock
	}
	s.readiness[uid] = turned
	set.expect(node, turned)
}

func (s *Scanner) barrier(e history.Event) []Violation {
	switch {
	case e.Barrier.Closing && e.Barrier.Poked.IsZero():
		return s.WrongStatuses(e.At, e.At)
	case e.Barrier.Closing: // It says that the statuses were waited for, which doesn't prove what the subject has seen.
		return s.WrongStatuses(e.Barrier.Poked, e.At)
	}
	for _, set := range s.sets {
		set.dispel(unsureOfNode | unsureOfAvailability)
		set.advance(interval{e.Barrier.Poked, e.At})
		set.knownGone = set.Gone
	}
	return nil
}

// WrongStatuses judges the statuses as they stand, for a subject that has looked at each DaemonSet between two times.
func (s *Scanner) WrongStatuses(from, to time.Time) (found []Violation) {
	for _, name := range slices.Sorted(maps.Keys(s.census.Sets)) {
		set := s.sets[s.census.Sets[name]]
		if set.Gone {
			continue
		}
		var t tally
		for node := range set.counted {
			t.add(set.nodeAt(node, interval{from, to}))
		}
		if v := statusMatchesPods(set.DaemonSet, t, s.history.Unreported); v != nil {
			found = append(found, *v)
		}
	}
	return found
}
