// Package upkeep looks after the machine between runs: whether it can do one, and what killed ones left behind.
package upkeep

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/cluster/existing"
	"github.com/rollcall/rollcall/internal/cluster/kind"
	"github.com/rollcall/rollcall/internal/sys/interrupt"
	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/tempdir"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

// Target is the flags of the same names. This machine is always cleaned; an existing cluster only if named.
type Target struct{ Cluster, Kubeconfig, Context string }

// Clean removes what dead runs left, and names it. That includes the processes of a run that was killed together
// with its guards.
func Clean(ctx context.Context, target Target, out io.Writer) ([]string, error) {
	guest := target.Cluster == "existing"
	switch {
	case !guest && target.Cluster != "local" && target.Cluster != "kind":
		return nil, usage.Errorf("--cluster: %q is not one of local, kind and existing", target.Cluster)
	case !guest && target.Kubeconfig+target.Context != "":
		return nil, usage.Errorf("--kubeconfig and --context go with --cluster existing")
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
	if guest {
		more, guestErr := cleanExisting(ctx, target, out)
		removed, err = append(removed, more...), errors.Join(err, guestErr)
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

func cleanExisting(ctx context.Context, target Target, out io.Writer) ([]string, error) {
	cluster, err := existing.Connect(ctx, target.Kubeconfig, target.Context)
	if err != nil {
		return nil, err
	}
	step := progress.Begin(out, "Looking for runs that no longer renew their lease, and removing their objects")
	dead, alive, err := cluster.Clean(ctx)
	step.End(err)
	for _, run := range alive {
		progress.Note(out, "%s is still running, and is left alone", run)
	}
	for i, run := range dead {
		dead[i] = "the objects of " + run
	}
	return dead, errors.Join(err, cluster.Close())
}
