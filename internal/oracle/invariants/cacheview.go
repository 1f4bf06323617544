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

// view is what a controller may have known when it decided on a write. Its three watches lag independently, so
// each stands at a version of its own. On top of them it knows every write that it made itself before this one.
type view struct {
	*record
	// set is the DaemonSet, or nil once it is gone.
	set             *appsv1.DaemonSet
	nodesAt, podsAt history.Version
	// ownBefore is the version below which the subject's own writes are known, if this process made them.
	ownBefore history.Version
	process   int
	// decided is when the subject decided on the write.
	decided interval
}

// syncTime is how long before a status a later write may have been decided on, in the same sync.
const syncTime = time.Second

// floor is the oldest that a view can be.
type floor struct {
	sets, nodes, pods history.Version
	time              time.Time
}

func (f floor) raise(other floor) floor {
	if other.time.After(f.time) {
		f.time = other.time
	}
	return floor{max(f.sets, other.sets), max(f.nodes, other.nodes), max(f.pods, other.pods), f.time}
}

// floorOf gathers what the subject had proved before it began a write: by the spec's barriers, and by the last
// status that it reported for the DaemonSet.
func (r *record) floorOf(w *write) floor {
	var f floor
	for _, b := range r.barriers {
		if r.proves(b, w) {
			f = f.raise(floor{b.Version, b.Version, b.Version, b.Poked})
		}
	}
	for _, earlier := range slices.Backward(r.writes) {
		if earlier.Resource == history.DaemonSets && earlier.owner == w.owner && earlier.process == w.process &&
			earlier.version < w.version && earlier.Answered.Before(w.began) {
			return f.raise(r.provedBy(earlier))
		}
	}
	return f
}

// provedBy finds the oldest views that can explain a status. It goes by the two counters that only the watches
// can tell a controller: how many nodes want a pod, and how many pods are Ready.
func (r *record) provedBy(w *write) floor {
	if f, known := r.floors[w]; known {
		return f
	}
	f := r.floorOf(w)
	if reported := r.sets[w.owner].at(w.version); reported != nil {
		for _, s := range r.sets[w.owner] {
			if s.object.Generation == reported.Status.ObservedGeneration {
				f.sets = max(f.sets, s.version)
				break
			}
		}
		oldest := floor{nodes: w.version, pods: w.version}
		explained := false
		for v := range r.views(w, f) {
			if v.set != nil && (v.nodesAt < oldest.nodes || v.podsAt < oldest.pods) && v.explains(&reported.Status) {
				oldest.nodes, oldest.pods, explained = min(oldest.nodes, v.nodesAt), min(oldest.pods, v.podsAt), true
			}
		}
		if explained { // A status that nothing explains proves nothing.
			f.nodes, f.pods = oldest.nodes, oldest.pods
		}
	}
	f = f.raise(floor{time: w.began.Add(-syncTime)})
	r.floors[w] = f
	return f
}

// explains accepts a count made with or without the subject's own unseen writes.
func (v view) explains(status *appsv1.DaemonSetStatus) bool {
	with := v.tally()
	v.ownBefore = 0
	without := v.tally()
	return (!v.reports(workload.Desired) || with.desired.holds(status.DesiredNumberScheduled)) &&
		span{min(with.ready.low, without.ready.low), max(with.ready.high, without.ready.high)}.holds(status.NumberReady)
}

// views yields every view from the floor up to a write, newest first.
func (r *record) views(w *write, f floor) iter.Seq[view] {
	return func(yield func(view) bool) {
		last := w.version - 1
		nodeStops, podStops := stops(r.nodeChanges, f.nodes, last), stops(r.podChanges[w.owner], f.pods, last)
		for _, set := range r.specsOf(w, f.sets) {
			for _, nodesAt := range nodeStops {
				for _, podsAt := range podStops {
					if !yield(view{r, set, nodesAt, podsAt, w.version, w.process, interval{f.time, w.Answered}}) {
						return
					}
				}
			}
		}
	}
}

// stops lists the versions from first to last at which a watch shows something different, newest first.
func stops(changes []history.Version, first, last history.Version) []history.Version {
	from, _ := slices.BinarySearch(changes, first+1)
	to, _ := slices.BinarySearch(changes, last+1)
	found := append([]history.Version{min(first, last)}, changes[min(from, to):to]...)
	slices.Reverse(found)
	return found
}

// specsOf lists the states of a write's DaemonSet that differ in more than status, newest first. A pod that was
// created shows which template the subject had in view.
func (r *record) specsOf(w *write, first history.Version) []*appsv1.DaemonSet {
	var sets []*appsv1.DaemonSet
	for _, s := range slices.Backward(r.sets[w.owner].between(first, w.version-1)) {
		if s.gone {
			sets = append(sets, nil)
		} else {
			sets = append(sets, s.object)
		}
	}
	sets = slices.CompactFunc(sets, func(a, b *appsv1.DaemonSet) bool {
		return a != nil && b != nil && a.Generation == b.Generation && a.DeletionTimestamp.Equal(b.DeletionTimestamp)
	})
	if matching := slices.DeleteFunc(slices.Clone(sets), w.madeFromAnother); len(matching) > 0 {
		return matching
	}
	return sets
}

// rule judges a write in one view. possible is false if the write can't have come from that view at all.
type rule func(view) (violation *Violation, possible bool)

// inEveryView returns nil if some view justifies the write, and otherwise what is wrong in the newest.
func (r *record) inEveryView(w *write, judge rule) *Violation {
	// Nearly every write is justified by the true state, which needs no floor to be worked out.
	for v := range r.views(w, floor{w.version, w.version, w.version, w.began}) {
		if violation, possible := judge(v); possible && violation == nil && !w.madeFromAnother(v.set) {
			return nil
		}
	}
	var newest *Violation
	for v := range r.views(w, r.floorOf(w)) {
		switch violation, possible := judge(v); {
		case !possible:
		case violation == nil:
			return nil
		case newest == nil:
			newest = violation
		}
	}
	return newest
}

// madeFromAnother reports whether the write created a pod from another template than the DaemonSet's.
func (w *write) madeFromAnother(set *appsv1.DaemonSet) bool {
	return w.pod != nil && w.Effect() == history.Create &&
		(set == nil || daemonset.CurrentTemplate(set) != daemonset.TemplateOf(w.pod.life[0].object))
}

func (v view) see(p *pod) *corev1.Pod {
	version := v.podsAt
	for _, written := range p.written {
		if written.version < v.ownBefore && written.process == v.process {
			version = max(version, written.version)
		}
	}
	return p.life.at(version)
}

func (v view) daemonSet() *appsv1.DaemonSet { return v.set }

func (v view) node(name string) nodeState {
	return v.nodeWith(name, v.podsByNode(func(node string) bool { return node == name })[name])
}

// allNodes yields each node that the history knows.
func (v view) allNodes() iter.Seq2[string, nodeState] {
	return func(yield func(string, nodeState) bool) {
		pods := v.podsByNode(func(string) bool { return true })
		for name := range v.nodes {
			if !yield(name, v.nodeWith(name, pods[name])) {
				return
			}
		}
	}
}

func (v view) nodeWith(name string, pods []podState) nodeState {
	node := v.nodes[name].at(v.nodesAt)
	fit, reason := daemonset.FitOf(&v.set.Spec.Template.Spec, node)
	return nodeState{node != nil, fit, reason, pods}
}

// podsByNode groups the DaemonSet's pods on the nodes that are picked.
func (v view) podsByNode(pick func(node string) bool) map[string][]podState {
	byNode := map[string][]podState{}
	for _, p := range v.podsOf[v.set.UID] {
		object := v.see(p)
		if object == nil || daemonset.OwnerOf(object) != v.set.UID {
			continue
		}
		if node := daemonset.NodeOf(object); pick(node) {
			state := newPodState(object, v.set, p.createdFor != v.set.UID, v.decided, func() readiness { return v.readinessOf(p, object) })
			byNode[node] = append(byNode[node], state)
		}
	}
	return byNode
}

func (r *record) readinessOf(p *pod, object *corev1.Pod) readiness {
	stamp, _ := daemonset.ReadySince(object)
	turned := p.life[slices.IndexFunc(p.life, func(s state[*corev1.Pod]) bool {
		since, ready := daemonset.ReadySince(s.object)
		return ready && since.Equal(stamp)
	})]
	known := readiness{stamp: stamp, seen: turned.seen}
	if node := r.nodes[object.Spec.NodeName].at(turned.version); node != nil {
		plan, _, _ := script.Read[script.Node](node.Annotations) // The fleet reports a script that is wrong.
		known.clock = plan.Clock.Duration
	}
	return known
}

func (v view) usage() (sum usage) {
	for _, node := range v.allNodes() {
		sum = sum.plus(node.usage(), 1)
	}
	return sum
}

func (v view) unavailableNodes() (names []string) {
	for name, node := range v.allNodes() {
		if node.usage().unavailable > 0 {
			names = append(names, name)
		}
	}
	return names
}

func (v view) tally() (t tally) {
	for _, node := range v.allNodes() {
		t.add(node)
	}
	return t
}
