package invariants

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/oracle/history"
)

// inFollowedNamespace reports whether a request is in a namespace whose watch events the history has.
func inFollowedNamespace(h *history.History, r *history.Request) bool {
	return h.Scope == nil || h.Untapped || r.Namespace != "" && (r.Namespace == h.Scope.Namespace || r.Namespace == h.Scope.SecondNamespace)
}

// isFollowedWrite reports whether r, which may be nil, is an applied write in the namespace that the history follows.
func isFollowedWrite(h *history.History, r *history.Request) bool {
	return r != nil && r.Applied() && inFollowedNamespace(h, r)
}

// scopeChecker tracks which objects the subject may write to.
type scopeChecker struct {
	*history.History
	// followed starts with the workloads that the history shows, and existing with what the cluster had before the run.
	// Each grows by the objects that its members are seen to own.
	followed, existing map[types.UID]bool
}

// checkScope judges every appliedWrite in a history. It serves specs and benchmarks alike.
func checkScope(h *history.History) (found []Violation) {
	if h.Scope == nil {
		return nil
	}
	c := scopeChecker{h, map[types.UID]bool{}, map[types.UID]bool{}}
	for _, uid := range h.Scope.Existing {
		c.existing[uid] = true
	}
	var writes []history.Event
	for _, e := range h.Events {
		if e.Change != nil && e.Change.DaemonSet != nil && e.Change.DaemonSet.UID != "" {
			c.followed[e.Change.DaemonSet.UID] = true
		} else if e.Request != nil && e.Request.Applied() {
			writes = append(writes, e)
		}
	}
	slices.SortStableFunc(writes, func(a, b history.Event) int { return a.At.Compare(b.At) })
	for _, e := range writes {
		owned := c.trackOwnership(e.Request)
		found = appendViolation(found, firstViolation(appliedWrite{e.Request, owned || c.inScope(e.Request)}), e.At, "")
	}
	return found
}

// trackOwnership records the owners that a write shows, and reports whether its objects belong to a workload, directly
// or transitively. An owner counts only in its own namespace, as it does for the garbage collector.
func (c scopeChecker) trackOwnership(r *history.Request) bool {
	if r.Foreign { // Only pods and revisions can be adopted.
		return false
	}
	known := c.existing
	if inFollowedNamespace(c.History, r) {
		known = c.followed
	}
	hasKnownOwner := slices.ContainsFunc(r.Owners, func(uid types.UID) bool { return known[uid] })
	if r.UID != "" && hasKnownOwner {
		known[r.UID] = true
	}
	if r.Verb == history.DeleteCollection {
		return r.Resource != history.DaemonSets && !slices.ContainsFunc(r.Items, func(uid types.UID) bool { return !known[uid] })
	}
	return known[r.UID] && (r.Resource != history.DaemonSets || hasKnownOwner)
}

// inScope reports whether the subject may write to an object that no workload is known to own.
func (c scopeChecker) inScope(r *history.Request) bool {
	granted := slices.ContainsFunc(c.Scope.Grants, func(g history.Grant) bool { return g.Covers(r) })
	switch {
	case granted, isHousekeeping(r), r.Verb == history.DeleteCollection && len(r.Items) == 0:
		return true
	case r.Resource == history.DaemonSets:
		return false
	case inFollowedNamespace(c.History, r):
		return isDependent(r.Resource) // OwnObjectsOnly judges these writes.
	case r.Foreign || !strings.HasPrefix(r.Namespace, c.Scope.RunPrefix):
		return false
	}
	// The write may be for a workload of a spec or trial that has ended. Those are no longer known, so any owner will do.
	mayRelease := r.Effect() == history.Update && isDependent(r.Resource)
	return len(r.Owners) > 0 || mayRelease || r.Effect() == history.Delete
}

// isHousekeeping reports whether a request is for an Event, for leader election, or for a review that stores nothing.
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

func describeTarget(r *history.Request) string {
	text := path.Join(string(r.Resource), r.Name, r.Subresource)
	if r.Namespace != "" {
		text += " in the namespace " + r.Namespace
	}
	return text
}
