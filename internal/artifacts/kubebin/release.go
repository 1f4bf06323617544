package kubebin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/mod/semver"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/rollcall/rollcall/internal/sys/proc"
)

// Release is a Kubernetes release, or a whole minor series if Patch is AnyPatch.
type Release struct {
	Major, Minor, Patch int
	// Pre marks a pre-release, as in "-rc.1".
	Pre string
}

// AnyPatch is the Patch of a Release that means a whole series, and so its newest available patch.
const AnyPatch = -1

var (
	// Default is the release used when none is named.
	Default = Release{Major: 1, Minor: 34, Patch: 3}
	// Newest is the newest release that rollcall is tested with.
	Newest = Release{Major: 1, Minor: 37, Patch: 2}
	// oldestSupported is the first release with maxSurge on by default.
	oldestSupported = Release{Major: 1, Minor: 22, Patch: AnyPatch}

	releasePattern = regexp.MustCompile(`^v?(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4})(-(?:alpha|beta|rc)\.\d{1,4})?([-+][-+.\w]+)?)?$`)
	// noVendorSuffix matches the suffix of a build between two pre-releases, and that of a file's name.
	noVendorSuffix = regexp.MustCompile(`(?i)^-(?:alpha|beta|rc)\b|^-rc\d|\.(?:ya?ml|json|sh|diff|patch)$`)
	versionPattern = regexp.MustCompile(`\bv\d+\.\d+\.\d+[-+.\w]*`)
)

// ParseRelease parses 1.30.3, v1.30.3, 1.30 or 1.35.0-rc.1. A vendor's version, such as v1.33.4-eks-b9364f6, gives the
// upstream release that it is built from.
func ParseRelease(text string) (Release, bool) {
	match := releasePattern.FindStringSubmatch(text)
	if match == nil || noVendorSuffix.MatchString(match[5]) {
		return Release{}, false
	}
	major, _ := strconv.Atoi(match[1]) // The pattern matches only digits.
	minor, _ := strconv.Atoi(match[2])
	patch, _ := strconv.Atoi(cmp.Or(match[3], strconv.Itoa(AnyPatch)))
	return Release{major, minor, patch, match[4]}, true
}

// VendorNote returns a notice that names the upstream release used for a vendor's version, or "" for any other text.
func VendorNote(text string) string {
	release, ok := ParseRelease(text)
	if !ok || releasePattern.FindStringSubmatch(text)[5] == "" {
		return ""
	}
	return fmt.Sprintf("%s looks like a vendor's version: its upstream release %v is used, which lacks the vendor's patches", text, release)
}

// ReleaseOf returns the supported release that a binary's version, such as v1.30.3-dirty, is a build of.
func ReleaseOf(version string) (Release, bool) {
	release, ok := ParseRelease(version)
	return release, ok && release.Patch != AnyPatch && release.supported()
}

func (r Release) String() string {
	if r.Patch == AnyPatch {
		return fmt.Sprintf("v%d.%d", r.Major, r.Minor)
	}
	return fmt.Sprintf("v%d.%d.%d%s", r.Major, r.Minor, r.Patch, r.Pre)
}

// StagingVersion returns the version under which the release's staging modules, such as k8s.io/api, are published.
func (r Release) StagingVersion() string { return fmt.Sprintf("v0.%d.%d%s", r.Minor, r.Patch, r.Pre) }

// Compare orders releases from oldest to newest.
func (r Release) Compare(other Release) int {
	return cmp.Or(
		cmp.Compare(r.Major, other.Major), cmp.Compare(r.Minor, other.Minor), cmp.Compare(r.Patch, other.Patch),
		semver.Compare("v1.0.0"+r.Pre, "v1.0.0"+other.Pre),
	)
}

// Covers reports whether exact is r, or one of r's series. A series has no pre-releases.
func (r Release) Covers(exact Release) bool {
	return r == exact || r.Patch == AnyPatch && r.Major == exact.Major && r.Minor == exact.Minor && exact.Pre == ""
}

// SortByDistance returns a copy of releases with the nearest to r first. At equal distance, a final release comes before
// a pre-release, and a newer release before an older one.
func (r Release) SortByDistance(releases []Release) []Release {
	apart := func(a, b int) int { return max(a-b, b-a) }
	distance := func(other Release) []int {
		patches := 0
		if other.Minor == r.Minor && r.Patch != AnyPatch {
			patches = apart(r.Patch, other.Patch)
		}
		return []int{apart(r.Major, other.Major), apart(r.Minor, other.Minor), patches, min(len(other.Pre), 1)}
	}
	return slices.SortedFunc(slices.Values(releases), func(a, b Release) int {
		return cmp.Or(slices.Compare(distance(a), distance(b)), b.Compare(a))
	})
}

func (r Release) supported() bool { return r.Compare(oldestSupported) >= 0 }

// versionTimeout bounds --version, since a wrapper script may ignore the flag and never exit.
const versionTimeout = 10 * time.Second

// BinaryVersion runs an executable with args, by default --version, and returns the version that it prints, or "" if it
// prints none. It returns an error only if the file can't be run or ctx is done.
func BinaryVersion(ctx context.Context, path string, args ...string) (string, error) {
	if len(args) == 0 {
		args = []string{"--version"}
	}
	limited, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	// An empty KUBECONFIG keeps a program that ignores the flag away from the user's own cluster.
	out, err := proc.Output(limited, proc.Command{Name: path, Path: path, Args: args, Env: []string{"KUBECONFIG=/dev/null"}})
	if errors.Is(err, proc.ErrCannotRun) || ctx.Err() != nil {
		return "", cmp.Or(context.Cause(ctx), err)
	}
	return string(versionPattern.Find(out)), nil
}

// IsNewer reports whether version a is newer than version b. A version that can't be parsed counts as the oldest.
func IsNewer(a, b string) bool {
	first, err := version.ParseGeneric(a)
	if err != nil {
		return false
	}
	second, err := version.ParseGeneric(b)
	return err != nil || first.GreaterThan(second)
}

// MinorsApart returns how many minor releases version b is ahead of version a, or 0 if either can't be parsed.
func MinorsApart(a, b string) int {
	first, firstErr := version.ParseGeneric(a)
	second, secondErr := version.ParseGeneric(b)
	if firstErr != nil || secondErr != nil {
		return 0
	}
	return int(second.Minor()) - int(first.Minor())
}

// SkewWarning returns a warning if a subject's version breaks Kubernetes' version skew policy on an API server, and otherwise "".
// The policy covers only kube-controller-manager, which may be one minor release older and never newer.
func SkewWarning(name, subject, server string) string {
	apart := MinorsApart(subject, server)
	switch {
	case name != ControllerManager || apart == 0 || apart == 1:
		return ""
	case strings.HasPrefix(subject, "v0.0.0"): // A plain go build reports this version.
		return fmt.Sprintf("%s %s names no release, so its version skew from the API server %s is unknown; choose that with --kubernetes",
			name, subject, server)
	}
	return fmt.Sprintf("%s %s runs on the API server %s, a version skew that Kubernetes doesn't support", name, subject, server)
}
