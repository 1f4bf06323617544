package invariants

import (
	"cmp"
	"sort"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/oracle/history"
)

// sentWrites finds the request behind a change in a condensed history, and so the time of the subject's decision.
type sentWrites struct {
	pods map[podWrite]*history.Event
	// statuses has each DaemonSet's, in order. Without a tap they are the changes that showed them.
	statuses map[string][]interval
	// setOf names the DaemonSet of each workload, and of each object that the subject has made one own, directly or not.
	setOf map[types.UID]string
}

// podWrite has no version for a deletion, whose reply may have none.
type podWrite struct {
	uid     types.UID
	version history.Version
}

func indexWrites(h *history.History) sentWrites {
	sent := sentWrites{map[podWrite]*history.Event{}, map[string][]interval{}, map[types.UID]string{}}
	for _, e := range h.Events {
		if e.Change != nil && e.Change.DaemonSet != nil && e.Change.DaemonSet.UID != "" {
			sent.setOf[e.Change.DaemonSet.UID] = e.Change.DaemonSet.Name
		}
	}
	for i, e := range h.Events {
		if r := e.Request; r != nil && r.Applied() && r.UID != "" && follows(h, r) {
			for _, owner := range r.Owners {
				sent.setOf[r.UID] = cmp.Or(sent.setOf[r.UID], sent.setOf[owner])
			}
		}
		switch r := e.Request; {
		case h.Untapped && e.Change != nil && e.Change.DaemonSet != nil && e.Change.DaemonSet.Status.ObservedGeneration > 0:
			sent.statuses[e.Change.DaemonSet.Name] = append(sent.statuses[e.Change.DaemonSet.Name], interval{e.At, e.At})
		case r == nil || !r.Applied() || !follows(h, r):
		case r.Resource == history.DaemonSets && r.Subresource == "status":
			sent.statuses[r.Name] = append(sent.statuses[r.Name], interval{e.At, r.Answered})
		case r.Resource == history.Pods:
			key := podWrite{r.UID, r.Version}
			if r.Effect() == history.Delete {
				key.version = 0
			}
			if sent.pods[key] == nil { // A later one changed nothing.
				sent.pods[key] = &h.Events[i]
			}
		}
	}
	return sent
}

// behind is nil if the request is unknown.
func (s sentWrites) behind(c *history.Change) *history.Event {
	if c.Gone || c.Pod.DeletionTimestamp != nil {
		return s.pods[podWrite{uid: c.Pod.UID}]
	}
	return s.pods[podWrite{c.Pod.UID, history.VersionOf(c.Pod)}]
}

// decided bounds the decision on a write whose effect was seen at a time. The request may be nil.
func (s sentWrites) decided(set string, request *history.Event, seen time.Time) interval {
	began, decided := seen, interval{latest: seen}
	if request != nil {
		began, decided.latest = request.At, request.Request.Answered
	}
	statuses := s.statuses[set]
	if n := sort.Search(len(statuses), func(i int) bool { return !statuses[i].latest.Before(began) }); n > 0 {
		decided.earliest = statuses[n-1].earliest.Add(-syncTime)
	}
	return decided
}
