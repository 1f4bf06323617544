package tap

import (
	"context"
	"net/url"
	"time"

	"github.com/rollcall/rollcall/internal/oracle/history"
)

// listTimes is when the subject last listed a resource, and the longest time between two of its lists.
type listTimes struct {
	last       time.Time
	longestGap time.Duration
}

func (l *listTimes) add(sent *url.URL) {
	if sent.Query().Get("continue") != "" {
		return
	}
	if !l.last.IsZero() {
		l.longestGap = max(l.longestGap, time.Since(l.last))
	}
	l.last = time.Now()
}

// Watches reports whether any copy of the subject has ever watched a resource.
func (t *Tap) Watches(resource history.Resource) bool {
	_, watched := t.watched.Load(resource)
	return watched
}

// MeasurePolling returns the longest time between two lists of the workloads, nodes or pods that the subject doesn't watch. It is 0, at once, if the
// subject watches all three. Otherwise it waits, until ctx is done, for a list of each that no event has prompted. So the cluster must be at rest.
func (t *Tap) MeasurePolling(ctx context.Context) (period time.Duration) {
	const settle = 500 * time.Millisecond
	var idleSince time.Time
	for _, resource := range []history.Resource{history.DaemonSets, history.Nodes, history.Pods} {
		if t.Watches(resource) {
			continue
		}
		if idleSince.IsZero() {
			_ = t.AwaitIdle(ctx, settle, 10*settle) // What has been seen so far counts even if ctx is done.
			idleSince = time.Now()
		}
		t.await(ctx, func() bool {
			lists := t.watchStateLocked(resource).lists
			period = max(period, lists.longestGap)
			return lists.last.IsZero() || lists.last.After(idleSince)
		})
	}
	return period
}
