package coordinator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rollcall/rollcall/internal/subject/launch"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

func (d *desk) Aim(fault tap.WriteFault) error {
	d.Tap.Aim(d.job.Namespace, fault)
	return nil
}

func (d *desk) Lift() error {
	d.Tap.Lift(d.job.Namespace)
	return nil
}

func (d *desk) AwaitHits(n int, limit time.Duration) (int, error) {
	ctx, cancel := context.WithTimeout(d.ctx, limit)
	defer cancel()
	return d.Tap.AwaitHits(ctx, d.job.Namespace, n), context.Cause(d.ctx)
}

func (d *desk) Disturb(fault tap.StreamFault) (int, error) { return d.Tap.Disturb(fault), nil }

func (d *desk) KillSubject() error {
	if !d.Replicas.KillOldest() {
		return errors.New("none is running")
	}
	return nil
}

func (d *desk) StartSubject(which launch.Replica) error {
	known := d.Tap.Connections()
	if err := d.Replicas.Start(d.ctx, which); err != nil {
		return err
	}
	if which.Second {
		ctx, cancel := context.WithTimeout(d.ctx, harness.ResponseLimit)
		defer cancel()
		d.Tap.AwaitConnections(ctx, known+1) // One that never comes won't take over, either.
	}
	return d.readmit()
}

func (d *desk) readmit() error {
	err := d.AwaitAdmission(d.ctx, progress.Silent())
	if errors.As(err, new(testenv.SubjectFault)) {
		d.abort(err)
	}
	return err
}

func (d *desk) RestartAPIServer() error {
	d.Replicas.AllowRestarts()
	d.Tap.Suspend()
	err := d.restartControlPlane(d.ctx)
	if err != nil {
		d.abort(fmt.Errorf("restarting the API server: %w", err))
	}
	return err
}

func (d *desk) Heal() error {
	d.Tap.Heal()
	return d.readmit()
}
