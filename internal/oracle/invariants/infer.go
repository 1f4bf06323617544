package invariants

import (
	"net/http"
	"slices"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

// NeedTap names the guarantees that watch events can't show, since they don't say who changed an object.
func NeedTap() []string { return []string{string(OwnObjectsOnly), string(OwnBusinessOnly)} }

// inferRequests stands in for the tap. The subject is taken to have created what a DaemonSet controls from birth,
// and to have deleted the pods, unless the spec did. The garbage collectors' deletions are then put down to it too,
// but those are of pods whose DaemonSet or node is going, which any controller may delete.
func (r *record) inferRequests(h *history.History) []history.Event {
	var planted []string
	for _, event := range h.Events {
		if event.Stimulus != nil {
			planted = append(planted, event.Stimulus.Creates)
		}
	}
	var requests []history.Event
	for _, event := range h.Events {
		if event.Change == nil || event.Change.Node != nil {
			continue
		}
		object := event.Change.Object()
		uid, version := object.GetUID(), history.VersionOf(object)
		request := history.Request{Resource: event.Change.Resource(), Name: object.GetName(), UID: uid, Version: version, Code: http.StatusOK, Answered: event.At}
		switch set := event.Change.DaemonSet; {
		case set != nil:
			if before := r.sets[uid].at(version - 1); before != nil && daemonset.CountsOf(&before.Status) == daemonset.CountsOf(&set.Status) &&
				before.Status.ObservedGeneration == set.Status.ObservedGeneration || set.Status.ObservedGeneration == 0 {
				continue
			}
			request.Verb, request.Subresource = history.Update, "status"
		case r.sets[daemonset.OwnerOf(object)] == nil:
			continue
		case r.metas[uid][0].version == version && !slices.Contains(planted, object.GetName()):
			request.Verb = history.Create
		case event.Change.Pod != nil && r.deletionOf(uid) != nil && r.deletionOf(uid).version == version:
			request.Verb = history.Delete
		default:
			continue
		}
		requests = append(requests, history.Event{At: event.At, Request: &request})
	}
	return requests
}
