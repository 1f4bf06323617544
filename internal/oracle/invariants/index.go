package invariants

import (
	"cmp"
	"slices"
	"sort"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

// state is an object as of one change.
type state[T any] struct {
	version history.Version
	seen    time.Time
	object  T
	gone    bool
}

// life is the states of one object, oldest first.
type life[T any] []state[T]

// index is the position of the state that held at a version, or -1 before the first.
func (l life[T]) index(version history.Version) int {
	return sort.Search(len(l), func(i int) bool { return l[i].version > version }) - 1
}

// at returns the object as it was at a version, or the zero value if it didn't exist.
func (l life[T]) at(version history.Version) (object T) {
	if i := l.index(version); i >= 0 && !l[i].gone {
		return l[i].object
	}
	return object
}

// between returns the states that held at some version from first to last.
func (l life[T]) between(first, last history.Version) life[T] {
	return l[max(0, l.index(min(first, last))) : l.index(last)+1]
}

// pod is one pod through the history.
type pod struct {
	life life[*corev1.Pod]
	// createdFor is the DaemonSet that the subject made the pod for, or "" if someone else made it.
	createdFor types.UID
	// written is the subject's own writes to it that were acknowledged, in order.
	written []*write
	// deletedBySpec is when the spec first deleted it.
	deletedBySpec time.Time
}

// write is an applied request of the subject's, with its effect.
type write struct {
	*history.Request
	began time.Time
	// process counts the restarts of the subject before it.
	process int
	// version is that of the effect. The subject decided on something older.
	version history.Version
	// owner is the DaemonSet that the write is for.
	owner types.UID
	pod   *pod
	node  string
}

// takesPodAway reports whether an update has done to a pod what a deletion does: ended it, or released it.
func (w *write) takesPodAway() bool {
	i := w.pod.life.index(w.version)
	// An update that changes nothing has the version of someone else's change.
	if i < 1 || w.pod.life[i].version != w.version || w.pod.life[i].seen.Before(w.began) {
		return false
	}
	before, after := w.pod.life[i-1].object, w.pod.life[i].object
	if w.Subresource == "status" {
		return !daemonset.Finished(before) && daemonset.Finished(after)
	}
	return daemonset.OwnerOf(before) == w.owner && daemonset.OwnerOf(after) == ""
}

type barrier struct {
	*history.Barrier
	done time.Time
}

// record is a history arranged for asking what held at a version.
type record struct {
	nodes map[string]life[*corev1.Node]
	sets  map[types.UID]life[*appsv1.DaemonSet]
	pods  map[types.UID]*pod
	// metas has the metadata of every pod and revision.
	metas map[types.UID]life[metav1.Object]
	// podsOf lists the pods that a DaemonSet owned at any time.
	podsOf map[types.UID][]*pod
	// nodeChanges and podChanges are the versions at which a view of that watch can stand.
	nodeChanges []history.Version
	podChanges  map[types.UID][]history.Version

	writes   []*write
	barriers []barrier
	restarts []time.Time
	// unreported is the fields that the status lacks.
	unreported []string
	// floors holds what each status write proves, once it has been worked out.
	floors map[*write]floor
}

func newRecord(h *history.History) *record {
	r := &record{
		nodes:      map[string]life[*corev1.Node]{},
		sets:       map[types.UID]life[*appsv1.DaemonSet]{},
		pods:       map[types.UID]*pod{},
		metas:      map[types.UID]life[metav1.Object]{},
		podsOf:     map[types.UID][]*pod{},
		podChanges: map[types.UID][]history.Version{},
		unreported: h.Unreported,
		floors:     map[*write]floor{},
	}
	changes := slices.DeleteFunc(slices.Clone(h.Events), func(e history.Event) bool { return e.Change == nil })
	slices.SortStableFunc(changes, func(a, b history.Event) int {
		return cmp.Compare(history.VersionOf(a.Change.Object()), history.VersionOf(b.Change.Object()))
	})
	for _, event := range changes {
		r.addChange(event.At, event.Change)
	}
	for _, event := range h.Events {
		switch {
		case event.Barrier != nil:
			r.barriers = append(r.barriers, barrier{event.Barrier, event.At})
		case event.Stimulus != nil && event.Stimulus.Restarts:
			r.restarts = append(r.restarts, event.At)
		case event.Stimulus != nil:
			if p := r.pods[event.Stimulus.Deletes]; p != nil && p.deletedBySpec.IsZero() {
				p.deletedBySpec = event.At
			}
		}
	}
	requests := h.Events
	if h.Untapped {
		requests = r.inferRequests(h)
	}
	for _, event := range requests {
		if event.Request != nil && event.Request.Applied() && follows(h, event.Request) {
			r.addWrite(event.At, event.Request)
		}
	}
	slices.SortStableFunc(r.writes, func(a, b *write) int { return cmp.Compare(a.version, b.version) })
	for _, w := range r.writes {
		if w.pod != nil && !w.Unacknowledged {
			w.pod.written = append(w.pod.written, w)
		}
	}
	return r
}

// processAt counts the restarts before a time. A new process knows nothing of what the last one had seen.
func (r *record) processAt(at time.Time) int {
	return len(slices.DeleteFunc(slices.Clone(r.restarts), at.Before))
}

// proves reports whether a barrier bounds the view behind a write.
func (r *record) proves(b barrier, w *write) bool {
	return b.done.Before(w.began) && r.processAt(b.done) == w.process
}

func (r *record) reports(field workload.Field) bool {
	return !slices.Contains(r.unreported, string(field))
}

func (r *record) addChange(seen time.Time, change *history.Change) {
	object := change.Object()
	version, uid := history.VersionOf(object), object.GetUID()
	switch {
	case change.Node != nil:
		name := change.Node.Name
		r.nodes[name] = append(r.nodes[name], state[*corev1.Node]{version, seen, change.Node, change.Gone})
		r.nodeChanges = append(r.nodeChanges, version)
		return
	case change.DaemonSet != nil:
		r.sets[uid] = append(r.sets[uid], state[*appsv1.DaemonSet]{version, seen, change.DaemonSet, change.Gone})
		return
	case change.Pod != nil:
		p := r.pods[uid]
		if p == nil {
			p = &pod{}
			r.pods[uid] = p
		}
		p.life = append(p.life, state[*corev1.Pod]{version, seen, change.Pod, change.Gone})
		owners := r.ownersOf(uid, version)
		if owner := daemonset.OwnerOf(object); owner != "" && !slices.Contains(owners, owner) {
			r.podsOf[owner], owners = append(r.podsOf[owner], p), append(owners, owner)
		}
		for _, owner := range owners {
			r.podChanges[owner] = append(r.podChanges[owner], version)
		}
	}
	r.metas[uid] = append(r.metas[uid], state[metav1.Object]{version, seen, object, change.Gone})
}

// ownersOf lists the controllers that a pod or revision has had up to a version, the latest last.
func (r *record) ownersOf(uid types.UID, version history.Version) []types.UID {
	var owners []types.UID
	for _, s := range r.metas[uid].between(0, version) {
		if owner := daemonset.OwnerOf(s.object); owner != "" {
			owners = append(slices.DeleteFunc(owners, func(o types.UID) bool { return o == owner }), owner)
		}
	}
	return owners
}

func (r *record) addWrite(began time.Time, request *history.Request) {
	w := &write{Request: request, began: began, process: r.processAt(began), version: request.Version}
	switch {
	case request.Resource == history.DaemonSets && request.Subresource == "status":
		w.owner = request.UID
		r.writes = append(r.writes, w)
		return
	case request.Resource == history.Pods && (request.Subresource == "eviction" || request.Subresource == "binding"):
		identified := *request
		identified.UID = r.podNamed(request.Name, began)
		w.Request = &identified
	case request.Resource != history.Pods && request.Resource != history.Revisions:
		return
	case request.Verb == history.DeleteCollection:
		r.addCollectionDelete(began, request)
		return
	}
	if len(r.metas[w.UID]) == 0 {
		return
	}
	w.pod = r.pods[w.UID]
	if request.Subresource == "binding" {
		bound := slices.IndexFunc(w.pod.life, func(s state[*corev1.Pod]) bool { return s.object.Spec.NodeName != "" })
		w.version = w.pod.life[max(0, bound)].version
	}
	if w.Effect() == history.Delete {
		deletion := r.deletionOf(w.UID)
		// Deleting what someone else has begun to delete changes nothing that is judged.
		if deletion == nil || deletion.seen.Before(began) || w.pod != nil && !w.pod.deletedBySpec.IsZero() && w.pod.deletedBySpec.Before(w.Answered) {
			return
		}
		w.version = deletion.version
	}
	if owners := r.ownersOf(w.UID, w.version); len(owners) > 0 {
		w.owner = owners[len(owners)-1]
	}
	if w.pod != nil {
		w.node = daemonset.NodeOf(w.pod.life[0].object)
		if w.Effect() == history.Create {
			w.pod.createdFor = w.owner
		}
	}
	r.writes = append(r.writes, w)
}

// deletionOf returns the first state that shows an object's deletion, or nil.
func (r *record) deletionOf(uid types.UID) *state[metav1.Object] {
	for i, s := range r.metas[uid] {
		if s.gone || s.object.GetDeletionTimestamp() != nil {
			return &r.metas[uid][i]
		}
	}
	return nil
}

// podNamed finds the pod of an eviction or a binding, whose reply doesn't identify it.
func (r *record) podNamed(name string, at time.Time) types.UID {
	for uid, p := range r.pods {
		if last := p.life[len(p.life)-1]; last.object.Name == name && (!last.gone || last.seen.After(at)) {
			return uid
		}
	}
	return ""
}

// addCollectionDelete judges a deletecollection as one delete per object.
func (r *record) addCollectionDelete(began time.Time, request *history.Request) {
	for _, uid := range request.Items {
		single := *request
		single.Verb, single.UID = history.Delete, uid
		r.addWrite(began, &single)
	}
}
