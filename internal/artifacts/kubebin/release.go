package kubebin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"golang.org/x/mod/semver"

	"github.com/rollcall/rollcall/internal/sys/proc"
)

// Release is a Kubernetes release, or a whole minor series if Patch is AnyPatch.
type Release struct {
	Major, Minor, Patch int
	// Pre marks a pre-release, as in "-rc.1".
	Pre string
}

// AnyPatch stands for the newest patch to be had.
const AnyPatch = -1

var (
	// Default is the release used when none is named.
	Default = Release{Major: 1, Minor: 34, Patch: 3}
	// oldest is the first release with maxSurge on by default.
	oldest = Release{Major: 1, Minor: 22, Patch: AnyPatch}

	releasePattern = regexp.MustCompile(`^v?(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4})(-(?:alpha|beta|rc)\.\d{1,4})?([-+][-+.\w]+)?)?$`)
	// noVendorSuffix matches the suffix of a build between two pre-releases, and that of a file's name.
	noVendorSuffix = regexp.MustCompile(`(?i)^-(?:alpha|beta|rc)\b|^-rc\d|\.(?:ya?ml|json|sh|diff|patch)$`)
	versionPattern = regexp.MustCompile(`\bv\d+\.\d+\.\d+[-+.\w]*`)
)

// ParseRelease reads 1.30.3, v1.30.3, 1.30 or 1.35.0-rc.1. A vendor's version, such as v1.33.4-eks-b9364f6, gives the
// upstream release that it is built from.
func ParseRelease(text string) (Release, bool) {
	match := releasePattern.FindStringSubmatch(text)
	if match == nil || noVendorSuffix.MatchString(match[5]) {
		return Release{}, false
	}
	numbers := [3]int{0, 0, AnyPatch}
	for i, digits := range match[1:4] {
		if n, err := strconv.Atoi(digits); err == nil {
			numbers[i] = n
		}
	}
	return Release{numbers[0], numbers[1], numbers[2], match[4]}, true
}

// VendorNote says which release stands in for a vendor's version. It is "" for any other text.
func VendorNote(text string) string {
	release, ok := ParseRelease(text)
	if !ok || releasePattern.FindStringSubmatch(text)[5] == "" {
		return ""
	}
	return fmt.Sprintf("%s is taken for a vendor's version: its upstream release %v is used, which lacks the vendor's patches", text, release)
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

// Compare orders releases by age.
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

// ByNearness returns the releases in order of their distance from r. Of two that are as near, a final release comes
// before a pre-release, and then the newer one first.
func (r Release) ByNearness(releases []Release) []Release {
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
