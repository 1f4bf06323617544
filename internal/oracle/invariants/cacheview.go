package invariants

import (
	"iter"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

// cacheView is a state that a controller's caches may have been in when it decided on a write. Its three watches lag
// independently, so each stands at a version of its own. On top of them, the controller knows its own earlier writes.
type cacheView struct {
	*index
	// ds is nil once the DaemonSet is gone.
	ds              *appsv1.DaemonSet
	nodesAt, podsAt history.Version
	// ownWritesBefore is the version below which the subject knows the writes that this process has made.
	ownWritesBefore history.Version
	process         int
	// decided bounds when the subject decided on the write.
	decided interval
}

// maxSyncDuration is how long before a status write a later write of the same sync may have been decided on.
const maxSyncDuration = time.Second

// lowerBound is the oldest versions that a cacheView can stand at, and the earliest time of the decision.
type lowerBound struct {
	daemonSets, nodes, pods history.Version
	time                    time.Time
}

func boundAt(v history.Version, at time.Time) lowerBound { return lowerBound{v, v, v, at} }

func (b lowerBound) max(other lowerBound) lowerBound {
	return lowerBound{max(b.daemonSets, other.daemonSets), max(b.nodes, other.nodes), max(b.pods, other.pods), later(b.time, other.time)}
}

// barrierBound returns what the spec's barriers prove that the subject's process had seen before it began a write.
func (x *index) barrierBound(w *write) (bound lowerBound) {
	for _, e := range x.barriers {
		// A barrier can't resync a deleted DaemonSet, so it doesn't wait for a sync of one that is sleeping before a retry.
		maySleep := !x.throttled.IsZero() && x.throttled.Before(e.At) && !slices.Contains(e.Barrier.DaemonSets, w.owner)
		if e.At.Before(w.began) && x.processAt(e.At) == w.process && !maySleep {
			bound = bound.max(boundAt(e.Barrier.Version, e.Barrier.ResyncForced))
		}
	}
	return bound
}

// lowerBoundOf returns what the barriers and the DaemonSet's last status prove that the subject had seen before a write.
func (x *index) lowerBoundOf(w *write) lowerBound {
	for _, earlier := range slices.Backward(x.writes) {
		if earlier.Resource == history.DaemonSets && earlier.owner == w.owner && earlier.process == w.process &&
			earlier.version < w.version && earlier.Answered.Before(w.began) {
			return x.barrierBound(w).max(x.statusBound(earlier))
		}
	}
	return x.barrierBound(w)
}

// statusBound returns the oldest views that can explain a status write. It goes by observedGeneration, and by the two
// counters that a controller can learn only from its watches: desiredNumberScheduled and numberReady.
func (x *index) statusBound(w *write) lowerBound {
	if bound, cached := x.statusBounds[w]; cached {
		return bound
	}
	bound := x.lowerBoundOf(w)
	if reported := x.daemonSets[w.owner].at(w.version); reported != nil {
		observed := reported.Status.ObservedGeneration
		isObserved := func(s state[*appsv1.DaemonSet]) bool { return s.object.Generation == observed }
		if i := slices.IndexFunc(x.daemonSets[w.owner], isObserved); i >= 0 {
			bound.daemonSets = max(bound.daemonSets, x.daemonSets[w.owner][i].version)
		}
		nodes, pods := w.version, w.version
		for v := range x.views(w, bound) {
			if v.ds != nil && (v.nodesAt < nodes || v.podsAt < pods) && v.explains(&reported.Status) {
				nodes, pods = min(nodes, v.nodesAt), min(pods, v.podsAt)
			}
		}
		if nodes < w.version || pods < w.version { // A status that no view explains proves nothing.
			bound.nodes, bound.pods = nodes, pods
		}
	}
	bound.time = later(bound.time, w.began.Add(-maxSyncDuration))
	x.statusBounds[w] = bound
	return bound
}

// explains reports whether the view can yield a status, with or without the subject's own writes that its watches hadn't shown yet.
func (v cacheView) explains(status *appsv1.DaemonSetStatus) bool {
	with := v.expectedStatus()
	v.ownWritesBefore = 0
	without := v.expectedStatus()
	ready := countRange{min(with.ready.low, without.ready.low), max(with.ready.high, without.ready.high)}
	return ready.contains(status.NumberReady) && (workload.Desired.In(v.unreported) || with.desired.contains(status.DesiredNumberScheduled))
}

// views yields every view from a lower bound up to a write, newest first.
func (x *index) views(w *write, bound lowerBound) iter.Seq[cacheView] {
	return func(yield func(cacheView) bool) {
		nodeVersions := watchPositions(x.nodeChanges, bound.nodes, w.version-1)
		podVersions := watchPositions(x.podChanges[w.owner], bound.pods, w.version-1)
		for _, ds := range x.possibleDaemonSets(w, bound.daemonSets) {
			for _, nodesAt := range nodeVersions {
				for _, podsAt := range podVersions {
					if !yield(cacheView{x, ds, nodesAt, podsAt, w.version, w.process, interval{bound.time, w.Answered}}) {
						return
					}
				}
			}
		}
	}
}

// watchPositions lists the versions from first to last at which a watch shows something different, newest first.
func watchPositions(changes []history.Version, first, last history.Version) []history.Version {
	from, _ := slices.BinarySearch(changes, first+1)
	to, _ := slices.BinarySearch(changes, last+1)
	found := append([]history.Version{min(first, last)}, changes[min(from, to):to]...)
	slices.Reverse(found)
	return found
}

// possibleDaemonSets lists the states of a write's DaemonSet that differ in more than their status, newest first. A
// pod's creation narrows the list, since the pod shows which template the subject had in its cache.
func (x *index) possibleDaemonSets(w *write, first history.Version) (all []*appsv1.DaemonSet) {
	for _, s := range slices.Backward(x.daemonSets[w.owner].between(first, w.version-1)) {
		if s.gone {
			s.object = nil
		}
		all = append(all, s.object)
	}
	all = slices.CompactFunc(all, func(a, b *appsv1.DaemonSet) bool {
		return a != nil && b != nil && a.Generation == b.Generation && a.DeletionTimestamp.Equal(b.DeletionTimestamp)
	})
	if matching := slices.DeleteFunc(slices.Clone(all), w.usesOtherTemplate); len(matching) > 0 {
		return matching
	}
	return all
}

// cached returns a pod as the view has it, or nil.
func (v cacheView) cached(p *podHistory) *corev1.Pod {
	version := v.podsAt
	for _, w := range p.acknowledged {
		if w.version < v.ownWritesBefore && w.process == v.process {
			version = max(version, w.version)
		}
	}
	return p.states.at(version)
}

func (v cacheView) daemonSet() *appsv1.DaemonSet { return v.ds }

func (v cacheView) node(name string) nodeState {
	return v.nodeWith(name, v.podsByNode(func(node string) bool { return node == name })[name])
}

// allNodes yields each node that occurs in the history.
func (v cacheView) allNodes(yield func(nodeState) bool) {
	pods := v.podsByNode(func(string) bool { return true })
	for name := range v.nodes {
		if !yield(v.nodeWith(name, pods[name])) {
			return
		}
	}
}

func (v cacheView) nodeWith(name string, pods []podState) nodeState {
	node := v.nodes[name].at(v.nodesAt)
	fit, reason := daemonset.FitOf(&v.ds.Spec.Template.Spec, node)
	return nodeState{name, node != nil, fit, reason, pods}
}

// podsByNode returns the DaemonSet's pods on each node for which include is true.
func (v cacheView) podsByNode(include func(node string) bool) map[string][]podState {
	byNode := map[string][]podState{}
	for _, p := range v.podsOf[v.ds.UID] {
		pod := v.cached(p)
		if pod == nil || daemonset.OwnerOf(pod) != v.ds.UID {
			continue
		}
		if node := daemonset.NodeOf(pod); include(node) {
			transition := func() readyTransition { return v.readyTransitionOf(p, pod) }
			byNode[node] = append(byNode[node], newPodState(pod, v.ds, p.createdFor != v.ds.UID, v.decided, transition))
		}
	}
	return byNode
}

func (x *index) readyTransitionOf(p *podHistory, pod *corev1.Pod) readyTransition {
	timestamp, _ := daemonset.ReadySince(pod)
	first := p.states[slices.IndexFunc(p.states, func(s state[*corev1.Pod]) bool {
		since, ready := daemonset.ReadySince(s.object)
		return ready && since.Equal(timestamp)
	})]
	return readyTransition{timestamp, first.seen, script.ClockOffset(x.nodes[pod.Spec.NodeName].at(first.version))}
}

func (v cacheView) usage() (sum budgetUsage, unavailableNodes []string) {
	for node := range v.allNodes {
		usage := node.usage()
		sum.add(usage, 1)
		if usage.unavailable > 0 {
			unavailableNodes = append(unavailableNodes, node.name)
		}
	}
	return sum, unavailableNodes
}

func (v cacheView) expectedStatus() (expected expectedStatus) {
	for node := range v.allNodes {
		expected.add(node)
	}
	return expected
}
