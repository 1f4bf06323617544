package suites

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/explore"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

func TestSpecsAreDeclaredInFull(t *testing.T) {
	id := regexp.MustCompile(`^[a-z]+/[a-z0-9]+(-[a-z0-9]+)*$`)
	seen := map[string]bool{}
	for _, s := range catalogue() {
		switch {
		case !id.MatchString(s.ID), seen[s.ID], seen[s.Promise]:
			t.Errorf("%s: the ID is malformed, or it or the promise is a duplicate", s.ID)
		case !strings.HasSuffix(s.Promise, "."), s.Source == "", s.Run == nil:
			t.Errorf("%s needs a sentence as its promise, a source and a body", s.ID)
		case !slices.Contains([]results.Level{core, extended, advisory, observed}, s.Level):
			t.Errorf("%s has no level", s.ID)
		case (s.Level == observed) != (len(s.Behaviours) > 1):
			t.Errorf("%s: Behaviours must be set if and only if the spec is observed", s.ID)
		case s.RealNodes > 0 && (s.Phase == harness.Quiet || s.Phase == harness.SharedQuiet):
			t.Errorf("%s would hold real nodes while it waits for the specs that need them", s.ID)
		case s.Gate.Name != "" && s.Needs != harness.SubjectProcess:
			t.Errorf("%s has a feature gate, so it must need SubjectProcess", s.ID)
		case s.Slow && s.Level == core:
			t.Errorf("%s is slow, so it can't be core", s.ID)
		}
		seen[s.ID], seen[s.Promise] = true, true
	}
}

func TestFixedIDsKeepTheirLevels(t *testing.T) {
	for level, ids := range map[results.Level][]string{
		core: {
			"placement/one-pod-per-node", "resync/runs-after-capacity-freed", "scaledown/evicted-pod-stays-gone",
			"rollout/budget-across-bad-templates",
		},
		extended: {
			"lifecycle/succeeded-pod-replaced", "lifecycle/terminal-deleting-pod-replaced", "surge/skips-untolerated-node",
			"status/reported-when-creates-refused", "status/follows-taint-added", "status/follows-taint-removed",
			"skew/node-ahead-becomes-available",
		},
		advisory: {"skew/node-behind-honours-min-ready", "surge/rollout-beside-pod-of-deleted-node"},
		observed: {"scaledown/wildcard-toleration", "affinity/required-label-removed", "rollout/old-pod-on-untolerated-node"},
	} {
		for _, id := range ids {
			if !slices.ContainsFunc(catalogue(), func(s spec) bool { return s.ID == id && s.Level == level }) {
				t.Errorf("there is no %s spec %s", level, id)
			}
		}
	}
}

func TestSignaturesNameSpecs(t *testing.T) {
	for _, id := range explore.Signed() {
		if _, err := List("^"+id+"$", ""); err != nil {
			t.Error(err)
		}
	}
}
