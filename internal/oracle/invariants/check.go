package invariants

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

func (x *index) checkWrites() (found []Violation) {
	for _, w := range x.writes {
		if w.Resource != history.DaemonSets {
			found = appendViolation(found, x.checkWrite(w), w.began, w.node)
		}
	}
	return found
}

// checkWrite judges a write to a pod or a ControllerRevision.
func (x *index) checkWrite(w *write) *Violation {
	name := x.metadata[w.UID][0].object.GetName()
	if w.Effect() == history.Create {
		name = w.Name
	}
	if v := firstViolation(dependentWrite{w.Effect(), w.Resource, name, x.targetsOwnedObject(w)}); v != nil {
		return v
	}
	if w.Effect() != history.Create && (w.pod == nil || !w.removesPod()) {
		return nil
	}
	// Nearly every write is justified by the true state, for which no lower bound has to be worked out.
	for v := range x.views(w, boundAt(w.version, w.began)) {
		if violation, possible := v.check(w); possible && violation == nil && !w.usesOtherTemplate(v.ds) {
			return nil
		}
	}
	return x.checkStaleViews(w)
}

// checkStaleViews returns nil if any view justifies a write, and otherwise the violation in the newest view.
func (x *index) checkStaleViews(w *write) (newest *Violation) {
	for v := range x.views(w, x.lowerBoundOf(w)) {
		violation, possible := v.check(w)
		if possible && violation == nil {
			return nil
		}
		if newest == nil {
			newest = violation
		}
	}
	return newest
}

// check judges a creation or a pod's removal in one view. possible is false if the write can't have come from the view.
func (v cacheView) check(w *write) (_ *Violation, possible bool) {
	switch {
	case w.pod == nil:
		return firstViolation(creation{v, w.Resource, w.Name}), true
	case w.Effect() == history.Create:
		return checkPodCreation(v, w.pod.states[0].object), true
	}
	target := v.cached(w.pod)
	switch {
	case target == nil:
		return nil, deleting(v.ds)
	case w.Effect() != history.Delete && v.ds != nil && !selects(v.ds, target):
		return nil, true // A pod that no longer matches the selector may be released.
	}
	return checkPodDeletion(v, target), true
}

// targetsOwnedObject reports whether a DaemonSet controlled or could adopt a write's object, in a state that the subject may have seen.
func (x *index) targetsOwnedObject(w *write) bool {
	states := x.metadata[w.UID]
	if w.Effect() == history.Create {
		return x.daemonSets[x.ownerOf(states[0].object)] != nil
	}
	proved := x.barrierBound(w).daemonSets
	first := proved
	if w.pod == nil {
		first = 0 // A barrier proves nothing about the watch of revisions.
	}
	// A write that changes nothing has the version of the state before it.
	last := max(w.version-1, states[0].version)
	return slices.ContainsFunc(states.between(first, last), func(s state[metav1.Object]) bool {
		return x.ownedOrAdoptable(s.object, proved, max(proved, w.version))
	})
}

func (x *index) ownedOrAdoptable(object metav1.Object, first, last history.Version) bool {
	if daemonset.OwnerOf(object) != "" {
		return x.daemonSets[x.ownerOf(object)] != nil
	}
	for _, states := range x.daemonSets {
		for _, s := range states.between(first, last) {
			if !s.gone && !deleting(s.object) && s.object.Namespace == object.GetNamespace() && selects(s.object, object) {
				return true
			}
		}
	}
	return false
}

func selects(ds *appsv1.DaemonSet, object metav1.Object) bool {
	selector, err := metav1.LabelSelectorAsSelector(ds.Spec.Selector)
	return err == nil && selector.Matches(labels.Set(object.GetLabels()))
}

func (x *index) checkStatusChanges() (found []Violation) {
	for _, states := range x.daemonSets {
		for i := 1; i < len(states); i++ {
			found = appendViolation(found, firstViolation(statusChange{states[i-1].object, states[i].object}), states[i].seen, "")
		}
	}
	return found
}

func (x *index) checkFinalStatuses() (found []Violation) {
	for _, e := range x.barriers {
		b := e.Barrier
		for _, uid := range b.DaemonSets {
			if ds := x.daemonSets[uid].lastSeenBy(e.At); b.Closing && ds != nil {
				actual := cacheView{index: x, ds: ds, nodesAt: b.Version, podsAt: b.Version, decided: interval{b.ResyncForced, e.At}}
				found = appendViolation(found, firstViolation(finalStatus{ds, actual.expectedStatus(), x.unreported}), e.At, "")
			}
		}
	}
	return found
}
