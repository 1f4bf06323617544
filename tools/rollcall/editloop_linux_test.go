package main

import (
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/results"
)

const (
	// ownerSpec is the one of twoSpecs that brokenOwner fails, and it runs first.
	ownerSpec, brokenOwner = "ownership/pods-name-their-owner", "reference+no-block-owner-deletion"
	twoSpecs               = "--focus=pods-name-their-owner|status/observed-generation"
)

func TestOnlyWhatFailedIsRunAgain(t *testing.T) {
	t.Parallel()
	first := startConformance(t, "--controller", brokenOwner, twoSpecs)
	first.Expect(outcomes(first.awaitReport(1))).To(ConsistOf(results.Fail, results.Pass))

	fixed := startConformance(t, "--controller=reference", "--failed", first.out)
	fixed.Expect(fixed.awaitReport(0).Specs).To(HaveExactElements(And(HaveField("ID", ownerSpec), HaveField("Outcome", results.Pass))))

	none := startConformance(t, "--failed", fixed.out)
	none.awaitProgress("no selected spec failed")
	none.awaitExit(2)
}

func TestFailFastStopsAtTheFirstFailure(t *testing.T) {
	t.Parallel()
	s := startConformance(t, "--controller", brokenOwner, twoSpecs, "--parallel=1", "--fail-fast")
	report := s.awaitReport(1)
	s.Expect(outcomes(report)).To(HaveExactElements(results.Fail, results.Skipped))
	s.Expect(report.Stop).To(HaveField("Cause", results.FailedFast))
}

func TestFailFastStopsAComparisonAtTheFirstRegression(t *testing.T) {
	t.Parallel()
	s := startCommand(t, "compare", "reference", brokenOwner, "--focus=pods-name-their-owner|node-ahead-becomes-available", "--fail-fast")
	s.Expect(s.awaitOutput(1)).To(HavePrefix("REGRESSION"))
	s.Expect(results.Load(filepath.Join(s.out, "new"))).To(WithTransform(outcomes, HaveExactElements(results.Fail, results.Skipped)))

	again := startConformance(t, "--controller", brokenOwner, "--failed", s.out)
	again.Expect(again.awaitReport(1).Specs).To(HaveExactElements(HaveField("ID", ownerSpec)))
}

func TestARunThatTimesOutHasNoVerdictAndLeavesNothing(t *testing.T) {
	t.Parallel()
	s := startConformance(t, "--controller=reference", "--parallel=1", "--timeout=15s")
	s.Expect(s.awaitReport(3).Stop).To(HaveField("Cause", results.TimedOut))
}

func TestArgumentsAndGatesReachTheProcesses(t *testing.T) {
	t.Parallel()
	const gate = "--feature-gates=DeploymentReplicaSetTerminatingReplicas=true"
	s := startConformance(t, "--controller-arg=--concurrent-daemonset-syncs=3", "--apiserver-arg=--event-ttl=7m", gate, twoSpecs, "--parallel=1")
	s.awaitProgress(ownerSpec)
	s.Expect(s.descendants()).To(And(
		HaveKey(ContainSubstring("--concurrent-daemonset-syncs=3 "+gate)), HaveKey(MatchRegexp("kube-apiserver .* --event-ttl=7m "+gate)),
		HaveKey(MatchRegexp("kube-scheduler .* "+gate)),
	))
	report := s.awaitReport(0)
	s.Expect(report.Subject.Args).To(ContainElements("--concurrent-daemonset-syncs=3", gate))
	s.Expect(report.Cluster.APIServerArgs).To(HaveExactElements("--event-ttl=7m", gate))
}
