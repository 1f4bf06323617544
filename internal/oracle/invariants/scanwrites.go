package invariants

import (
	"cmp"
	"sort"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/oracle/history"
)

// requestIndex finds the request that caused a change in a condensed history, and so the time of the subject's decision.
type requestIndex struct {
	podWrites map[podWriteKey]*history.Event
	// statusWrites has when each DaemonSet's status was written, in order. Without a tap, it has when a watch showed that.
	statusWrites map[string][]interval
	// daemonSetOf has, by UID, the DaemonSet's name for each workload and for each of its direct or indirect dependents.
	daemonSetOf map[types.UID]string
}

// podWriteKey identifies a write to a pod. The version is 0 for a deletion, whose reply may have none.
type podWriteKey struct {
	uid     types.UID
	version history.Version
}

func indexRequests(h *history.History) requestIndex {
	x := requestIndex{map[podWriteKey]*history.Event{}, map[string][]interval{}, map[types.UID]string{}}
	for _, e := range h.Events {
		if e.Change != nil && e.Change.DaemonSet != nil && e.Change.DaemonSet.UID != "" {
			x.daemonSetOf[e.Change.DaemonSet.UID] = e.Change.DaemonSet.Name
		}
	}
	for i, e := range h.Events {
		if isFollowedWrite(h, e.Request) {
			x.add(&h.Events[i])
		} else if h.Untapped && e.Change != nil && e.Change.DaemonSet != nil && e.Change.DaemonSet.Status.ObservedGeneration > 0 {
			name := e.Change.DaemonSet.Name
			x.statusWrites[name] = append(x.statusWrites[name], interval{e.At, e.At})
		}
	}
	return x
}

func (x requestIndex) add(e *history.Event) {
	r := e.Request
	if r.UID != "" {
		for _, owner := range r.Owners {
			x.daemonSetOf[r.UID] = cmp.Or(x.daemonSetOf[r.UID], x.daemonSetOf[owner])
		}
	}
	switch {
	case r.Resource == history.DaemonSets && r.Subresource == "status":
		x.statusWrites[r.Name] = append(x.statusWrites[r.Name], interval{e.At, r.Answered})
	case r.Resource == history.Pods:
		key := podWriteKey{r.UID, r.Version}
		if r.Effect() == history.Delete {
			key.version = 0
		}
		x.podWrites[key] = cmp.Or(x.podWrites[key], e) // A later write with the same key changed nothing.
	}
}

// causeOf returns the request that caused a change to a pod, or nil if it is unknown.
func (x requestIndex) causeOf(c *history.Change) *history.Event {
	if c.Deleted() {
		return x.podWrites[podWriteKey{uid: c.Pod.UID}]
	}
	return x.podWrites[podWriteKey{c.Pod.UID, history.VersionOf(c.Pod)}]
}

// decisionTime bounds when the subject decided on a write whose effect a watch showed at seen. request may be nil.
func (x requestIndex) decisionTime(daemonSet string, request *history.Event, seen time.Time) interval {
	began, decided := seen, interval{latest: seen}
	if request != nil {
		began, decided.latest = request.At, request.Request.Answered
	}
	statuses := x.statusWrites[daemonSet]
	if n := sort.Search(len(statuses), func(i int) bool { return !statuses[i].latest.Before(began) }); n > 0 {
		decided.earliest = statuses[n-1].earliest.Add(-maxSyncDuration)
	}
	return decided
}
