package testenv

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/cluster/controlplane"
	"github.com/rollcall/rollcall/internal/sys/about"
	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/results"
)

// SubjectFault is a verdict against the subject as a whole.
type SubjectFault struct{ *proc.ExitError }

func (f SubjectFault) Unwrap() error { return f.ExitError }

// BlankReport is what stands if nothing more happens: an unfinished run that has found nothing.
func BlankReport(ctx context.Context, controller, cluster, dir string) *results.Report {
	return &results.Report{
		FormatVersion: results.FormatVersion,
		Rollcall:      about.Version(),
		Started:       time.Now(),
		Subject:       results.Subject{Name: cmp.Or(controller, kubebin.ControllerManager)},
		Cluster:       results.Cluster{Kind: cluster},
		Machine:       describeMachine(ctx),
		Stop:          &results.Stop{Cause: results.Unfinished, Message: "rollcall is still running, or was killed"},
		Specs:         []results.Spec{},
		Benchmarks:    []results.Benchmark{},
		Dir:           dir,
	}
}

// Cause is why work on the stages has ended with err, where ctx is the one that their Abort ends. A subject may well
// die of losing its cluster, so the cluster's failure comes first.
func Cause(ctx context.Context, err error, stages ...*Environment) error {
	for _, s := range stages {
		if s.Cluster != nil && s.Cluster.Err() != nil && !errors.Is(s.Cluster.Err(), controlplane.ErrStopped) {
			return s.Cluster.Err()
		}
	}
	return cmp.Or(context.Cause(ctx), err)
}

// StopFor puts that cause as a report does, or is nil if there is none. ctx is the user's.
func StopFor(ctx context.Context, err error) *results.Stop {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return &results.Stop{Cause: results.Interrupted, Message: "it was interrupted"}
	}
	stop := &results.Stop{Cause: results.HarnessFailed, Message: err.Error()}
	if errors.As(err, new(SubjectFault)) {
		stop.Cause = results.SubjectFailed
	}
	if exit := new(proc.ExitError); errors.As(err, &exit) {
		stop.Message = strings.Replace(stop.Message, exit.Error(), exit.Summary(), 1)
		stop.Log = exit.Tail
	}
	return stop
}

// AfterStrike adds that a stage can't be taken down. That must not hide why the run stopped, nor pass unnoticed.
func AfterStrike(stop *results.Stop, err error) *results.Stop {
	switch {
	case err == nil:
	case stop == nil:
		return &results.Stop{Cause: results.HarnessFailed, Message: err.Error()}
	default:
		stop.Message += "\n" + err.Error()
	}
	return stop
}
