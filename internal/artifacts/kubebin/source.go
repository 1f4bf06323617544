package kubebin

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

const (
	sourcesVariable = "ROLLCALL_SOURCES"
	condaName       = "conda"
	downloadName    = "download"
	moduleName      = "module"

	// askLimit bounds a question to a source, so that a network which drops packets can't hang a run.
	askLimit = 3 * time.Minute
)

// errNotThere is a source's own answer that it lacks a release, unlike a failure to reach it.
var errNotThere = errors.New("it doesn't have this release")

// source is somewhere outside the machine that binaries come from. work is a folder for temporary files.
type source interface {
	// Name is the word for it in ROLLCALL_SOURCES, and Title the one for people.
	Name() string
	Title() string
	// Through names the program or address that the source is reached through, without trying it.
	Through() (string, error)
	// Offers lists releases, among them the newest of the series if the source has any.
	Offers(ctx context.Context, series Release, work string) ([]Release, error)
	Has(ctx context.Context, release Release, work string) error
	Fetch(ctx context.Context, o order) error
}

// order asks a source to put a kit's binaries into bin.
type order struct {
	kit       kit
	release   Release
	work, bin string
	step      *progress.Step
}

func allSources() []source { return []source{conda{}, newDownload(), module{}} }

func enabledSources() ([]source, error) {
	all := allSources()
	wanted := strings.FieldsFunc(os.Getenv(sourcesVariable), func(r rune) bool { return r == ',' || r == ' ' })
	if len(wanted) == 0 {
		return all, nil
	}
	for _, name := range wanted {
		if !slices.ContainsFunc(all, func(s source) bool { return s.Name() == name }) {
			return nil, usage.Errorf("%s: unknown source %q: use a list out of %s, %s and %s", sourcesVariable, name, condaName, downloadName, moduleName)
		}
	}
	return slices.DeleteFunc(all, func(s source) bool { return !slices.Contains(wanted, s.Name()) }), nil
}

// SourceState says what an enabled source would be reached through, or why it can't be.
type SourceState struct {
	Name, Through string
	Err           error
}

// Sources describes the enabled sources. It uses no network.
func Sources() ([]SourceState, error) {
	sources, err := enabledSources()
	var states []SourceState
	for _, s := range sources {
		through, err := s.Through()
		states = append(states, SourceState{s.Name(), through, err})
	}
	return states, err
}

// exactReleases picks the releases out of a list of versions.
func exactReleases(versions []string) []Release {
	var releases []Release
	for _, version := range versions {
		if release, ok := ParseRelease(version); ok && release.Patch != AnyPatch && VendorNote(version) == "" {
			releases = append(releases, release)
		}
	}
	return releases
}
