// Package kubebin finds the server and node binaries of a Kubernetes release: in a folder, in the cache, on conda-forge,
// as the official download, or by building the Go module.
package kubebin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/tempdir"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

// The names of the binaries.
const (
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
)

var names = []string{APIServer, ControllerManager, Scheduler}

// Set is the paths of a control plane's binaries, and the API server's version.
type Set struct {
	Version           string
	APIServer         string
	ControllerManager string
	Scheduler         string
}

// SetIn names the binaries in dir.
func SetIn(dir, version string) Set {
	return Set{version, filepath.Join(dir, APIServer), filepath.Join(dir, ControllerManager), filepath.Join(dir, Scheduler)}
}

// ErrUnknownRelease is the cause when the sources were reached and don't have the release.
var ErrUnknownRelease = errors.New("unknown Kubernetes release")

// Finder looks for binaries.
type Finder struct {
	folder   *Set
	cache    Cache
	sources  []source
	progress io.Writer
}

// NewFinder checks the folder, which may be "", and reads ROLLCALL_CACHE and ROLLCALL_SOURCES.
func NewFinder(ctx context.Context, folder string, progress io.Writer) (*Finder, error) {
	sources, err := enabledSources()
	if err != nil {
		return nil, err
	}
	f := &Finder{cache: UserCache(), sources: sources, progress: progress}
	if folder != "" {
		set, err := readFolder(ctx, folder)
		if err != nil {
			return nil, usage.Errorf("--binaries: %w", err)
		}
		f.folder = &set
	}
	return f, nil
}

func readFolder(ctx context.Context, folder string) (Set, error) {
	dir, err := filepath.Abs(folder)
	if err != nil {
		return Set{}, err
	}
	for _, name := range names {
		if err := CheckExecutable(filepath.Join(dir, name)); err != nil {
			return Set{}, err
		}
	}
	version, err := AskVersion(ctx, filepath.Join(dir, APIServer))
	return SetIn(dir, version), err
}

// FindDefault returns the folder's binaries, whatever their release, or else those of the default release.
func (f *Finder) FindDefault(ctx context.Context) (Set, error) {
	if f.folder != nil {
		return *f.folder, nil
	}
	return f.Find(ctx, Default)
}

// Find returns a release's binaries, and gets them into the cache first if needed.
func (f *Finder) Find(ctx context.Context, want Release) (Set, error) {
	if !want.supported() {
		return Set{}, usage.Errorf("Kubernetes %v is too old: rollcall works with %v and later", want, oldest)
	}
	if f.folder != nil {
		if has, ok := ReleaseOf(f.folder.Version); ok && want.Covers(has) {
			return *f.folder, nil
		}
		progress.Note(f.progress, "the --binaries folder holds %q, so %v comes from elsewhere", f.folder.Version, want)
	}
	if want.Patch == AnyPatch {
		var err error
		if want, err = f.newestPatch(ctx, want); err != nil {
			return Set{}, err
		}
	}
	if err := f.ensure(ctx, serverKit, want); err != nil {
		return Set{}, err
	}
	return SetIn(f.cache.entry(serverKit, want), want.String()), nil
}

// newestPatch takes the newest patch that is cached or ready-made. A build takes many minutes, so the module
// is asked only for a series that has no other.
func (f *Finder) newestPatch(ctx context.Context, series Release) (Release, error) {
	outside := func(r Release) bool { return !series.Covers(r) }
	found := slices.DeleteFunc(f.cache.Releases(), outside)
	work, err := tempdir.New(os.TempDir())
	if err != nil {
		return Release{}, err
	}
	defer work.Remove() //nolint:errcheck // rollcall clean removes what is left.
	var attempts []attempt
	for _, s := range f.sources {
		if s.Name() == moduleName && len(found) > 0 {
			continue
		}
		offered, err := s.Offers(ctx, series, work.Path)
		offered = slices.DeleteFunc(offered, outside)
		if err == nil && len(offered) == 0 {
			err = errNotThere
		}
		found, attempts = append(found, offered...), append(attempts, attempt{s, err})
	}
	if len(found) == 0 || ctx.Err() != nil {
		return Release{}, f.giveUp(ctx, serverKit, series, attempts)
	}
	return slices.MaxFunc(found, Release.Compare), nil
}

// ensure gets a kit into the cache, unless a sound copy is there.
func (f *Finder) ensure(ctx context.Context, k kit, want Release) error {
	if f.cache.check(k, want) == nil {
		return nil
	}
	unlock, err := f.cache.Lock(ctx, f.cache.entry(k, want), k.title(want), f.progress)
	if err != nil {
		return err
	}
	defer unlock()
	err = f.cache.check(k, want)
	if err == nil {
		return nil // Another run fetched it while this one waited.
	} else if errors.Is(err, errDamaged) {
		progress.Note(f.progress, "getting %v again: %v", want, err)
	}
	var attempts []attempt
	for _, s := range f.sources {
		err := f.fetchFrom(ctx, s, k, want)
		if err == nil {
			return nil
		}
		attempts = append(attempts, attempt{s, err})
		if ctx.Err() != nil {
			break
		}
	}
	return f.giveUp(ctx, k, want, attempts)
}

func (f *Finder) fetchFrom(ctx context.Context, s source, k kit, want Release) (err error) {
	work, err := tempdir.New(f.cache.Dir)
	if err != nil {
		return err
	}
	defer work.Remove() //nolint:errcheck // rollcall clean removes what is left.
	if err := s.Has(ctx, want, work.Path); err != nil {
		return err
	}
	step := progress.Begin(f.progress, "Getting %s from %s", k.title(want), s.Title())
	defer func() { step.End(err) }()
	bin := filepath.Join(work.Path, "bin")
	if err := os.Mkdir(bin, 0o755); err != nil {
		return err
	}
	if err := s.Fetch(ctx, order{k, want, work.Path, bin, step}); err != nil {
		return err
	}
	for _, name := range k.names {
		version, err := askVersion(ctx, filepath.Join(bin, name), versionArgs(name))
		if err != nil {
			return err
		}
		if got, _ := ReleaseOf(version); got != want {
			return fmt.Errorf("its %s gives the version %q", name, version)
		}
	}
	return f.cache.store(k, want, bin)
}

type attempt struct {
	source source
	err    error
}

// giveUp tells a release that doesn't exist, which is wrong input, from one that is out of reach.
func (f *Finder) giveUp(ctx context.Context, k kit, want Release, attempts []attempt) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var lacking []string
	certain := false
	for _, a := range attempts {
		if errors.Is(a.err, errNotThere) {
			lacking = append(lacking, a.source.Title())
			certain = certain || a.source.Name() != condaName // conda-forge skips many releases.
		}
	}
	if certain || len(lacking) > 0 && len(lacking) == len(attempts) {
		return usage.Errorf("%w %v: not to be had from %s%s", ErrUnknownRelease, want, strings.Join(lacking, " or "), f.nearest(ctx, want, attempts))
	}
	var text strings.Builder
	fmt.Fprintf(&text, "can't get %s for %s/%s. Tried:\n  cache: not in %s\n", k.title(want), runtime.GOOS, runtime.GOARCH, f.cache.Dir)
	for _, a := range attempts {
		fmt.Fprintf(&text, "  %s: %s\n", a.source.Name(), strings.ReplaceAll(a.err.Error(), "\n", "\n  "))
	}
	if len(f.sources) < len(allSources()) {
		fmt.Fprintf(&text, "  (%s=%s rules out the other sources)\n", sourcesVariable, os.Getenv(sourcesVariable))
	}
	text.WriteString("Bring one of these in reach" + k.otherRemedy + f.nearest(ctx, want, attempts))
	return errors.New(text.String())
}

// nearest ends a message about a release that can't be had with the nearest that can, if there is one. It asks only
// the sources that have answered.
func (f *Finder) nearest(ctx context.Context, want Release, attempts []attempt) string {
	work, err := tempdir.New(os.TempDir())
	if err != nil {
		return ""
	}
	defer work.Remove() //nolint:errcheck // rollcall clean removes what is left.
	offered := f.cache.Releases()
	for _, a := range attempts {
		if errors.Is(a.err, errNotThere) {
			more, _ := a.source.Offers(ctx, want, work.Path) // The other sources' offers will do.
			offered = append(offered, more...)
		}
	}
	offered = slices.DeleteFunc(offered, func(r Release) bool { return r == want || !r.supported() })
	if len(offered) == 0 {
		return ""
	}
	return fmt.Sprintf("; the nearest that can be had is %v", want.ByNearness(offered)[0])
}
