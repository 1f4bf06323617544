// Package mutants measures the suite against mistakes that its authors didn't choose. It plants them mechanically in the DaemonSet
// controller of the newest release, and finds out for each whether upstream's unit tests catch it, and which spec does.
package mutants

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/artifacts/kubebuild"
	"github.com/rollcall/rollcall/internal/cluster"
	"github.com/rollcall/rollcall/internal/output/runfolder"
	"github.com/rollcall/rollcall/internal/output/sharding"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/internal/sys/tempdir"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/suites"
	"github.com/rollcall/rollcall/tools/internal/mutants/plant"
)

// Options holds the flags of rollcall mutants.
type Options struct {
	// Shard is "I/N", to judge every N-th mutant. Only lists IDs instead.
	Shard string
	Only  []string
	// Resume lists the folders of earlier runs, whose findings are taken over.
	Resume []string
	// Group is how many mutants may be turned on together once their likeliest specs have passed.
	Group    int
	Out      string
	Progress io.Writer
}

// DefaultGroup is the default of Options.Group.
const DefaultGroup = 24

// Target returns the release that the mutants run on.
func Target() (target suites.Target) {
	target.Kubernetes = kubebin.Newest.String()
	return target
}

// run is one call of Run.
type run struct {
	Options
	folder *runfolder.Folder
	// work is a temporary folder, in which attempts numbers the files.
	work     string
	attempts atomic.Int64
	pool     *cluster.Pool
	build    *kubebuild.Build
	// planted has every mutant of the build, and verdicts one entry for each that is selected.
	planted []plant.Mutant

	// mu guards baselines, and what verdicts points to.
	mu        sync.Mutex
	verdicts  []*Verdict
	baselines []*baseline
}

// Run builds the controller with all its mutants, and judges the selected ones. What it has found is on disk at any time.
func Run(ctx context.Context, o Options) (_ *Result, err error) {
	index, count, err := sharding.Parse(cmp.Or(o.Shard, "1/1"))
	switch {
	case err != nil:
		return nil, usage.Errorf("--shard: %w", err)
	case o.Shard != "" && len(o.Only) > 0:
		return nil, usage.Errorf("--only names the mutants, so it takes no --shard")
	case o.Group < 1:
		return nil, usage.Errorf("--group: %d is not a number of mutants", o.Group)
	}
	earlier, err := loadAll(o.Resume)
	if err != nil {
		return nil, err
	}
	if err := kubebuild.CheckTools(ctx, false); err != nil {
		return nil, err
	}
	r := &run{Options: o}
	if r.folder, err = runfolder.Claim(o.Out, resultFile, catchesFile, verdictsDir, baselinesDir, catchesDir); err != nil {
		return nil, err
	}
	defer r.folder.Release() // It removes only what is empty.
	if err := r.buildController(ctx); err != nil {
		return nil, err
	}
	if err := r.selectMutants(index, count); err != nil {
		return nil, err
	}
	if err := r.takeOver(earlier); err != nil {
		return nil, err
	}
	if err := r.judge(ctx); err != nil {
		progress.Note(o.Progress, "to go on from here, run the same command with --resume %s", r.folder.Dir)
		return nil, err
	}
	return r.result(), errors.Join(r.folder.WriteJSON(resultFile, r.result()), r.writeCatches())
}

func (r *run) buildController(ctx context.Context) (err error) {
	if _, err := Target().Check(ctx, r.Progress); err != nil {
		return err
	}
	r.build, err = kubebuild.Run(ctx, kubebuild.Request{
		Release: kubebin.Newest, UnitTests: true, Progress: r.Progress,
		RewriteController: func(dir string) (err error) {
			r.planted, err = plant.Package(dir)
			return err
		},
	})
	return err
}

func (r *run) selectMutants(index, count int) error {
	ids := lists.Map(r.planted, func(m plant.Mutant) string { return m.ID })
	if unknown := lists.Without(r.Only, ids...); len(unknown) > 0 {
		return usage.Errorf("--only: there is no mutant %.80q; %s", unknown[0], spelling.Hint(unknown[0], ids))
	}
	for i, m := range r.planted {
		if i%count == index-1 && (len(r.Only) == 0 || slices.Contains(r.Only, m.ID)) {
			r.verdicts = append(r.verdicts, &Verdict{Mutant: m})
		}
	}
	if len(r.verdicts) == 0 {
		return usage.Errorf("--shard: %d shards are too many for %d mutants", count, len(r.planted))
	}
	return nil
}

func (r *run) judge(ctx context.Context) (err error) {
	work, err := tempdir.New(os.TempDir())
	if err != nil {
		return err
	}
	r.work, r.pool = work.Path, &cluster.Pool{LogDir: r.folder.Logs()}
	defer func() { err = errors.Join(err, r.pool.Close(), work.Remove()) }()
	stages := []func(context.Context) error{r.runUnitTests, r.recordBaselines, r.tryRecordedCatchers, r.tryLikeliestSpecs, r.tryRemainingSpecs}
	for _, stage := range stages {
		if err := stage(ctx); err != nil {
			return err
		}
	}
	return nil
}

// forEach calls work for the items, a few at a time, and shows how far it has come. It stops at the first error.
func forEach[T any](ctx context.Context, r *run, title string, items []T, atOnce int, work func(context.Context, T) error) error {
	if len(items) == 0 {
		return nil
	}
	task := progress.Begin(r.Progress, "%s", title)
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	var done atomic.Int32
	for _, item := range items {
		group.Go(func() error {
			if err := groupCtx.Err(); err != nil {
				return err
			}
			err := work(groupCtx, item)
			task.SetDetail("%d of %d", done.Add(1), len(items))
			return err
		})
	}
	err := group.Wait()
	err = cmp.Or(context.Cause(ctx), err)
	task.End(err)
	return err
}

// countDifferences calls use with the path of a file of counts, and returns those that are then above 0, by the mutant's ID.
func (r *run) countDifferences(use func(path string) error) (map[string]uint32, error) {
	path := r.newPath()
	if err := os.WriteFile(path, make([]byte, 4*len(r.planted)), 0o600); err != nil {
		return nil, err
	}
	if err := use(path); err != nil {
		return nil, err
	}
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	counts := map[string]uint32{}
	for i, m := range r.planted {
		if n := binary.NativeEndian.Uint32(raw[4*i:]); n > 0 {
			counts[m.ID] = n
		}
	}
	return counts, nil
}

func idsOf(verdicts []*Verdict) string {
	return strings.Join(lists.Map(verdicts, func(v *Verdict) string { return v.ID }), ",")
}
