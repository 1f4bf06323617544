package testenv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/sys/progress"
)

// errPaused ends an attempt during which rollcall was suspended.
var errPaused = errors.New("rollcall was suspended")

// maxFruitless is how many attempts in a row may be lost to a pause with nothing finished.
const maxFruitless = 10

// Attempt is a run's environments, from their start until rollcall is next suspended, by Ctrl-Z or a sleeping machine.
// During such a pause leases expire, watches break and timers fall due, so nothing in those environments can be trusted
// afterwards. Run.Try then closes them, and repeats what was in progress in a new attempt.
type Attempt struct {
	run   *Run
	began time.Time
	// ctx ends at a pause, or when the job is aborted.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// subfolder is where the attempt's logs and histories go. It is "" until the job has had a pause.
	subfolder string
	// users counts the calls of Try that are working in the attempt.
	users sync.WaitGroup

	mu           sync.Mutex
	environments []*Environment
}

// Try calls work in the run's current attempt, and again in a new attempt for as long as a pause spoils it. setUp is
// called first in each new attempt, while nothing else uses the run; its error aborts the job. ctx is that of Job.Work.
// Several goroutines may call Try at once.
func (r *Run) Try(ctx context.Context, setUp, work func(context.Context, *Attempt) error) error {
	for {
		a, err := r.joinAttempt(ctx, setUp)
		if err != nil {
			r.job.abort(err)
			return context.Cause(ctx)
		}
		err = work(a.ctx, a)
		a.users.Done()
		if ctx.Err() != nil || !a.Paused() {
			a.MarkProgress()
			return cmp.Or(context.Cause(ctx), err)
		}
	}
}

// joinAttempt returns an attempt that is set up, and that no pause has spoilt.
func (r *Run) joinAttempt(ctx context.Context, setUp func(context.Context, *Attempt) error) (*Attempt, error) {
	r.attemptMu.Lock()
	defer r.attemptMu.Unlock()
	for ctx.Err() == nil && (r.attempt == nil || r.attempt.Paused()) {
		if r.attempt != nil {
			if err := r.discardPausedAttempt(ctx); err != nil {
				return nil, err
			}
		}
		r.beginAttempt(ctx)
		if err := setUp(r.attempt.ctx, r.attempt); err != nil {
			r.attempt.Abort(err)
		}
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	r.attempt.users.Add(1)
	return r.attempt, nil
}

func (r *Run) beginAttempt(ctx context.Context) {
	a := &Attempt{run: r, began: r.Clock().Now()}
	a.ctx, a.cancel = context.WithCancelCause(ctx)
	if n := r.job.pauses.Load(); n > 0 {
		a.subfolder = fmt.Sprint("after-pause-", n)
	}
	go func() {
		r.Clock().AwaitPause(a.ctx, a.began)
		if a.ctx.Err() == nil {
			a.Paused()
		}
	}()
	r.attempt = a
	r.job.active = r
}

// discardPausedAttempt closes the current attempt, or returns why there can't be another.
func (r *Run) discardPausedAttempt(ctx context.Context) error {
	a := r.attempt
	a.users.Wait()
	for _, env := range a.environments {
		if err := env.ConfirmOwnership(ctx); ctx.Err() != nil || errors.Is(err, objects.ErrLost) {
			return err
		}
	}
	r.job.pauses.Add(1)
	lost := r.job.fruitless.Add(1)
	if lost > maxFruitless {
		return fmt.Errorf("%w %d times in a row before anything had finished; the machine may be overloaded", errPaused, lost)
	}
	progress.Note(r.Progress, "rollcall was suspended for %v, so what was under way is run again from its start",
		r.Clock().PausedSince(a.began).Round(100*time.Millisecond))
	return r.CloseEnvironments()
}

// CloseEnvironments ends the current attempt, and closes its environments in reverse order. The next Try begins a new one.
// No call of Try may be working.
func (r *Run) CloseEnvironments() (err error) {
	a := r.attempt
	if a == nil {
		return nil
	}
	r.attempt = nil
	defer a.cancel(nil)
	for _, env := range slices.Backward(a.environments) {
		err = errors.Join(err, env.close())
	}
	return err
}

// Paused reports whether a pause has spoilt the attempt, and ends its context if so. Ask between observing an outcome
// and recording it.
func (a *Attempt) Paused() bool {
	if a.run.job.Debug || a.run.Clock().PausedSince(a.began) == 0 {
		return false
	}
	a.cancel(errPaused)
	return true
}

// Abort ends the whole job, unless a pause may be the cause.
func (a *Attempt) Abort(cause error) {
	if errors.Is(cause, objects.ErrLost) || !a.Paused() {
		a.run.job.abort(cause)
	}
}

// MarkProgress notes that a part of the work is done, and won't be repeated. A job gives up after many pauses without progress.
func (a *Attempt) MarkProgress() { a.run.job.fruitless.Store(0) }

// clusterFailure returns why one of the attempt's clusters has ended by itself. After a pause that says nothing, so it is nil.
func (a *Attempt) clusterFailure() error {
	if a.Paused() {
		return nil
	}
	for _, env := range a.environments {
		if err := env.Cluster.Failure(); err != nil {
			return err
		}
	}
	return nil
}
