package invariants

import (
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

// judgeOwnership asks that a pod or revision belonged to a DaemonSet, or could be adopted by one, in some state
// that the subject may have seen.
func (r *record) judgeOwnership(w *write) *Violation {
	states := r.metas[w.UID]
	if w.Effect() == history.Create {
		if r.sets[daemonset.OwnerOf(states[0].object)] == nil {
			return createdWithoutOwner(w.Resource, w.Name)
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
	return wroteToOthers(w.Effect(), w.Resource, states[0].object.GetName())
}

func createdWithoutOwner(resource history.Resource, name string) *Violation {
	return breach(OwnObjectsOnly, "%s/%s was created without a DaemonSet as its controller", resource, name)
}

func wroteToOthers(effect history.Verb, resource history.Resource, name string) *Violation {
	return breach(OwnObjectsOnly, "the subject %sd %s/%s, which no DaemonSet owned or could adopt", effect, resource, name)
}

func selects(set *appsv1.DaemonSet, object metav1.Object) bool {
	selector, err := metav1.LabelSelectorAsSelector(set.Spec.Selector)
	return err == nil && selector.Matches(labels.Set(object.GetLabels()))
}

func (r *record) claimable(object metav1.Object, first, last history.Version) bool {
	if owner := daemonset.OwnerOf(object); owner != "" {
		return r.sets[owner] != nil
	}
	for _, set := range r.sets {
		for _, s := range set.between(first, last) {
			if !s.gone && s.object.DeletionTimestamp == nil && selects(s.object, object) {
				return true
			}
		}
	}
	return false
}
