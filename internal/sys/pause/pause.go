// Package pause detects that this process was suspended: by Ctrl-Z or SIGSTOP, or together with its machine. A jump of the system
// clock counts as a pause too, since it invalidates timestamps in the same way.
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
	// minPause is the shortest gap between two ticks that is a pause by itself. A busy machine may cause shorter gaps.
	minPause = time.Second
	// minPauseWithSIGCONT is the shortest gap that is a pause if SIGCONT comes with it.
	minPauseWithSIGCONT = 200 * time.Millisecond
)

// gap is the time between two ticks.
type gap struct {
	end time.Time
	// monotonic is the part of elapsed that time.Since counts. It doesn't advance while the machine is suspended.
	monotonic, elapsed time.Duration
}

// Clock measures time, excluding pauses. It is safe for concurrent use.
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

// Start returns a Clock that detects pauses until it is stopped.
func Start() *Clock {
	ctx, stop := context.WithCancel(context.Background())
	c := &Clock{stop: stop, lastTick: time.Now(), paused: make(chan struct{})}
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	go func() {
		defer signal.Stop(continued)
		ticks := time.Tick(tickInterval)
		for {
			select {
			case <-ticks:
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

// Stop stops detecting pauses. The clock must not be used afterwards.
func (c *Clock) Stop() { c.stop() }

func (c *Clock) tick(continued bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	c.recordGap(now, now.Sub(c.lastTick), now.Round(0).Sub(c.lastTick.Round(0)), continued)
	c.lastTick = now
}

// recordGap decides whether the time since the last tick, by the monotonic clock and by the wall clock, was a pause.
func (c *Clock) recordGap(now time.Time, monotonic, wall time.Duration, continued bool) {
	g := gap{now, monotonic, monotonic + (wall - monotonic).Abs()}
	if g.elapsed >= minPauseWithSIGCONT {
		c.candidate = g
	}
	if g.elapsed >= minPause || continued && now.Sub(c.candidate.end) < minPause {
		c.pauses = append(c.pauses, c.candidate)
		c.candidate = gap{}
		close(c.paused)
		c.paused = make(chan struct{})
	}
}

// pausesSince sums the pauses that ended after t, and returns a channel that is closed at the next pause. It ticks first, so that
// a caller that resumes before the ticker does still sees the pause.
func (c *Clock) pausesSince(t time.Time) (sum gap, next <-chan struct{}) {
	c.tick(false)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.pauses {
		if p.end.After(t) {
			sum.monotonic += min(p.monotonic, p.end.Sub(t))
			sum.elapsed += p.elapsed
		}
	}
	return sum, c.paused
}

// Now records any pause that has just ended, and then returns time.Now.
func (c *Clock) Now() time.Time {
	c.tick(false)
	return time.Now()
}

// PausedSince returns how long the process has been suspended since t.
func (c *Clock) PausedSince(t time.Time) time.Duration {
	sum, _ := c.pausesSince(t)
	return sum.elapsed
}

// Since is time.Since without the pauses.
func (c *Clock) Since(t time.Time) time.Duration {
	sum, _ := c.pausesSince(t)
	return time.Since(t) - sum.monotonic
}

// AwaitPause blocks until there has been a pause after since, or until ctx is done.
func (c *Clock) AwaitPause(ctx context.Context, since time.Time) {
	if sum, next := c.pausesSince(since); sum.elapsed == 0 {
		select {
		case <-next:
		case <-ctx.Done():
		}
	}
}

// WithTimeout is context.WithTimeout, except that pauses don't count towards the timeout.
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
