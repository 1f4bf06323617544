package trial

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rollcall/rollcall/internal/sys/stats"
)

// Pace is the time between the events of a stream. It depends on the cluster's size, and never on the subject.
func (t *T) Pace() time.Duration {
	return max(100*time.Millisecond, time.Duration(len(t.Fleet))*100*time.Microsecond)
}

// Schedule sends n events about an interval apart, each at its time whatever has become of those before. It returns the
// times at which they were due. A little jitter keeps them out of step with a subject that polls.
func (t *T) Schedule(n int, interval time.Duration, send func(ctx context.Context, i int) error) []time.Time {
	due, late, began := make([]time.Time, n), make([]float64, n), time.Now()
	group, ctx := errgroup.WithContext(t.ctx)
	for i := range due {
		due[i] = began.Add(time.Duration((float64(i) + t.random.Float64()/4) * float64(interval)))
		select {
		case <-time.After(time.Until(due[i])):
		case <-ctx.Done():
		}
		group.Go(func() error {
			late[i] = time.Since(due[i]).Seconds()
			return send(ctx, i)
		})
	}
	t.Must(group.Wait())
	if n > 0 && stats.Quantile(late, 0.9) > 0.02 {
		t.Warn("rollcall sent a tenth of the events more than 20 ms late, which counts as latency; the machine is too busy")
	}
	return due
}
