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
	// allKubelets is how many real nodes there are, and free those that no spec holds.
	allKubelets int
	free        []string
}

// turn is one spec's place among the others.
type turn struct {
	*turns
	phase harness.Phase
	doing activity
	// kubelets is the real nodes that are leased to it.
	kubelets []string
}

func newTurns(limit int, kubelets []string) *turns {
	return &turns{limit: limit, changed: make(chan struct{}), allKubelets: len(kubelets), free: slices.Clone(kubelets)}
}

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

// take waits until one of the queued specs may start, and returns its index. A spec gets all its real nodes at
// once, so two can't hold each other up; while the first waits for some, those that need fewer may go ahead.
func (ts *turns) take(ctx context.Context, queue []planned) (index int, t *turn, err error) {
	need := func(p planned) int {
		if p.Phase == harness.Alone {
			return ts.allKubelets
		}
		return min(p.Kubelets, ts.allKubelets)
	}
	err = ts.when(ctx, func() bool {
		if queue[0].Phase == harness.Alone {
			index = 0
			return len(ts.taken) == 0
		}
		index = slices.IndexFunc(queue, func(p planned) bool { return need(p) <= len(ts.free) })
		return index >= 0 && ts.count(active) < ts.limit && !slices.ContainsFunc(ts.taken, func(other *turn) bool { return other.phase == harness.Alone })
	}, func() {
		n := need(queue[index])
		t = &turn{turns: ts, phase: queue[index].Phase, kubelets: slices.Clone(ts.free[:n])}
		ts.taken, ts.free = append(ts.taken, t), ts.free[n:]
	})
	return index, t, err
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
	t.now(func() {
		t.taken, t.free = slices.DeleteFunc(t.taken, func(other *turn) bool { return other == t }), append(t.free, t.kubelets...)
	})
}
