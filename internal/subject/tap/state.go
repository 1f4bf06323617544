package tap

import (
	"context"
	"net"
	"net/http"
)

// update calls change with faultsMu held, and wakes every goroutine that is in await.
func (t *Tap) update(change func()) {
	t.faultsMu.Lock()
	defer t.faultsMu.Unlock()
	change()
	t.changed.Broadcast()
}

// await blocks until condition is true or ctx is done, and reports whether ctx is still live. It calls condition at least once,
// always with faultsMu held.
func (t *Tap) await(ctx context.Context, condition func() bool) bool {
	t.faultsMu.Lock()
	defer t.faultsMu.Unlock()
	for !condition() && ctx.Err() == nil {
		stop := context.AfterFunc(ctx, func() { t.update(func() {}) })
		t.changed.Wait()
		stop()
	}
	return ctx.Err() == nil
}

// awaitCount waits until count returns at least n or ctx is done, and returns the last count.
func (t *Tap) awaitCount(ctx context.Context, n int, count func() int) (last int) {
	t.await(ctx, func() bool {
		last = count()
		return last >= n
	})
	return last
}

func (t *Tap) countConnection(_ net.Conn, state http.ConnState) {
	if state == http.StateNew {
		t.update(func() { t.connections++ })
	}
}

// Connections returns how many connections the subject has opened so far.
func (t *Tap) Connections() int { return t.AwaitConnections(context.Background(), 0) }

// AwaitConnections waits until the subject has opened n connections or ctx is done, and returns how many it has opened.
func (t *Tap) AwaitConnections(ctx context.Context, n int) int {
	return t.awaitCount(ctx, n, func() int { return t.connections })
}
