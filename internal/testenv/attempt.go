package testenv

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/sys/pause"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/results"
)

// ErrPaused ends an attempt during which rollcall has stood still.
var ErrPaused = errors.New("rollcall stood still")

// maxFruitless is how many attempts in a row may be lost to a pause with nothing finished.
const maxFruitless = 10

// Attempts lets a run outlast pauses of the machine. During a pause leases run out, watches break and timers fall due,
// so nothing on that stage can be trusted afterwards: what was under way is run again on a new one.
type Attempts struct {
	Clock *pause.Clock
	// Disabled is for a run that a person steers. A pause then ends no attempt.
	Disabled bool

	pauses, fruitless atomic.Int32
}

// Attempt is the time from the start of a stage until rollcall stands still.
type Attempt struct {
	// Folder is the subfolder for the stage's logs. It is "" until the run has had a pause.
	Folder string

	of       *Attempts
	began    time.Time
	end      context.CancelCauseFunc
	abortRun func(error)
}

// Begin returns a context that ends with ErrPaused at the next pause. abortRun ends the whole run. End must be called.
func (as *Attempts) Begin(ctx context.Context, abortRun func(error)) (context.Context, *Attempt) {
	a := &Attempt{of: as, began: as.Clock.Now(), abortRun: abortRun}
	if n := as.pauses.Load(); n > 0 {
		a.Folder = fmt.Sprint("after-pause-", n)
	}
	ctx, a.end = context.WithCancelCause(ctx)
	go func() {
		as.Clock.AwaitPause(ctx, a.began)
		if ctx.Err() == nil {
			a.Paused()
		}
	}()
	return ctx, a
}

// Paused reports whether a pause has spoilt the attempt. Ask between observing an outcome and recording it.
func (a *Attempt) Paused() bool {
	if a.of.Disabled || a.of.Clock.PausedSince(a.began) == 0 {
		return false
	}
	a.end(ErrPaused)
	return true
}

// Abort ends the run, unless a pause may be the cause.
func (a *Attempt) Abort(cause error) {
	if errors.Is(cause, objects.ErrLost) || !a.Paused() {
		a.abortRun(cause)
	}
}

// End ends the attempt's context.
func (a *Attempt) End() { a.end(nil) }

// Finished notes that a spec, scenario or trial has come to its end.
func (as *Attempts) Finished() { as.fruitless.Store(0) }

// Again follows an attempt that was paused, while its stage is still up. It returns why there can't be another.
func (as *Attempts) Again(ctx context.Context, paused *Attempt, s *Environment, out io.Writer) error {
	if err := s.Confirm(ctx); ctx.Err() != nil || errors.Is(err, objects.ErrLost) {
		return err
	}
	as.pauses.Add(1)
	if as.fruitless.Add(1) > maxFruitless {
		return fmt.Errorf("%w %d times in a row before anything had finished; the machine may be overloaded", ErrPaused, maxFruitless+1)
	}
	progress.Note(out, "rollcall stood still for %v, so what was under way is run again from its start", as.Clock.PausedSince(paused.began).Round(100*time.Millisecond))
	return nil
}

// SetTimes brings a report's seconds up to date.
func (as *Attempts) SetTimes(report *results.Report) {
	report.Seconds = as.Clock.Since(report.Started).Round(time.Millisecond).Seconds()
	report.PausedSeconds = as.Clock.PausedSince(report.Started).Round(time.Millisecond).Seconds()
}
