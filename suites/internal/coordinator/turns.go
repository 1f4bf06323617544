package coordinator

import (
	"context"
	"slices"
	"sync"

	"github.com/rollcall/rollcall/suites/internal/harness"
)

// activity is what a spec that has started is doing, as far as the others are concerned.
type activity int

const (
	// active specs run side by side, up to the limit.
	active activity = iota
	// parked specs have set up, and wait for silence.
	parked
	// A listening spec has its silence, and a closing one has ended it. Only those that share it run beside them.
	listening
	closing
)

// turns decides which specs may be active.
type turns struct {
	limit int

	mu      sync.Mutex
	changed chan struct{}
	taken   []*turn
	// complete is true once every spec has had its turn to start.
	complete bool
}

// turn is one spec's place among the others.
type turn struct {
	*turns
	phase harness.Phase
	doing activity
}

func newTurns(limit int) *turns { return &turns{limit: limit, changed: make(chan struct{})} }

// when waits until may holds, and then calls do. Both run under the lock.
func (ts *turns) when(ctx context.Context, may func() bool, do func()) error {
	for ctx.Err() == nil {
		ts.mu.Lock()
		changed, ok := ts.changed, may()
		if ok {
			do()
			close(ts.changed)
			ts.changed = make(chan struct{})
		}
		ts.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

func (ts *turns) now(do func()) {
	_ = ts.when(context.Background(), func() bool { return true }, do)
}

func (ts *turns) count(doing activity) int {
	n := 0
	for _, t := range ts.taken {
		if t.doing == doing {
			n++
		}
	}
	return n
}

// take waits until a spec may start.
func (ts *turns) take(ctx context.Context, phase harness.Phase) (*turn, error) {
	t := &turn{turns: ts, phase: phase}
	return t, ts.when(ctx, func() bool {
		if phase == harness.Alone {
			return len(ts.taken) == 0
		}
		return ts.count(active) < ts.limit && !slices.ContainsFunc(ts.taken, func(other *turn) bool { return other.phase == harness.Alone })
	}, func() { ts.taken = append(ts.taken, t) })
}

// allTaken says that no more specs will start. No silence begins before that.
func (ts *turns) allTaken() { ts.now(func() { ts.complete = true }) }

// silence makes room for the others to set up too, and waits until they have all ended or are parked.
func (t *turn) silence(ctx context.Context) error {
	if t.phase == harness.Alone {
		return nil
	}
	t.now(func() { t.doing = parked })
	return t.when(ctx, func() bool {
		return t.doing == listening || t.complete && t.count(parked) == len(t.taken)
	}, func() {
		for _, other := range t.taken {
			if other.doing == parked && (other == t || t.phase == harness.Timed && other.phase == harness.Timed) {
				other.doing = listening
			}
		}
	})
}

func (t *turn) endSilence(ctx context.Context) error {
	t.now(func() { t.doing = closing })
	return t.when(ctx, func() bool { return t.count(listening) == 0 }, func() {})
}

func (t *turn) end() {
	t.now(func() { t.taken = slices.DeleteFunc(t.taken, func(other *turn) bool { return other == t }) })
}
