package pause

import (
	"context"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestWhatCountsAsAPause(t *testing.T) {
	type tick struct {
		monotonic, wall time.Duration
		continued       bool
	}
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		ticks []tick
		want  []time.Duration
	}{
		"steady ticks":                   {[]tick{{50 * ms, 50 * ms, false}, {60 * ms, 60 * ms, false}}, nil},
		"a busy machine":                 {[]tick{{900 * ms, 900 * ms, false}}, nil},
		"a frozen container":             {[]tick{{time.Minute, time.Minute, false}}, []time.Duration{time.Minute}},
		"a suspended machine":            {[]tick{{50 * ms, time.Hour, false}}, []time.Duration{time.Hour}},
		"a clock that steps back":        {[]tick{{0, -time.Minute, false}}, []time.Duration{time.Minute}},
		"a short stop":                   {[]tick{{300 * ms, 300 * ms, true}}, []time.Duration{300 * ms}},
		"its signal after a tick":        {[]tick{{300 * ms, 300 * ms, false}, {ms, ms, true}}, []time.Duration{300 * ms}},
		"a long stop counts once":        {[]tick{{time.Minute, time.Minute, false}, {ms, ms, true}}, []time.Duration{time.Minute}},
		"SIGCONT without a stop":         {[]tick{{20 * ms, 20 * ms, true}}, nil},
		"SIGCONT long after a short gap": {append([]tick{{900 * ms, 900 * ms, false}}, slices.Concat(slices.Repeat([]tick{{50 * ms, 50 * ms, false}}, 20), []tick{{ms, ms, true}})...), nil},
	} {
		clock, now := &Clock{paused: make(chan struct{})}, time.Now()
		for _, b := range c.ticks {
			now = now.Add(b.monotonic)
			clock.recordGap(now, b.monotonic, b.wall, b.continued)
		}
		var got []time.Duration
		for _, p := range clock.pauses {
			got = append(got, p.elapsed)
		}
		NewWithT(t).Expect(got).To(Equal(c.want), name)
	}
}

func TestAClockExcludesPausesAndStillTimesOut(t *testing.T) {
	g, clock := NewWithT(t), Start()
	defer clock.Stop()
	now := clock.Now()
	began := now.Add(-time.Hour)
	clock.mu.Lock()
	clock.recordGap(now, 40*time.Minute, 40*time.Minute, false)
	clock.mu.Unlock()

	g.Expect(clock.PausedSince(began)).To(BeNumerically("~", 40*time.Minute, time.Minute))
	g.Expect(clock.Since(began)).To(BeNumerically("~", 20*time.Minute, time.Minute))
	clock.AwaitPause(t.Context(), began) // It returns at once.

	ctx, cancel := clock.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	<-ctx.Done()
	g.Expect(context.Cause(ctx)).To(MatchError(context.DeadlineExceeded))
}
