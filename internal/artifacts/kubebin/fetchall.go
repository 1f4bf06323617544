package kubebin

import (
	"context"
	"io"

	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

// FetchAll gets releases, as a user wrote them, into the cache. With none it gets the default one.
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
