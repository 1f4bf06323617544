package suites

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/invariants"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/explore"
)

// A known deviation of a built-in profile, or the advisory level, excuses a published failure only if the failure
// breaks no invariant outside its spec's About.
func TestPublishedFailuresBreakOnlyWhatTheirSpecsAreAbout(t *testing.T) {
	about := map[string][]invariants.Guarantee{}
	for _, s := range catalogue() {
		about[s.ID] = s.About
	}
	paths, err := filepath.Glob("../results/published/*/report.json")
	if err != nil {
		t.Fatal(err)
	}
	violations := 0
	for _, path := range paths {
		report, err := results.Load(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, s := range report.Specs {
			if s.Outcome != results.Fail {
				continue
			}
			stored, err := history.Load(filepath.Join(filepath.Dir(path), s.History))
			if err != nil {
				t.Fatal(err)
			}
			for _, violation := range invariants.Check(stored) {
				violations++
				if !slices.Contains(about[s.ID], violation.Guarantee) {
					t.Errorf("%s: %s is not about %s: %s", path, s.ID, violation.Guarantee, violation.Message)
				}
			}
		}
	}
	if violations == 0 {
		t.Error("no published history breaks an invariant, so nothing was checked")
	}
}

func TestSpecsOfMissedWakeUpsAreAboutNoInvariant(t *testing.T) {
	for _, id := range []string{"status/follows-taint-added", "status/follows-node-deleted", "resync/label-returns-beside-finished-pod"} {
		s := catalogue()[slices.IndexFunc(catalogue(), func(s spec) bool { return s.ID == id })]
		if len(s.About) > 0 {
			t.Errorf("a known deviation of %s would excuse %v", id, s.About)
		}
	}
}

func TestExploringExcusesOnlyWhatAKnownSpecIsAbout(t *testing.T) {
	for _, s := range catalogue() {
		for _, invariant := range explore.Excused(s.ID) {
			if !slices.Contains(s.About, invariant) {
				t.Errorf("a signature of %s excuses %s", s.ID, invariant)
			}
		}
	}
}
