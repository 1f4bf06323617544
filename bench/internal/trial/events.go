package trial

import (
	"context"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/subject/launch"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/internal/sys/stats"
)

// EventCount returns how many events a variant should send: --events, but few enough to leave half of the nodes untouched.
func (t *T) EventCount() int { return max(1, min(t.params.Events, len(t.Nodes)/2)) }

// Params returns what the trial was asked to do.
func (t *T) Params() Params { return t.params }

// EventInterval returns the usual time between events. It depends on the size of the cluster, and never on the subject.
func (t *T) EventInterval() time.Duration {
	return max(100*time.Millisecond, time.Duration(len(t.Nodes))*100*time.Microsecond)
}

// SendEvents calls send n times, about an interval apart, and returns the times at which the calls were due. Each call runs in its
// own goroutine and starts on time, even if earlier calls have not returned.
func (t *T) SendEvents(n int, interval time.Duration, send func(ctx context.Context, i int) error) []time.Time {
	due := dueTimes(time.Now(), n, interval, t.random)
	lateness := make([]float64, n)
	group, ctx := errgroup.WithContext(t.ctx)
	for i := range due {
		select {
		case <-time.After(time.Until(due[i])):
		case <-ctx.Done():
		}
		group.Go(func() error {
			lateness[i] = time.Since(due[i]).Seconds()
			return send(ctx, i)
		})
	}
	t.Must(group.Wait())
	if n > 0 && stats.Quantile(lateness, 0.9) > 0.02 {
		t.Warn("rollcall sent a tenth of the events more than 20 ms late, which counts as latency; the machine is too busy")
	}
	return due
}

// dueTimes adds up to a quarter of the interval as jitter, which keeps the events out of step with a subject that polls.
func dueTimes(start time.Time, n int, interval time.Duration, random *rand.Rand) []time.Time {
	due := make([]time.Time, n)
	for i := range due {
		due[i] = start.Add(time.Duration((float64(i) + random.Float64()/4) * float64(interval)))
	}
	return due
}

// ForEach calls do for all items as fast as possible, several at a time. The first error fails the trial.
func ForEach[Item any](t *T, items []Item, do func(context.Context, Item) error) {
	t.Must(bulk.ForEach(t.ctx, items, do))
}

// RefusePods makes the tap refuse every new pod, as an exceeded quota does, until allow is called. Without a tap the trial is skipped.
func (t *T) RefusePods() (allow func()) {
	if t.testbed.Tap == nil {
		t.Skip("there is no tap to refuse the subject's pods")
	}
	t.RecordStimulus(history.Stimulus{Text: "refuses all new pods"})
	t.testbed.Tap.InjectWriteFault(t.Namespace, tap.WriteFault{Kind: tap.Reject, Resource: history.Pods, Verb: history.Create})
	return func() {
		t.RecordStimulus(history.Stimulus{Text: "accepts new pods again"})
		t.testbed.Tap.ClearWriteFaults(t.Namespace)
	}
}

// Go calls do in the background. wait returns once do has, and fails the trial if do did. At the latest, do's context ends with the trial.
func (t *T) Go(do func(context.Context) error) (wait func()) {
	done := make(chan error, 1)
	t.background.Go(func() { done <- do(t.backgroundCtx) })
	return func() { t.Must(<-done) }
}

// RestartSubject kills the subject, calls whileDown, and starts the subject again. It returns the time just before the start.
func (t *T) RestartSubject(whileDown func()) time.Time {
	t.earlierCPU, _ = t.subjectCPU()
	t.testbed.Replicas.KillAll()
	t.RecordStimulus(history.Stimulus{Text: "kills the subject", Restarts: true})
	whileDown()
	start := time.Now()
	t.Must(t.testbed.Replicas.Start(t.ctx, launch.Replica{}))
	return start
}
