package invariants

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rollcall/rollcall/internal/daemon"
	"github.com/rollcall/rollcall/internal/history"
)

// judgeOwnership asks that a pod or revision belonged to a DaemonSet, or could be adopted by one, in some state
// that the subject may have seen.
func (r *record) judgeOwnership(w *write) *Violation {
	states := r.metas[w.UID]
	if w.Verb == history.Create {
		if r.sets[daemon.OwnerOf(states[0].object)] == nil {
			return breach(OwnObjectsOnly, "%s/%s was created without a DaemonSet as its controller", w.Resource, w.Name)
		}
		return nil
	}
	var proved history.Version
	for _, b := range r.barriers {
		if r.proves(b, w) {
			proved = max(proved, b.Version)
		}
	}
	first := proved
	if w.pod == nil {
		first = 0 // A barrier proves nothing about the watch of revisions.
	}
	// A write that changes nothing has the version of the state before it.
	last := max(w.version-1, states[0].version)
	for _, s := range states.between(first, last) {
		if r.claimable(s.object, proved, max(proved, w.version)) {
			return nil
		}
	}
	name := states[0].object.GetName()
	return breach(OwnObjectsOnly, "the subject sent a %s for %s/%s, which no DaemonSet owned or could adopt", w.Verb, w.Resource, name)
}

func (r *record) claimable(object metav1.Object, first, last history.Version) bool {
	if owner := daemon.OwnerOf(object); owner != "" {
		return r.sets[owner] != nil
	}
	for _, set := range r.sets {
		for _, s := range set.between(first, last) {
			selector, err := metav1.LabelSelectorAsSelector(s.object.Spec.Selector)
			if err == nil && !s.gone && s.object.DeletionTimestamp == nil && selector.Matches(labels.Set(object.GetLabels())) {
				return true
			}
		}
	}
	return false
}
