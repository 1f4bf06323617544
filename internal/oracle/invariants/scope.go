package invariants

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/oracle/history"
)

// follows reports whether a request is in the namespace whose objects the history has.
func follows(h *history.History, r *history.Request) bool {
	return h.Scope == nil || h.Untapped || h.Scope.Namespace != "" && r.Namespace == h.Scope.Namespace
}

// business knows what the subject may write to. In the namespace that the history follows, pods and revisions are
// left to OwnObjectsOnly.
type business struct {
	*history.History
	// followed has the workloads that the history shows, and elsewhere what the cluster had before the run. Both grow
	// by the objects that those are seen to own.
	followed, elsewhere map[types.UID]bool
}

// trespasses is the breaches of OwnBusinessOnly.
func trespasses(h *history.History) (found []Violation) {
	if h.Scope == nil {
		return nil
	}
	b := business{h, map[types.UID]bool{}, map[types.UID]bool{}}
	for _, uid := range h.Scope.Existing {
		b.elsewhere[uid] = true
	}
	var writes []history.Event
	for _, e := range h.Events {
		if e.Change != nil && e.Change.DaemonSet != nil && e.Change.DaemonSet.UID != "" {
			b.followed[e.Change.DaemonSet.UID] = true
		} else if e.Request != nil && e.Request.Applied() {
			writes = append(writes, e)
		}
	}
	slices.SortStableFunc(writes, func(a, b history.Event) int { return a.At.Compare(b.At) })
	for _, e := range writes {
		if v := b.judge(e.Request); v != nil {
			v.At = e.At
			found = append(found, *v)
		}
	}
	return found
}

func (b business) judge(r *history.Request) *Violation {
	owned := b.noteOwnership(r)
	switch {
	case r.Verb == history.DeleteCollection && len(r.Items) == 0, isHousekeeping(r):
	case slices.ContainsFunc(b.Scope.Grants, func(g history.Grant) bool { return g.Covers(r) }):
	case owned:
	case r.Resource == history.DaemonSets:
		return judgeWorkloadWrite(r)
	case follows(b.History, r) && (r.Resource == history.Pods || r.Resource == history.Revisions):
	case b.isLate(r):
	default:
		return breach(OwnBusinessOnly, "the subject %sd %s, which none of its workloads owns, and its profile doesn't list under writes", r.Effect(), describe(r))
	}
	return nil
}

// noteOwnership reports whether the objects of a write belong to a workload, directly or through others. An owner
// counts only in its own namespace, as it does for the garbage collector.
func (b business) noteOwnership(r *history.Request) bool {
	if r.MadeByOthers { // Only pods and revisions can be adopted.
		return false
	}
	known := b.elsewhere
	if follows(b.History, r) {
		known = b.followed
	}
	isKnown := func(uid types.UID) bool { return known[uid] }
	if r.UID != "" && slices.ContainsFunc(r.Owners, isKnown) {
		known[r.UID] = true
	}
	if r.Verb == history.DeleteCollection {
		return r.Resource != history.DaemonSets && !slices.ContainsFunc(r.Items, func(uid types.UID) bool { return !known[uid] })
	}
	return known[r.UID] && (r.Resource != history.DaemonSets || slices.ContainsFunc(r.Owners, isKnown))
}

// isLate reports whether a write may be for a workload of a spec or trial that has ended. Nothing is known of those
// workloads any more, so any owner will do.
func (b business) isLate(r *history.Request) bool {
	if r.MadeByOthers || follows(b.History, r) || !strings.HasPrefix(r.Namespace, b.Scope.RunPrefix) {
		return false
	}
	releases := r.Effect() == history.Update && (r.Resource == history.Pods || r.Resource == history.Revisions)
	return len(r.Owners) > 0 || releases || r.Effect() == history.Delete
}

// isHousekeeping is true of Events, leader election, and the reviews that store nothing.
func isHousekeeping(r *history.Request) bool {
	name, group, _ := strings.Cut(string(r.Resource), ".")
	switch group {
	case "", "events.k8s.io":
		return name == "events" || r.LeaderLock
	case "coordination.k8s.io":
		return r.Namespace != corev1.NamespaceNodeLease
	}
	return group == "authentication.k8s.io" || group == "authorization.k8s.io"
}

// judgeWorkloadWrite allows the status, the metadata and the fields that the user has left unset.
func judgeWorkloadWrite(r *history.Request) *Violation {
	switch {
	case r.Effect() != history.Update:
		return breach(OwnBusinessOnly, "the subject %sd the workload %s/%s, which only its user may do", r.Effect(), r.Namespace, r.Name)
	case len(r.Overwrites) > 0:
		return breach(OwnBusinessOnly, "the subject overwrote %s of the workload %s/%s, which its user had set", strings.Join(r.Overwrites, ", "), r.Namespace, r.Name)
	case r.Subresource != "" && r.Subresource != "status":
		return breach(OwnBusinessOnly, "the subject updated %s, which only its user may do", describe(r))
	}
	return nil
}

func describe(r *history.Request) string {
	text := string(r.Resource)
	for _, part := range []string{r.Name, r.Subresource} {
		if part != "" {
			text += "/" + part
		}
	}
	if r.Namespace != "" {
		text += " in the namespace " + r.Namespace
	}
	return text
}
