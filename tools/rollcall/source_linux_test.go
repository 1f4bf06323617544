//go:build source

package main

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/tools/internal/compare"
)

const (
	examplePatch = examples + "keep-on-affinity-change.diff"
	affinitySpec = "affinity/required-label-removed"
)

// changedSpecs waits for a comparison without a regression, and returns the specs whose behaviour has changed.
func (s *testRun) changedSpecs() []compare.Change {
	s.awaitExit(0)
	var c compare.Comparison
	text, err := os.ReadFile(filepath.Join(s.out, compare.FileName))
	s.Expect(errors.Join(err, json.Unmarshal(text, &c))).To(Succeed())
	return c.Changed
}

func change(id, old, current string) OmegaMatcher {
	return And(HaveField("ID", id), HaveField("Old", ContainSubstring(old)), HaveField("New", ContainSubstring(current)))
}

func TestSourceWithTheExamplePatchKeepsThePod(t *testing.T) {
	s := startCommand(t, "compare", "1.34.3", examplePatch, "--focus", affinitySpec)
	s.Expect(s.changedSpecs()).To(HaveExactElements(change(affinitySpec, "evicts", "keeps")))
	report, err := results.Load(filepath.Join(s.out, "new"))
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(report.Subject.Deviations).To(HaveKey("status/follows-taint-added"))
	s.Expect(report.Subject.Source.APIServer).To(BeFalse())
}

func TestSourceCoverageNamesTheLinesThatNoSpecReached(t *testing.T) {
	s := startConformance(t, "--controller", examplePatch, "--cover", "--focus", affinitySpec)
	changed := s.awaitReport(0).Coverage.Changed
	s.Expect(changed).To(HaveExactElements(And(HaveField("Reached", Not(BeEmpty())), HaveField("Unreached", HaveLen(1)))))
	s.Expect(os.ReadFile(filepath.Join(s.out, results.CoverageFile))).To(ContainSubstring("k8s.io/kubernetes/pkg/controller/daemon/update.go:"))
}

func TestSourceWithADataRaceFailsOnlyUnderRace(t *testing.T) {
	const racy, focus = "testdata/data-race.diff", "--focus=^(placement/every|lifecycle/deleted-pod-replaced)"
	startConformance(t, "--controller", racy, focus).awaitExit(0)
	startConformance(t, "--controller", examplePatch, "--race", focus).awaitExit(0)
	s := startConformance(t, "--controller", racy, "--race", focus)
	s.Expect(s.awaitReport(1).Evidence).To(ContainElement(HaveField("Invariant", results.NoDataRace)))
}

func TestSourceOfARecentReleaseShowsAFeatureGate(t *testing.T) {
	const spec = "taints/numeric-toleration"
	on := writeProfile(t, "extends: 1.37.2\nfeatureGates: {TaintTolerationComparisonOperators: true}")
	s := startCommand(t, "compare", "1.37.2", on, "--focus", spec)
	s.Expect(s.changedSpecs()).To(HaveExactElements(change(spec, "equal-only", "compares")))
}
