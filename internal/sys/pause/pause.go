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
	tickInterval = 50 * time.Millisecond
	// A gap between two beats is a pause from shortest on. A busy machine may cause smaller ones, so those count only
	// if SIGCONT comes with them.
	minPause, minPauseWithSIGCONT = time.Second, 200 * time.Millisecond
)

// gap is the time between two beats.
type gap struct {
	end time.Time
	// monotonic is how much of it time.Since counts, which on a suspended machine is nothing.
	monotonic, elapsed time.Duration
}

// Clock tells time without the pauses. Its methods may be called from any goroutine.
type Clock struct {
	stop func()

	mu       sync.Mutex
	lastTick time.Time
	// candidate is the last gap that was too short to be a pause by itself.
	candidate gap
	pauses    []gap
	// paused is closed and replaced at each pause.
	paused chan struct{}
}

// Start watches for pauses until Stop.
func Start() *Clock {
	ctx, stop := context.WithCancel(context.Background())
	c := &Clock{stop: stop, lastTick: time.Now(), paused: make(chan struct{})}
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	go func() {
		defer signal.Stop(continued)
		ticker := time.NewTicker(tickInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				c.tick(false)
			case <-continued:
				c.tick(true)
			case <-ctx.Done():
				return
			}
		}
	}()
	return c
}

// Stop ends the watch. The clock must not be used afterwards.
func (c *Clock) Stop() { c.stop() }

func (c *Clock) tick(continued bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	c.recordGap(now, now.Sub(c.lastTick), now.Round(0).Sub(c.lastTick.Round(0)), continued)
	c.lastTick = now
}

// recordGap takes the time since the last beat, by the monotonic clock and by the wall clock.
func (c *Clock) recordGap(now time.Time, monotonic, wall time.Duration, continued bool) {
	g := gap{now, monotonic, monotonic + (wall - monotonic).Abs()}
	if g.elapsed >= minPauseWithSIGCONT {
		c.candidate = g
	}
	if g.elapsed >= minPause || continued && now.Sub(c.candidate.end) < minPause {
		c.pauses, c.candidate = append(c.pauses, c.candidate), gap{}
		close(c.paused)
		c.paused = make(chan struct{})
	}
}

// pausesSince sums the pauses that have ended after a time. It beats first, so that a caller who runs before the ticker
// after a pause is told of it too. The channel is closed at the next one.
func (c *Clock) pausesSince(t time.Time) (sum gap, next <-chan struct{}) {
	c.tick(false)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.pauses {
		if p.end.After(t) {
			sum.monotonic, sum.elapsed = sum.monotonic+min(p.monotonic, p.end.Sub(t)), sum.elapsed+p.elapsed
		}
	}
	return sum, c.paused
}

// Now is time.Now, after any pause that has just ended.
func (c *Clock) Now() time.Time {
	c.tick(false)
	return time.Now()
}

// PausedSince is how long the process has stood still since a time.
func (c *Clock) PausedSince(t time.Time) time.Duration {
	sum, _ := c.pausesSince(t)
	return sum.elapsed
}

// Since is time.Since without the pauses.
func (c *Clock) Since(t time.Time) time.Duration {
	sum, _ := c.pausesSince(t)
	return time.Since(t) - sum.monotonic
}

// AwaitPause returns once the process has stood still since a time, or ctx has ended.
func (c *Clock) AwaitPause(ctx context.Context, since time.Time) {
	if sum, next := c.pausesSince(since); sum.elapsed == 0 {
		select {
		case <-next:
		case <-ctx.Done():
		}
	}
}

// WithTimeout is context.WithTimeout without the pauses.
func (c *Clock) WithTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	began := c.Now()
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for left := timeout; left > 0; left = timeout - c.Since(began) {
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
