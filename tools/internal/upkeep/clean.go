// Package upkeep looks after the machine between runs: whether it can do one, and what killed ones left behind.
package upkeep

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/rollcall/rollcall/internal/cluster"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/cluster/existing"
	"github.com/rollcall/rollcall/internal/cluster/kind"
	"github.com/rollcall/rollcall/internal/sys/interrupt"
	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/tempdir"
)

// Clean removes what dead runs left, and names it. That includes the processes of a run that was killed together
// with its guards. This machine is always cleaned, and a shared cluster only if the options name it.
func Clean(ctx context.Context, target cluster.Options, out io.Writer) ([]string, error) {
	// The consent flags have no effect here, and are taken so that the flags of the run can be given as they were.
	target.AllowForeignPods, target.AllowDisturbance = false, false
	if err := target.Validate(); err != nil {
		return nil, err
	}
	interrupt.Commit()
	removed, err := endStrays()
	if err != nil {
		return removed, err // The folders stay, since the processes are found by them.
	}
	swept, err := kind.Clean()
	removed = append(removed, swept...)
	if cache := kubebin.UserCache().Dir; cache != "" {
		more, cacheErr := tempdir.Sweep(cache)
		removed, err = append(removed, more...), errors.Join(err, cacheErr)
	}
	if !target.Can().Dedicated {
		more, clusterErr := cleanExisting(ctx, target, out)
		removed, err = append(removed, more...), errors.Join(err, clusterErr)
	}
	return removed, err
}

func endStrays() ([]string, error) {
	abandoned, err := tempdir.Abandoned(os.TempDir())
	if err != nil {
		return nil, err
	}
	return proc.EndStrays(abandoned)
}

func cleanExisting(ctx context.Context, target cluster.Options, out io.Writer) ([]string, error) {
	shared, err := existing.Connect(ctx, target.Kubeconfig, target.Context)
	if err != nil {
		return nil, err
	}
	step := progress.Begin(out, "Looking for runs that no longer renew their lease, and removing their objects")
	dead, alive, err := shared.Clean(ctx)
	step.End(err)
	for _, run := range alive {
		progress.Note(out, "%s is still running, and is left alone", run)
	}
	for i, run := range dead {
		dead[i] = "the objects of " + run
	}
	return dead, errors.Join(err, shared.Close())
}
