package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/fixtures"
	"github.com/rollcall/rollcall/results"
)

func writeProfile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "my profile.yaml")
	NewWithT(t).Expect(os.WriteFile(path, []byte(text), 0o644)).To(Succeed())
	return path
}

func TestAProfileOfTwoKeysAndItsPastedDeviations(t *testing.T) {
	t.Parallel()
	script := wrapperScript(t, `setsid sleep 600 & [ "$2" = 'a; $b' ] && "$real" "$1" --controllers=daemonset --leader-elect=false --secure-port=0`)
	path := filepath.Join(filepath.Dir(script), "profile.yaml")
	text := "\ufeffname: <mine>\r\ncommand: [./my controller, --kubeconfig=$(KUBECONFIG), 'a; $b']\r\n"
	NewWithT(t).Expect(os.WriteFile(path, []byte(text), 0o644)).To(Succeed())
	args := []string{"--controller", path, "--focus=one-pod-per-node|follows-taint-added|changes-while-down|leader-failover"}

	s := startConformance(t, args...)
	s.Expect(s.awaitReport(1).Specs).To(HaveExactElements(
		HaveField("Outcome", results.Pass), And(HaveField("Outcome", results.Fail), HaveField("Known", false)),
		HaveField("Outcome", results.Pass), HaveField("Outcome", results.Unsupported)))
	block := regexp.MustCompile(`(?s)# To accept.*?\n\n`).FindString(s.stdout.String())
	s.Expect(os.WriteFile(path, []byte(text+block), 0o644)).To(Succeed())
	s.Expect(startConformance(t, args...).awaitReport(0).Specs[1].Known).To(BeTrue())
}

func TestAProfileThatNeverReconcilesPassesNothing(t *testing.T) {
	t.Parallel()
	s := startConformance(t, "--controller", writeProfile(t, "name: idle\ncommand: [sh, -c, 'echo dozing; sleep 600']"))
	s.Expect(outcomes(s.awaitReport(1))).NotTo(ContainElement(results.Pass))
	s.Expect(s.stdout.String()).To(MatchRegexp(`(?s)the subject does not reconcile.*dozing`))
}

func TestAControllerThatTheUserStarts(t *testing.T) {
	t.Parallel()
	s := startConformance(t, "--debug", "--attach", "--focus=one-pod-per-node|changes-while-down")
	s.awaitProgress("YOUR-CONTROLLER")
	subject, err := fixtures.Resolve(t.Context(), fixtures.Choice{})
	s.Expect(err).NotTo(HaveOccurred())
	running, err := subject.Start(t.Context(), regexp.MustCompile(`KUBECONFIG=(\S+)`).FindStringSubmatch(s.progress.Text())[1], filepath.Join(t.TempDir(), "log"))
	s.Expect(err).NotTo(HaveOccurred())
	defer func() { s.Expect(running.Stop()).To(Succeed()) }()
	s.Expect(s.awaitReport(0).Specs).To(HaveExactElements(HaveField("Outcome", results.Pass), HaveField("Outcome", results.Skipped)))
}

func TestAStoredRunIsJudgedAgain(t *testing.T) {
	t.Parallel()
	s := startConformance(t, "--controller=reference+budget-one-over", "--focus=rollout/replaces-every-pod|node-name")
	report := s.awaitReport(1)
	spec := &report.Specs[1]
	s.Expect(spec.Evidence).To(HaveEach(HaveField("Invariant", "availability-budget")))
	// As if the invariant had not been known when the run was made.
	spec.Outcome, spec.Evidence = results.Pass, nil
	text, err := json.Marshal(report)
	s.Expect(os.WriteFile(filepath.Join(s.out, "report.json"), text, 0o644), err).To(Succeed())

	out, err := command("report", "--rejudge", s.out).CombinedOutput()
	s.Expect(exitCodeOf(err)).To(Equal(1))
	s.Expect(string(out)).To(MatchRegexp(`(?s)rollout/replaces-every-pod: fail, where it was pass.*availability-budget.*<-- violation`))

	s.Expect(os.Truncate(filepath.Join(s.out, spec.History), 200)).To(Succeed())
	out, err = command("report", "--rejudge", s.out).CombinedOutput()
	s.Expect(exitCodeOf(err)).To(Equal(2))
	s.Expect(string(out)).To(ContainSubstring(spec.History))
}

func TestASubjectWithOneWorkerShowsItsDefectDuringAThrottledWrite(t *testing.T) {
	t.Parallel()
	profile := writeProfile(t, "{extends: 1.34.3, args: [--concurrent-daemonset-syncs=1]}")
	s := startConformance(t, "--controller", profile, "--focus=other-deletions-keep-budget")
	s.Expect(outcomes(s.awaitReport(0))).To(ConsistOf(results.Fail))
}
