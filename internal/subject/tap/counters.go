package tap

import (
	"context"
	"net"
	"net/http"
)

func (t *Tap) countConnection(_ net.Conn, state http.ConnState) {
	if state == http.StateNew {
		t.faultsMu.Lock()
		defer t.faultsMu.Unlock()
		t.connections++
		t.notifyCountersLocked()
	}
}

// Connections returns how many connections the subject has opened so far.
func (t *Tap) Connections() int { return t.AwaitConnections(context.Background(), 0) }

// AwaitConnections waits until the subject has opened n connections or ctx is done, and returns how many it has opened.
func (t *Tap) AwaitConnections(ctx context.Context, n int) int {
	return t.awaitCount(ctx, n, func() int { return t.connections })
}

func (t *Tap) notifyCountersLocked() {
	close(t.countersChanged)
	t.countersChanged = make(chan struct{})
}

func (t *Tap) awaitCount(ctx context.Context, n int, count func() int) int {
	for {
		t.faultsMu.Lock()
		current, changed := count(), t.countersChanged
		t.faultsMu.Unlock()
		if current >= n || ctx.Err() != nil {
			return current
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}
