package coordinator

import (
	"cmp"
	"context"
	"errors"
	"sync"
)

// onStage calls work on the run's stage, which it builds if there is none. If rollcall stands still meanwhile, work's
// context ends, and work is called again on a new stage. ctx is the whole run's.
func (c *common) onStage(ctx context.Context, work func(*run, context.Context) error) error {
	for {
		r, err := c.enterStage(ctx)
		if err != nil {
			c.abortRun(err)
			return context.Cause(ctx)
		}
		err = work(r, r.life)
		r.users.Done()
		if ctx.Err() != nil || !r.attempt.Paused() {
			return cmp.Or(context.Cause(ctx), err)
		}
	}
}

// enterStage returns a stage that no pause has touched.
func (c *common) enterStage(ctx context.Context) (*run, error) {
	c.stageMu.Lock()
	defer c.stageMu.Unlock()
	for ctx.Err() == nil && (c.current == nil || c.current.attempt.Paused()) {
		if paused := c.current; paused != nil {
			paused.users.Wait()
			if err := c.attempts.Again(ctx, paused.attempt, paused.Environment, c.options.Progress); err != nil {
				return nil, err
			}
			if err := c.strike(); err != nil {
				return nil, err
			}
		}
		c.current = c.newRun(ctx)
		if err := c.current.build(c.current.life); err != nil {
			c.current.abort(err)
		}
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	c.current.users.Add(1)
	return c.current, nil
}

// newRun starts nothing yet.
func (c *common) newRun(ctx context.Context) *run {
	r := &run{common: c, progress: c.options.Progress}
	r.life, r.attempt = c.attempts.Begin(ctx, c.abortRun)
	r.place = r.attempt.Folder
	r.setStage()
	r.apart = sync.OnceValue(func() *run {
		annex := r.annex()
		if err := annex.build(r.life); err != nil {
			r.abort(err)
		}
		return annex
	})
	return r
}

// abort ends the run early, unless a pause may be the cause.
func (r *run) abort(cause error) { r.attempt.Abort(cause) }

// strike takes down the present stage and its annex.
func (c *common) strike() (err error) {
	r := c.current
	if r == nil {
		return nil
	}
	c.current = nil
	defer r.attempt.End()
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.second != nil {
		err = r.second.StrikeInto(c.report, c.folder, r.second.place)
	}
	return errors.Join(err, r.StrikeInto(c.report, c.folder, r.place))
}
