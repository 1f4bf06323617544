package pause

import (
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestWhatCountsAsAPause(t *testing.T) {
	type beat struct {
		monotonic, wall time.Duration
		continued       bool
	}
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		beats []beat
		want  []time.Duration
	}{
		"steady beats":               {[]beat{{50 * ms, 50 * ms, false}, {60 * ms, 60 * ms, false}}, nil},
		"a busy machine":             {[]beat{{900 * ms, 900 * ms, false}}, nil},
		"a frozen container":         {[]beat{{time.Minute, time.Minute, false}}, []time.Duration{time.Minute}},
		"a suspended machine":        {[]beat{{50 * ms, time.Hour, false}}, []time.Duration{time.Hour}},
		"a clock that steps back":    {[]beat{{0, -time.Minute, false}}, []time.Duration{time.Minute}},
		"a short stop":               {[]beat{{300 * ms, 300 * ms, true}}, []time.Duration{300 * ms}},
		"its signal after a beat":    {[]beat{{300 * ms, 300 * ms, false}, {ms, ms, true}}, []time.Duration{300 * ms}},
		"a long stop counts once":    {[]beat{{time.Minute, time.Minute, false}, {ms, ms, true}}, []time.Duration{time.Minute}},
		"SIGCONT without a stop":     {[]beat{{20 * ms, 20 * ms, true}}, nil},
		"SIGCONT long after a hitch": {append([]beat{{900 * ms, 900 * ms, false}}, slices.Concat(slices.Repeat([]beat{{50 * ms, 50 * ms, false}}, 20), []beat{{ms, ms, true}})...), nil},
	} {
		clock, now := &Clock{paused: make(chan struct{})}, time.Now()
		for _, b := range c.beats {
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
