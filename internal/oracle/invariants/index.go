package invariants

import (
	"cmp"
	"net/http"
	"slices"
	"sort"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

// state is an object as one watch event showed it.
type state[T any] struct {
	version history.Version
	seen    time.Time
	object  T
	gone    bool
}

// states is the states of one object, oldest first.
type states[T any] []state[T]

// position returns the index of the state that held at a version, or -1 if the object didn't exist yet.
func (l states[T]) position(version history.Version) int {
	return sort.Search(len(l), func(i int) bool { return l[i].version > version }) - 1
}

// at returns the object as it was at a version, or the zero value if it didn't exist.
func (l states[T]) at(version history.Version) (object T) {
	if i := l.position(version); i >= 0 && !l[i].gone {
		return l[i].object
	}
	return object
}

// between returns the states that held at some version from first to last.
func (l states[T]) between(first, last history.Version) states[T] {
	return l[max(0, l.position(min(first, last))) : l.position(last)+1]
}

// lastSeenBy returns the object in the newest state that a watch had shown by a time, or the zero value.
func (l states[T]) lastSeenBy(at time.Time) (object T) {
	for _, s := range l {
		if !s.seen.After(at) {
			object = s.object
		}
	}
	return object
}

// podHistory is all that a history says about one pod.
type podHistory struct {
	states states[*corev1.Pod]
	// createdFor is the DaemonSet that the subject created the pod for, or "" if someone else created it.
	createdFor types.UID
	// acknowledged is the subject's writes to the pod whose replies it got, in order.
	acknowledged []*write
	// deletedBySpec is when the spec first deleted the pod.
	deletedBySpec time.Time
}

// write is a request of the subject's that the API server applied.
type write struct {
	*history.Request
	began time.Time
	// process counts the restarts of the subject before the write.
	process int
	// version is the resourceVersion of the write's effect. The subject decided on an older state.
	version history.Version
	// owner is the DaemonSet that the write is for.
	owner types.UID
	// pod and node are set for a write to a pod.
	pod  *podHistory
	node string
}

// removesPod reports whether a write to a pod deletes it, or is an update with the same effect.
func (w *write) removesPod() bool {
	if w.Effect() == history.Delete {
		return true
	}
	i := w.pod.states.position(w.version)
	// An update that changes nothing has the version of someone else's change.
	if i < 1 || w.pod.states[i].version != w.version || w.pod.states[i].seen.Before(w.began) {
		return false
	}
	before, after := w.pod.states[i-1].object, w.pod.states[i].object
	return updateRemovesPod(w.Request, before, after, daemonset.OwnerOf(before) == w.owner && daemonset.OwnerOf(after) == "")
}

// usesOtherTemplate reports whether the write created a pod from a template other than that of ds, which may be nil.
func (w *write) usesOtherTemplate(ds *appsv1.DaemonSet) bool {
	return w.pod != nil && w.Effect() == history.Create &&
		(ds == nil || daemonset.CurrentTemplate(ds) != daemonset.TemplateOf(w.pod.states[0].object))
}

// index is a spec's history, arranged for looking up what held at a resourceVersion.
type index struct {
	nodes      map[string]states[*corev1.Node]
	daemonSets map[types.UID]states[*appsv1.DaemonSet]
	pods       map[types.UID]*podHistory
	// metadata has every pod and revision.
	metadata map[types.UID]states[metav1.Object]
	// podsOf lists the pods that a DaemonSet owned at any time.
	podsOf map[types.UID][]*podHistory
	// nodeChanges and podChanges are the versions at which a node, or one of a DaemonSet's pods, changed.
	nodeChanges []history.Version
	podChanges  map[types.UID][]history.Version

	writes   []*write
	barriers []history.Event
	restarts []time.Time
	// throttled is when the subject was first told to try a request again later, or zero.
	throttled time.Time
	// unreported names the status fields that the workload lacks.
	unreported []string
	// statusBounds caches the results of statusBound.
	statusBounds map[*write]lowerBound
}

func newIndex(h *history.History) *index {
	x := &index{
		nodes:        map[string]states[*corev1.Node]{},
		daemonSets:   map[types.UID]states[*appsv1.DaemonSet]{},
		pods:         map[types.UID]*podHistory{},
		metadata:     map[types.UID]states[metav1.Object]{},
		podsOf:       map[types.UID][]*podHistory{},
		podChanges:   map[types.UID][]history.Version{},
		unreported:   h.Unreported,
		statusBounds: map[*write]lowerBound{},
	}
	changes := slices.DeleteFunc(slices.Clone(h.Events), func(e history.Event) bool { return e.Change == nil })
	slices.SortStableFunc(changes, func(a, b history.Event) int {
		return cmp.Compare(history.VersionOf(a.Change.Object()), history.VersionOf(b.Change.Object()))
	})
	for _, event := range changes {
		x.addChange(event.At, event.Change)
	}
	for _, event := range h.Events {
		switch {
		case event.Barrier != nil:
			x.barriers = append(x.barriers, event)
		case event.Request != nil && event.Request.Code == http.StatusTooManyRequests:
			x.throttled = cmp.Or(x.throttled, event.At)
		case event.Stimulus != nil && event.Stimulus.Restarts:
			x.restarts = append(x.restarts, event.At)
		case event.Stimulus != nil:
			if p := x.pods[event.Stimulus.Deletes]; p != nil && p.deletedBySpec.IsZero() {
				p.deletedBySpec = event.At
			}
		}
	}
	x.addWrites(h)
	return x
}

// processAt counts the subject's restarts before a time. A new process knows nothing of what the last one had seen.
func (x *index) processAt(at time.Time) int {
	return len(slices.DeleteFunc(slices.Clone(x.restarts), at.Before))
}

func (x *index) addChange(seen time.Time, change *history.Change) {
	object := change.Object()
	version, uid := history.VersionOf(object), object.GetUID()
	switch {
	case change.Node != nil:
		name := change.Node.Name
		x.nodes[name] = append(x.nodes[name], state[*corev1.Node]{version, seen, change.Node, change.Gone})
		x.nodeChanges = append(x.nodeChanges, version)
		return
	case change.DaemonSet != nil:
		x.daemonSets[uid] = append(x.daemonSets[uid], state[*appsv1.DaemonSet]{version, seen, change.DaemonSet, change.Gone})
		return
	case change.Pod != nil:
		p := cmp.Or(x.pods[uid], &podHistory{})
		x.pods[uid] = p
		p.states = append(p.states, state[*corev1.Pod]{version, seen, change.Pod, change.Gone})
		owners := x.ownersOf(uid, version)
		if owner := x.ownerOf(object); owner != "" && !slices.Contains(owners, owner) {
			x.podsOf[owner] = append(x.podsOf[owner], p)
			owners = append(owners, owner)
		}
		for _, owner := range owners {
			x.podChanges[owner] = append(x.podChanges[owner], version)
		}
	}
	x.metadata[uid] = append(x.metadata[uid], state[metav1.Object]{version, seen, object, change.Gone})
}

// ownerOf returns the UID of what controls a pod or a revision, or "". An owner reference can't reach into another namespace.
func (x *index) ownerOf(object metav1.Object) types.UID {
	owner := daemonset.OwnerOf(object)
	if states := x.daemonSets[owner]; states != nil && states[0].object.Namespace != object.GetNamespace() {
		return ""
	}
	return owner
}

// ownersOf lists the controllers that a pod or revision has had up to a version, the latest last.
func (x *index) ownersOf(uid types.UID, version history.Version) (owners []types.UID) {
	for _, s := range x.metadata[uid].between(0, version) {
		if owner := x.ownerOf(s.object); owner != "" {
			owners = append(slices.DeleteFunc(owners, func(o types.UID) bool { return o == owner }), owner)
		}
	}
	return owners
}

// addWrites indexes the subject's writes. The watch events and the stimuli must have been indexed first.
func (x *index) addWrites(h *history.History) {
	requests := h.Events
	if h.Untapped {
		requests = x.inferRequests(h)
	}
	for _, event := range requests {
		if isFollowedWrite(h, event.Request) {
			x.addWrite(event.At, *event.Request)
		}
	}
	slices.SortStableFunc(x.writes, func(a, b *write) int { return cmp.Compare(a.version, b.version) })
	for _, w := range x.writes {
		if w.pod != nil && !w.Unacknowledged {
			w.pod.acknowledged = append(w.pod.acknowledged, w)
		}
	}
}

func (x *index) addWrite(began time.Time, r history.Request) {
	w := &write{Request: &r, began: began, process: x.processAt(began), version: r.Version}
	switch {
	case r.Resource == history.DaemonSets && r.Subresource == "status":
		w.owner = r.UID
		x.writes = append(x.writes, w)
	case r.Resource == history.Pods && (r.Subresource == "eviction" || r.Subresource == "binding"):
		w.UID = x.podNamed(r.Name, began) // The reply doesn't identify the pod.
		x.addDependentWrite(w)
	case isDependent(r.Resource) && r.Verb == history.DeleteCollection:
		for _, uid := range r.Items {
			r.Verb, r.UID = history.Delete, uid
			x.addWrite(began, r)
		}
	case isDependent(r.Resource):
		x.addDependentWrite(w)
	}
}

// addDependentWrite indexes a write to a pod or a revision, unless no watch event shows its effect.
func (x *index) addDependentWrite(w *write) {
	if len(x.metadata[w.UID]) == 0 {
		return
	}
	w.pod = x.pods[w.UID]
	if w.Subresource == "binding" {
		bound := slices.IndexFunc(w.pod.states, func(s state[*corev1.Pod]) bool { return s.object.Spec.NodeName != "" })
		w.version = w.pod.states[max(0, bound)].version
	}
	if w.Effect() == history.Delete {
		deletion := x.deletionOf(w.UID)
		specWasFirst := w.pod != nil && !w.pod.deletedBySpec.IsZero() && w.pod.deletedBySpec.Before(w.Answered)
		// Deleting what someone else has begun to delete changes nothing that is judged.
		if deletion == nil || deletion.seen.Before(w.began) || specWasFirst {
			return
		}
		w.version = deletion.version
	}
	if owners := x.ownersOf(w.UID, w.version); len(owners) > 0 {
		w.owner = owners[len(owners)-1]
	}
	if w.pod != nil {
		w.node = daemonset.NodeOf(w.pod.states[0].object)
		if w.Effect() == history.Create {
			w.pod.createdFor = w.owner
		}
	}
	x.writes = append(x.writes, w)
}

// deletionOf returns the first state that shows the deletion of a pod or revision, or nil.
func (x *index) deletionOf(uid types.UID) *state[metav1.Object] {
	for i, s := range x.metadata[uid] {
		if s.gone || s.object.GetDeletionTimestamp() != nil {
			return &x.metadata[uid][i]
		}
	}
	return nil
}

// podNamed returns the UID of the pod that had a name at a time, or "".
func (x *index) podNamed(name string, at time.Time) types.UID {
	for uid, p := range x.pods {
		if last := p.states[len(p.states)-1]; last.object.Name == name && (!last.gone || last.seen.After(at)) {
			return uid
		}
	}
	return ""
}
