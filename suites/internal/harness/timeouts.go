package harness

import (
	"time"

	"github.com/rollcall/rollcall/internal/testenv"
)

// ResponseTimeout is how long the subject may take to give a plain DaemonSet a pod before it counts as unresponsive.
const ResponseTimeout = testenv.ResponseTimeout

// timeoutConfig holds every timeout and quiet period of the harness. Most of them are lower bounds: its methods scale
// them with the subject's measured reaction time, so that a busy machine makes a run slower but doesn't fail it.
type timeoutConfig struct {
	// Cluster bounds each request to the API server, and each wait for the cluster as opposed to the subject.
	Cluster time.Duration
	// Response bounds the wait for a sentinel pod, and for a write that hits an injected fault.
	Response time.Duration
	// MinSilence ends that wait early, if the subject has sent no request at all for so long, or for ReactionsPerWait reaction times.
	MinSilence time.Duration
	// PollsPerWait is how many of the subject's polling periods are added to each timeout: one to see a change, one to see its own
	// write, and one for a change that comes just too late.
	PollsPerWait int
	// MinStatusUpdate is the least time that the subject gets to count a Ready sentinel pod in the status.
	MinStatusUpdate time.Duration
	// A wait for the subject times out when nothing has changed for ReactionsPerWait reaction times, but not before
	// MinWait. MinQuietWait applies instead during a quiet period, when no other spec competes for the subject.
	ReactionsPerWait      int
	MinWait, MinQuietWait time.Duration
	// BusyFactor ends a wait after that many times its timeout, even if objects keep changing.
	BusyFactor int
	// WaitAttempts is how often a wait may time out and measure the reaction time again before it fails.
	WaitAttempts int
	// KubeletAttempts is how often a failed wait is repeated because a real kubelet was still starting or stopping a pod.
	KubeletAttempts int
	// MinSoon is the least time that HappensSoon waits.
	MinSoon time.Duration
	// MinIdle is the least time for which the subject must write nothing to count as idle.
	MinIdle time.Duration
	// The interval between forced resyncs of an unanswered sentinel starts at MinResync and doubles up to MaxResync.
	MinResync, MaxResync time.Duration
	// SlowWait is the shortest timeout of HappensWithin that only a Slow spec may use.
	SlowWait time.Duration
	// Under --debug, a probe that takes longer than DebugPause counts as stopped at a breakpoint, the canary's reaction
	// time is capped at MaxDebugReaction, and Never replaces the subject's timeouts.
	DebugPause, MaxDebugReaction, Never time.Duration
}

var timeouts = timeoutConfig{
	Cluster:          time.Minute,
	Response:         ResponseTimeout,
	MinSilence:       8 * time.Second,
	PollsPerWait:     3,
	MinStatusUpdate:  ResponseTimeout / 3,
	ReactionsPerWait: 10,
	MinWait:          3 * time.Second,
	MinQuietWait:     2 * time.Second,
	BusyFactor:       5,
	WaitAttempts:     3,
	KubeletAttempts:  5,
	MinSoon:          250 * time.Millisecond,
	MinIdle:          100 * time.Millisecond,
	MinResync:        500 * time.Millisecond,
	MaxResync:        time.Minute,
	SlowWait:         30 * time.Second,
	DebugPause:       ResponseTimeout / 3,
	MaxDebugReaction: time.Second,
	Never:            10 * 365 * 24 * time.Hour,
}

// wait returns how long a wait for the subject goes on while nothing changes.
func (c timeoutConfig) wait(reaction time.Duration, quiet bool) time.Duration {
	least := c.MinWait
	if quiet {
		least = c.MinQuietWait
	}
	return max(least, time.Duration(c.ReactionsPerWait)*reaction)
}

// deadline returns when a wait ends. Each change to the spec's objects restarts the timeout, up to BusyFactor.
func (c timeoutConfig) deadline(began, lastChange time.Time, timeout time.Duration) time.Time {
	return began.Add(min(max(0, lastChange.Sub(began))+timeout, time.Duration(c.BusyFactor)*timeout))
}

// idleAfterResync returns how long the subject must write nothing after forced resyncs that took the given time.
func (c timeoutConfig) idleAfterResync(took, reaction time.Duration) time.Duration {
	return min(max(c.MinIdle, took), 2*reaction+c.MinIdle)
}

func (t *T) waitTimeout() time.Duration {
	timeout := timeouts.wait(t.progress.reactionTime, t.progress.quiet)
	if t.progress.quiet {
		timeout = max(timeout, t.assignment.MinQuietWait)
	}
	return timeout + t.pollingDelay()
}

// pollingDelay returns how much longer than others a subject that polls may take.
func (t *T) pollingDelay() time.Duration {
	return time.Duration(timeouts.PollsPerWait) * t.assignment.PollingPeriod
}

func (t *T) responseTimeout() time.Duration { return timeouts.Response + t.pollingDelay() }

// silenceTimeout returns for how long a subject that has work may send no request.
func (t *T) silenceTimeout() time.Duration { return max(timeouts.MinSilence, t.waitTimeout()) }

func (t *T) unlessDebugging(timeout time.Duration) time.Duration {
	if t.assignment.Debug {
		return timeouts.Never
	}
	return timeout
}
