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
	"github.com/rollcall/rollcall/internal/sys/usage"
)

// Set holds the paths of a control plane's binaries, and the API server's version.
type Set struct {
	Version, APIServer, ControllerManager, Scheduler string
	// Args are given to the binaries after rollcall's own arguments.
	Args Args
}

// Args has arguments for each component of a control plane.
type Args struct{ APIServer, ControllerManager, Scheduler []string }

// SetIn returns the Set of the binaries in dir. It doesn't check that they exist.
func SetIn(dir, version string) Set {
	return Set{
		Version: version, APIServer: filepath.Join(dir, APIServer),
		ControllerManager: filepath.Join(dir, ControllerManager), Scheduler: filepath.Join(dir, Scheduler),
	}
}

// ErrUnknownRelease is wrapped by the error of Find when the sources were reached and don't have the release.
var ErrUnknownRelease = errors.New("unknown Kubernetes release")

// Finder looks up the binaries of releases, and fetches missing ones into the cache.
type Finder struct {
	folder   *Set
	cache    Cache
	sources  []source
	progress io.Writer
}

// NewFinder returns a Finder that prefers the binaries in folder, which may be "". It reads ROLLCALL_CACHE and ROLLCALL_SOURCES.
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
	for _, name := range serverNames {
		if err := CheckExecutable(filepath.Join(dir, name)); err != nil {
			return Set{}, err
		}
	}
	version, err := BinaryVersion(ctx, filepath.Join(dir, APIServer))
	return SetIn(dir, version), err
}

// FindDefault returns the binaries in the Finder's folder, whatever their release, or else those of the default release.
func (f *Finder) FindDefault(ctx context.Context) (Set, error) {
	if f.folder != nil {
		return *f.folder, nil
	}
	return f.Find(ctx, Default)
}

// Find returns a release's binaries, and fetches them into the cache first if needed.
func (f *Finder) Find(ctx context.Context, want Release) (Set, error) {
	if !want.supported() {
		return Set{}, usage.Errorf("Kubernetes %v is too old: rollcall works with %v and later", want, oldestSupported)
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
	if err := f.ensureCached(ctx, serverBundle, want); err != nil {
		return Set{}, err
	}
	return SetIn(f.cache.entry(serverBundle, want), want.String()), nil
}

// newestPatch returns the newest patch of a series that is cached or available prebuilt. A build takes many minutes, so
// the Go module is queried only if there is no such patch.
func (f *Finder) newestPatch(ctx context.Context, series Release) (Release, error) {
	outside := func(r Release) bool { return !series.Covers(r) }
	found := slices.DeleteFunc(f.cache.Releases(), outside)
	var attempts []attempt
	for _, s := range f.sources {
		if s.name == moduleName && len(found) > 0 {
			continue
		}
		listed, err := s.list(ctx, series)
		listed = slices.DeleteFunc(listed, outside)
		if err == nil && len(listed) == 0 {
			err = errReleaseNotFound
		}
		found = append(found, listed...)
		attempts = append(attempts, attempt{s, err})
	}
	if len(found) == 0 || ctx.Err() != nil {
		return Release{}, f.unavailableError(ctx, serverBundle, series, attempts)
	}
	return slices.MaxFunc(found, Release.Compare), nil
}

func (f *Finder) ensureCached(ctx context.Context, b bundle, want Release) error {
	verify := func() error { return f.cache.verify(b, want) }
	return f.cache.Ensure(ctx, f.cache.entry(b, want), b.title(want), f.progress, verify, func(cause error) error {
		if errors.Is(cause, errCorrupt) {
			progress.Note(f.progress, "getting %v again: %v", want, cause)
		}
		return f.fetchFromAnySource(ctx, b, want)
	})
}

func (f *Finder) fetchFromAnySource(ctx context.Context, b bundle, want Release) error {
	var attempts []attempt
	for _, s := range f.sources {
		err := f.cache.Replace(f.cache.entry(b, want), func(work, bin string) error { return f.fetchFrom(ctx, s, b, want, work, bin) })
		if err == nil {
			return nil
		}
		attempts = append(attempts, attempt{s, err})
		if ctx.Err() != nil {
			break
		}
	}
	return f.unavailableError(ctx, b, want, attempts)
}

// fetchFrom puts a bundle's binaries and their checksums into the folder bin, and checks their version.
func (f *Finder) fetchFrom(ctx context.Context, s source, b bundle, want Release, work, bin string) (err error) {
	if err := s.Check(ctx, want, work); err != nil {
		return err
	}
	task := progress.Begin(f.progress, "Getting %s from %s", b.title(want), s.title)
	defer func() { task.End(err) }()
	if err := s.Fetch(ctx, fetchRequest{b, want, work, bin, task}); err != nil {
		return err
	}
	for _, name := range b.names {
		version, err := BinaryVersion(ctx, filepath.Join(bin, name), versionArgs[name]...)
		if err != nil {
			return err
		}
		if got, _ := ReleaseOf(version); got != want {
			return fmt.Errorf("its %s reports the version %q", name, version)
		}
	}
	return writeChecksums(b, bin)
}

type attempt struct {
	source
	err error
}

// unavailableError explains why no attempt succeeded. It returns a usage error if the release doesn't exist, and an
// ordinary error if the sources were unreachable.
func (f *Finder) unavailableError(ctx context.Context, b bundle, want Release, attempts []attempt) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var lacking []source
	var titles []string
	for _, a := range attempts {
		if errors.Is(a.err, errReleaseNotFound) {
			lacking = append(lacking, a.source)
			titles = append(titles, a.title)
		}
	}
	hint := f.nearestReleaseHint(ctx, want, lacking)
	hasEveryRelease := func(s source) bool { return s.name != condaName } // conda-forge skips many releases.
	if slices.ContainsFunc(lacking, hasEveryRelease) || len(lacking) > 0 && len(lacking) == len(attempts) {
		return usage.Errorf("%w %v: not available from %s%s", ErrUnknownRelease, want, strings.Join(titles, " or "), hint)
	}
	text := fmt.Sprintf("can't get %s for %s/%s. Tried:\n  cache: not in %s\n", b.title(want), runtime.GOOS, runtime.GOARCH, f.cache.Dir)
	for _, a := range attempts {
		text += fmt.Sprintf("  %s: %s\n", a.name, strings.ReplaceAll(a.err.Error(), "\n", "\n  "))
	}
	if len(f.sources) < len(allSources()) {
		text += fmt.Sprintf("  (%s=%s rules out the other sources)\n", sourcesVariable, os.Getenv(sourcesVariable))
	}
	return errors.New(text + "Make one of these sources reachable" + b.extraRemedy + hint)
}

// nearestReleaseHint returns the end of an error message, which names the release nearest to want that is cached or
// that a reachable source lists. It returns "" if there is none.
func (f *Finder) nearestReleaseHint(ctx context.Context, want Release, reachable []source) string {
	available := f.cache.Releases()
	for _, s := range reachable {
		listed, _ := s.list(ctx, want) // The other sources' lists are enough for a hint.
		available = append(available, listed...)
	}
	available = slices.DeleteFunc(available, func(r Release) bool { return r == want || !r.supported() })
	if len(available) == 0 {
		return ""
	}
	return fmt.Sprintf("; the nearest available release is %v", want.SortByDistance(available)[0])
}

// FetchAll parses releases as a user writes them, and fetches each into the cache. With none, it fetches Default.
func FetchAll(ctx context.Context, releases []string, out io.Writer) ([]Set, error) {
	var wanted []Release
	for _, text := range releases {
		release, ok := ParseRelease(text)
		if !ok {
			return nil, usage.Errorf("%q is not a release such as 1.34.3 or 1.34", text)
		}
		if note := VendorNote(text); note != "" {
			progress.Note(out, "%s", note)
		}
		wanted = append(wanted, release)
	}
	if len(wanted) == 0 {
		wanted = []Release{Default}
	}
	finder, err := NewFinder(ctx, "", out)
	if err != nil {
		return nil, err
	}
	sets := make([]Set, len(wanted))
	for i, release := range wanted {
		if sets[i], err = finder.Find(ctx, release); err != nil {
			return nil, err
		}
	}
	return sets, nil
}
