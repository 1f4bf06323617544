package main

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

func TestExploringFindsAndShrinksAPlantedDefect(t *testing.T) {
	t.Parallel()
	s := startCommand(t, "explore", "--controller=reference+never-roll", "--seed=1", "--duration=10m", "--fail-fast", "--parallel=4")
	report := s.awaitReport(1)
	s.Expect(report.Exploration.Findings).To(ContainElement(HaveField("Guarantee", "rollout-goes-on")))
	found := report.Exploration.Findings[0]
	s.Expect(found).To(And(HaveField("MissedWakeUp", false), HaveField("Known", false), HaveField("Steps", BeNumerically("<=", 2)), HaveField("Reproduced", found.Tries)))
	s.Expect(os.ReadFile(filepath.Join(s.out, "report.html"))).To(ContainSubstring(found.ID))
	s.Expect(exitCodeOf(command("report", "--rejudge", s.out).Run())).To(Equal(1))

	replay := startCommand(t, "explore", "--controller=reference", "--replay", filepath.Join(s.out, found.File))
	s.Expect(replay.awaitOutput(0)).To(ContainSubstring("failed in 0 of 5 tries"))
}

func TestReplayingShowsABrokenInvariant(t *testing.T) {
	t.Parallel()
	s := startCommand(t, "explore", "--controller=1.25.3", "--replay=../../docs/examples/scenario.yaml")
	s.Expect(s.awaitOutput(1)).To(And(ContainSubstring("availability-budget: at "), ContainSubstring("<-- violation")))
}

func TestReplayingReportsAMissedWakeUp(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "by hand.json")
	NewWithT(t).Expect(os.WriteFile(file, []byte("\ufeff"+`{"nodes": 1,`+"\r\n"+`"steps": [{"do": "taint", "node": 1, "effect": "NoSchedule"}]}`), 0o644)).To(Succeed())
	s := startCommand(t, "explore", "--controller=1.34.3", "--replay", file)
	s.Expect(s.awaitOutput(1)).To(MatchRegexp(`status-matches-pods: .*numberMisscheduled 0 instead of 1.*, until a forced resync wakes the subject`))
}

func TestASubjectThatCreatesPodsWithoutEndIsStopped(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "runaway.yaml")
	NewWithT(t).Expect(os.WriteFile(file, []byte("nodes: 3\ndaemonSet: {select: node-name}\nsteps: []\n"), 0o644)).To(Succeed())
	s := startCommand(t, "explore", "--controller=reference+ignore-node-name", "--replay", file)
	s.Expect(s.awaitOutput(1)).To(And(ContainSubstring("it has created 31 pods for 3 nodes"), ContainSubstring("failed in 5 of 5 tries")))
}
