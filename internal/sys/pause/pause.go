// Package pause notices when this process has stood still: after Ctrl-Z or SIGSTOP, or on a machine that was
// suspended. A step of the system's clock counts too, since it spoils timestamps in the same way.
package pause

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

const (
	beatEvery = 50 * time.Millisecond
	// A gap between two beats is a pause from shortest on. A busy machine may cause smaller ones, so those count only
	// if SIGCONT comes with them.
	shortest, shortestStop = time.Second, 200 * time.Millisecond
)

// gap is the time between two beats.
type gap struct {
	end time.Time
	// monotonic is how much of it time.Since counts, which on a suspended machine is nothing.
	monotonic, real time.Duration
}

// Clock tells time without the pauses. Its methods may be called from any goroutine.
type Clock struct {
	stop func()

	mu       sync.Mutex
	lastBeat time.Time
	// suspect is the last gap that was too short to be a pause by itself.
	suspect gap
	pauses  []gap
	// paused is closed and replaced at each pause.
	paused chan struct{}
}

// Start watches for pauses until Stop.
func Start() *Clock {
	ctx, stop := context.WithCancel(context.Background())
	c := &Clock{stop: stop, lastBeat: time.Now(), paused: make(chan struct{})}
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	go func() {
		defer signal.Stop(continued)
		ticker := time.NewTicker(beatEvery)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				c.beat(false)
			case <-continued:
				c.beat(true)
			case <-ctx.Done():
				return
			}
		}
	}()
	return c
}

// Stop ends the watch. The clock must not be used afterwards.
func (c *Clock) Stop() { c.stop() }

func (c *Clock) beat(continued bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	c.note(now, now.Sub(c.lastBeat), now.Round(0).Sub(c.lastBeat.Round(0)), continued)
	c.lastBeat = now
}

// note takes the time since the last beat, by the monotonic clock and by the wall clock.
func (c *Clock) note(now time.Time, monotonic, wall time.Duration, continued bool) {
	g := gap{now, monotonic, monotonic + (wall - monotonic).Abs()}
	if g.real >= shortestStop {
		c.suspect = g
	}
	if g.real >= shortest || continued && now.Sub(c.suspect.end) < shortest {
		c.pauses, c.suspect = append(c.pauses, c.suspect), gap{}
		close(c.paused)
		c.paused = make(chan struct{})
	}
}

// since sums the pauses that have ended after a time. It beats first, so that a caller who runs before the ticker
// after a pause is told of it too. The channel is closed at the next one.
func (c *Clock) since(t time.Time) (sum gap, next <-chan struct{}) {
	c.beat(false)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.pauses {
		if p.end.After(t) {
			sum.monotonic, sum.real = sum.monotonic+min(p.monotonic, p.end.Sub(t)), sum.real+p.real
		}
	}
	return sum, c.paused
}

// Now is time.Now, after any pause that has just ended.
func (c *Clock) Now() time.Time {
	c.beat(false)
	return time.Now()
}

// PausedSince is how long the process has stood still since a time.
func (c *Clock) PausedSince(t time.Time) time.Duration {
	sum, _ := c.since(t)
	return sum.real
}

// Since is time.Since without the pauses.
func (c *Clock) Since(t time.Time) time.Duration {
	sum, _ := c.since(t)
	return time.Since(t) - sum.monotonic
}

// AwaitPause returns once the process has stood still since a time, or ctx has ended.
func (c *Clock) AwaitPause(ctx context.Context, since time.Time) {
	if sum, next := c.since(since); sum.real == 0 {
		select {
		case <-next:
		case <-ctx.Done():
		}
	}
}

// WithTimeout is context.WithTimeout without the pauses.
func (c *Clock) WithTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	began := c.Now()
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for left := limit; left > 0; left = limit - c.Since(began) {
			select {
			case <-time.After(left):
			case <-ctx.Done():
				return
			}
		}
		cancel(context.DeadlineExceeded)
	}()
	return ctx, func() { cancel(nil) }
}
