package kubebin

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/sys/tempdir"

	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

const (
	sourcesVariable = "ROLLCALL_SOURCES"
	condaName       = "conda"
	downloadName    = "download"
	moduleName      = "module"

	// queryTimeout bounds a query to a source, so that a network which drops packets can't hang a run.
	queryTimeout = 3 * time.Minute
)

// errReleaseNotFound means that a source was reached and doesn't have the release.
var errReleaseNotFound = errors.New("it doesn't have this release")

// source is a remote origin of binaries. Its name selects it in ROLLCALL_SOURCES, and its title is for messages.
type source struct {
	name, title string
	fetcher
}

// list calls List with a temporary folder of its own.
func (s source) list(ctx context.Context, series Release) ([]Release, error) {
	work, err := tempdir.New(os.TempDir())
	if err != nil {
		return nil, err
	}
	defer work.Remove() //nolint:errcheck // rollcall clean removes what is left.
	return s.List(ctx, series, work.Path)
}

// fetcher is the client of a source. work is a folder for temporary files.
type fetcher interface {
	// Location returns the program or URL through which the source is reached. It uses no network.
	Location() (string, error)
	// List returns available releases, which include the newest patch of the series if the source has any.
	List(ctx context.Context, series Release, work string) ([]Release, error)
	// Check returns nil if the source has the release, and errReleaseNotFound if it is known not to.
	Check(ctx context.Context, release Release, work string) error
	Fetch(ctx context.Context, request fetchRequest) error
}

// fetchRequest asks a source to put the binaries of a bundle into the folder bin.
type fetchRequest struct {
	bundle    bundle
	release   Release
	work, bin string
	task      *progress.Task
}

func allSources() []source {
	return []source{
		{condaName, "conda-forge", conda{}},
		{downloadName, "the release download", newDownload()},
		{moduleName, "its Go module", module{}},
	}
}

func enabledSources() ([]source, error) {
	all := allSources()
	wanted := strings.FieldsFunc(os.Getenv(sourcesVariable), func(r rune) bool { return r == ',' || r == ' ' })
	if len(wanted) == 0 {
		return all, nil
	}
	for _, name := range wanted {
		if !slices.ContainsFunc(all, func(s source) bool { return s.name == name }) {
			return nil, usage.Errorf("%s: unknown source %q: use one or more of conda, download and module", sourcesVariable, name)
		}
	}
	return slices.DeleteFunc(all, func(s source) bool { return !slices.Contains(wanted, s.name) }), nil
}

// SourceState describes an enabled source: the program or URL through which it is reached, or why it is unusable.
type SourceState struct {
	Name, Location string
	Err            error
}

// Sources describes the enabled sources. It uses no network.
func Sources() ([]SourceState, error) {
	sources, err := enabledSources()
	var states []SourceState
	for _, s := range sources {
		location, err := s.Location()
		states = append(states, SourceState{s.name, location, err})
	}
	return states, err
}

// exactReleases parses a list of versions, and drops those that are invalid, name a whole series or are a vendor's.
func exactReleases(versions []string) (releases []Release) {
	for _, version := range versions {
		if release, ok := ParseRelease(version); ok && release.Patch != AnyPatch && VendorNote(version) == "" {
			releases = append(releases, release)
		}
	}
	return releases
}
