package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/kballard/go-shellquote"
	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/testenv/testcluster"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/tools/internal/compare"
)

func TestComparingTwoSubjectsAndThenTheirStoredRuns(t *testing.T) {
	t.Parallel()
	s := startCommand(t, "compare", "1.25.3", "1.34.3", "--focus=succeeded-pod-replaced|follows-taint-added", "--bench=converge/1-daemonset", "--nodes=5", "--repeat=1")
	s.Expect(s.awaitOutput(1)).To(And(HavePrefix("REGRESSION"), ContainSubstring("needs at least"), ContainSubstring("v1.25.3 runs on the API server v1.34.3, a version skew")))
	var got compare.Comparison
	text, err := os.ReadFile(filepath.Join(s.out, compare.FileName))
	s.Expect(errors.Join(err, json.Unmarshal(text, &got))).To(Succeed())
	s.Expect(got.Regressions).To(ConsistOf(HaveField("ID", "status/follows-taint-added")))
	s.Expect(got.Improvements).To(ConsistOf(HaveField("ID", "lifecycle/succeeded-pod-replaced")))
	s.Expect(results.Load(filepath.Join(s.out, "old"))).To(HaveField("Cluster.Kubernetes", "v1.25.3"))

	stored := startCommand(t, "compare", filepath.Join(s.out, "old"), filepath.Join(s.out, "new", results.ReportFile), "--focus=succeeded")
	s.Expect(stored.awaitOutput(0)).To(HavePrefix("NO REGRESSION: 0 worse and 1 better, of 1 spec"))
}

// The planted cost is CPU time, which a busy machine doesn't shorten.
func TestTwoSubjectsTakeTurnsOnOneClusterUntilAChangeIsClear(t *testing.T) {
	t.Parallel()
	s := startCommand(t, "compare", "reference+burn=100ms", "reference", "--no-specs", "--bench=resync/pod-deleted", "--nodes=4", "--events=2", "--pprof", "--threshold=500")
	s.Expect(s.awaitOutput(0)).To(And(MatchRegexp(`subject_cpu .* better`), MatchRegexp(`(?s)Where the cost went.*burn`)))
	s.Expect(filepath.Glob(filepath.Join(s.out, "*-bench/logs/resync/*-cluster/kube-apiserver.log"))).To(HaveLen(1))
}

func TestAnUpgradeKeepsItsPods(t *testing.T) {
	t.Parallel()
	s := startCommand(t, "upgrade", "1.33.4", "1.34.3")
	s.Expect(outcomes(s.awaitReport(0))).To(ConsistOf(results.Pass))
	s.Expect(s.stdout.String()).To(And(
		ContainSubstring("The API server, v1.33.4 → v1.34.3"), ContainSubstring("spec.template.metadata.creationTimestamp: null → absent"),
		ContainSubstring("it finished within its budget"), ContainSubstring("PASS: 0 pods restarted needlessly and 3 revisions created"),
	))
}

func TestAnUpgradeThatRestartsPodsOrBreaksTheBudget(t *testing.T) {
	t.Parallel()
	s := startCommand(t, "upgrade", "reference", "reference+budget-one-over", "reference+other-hash", "--workload="+examples+"daemonsets.yaml", "--nodes-from="+examples+"nodes.yaml")
	report := s.awaitReport(1)
	s.Expect(report.Specs[:3]).To(HaveExactElements(
		HaveField("Outcome", results.Pass),
		HaveField("Evidence", ContainElement(HaveField("Invariant", "availability-budget"))),
		HaveField("Evidence", ContainElement(HaveField("Message", "swapping the subject replaced 1 of the 1 pods of gpu-plugin"))),
	))
}

func TestBisectingFiveSubjects(t *testing.T) {
	t.Parallel()
	const bad = "reference+no-block-owner-deletion"
	s := startCommand(t, "bisect", "--focus=pods-name-their-owner", "reference", "reference+burn=0s", "reference+delay=0s", bad, bad+"+burn=0s")
	s.Expect(s.awaitOutput(0)).To(And(HavePrefix("4 runs"), HaveSuffix("\n"+bad+"\n")))
}

func TestTheGitBisectRecipe(t *testing.T) {
	testcluster.SkipIfShort(t)
	t.Parallel()
	g, repository := NewWithT(t), t.TempDir()
	self, err := os.Executable()
	g.Expect(err).NotTo(HaveOccurred())
	recipe, err := filepath.Abs(examples + "git-bisect.sh")
	g.Expect(err).NotTo(HaveOccurred())
	as := func(name, rest string) []byte {
		return fmt.Appendf(nil, "#!/bin/bash\nexec -a %s %s %s\n", name, shellquote.Join(self), rest)
	}
	rollcall := filepath.Join(t.TempDir(), "rollcall")
	g.Expect(os.WriteFile(rollcall, as(asCommand, `"$@"`), 0o755)).To(Succeed())
	run := func(args ...string) (string, int) {
		c := exec.Command(args[0], args[1:]...)
		c.Dir, c.Env = repository, append(os.Environ(), "ROLLCALL="+rollcall, "TMPDIR="+t.TempDir(), "GIT_CONFIG_GLOBAL=/dev/null")
		out, err := c.CombinedOutput()
		return string(out), exitCodeOf(err)
	}
	git := func(args ...string) string {
		out, code := run(append([]string{"git", "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
		g.Expect(code).To(BeZero(), "this test needs git\n"+out)
		return out
	}
	git("init")
	// The defect is a known deviation, and one commit before it doesn't build.
	const build, focus, defect = "cp source controller", "pods-name-their-owner", "no-block-owner-deletion"
	profile := "name: mine\ncommand: [./controller]\nknownDeviations: {ownership/" + focus + ": known}\n"
	g.Expect(os.WriteFile(filepath.Join(repository, "profile.yaml"), []byte(profile), 0o644)).To(Succeed())
	for i, source := range []string{"", "", "unbuildable", "", defect, defect} {
		g.Expect(os.WriteFile(filepath.Join(repository, "source"), as("rollcall-reference", `"$KUBECONFIG" `+source), 0o755)).To(Succeed())
		if source == "unbuildable" {
			g.Expect(os.Remove(filepath.Join(repository, "source"))).To(Succeed())
		}
		git("add", "--all")
		git("commit", "--allow-empty", "--message", fmt.Sprint("commit ", i))
	}
	git("bisect", "start", "HEAD", "HEAD~5")
	g.Expect(git("bisect", "run", recipe, build, "profile.yaml", focus)).To(MatchRegexp(`(?s)cp: .* is the first bad commit.*commit 4`))

	for _, unjudged := range [][]string{{"false", "profile.yaml", focus}, {"true", "missing.yaml", focus}, {"true", "reference", focus, "--binaries=" + brokenBinaries(t)}} {
		out, code := run(append([]string{recipe}, unjudged...)...)
		g.Expect(code).To(Equal(125), out)
	}
}

// brokenBinaries returns a folder with a control plane that can't start.
func brokenBinaries(t *testing.T) string {
	dir := t.TempDir()
	for _, name := range []string{kubebin.APIServer, kubebin.ControllerManager, kubebin.Scheduler} {
		NewWithT(t).Expect(os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n[ \"$1\" = --version ] && echo Kubernetes v1.34.3\n"), 0o755)).To(Succeed())
	}
	return dir
}
