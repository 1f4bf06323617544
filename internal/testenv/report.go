package testenv

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/mem"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/sys/about"
	"github.com/rollcall/rollcall/internal/sys/interrupt"
	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/results"
)

// SubjectFault is an error that is a verdict against the subject as a whole: it has crashed, or doesn't reconcile.
type SubjectFault struct{ *proc.ExitError }

func (f SubjectFault) Unwrap() error { return f.ExitError }

// ErrFailedFast is wrapped by the cause with which a job is aborted at its first failure.
var ErrFailedFast = errors.New("--fail-fast stopped the run")

// BlankReport returns the report of an unfinished run that has found nothing. It stands if rollcall is killed.
func BlankReport(ctx context.Context, target Target, dir string) *results.Report {
	return &results.Report{
		FormatVersion: results.FormatVersion,
		Rollcall:      about.Version(),
		Started:       time.Now(),
		Subject:       results.Subject{Name: cmp.Or(target.Controller, kubebin.ControllerManager)},
		Cluster:       results.Cluster{Kind: string(target.Cluster.Name())},
		Machine:       describeMachine(ctx),
		Stop:          &results.Stop{Cause: results.Unfinished, Message: "rollcall is still running, or was killed"},
		Specs:         []results.Spec{},
		Benchmarks:    []results.Benchmark{},
		Dir:           dir,
	}
}

// stopFor returns how a report records the cause of a run's early end, or nil if there is none. interruption is the cause
// with which the command's own context has ended, if it has.
func stopFor(cause, interruption error) *results.Stop {
	switch {
	case cause == nil:
		return nil
	case errors.Is(cause, ErrFailedFast):
		return &results.Stop{Cause: results.FailedFast, Message: cause.Error()}
	case errors.Is(interruption, interrupt.ErrTimeout):
		return &results.Stop{Cause: results.TimedOut, Message: interruption.Error()}
	case interruption != nil:
		return &results.Stop{Cause: results.Interrupted, Message: "it was interrupted"}
	}
	stop := &results.Stop{Cause: results.HarnessFailed, Message: cause.Error()}
	if errors.As(cause, new(SubjectFault)) {
		stop.Cause = results.SubjectFailed
	}
	if exit, ok := errors.AsType[*proc.ExitError](cause); ok {
		stop.Message = strings.Replace(stop.Message, exit.Error(), exit.Summary(), 1)
		stop.Log = exit.Tail
	}
	return stop
}

// withCloseError adds a failure to clean up to a run's stop. It must neither hide why the run stopped, nor pass unnoticed.
func withCloseError(stop *results.Stop, err error) *results.Stop {
	switch {
	case err == nil:
	case stop == nil:
		return &results.Stop{Cause: results.HarnessFailed, Message: err.Error()}
	default:
		stop.Message += "\n" + err.Error()
	}
	return stop
}

// describeMachine returns as much about this machine as the operating system tells.
func describeMachine(ctx context.Context) results.Machine {
	machine := results.Machine{OS: runtime.GOOS, Arch: runtime.GOARCH, Cores: about.Cores()}
	if cpus, err := cpu.InfoWithContext(ctx); err == nil && len(cpus) > 0 {
		machine.CPU = cpus[0].ModelName
	}
	if memory, err := mem.VirtualMemoryWithContext(ctx); err == nil {
		machine.MemoryBytes = memory.Total
	}
	return machine
}
