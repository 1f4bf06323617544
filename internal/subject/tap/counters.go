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

// Connections is how many the subject has opened.
func (t *Tap) Connections() int { return t.AwaitConnections(context.Background(), 0) }

// AwaitConnections returns that number, once it is n or ctx has ended.
func (t *Tap) AwaitConnections(ctx context.Context, n int) int {
	return t.awaitCount(ctx, n, func() int { return t.connections })
}

// notifyCountersLocked is called under the lock.
func (t *Tap) notifyCountersLocked() {
	close(t.countersChanged)
	t.countersChanged = make(chan struct{})
}

func (t *Tap) awaitCount(ctx context.Context, n int, count func() int) int {
	for {
		t.faultsMu.Lock()
		now, changed := count(), t.countersChanged
		t.faultsMu.Unlock()
		if now >= n || ctx.Err() != nil {
			return now
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}
