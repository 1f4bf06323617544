// Package upkeep implements rollcall doctor, which checks that this machine can do a run, and rollcall clean, which tidies up killed runs.
package upkeep

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/cluster"
	"github.com/rollcall/rollcall/internal/cluster/existing"
	"github.com/rollcall/rollcall/internal/cluster/kind"
	"github.com/rollcall/rollcall/internal/sys/interrupt"
	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/tempdir"
)

// Clean removes what dead runs left behind, and returns a description of each item. That includes the processes of a run
// that was killed together with its guards. This machine is always cleaned, and an existing cluster only if the options name it.
func Clean(ctx context.Context, options cluster.Options, out io.Writer) ([]string, error) {
	// The consent flags have no effect here, and are accepted so that the flags of the run can be given as they were.
	options.AllowForeignPods, options.AllowDisturbance = false, false
	if err := options.Validate(); err != nil {
		return nil, err
	}
	interrupt.RequireCleanup()
	abandoned, err := tempdir.Abandoned(os.TempDir())
	if err != nil {
		return nil, err
	}
	removed, err := proc.KillOrphans(abandoned)
	if err != nil {
		return removed, err // The folders stay, since the processes are found by them.
	}
	collect := func(more []string, moreErr error) {
		removed = append(removed, more...)
		err = errors.Join(err, moreErr)
	}
	collect(kind.Clean())
	if cache := kubebin.UserCache().Dir; cache != "" {
		collect(tempdir.RemoveAbandoned(cache))
	}
	if !options.Can().Dedicated {
		collect(cleanExisting(ctx, options, out))
	}
	return removed, err
}

func cleanExisting(ctx context.Context, options cluster.Options, out io.Writer) ([]string, error) {
	connection, err := existing.Connect(ctx, options.Kubeconfig, options.Context)
	if err != nil {
		return nil, err
	}
	task := progress.Begin(out, "Looking for runs that no longer renew their lease, and removing their objects")
	dead, alive, err := connection.Clean(ctx)
	task.End(err)
	for _, run := range alive {
		progress.Note(out, "%s is still running, and is left alone", run)
	}
	for i, run := range dead {
		dead[i] = "the objects of " + run
	}
	return dead, errors.Join(err, connection.Close())
}
