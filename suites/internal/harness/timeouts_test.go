package harness

import (
	"testing"
	"time"
)

const ms = time.Millisecond

func TestWaitTimeoutIsTenReactionTimesWithAFloor(t *testing.T) {
	for _, c := range []struct {
		reaction time.Duration
		quiet    bool
		want     time.Duration
	}{
		{0, false, 3 * time.Second},
		{0, true, 2 * time.Second},
		{250 * ms, false, 3 * time.Second},
		{250 * ms, true, 2500 * ms},
		{time.Second, false, 10 * time.Second},
		{time.Second, true, 10 * time.Second},
	} {
		if got := timeouts.wait(c.reaction, c.quiet); got != c.want {
			t.Errorf("wait(%v, quiet=%v) = %v, want %v", c.reaction, c.quiet, got, c.want)
		}
	}
}

func TestChangesExtendADeadlineUpToFiveTimeouts(t *testing.T) {
	began := time.Unix(1000, 0)
	for name, c := range map[string]struct {
		lastChange time.Time
		want       time.Duration
	}{
		"no change at all":         {time.Time{}, 3 * time.Second},
		"a change before the wait": {began.Add(-time.Second), 3 * time.Second},
		"a change during the wait": {began.Add(2 * time.Second), 5 * time.Second},
		"changes without end":      {began.Add(14 * time.Second), 15 * time.Second},
	} {
		if got := timeouts.deadline(began, c.lastChange, 3*time.Second).Sub(began); got != c.want {
			t.Errorf("%s: the wait lasts %v, want %v", name, got, c.want)
		}
	}
}

func TestIdleTimeAfterAResyncIsBoundedByTheReactionTime(t *testing.T) {
	for _, c := range []struct{ took, reaction, want time.Duration }{
		{10 * ms, 50 * ms, 100 * ms},
		{150 * ms, 50 * ms, 150 * ms},
		{30 * time.Second, 50 * ms, 200 * ms},
	} {
		if got := timeouts.idleAfterResync(c.took, c.reaction); got != c.want {
			t.Errorf("idleAfterResync(%v, %v) = %v, want %v", c.took, c.reaction, got, c.want)
		}
	}
}
