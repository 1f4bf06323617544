package main

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/results"
)

func breaking(invariant string) OmegaMatcher {
	return ContainElement(HaveField("Invariant", invariant))
}

// referenceProfile writes a profile that runs the reference controller, which is a copy of rollcall that knows its role by its name.
func referenceProfile(t *testing.T, switches, moreKeys string) string {
	path := filepath.Join(t.TempDir(), "profile.yaml")
	text := fmt.Sprintf(`{name: mine, command: [bash, -c, 'exec -a rollcall-reference "$0" "$KUBECONFIG" %s', %q], %s}`, switches, command().Path, moreKeys)
	NewWithT(t).Expect(os.WriteFile(path, []byte(text), 0o644)).To(Succeed())
	return path
}

func TestAKnownDeviationExcusesNoOtherInvariant(t *testing.T) {
	t.Parallel()
	profile := referenceProfile(t, "create-by-apply create-twice", "knownDeviations: {status/follows-node-deleted: it sleeps}")
	s := startConformance(t, "--controller", profile, "--focus", "status/follows-node-deleted")
	s.Expect(s.awaitReport(1).Specs).To(ConsistOf(And(HaveField("Known", true), HaveField("Evidence", breaking("one-pod-per-node")))))
	s.Expect(s.stdout.String()).NotTo(ContainSubstring("To accept these failures"))
}

func TestWritesOutsideTheSpecsGateInEveryCommand(t *testing.T) {
	for name, args := range map[string][]string{
		"conformance": {"--controller=reference+stray-pods", "--focus=placement/node-selector"},
		"bench":       {"--controller=reference+annotate-nodes", "--nodes=2", "converge"},
		"upgrade":     {"reference", "reference+stray-pods", "--nodes=2"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startCommand(t, name, args...)
			s.awaitExit(1)
			s.Expect(s.stdout.String()).To(ContainSubstring("own-business-only: the subject "))
			rejudged, err := command("report", "--rejudge", s.out).Output()
			s.Expect(exitCodeOf(err)).To(Equal(1))
			s.Expect(string(rejudged)).To(ContainSubstring("judged again: none"))
		})
	}
}

func TestAnUpgradeJudgesTheStatus(t *testing.T) {
	t.Parallel()
	// The mapping reads a counter from a field that stays 0.
	profile := referenceProfile(t, "", "workload: {group: apps, version: v1, kind: DaemonSet, status: {currentNumberScheduled: status.collisionCount, collisionCount: null}}")
	s := startCommand(t, "upgrade", profile, profile, "--nodes=2")
	s.Expect(s.awaitReport(1).Evidence).To(breaking("status-matches-pods"))
}

func TestAProfileMayDeclareFurtherWrites(t *testing.T) {
	t.Parallel()
	profile := referenceProfile(t, "annotate-nodes keep-notes", "writes: [{resource: nodes}]")
	startConformance(t, "--controller", profile, "--focus", "placement/node-selector").awaitReport(0)
}

func TestADataRaceFailsTheRun(t *testing.T) {
	t.Parallel()
	const race = `printf '==================\\nWARNING: DATA RACE\\nWrite at 0x00c000012345 by goroutine 7:\\n  main.sync()\\n==================\\n' >&2`
	s := startConformance(t, "--controller", wrapperScript(t, race+`; exec "$real" "$@"`), "--focus", "placement/node-selector")
	report := s.awaitReport(1)
	s.Expect(outcomes(report)).To(ConsistOf(results.Pass))
	s.Expect(report.Evidence).To(ConsistOf(And(HaveField("Invariant", results.NoDataRace), HaveField("Message", ContainSubstring("main.sync()")))))
}

func TestABenchmarkThatBreaksTheBudgetFails(t *testing.T) {
	t.Parallel()
	s := startCommand(t, "bench", "rollout/clocks-true", "--nodes=6", "--controller=reference+budget-one-over")
	s.Expect(s.awaitReport(1).Trials).To(ConsistOf(HaveField("Evidence", breaking("availability-budget"))))
}

func TestAPinThatCouldNeverFailIsRejected(t *testing.T) {
	t.Parallel()
	for _, narrowing := range []string{"--focus=placement/", "--skip=affinity/"} {
		out, err := command("conformance", narrowing, "--expect", "affinity/required-label-removed=keeps").CombinedOutput()
		NewWithT(t).Expect(exitCodeOf(err)).To(Equal(2))
		NewWithT(t).Expect(string(out)).To(ContainSubstring("the pin could never fail"))
	}
}
