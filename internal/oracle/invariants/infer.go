package invariants

import (
	"net/http"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

// inferRequests derives the subject's writes from the watch events of a history that was recorded without the tap. The
// subject is taken to have created each object that a DaemonSet controls from the start, and to have deleted each pod,
// unless the spec did. That attributes the garbage collectors' deletions to the subject too, which is harmless: they
// are of pods whose DaemonSet or node is being deleted, and any controller may delete those.
func (x *index) inferRequests(h *history.History) (requests []history.Event) {
	createdBySpec := map[string]bool{}
	for _, event := range h.Events {
		if event.Stimulus != nil {
			createdBySpec[event.Stimulus.Creates] = true
		}
	}
	for _, event := range h.Events {
		if event.Change == nil || event.Change.Node != nil {
			continue
		}
		object := event.Change.Object()
		r := history.Request{
			Resource: event.Change.Resource(), Name: object.GetName(), UID: object.GetUID(), Version: history.VersionOf(object),
			Code: http.StatusOK, Answered: event.At,
		}
		switch ds := event.Change.DaemonSet; {
		case ds != nil && statusWritten(x.daemonSets[r.UID].at(r.Version-1), ds):
			r.Verb, r.Subresource = history.Update, "status"
		case ds != nil || x.daemonSets[x.ownerOf(object)] == nil:
			continue
		case x.metadata[r.UID][0].version == r.Version && !createdBySpec[r.Name]:
			r.Verb = history.Create
		case event.Change.Pod != nil && x.deletionOf(r.UID) != nil && x.deletionOf(r.UID).version == r.Version:
			r.Verb = history.Delete
		default:
			continue
		}
		requests = append(requests, history.Event{At: event.At, Request: &r})
	}
	return requests
}

// statusWritten reports whether a controller wrote the status between two states of a DaemonSet. before may be nil.
func statusWritten(before, after *appsv1.DaemonSet) bool {
	unchanged := before != nil && before.Status.ObservedGeneration == after.Status.ObservedGeneration &&
		daemonset.CountsOf(&before.Status) == daemonset.CountsOf(&after.Status)
	return !unchanged && after.Status.ObservedGeneration != 0
}
