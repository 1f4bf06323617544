package kubebin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/rollcall/rollcall/internal/proc"
)

// Release is a Kubernetes release, or a whole minor series if Patch is AnyPatch.
type Release struct{ Major, Minor, Patch int }

// AnyPatch stands for the newest patch to be had.
const AnyPatch = -1

var (
	// Default is the release used when none is named.
	Default = Release{1, 34, 3}
	// oldest is the first release with maxSurge on by default.
	oldest = Release{1, 22, AnyPatch}

	releasePattern = regexp.MustCompile(`^v?(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4}))?$`)
	versionPattern = regexp.MustCompile(`\bv\d+\.\d+\.\d+[-+.\w]*`)
	// A build's version may carry a suffix. One that marks a pre-release names no release.
	basePattern = regexp.MustCompile(`^(v\d+\.\d+\.\d+)(-(?:alpha|beta|rc))?`)
)

// ParseRelease reads 1.30.3, v1.30.3 or 1.30.
func ParseRelease(text string) (Release, bool) {
	match := releasePattern.FindStringSubmatch(text)
	if match == nil {
		return Release{}, false
	}
	numbers := [3]int{0, 0, AnyPatch}
	for i, digits := range match[1:] {
		if n, err := strconv.Atoi(digits); err == nil {
			numbers[i] = n
		}
	}
	return Release{numbers[0], numbers[1], numbers[2]}, true
}

// ReleaseOf returns the supported release that a binary's version, such as v1.30.3-dirty, is a build of.
func ReleaseOf(version string) (Release, bool) {
	match := basePattern.FindStringSubmatch(version)
	if match == nil || match[2] != "" {
		return Release{}, false
	}
	release, ok := ParseRelease(match[1])
	return release, ok && release.supported()
}

func (r Release) String() string {
	if r.Patch == AnyPatch {
		return fmt.Sprintf("v%d.%d", r.Major, r.Minor)
	}
	return fmt.Sprintf("v%d.%d.%d", r.Major, r.Minor, r.Patch)
}

// Compare orders releases by age.
func (r Release) Compare(other Release) int {
	return cmp.Or(cmp.Compare(r.Major, other.Major), cmp.Compare(r.Minor, other.Minor), cmp.Compare(r.Patch, other.Patch))
}

// Covers reports whether exact is r, or one of r's series.
func (r Release) Covers(exact Release) bool {
	return r.Major == exact.Major && r.Minor == exact.Minor && (r.Patch == AnyPatch || r.Patch == exact.Patch)
}

func (r Release) supported() bool { return r.Compare(oldest) >= 0 }

// versionLimit bounds --version, which a wrapper script may ignore and run for ever.
const versionLimit = 10 * time.Second

// AskVersion returns the version that an executable prints for --version, or "" if it prints none.
// The only errors are a file that can't be run and the end of ctx.
func AskVersion(ctx context.Context, path string) (string, error) {
	return askVersion(ctx, path, []string{"--version"})
}

func askVersion(ctx context.Context, path string, args []string) (string, error) {
	limited, cancel := context.WithTimeout(ctx, versionLimit)
	defer cancel()
	// An empty KUBECONFIG keeps a program that ignores the flag away from the user's own cluster.
	out, err := proc.Output(limited, proc.Command{Name: path, Path: path, Args: args, Env: []string{"KUBECONFIG=/dev/null"}})
	if errors.Is(err, proc.ErrCannotRun) || ctx.Err() != nil {
		return "", cmp.Or(context.Cause(ctx), err)
	}
	return string(versionPattern.Find(out)), nil
}
