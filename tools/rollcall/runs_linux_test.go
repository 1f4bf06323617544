package main

import (
	"bufio"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/rollcall/rollcall/fixtures"
	"github.com/rollcall/rollcall/internal/testenv/testcluster"
	"github.com/rollcall/rollcall/results"
)

// testRun is one rollcall process. It has a temporary folder of its own, by which its descendants are recognised.
type testRun struct {
	*WithT
	*exec.Cmd
	temp, out string
	stdout    bytes.Buffer
	progress  *bufio.Scanner
}

// newRun returns a run that the test can still change before it calls start.
func newRun(t *testing.T, name string, args ...string) *testRun {
	s := &testRun{WithT: NewWithT(t), temp: t.TempDir(), out: filepath.Join(t.TempDir(), "my run")}
	s.Cmd = command(append([]string{name, "--out", s.out}, args...)...)
	s.Env = append(os.Environ(), "TMPDIR="+s.temp)
	s.Stdout = &s.stdout
	s.progress = bufio.NewScanner(strings.NewReader(""))
	return s
}

func (s *testRun) start(t *testing.T) {
	if s.Stderr == nil {
		stderr, err := s.StderrPipe()
		s.Expect(err).NotTo(HaveOccurred())
		s.progress = bufio.NewScanner(stderr)
	}
	s.Expect(s.Start()).To(Succeed())
	t.Cleanup(func() { _ = s.Process.Kill() })
}

// startCommand starts a command that needs a cluster, and so skips the test under -short.
func startCommand(t *testing.T, name string, args ...string) *testRun {
	testcluster.SkipIfShort(t)
	s := newRun(t, name, args...)
	s.start(t)
	return s
}

func startConformance(t *testing.T, args ...string) *testRun {
	return startCommand(t, "conformance", args...)
}

// awaitProgress reads the standard error up to a line that contains the text, and returns that line.
func (s *testRun) awaitProgress(text string) string {
	for s.progress.Scan() {
		if strings.Contains(s.progress.Text(), text) {
			return s.progress.Text()
		}
	}
	s.Expect(s.Wait()).To(MatchError("a line with "+text), s.stdout.String())
	return ""
}

func (s *testRun) descendants() map[string]*process.Process {
	all, err := process.Processes()
	s.Expect(err).NotTo(HaveOccurred())
	found := map[string]*process.Process{}
	for _, p := range all {
		if environment, _ := p.Environ(); slices.Contains(environment, "TMPDIR="+s.temp) {
			line, _ := p.Cmdline()
			found[line] = p
		}
	}
	return found
}

// descendant returns the descendant whose command line contains the text.
func (s *testRun) descendant(text string) *process.Process {
	for line, p := range s.descendants() {
		if strings.Contains(line, text) && !strings.HasPrefix(line, "rollcall-guard") {
			return p
		}
	}
	s.Expect(s.descendants()).To(HaveKey(ContainSubstring(text)))
	return nil
}

func (s *testRun) kill(text string) { s.Expect(s.descendant(text).Kill()).To(Succeed()) }

// awaitExit waits for the run, and checks its exit code and that it left nothing but its folder.
func (s *testRun) awaitExit(code int) {
	for s.progress.Scan() {
		s.Expect(s.progress.Text()).NotTo(ContainSubstring("\x1b"))
	}
	s.Expect(exitCodeOf(s.Wait())).To(Equal(code), s.stdout.String())
	s.Expect(s.descendants()).To(BeEmpty())
	s.Expect(os.ReadDir(s.temp)).To(BeEmpty())
}

// awaitOutput is awaitExit for a command that writes no report of its own. It returns the standard output.
func (s *testRun) awaitOutput(code int) string {
	s.awaitExit(code)
	return s.stdout.String()
}

// awaitReport is awaitExit, and returns the run's report.
func (s *testRun) awaitReport(code int) *results.Report {
	s.awaitExit(code)
	report, err := results.Load(s.out)
	s.Expect(err).NotTo(HaveOccurred())
	return report
}

func (s *testRun) clean(args ...string) string {
	clean := command(append([]string{"clean"}, args...)...)
	clean.Env = s.Env
	out, err := clean.Output()
	s.Expect(err).NotTo(HaveOccurred())
	return string(out)
}

func outcomes(report *results.Report) []results.Outcome {
	var all []results.Outcome
	for _, spec := range report.Specs {
		all = append(all, spec.Outcome)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// wrapperScript writes a shell script to use as the subject. In its body, $real is the default kube-controller-manager.
func wrapperScript(t *testing.T, body string) string {
	testcluster.SkipIfShort(t)
	g := NewWithT(t)
	subject, err := fixtures.Resolve(t.Context(), fixtures.Choice{})
	g.Expect(err).NotTo(HaveOccurred())
	path := filepath.Join(t.TempDir(), "my controller")
	text := "#!/bin/sh\nreal='" + subject.ControlPlane().ControllerManager + "'\n[ \"$1\" = --version ] && exec \"$real\" --version\n" + body + "\n"
	g.Expect(os.WriteFile(path, []byte(text), 0o755)).To(Succeed())
	return path
}

// fastAndSlowSpec selects one spec that ends at once and one that then takes seconds.
const fastAndSlowSpec = "--focus=every-node-without-selector|node-ahead-becomes-available"

func TestAWrapperThatForksIsJudgedAndLeavesNothing(t *testing.T) {
	t.Parallel()
	s := startConformance(t, "--controller", wrapperScript(t, `setsid sleep 600 & "$real" "$@"`), "--focus", "one-pod-per-node|follows-taint-added")
	report := s.awaitReport(0)
	s.Expect(s.stdout.String()).To(MatchRegexp(`(?s)Known deviations\n  status/follows-taint-added.*PASS, but only a partial run: 1 passed, 1 failed as known`))
	s.Expect(report.Subject.Version).To(Equal("v1.34.3"))
	for _, name := range []string{"junit.xml", report.Specs[0].History, "logs/kube-apiserver.log", "logs/subject.log", "logs/specs/placement/one-pod-per-node.log"} {
		s.Expect(filepath.Join(s.out, name)).To(BeARegularFile())
	}
}

func TestStrictAndExpectGate(t *testing.T) {
	t.Parallel()
	s := startConformance(t, "--strict", "--focus", "long-name|required-label-removed", "--expect", "affinity/required-label-removed=keeps")
	s.Expect(outcomes(s.awaitReport(1))).To(ConsistOf(results.Fail))
	s.Expect(s.stdout.String()).To(ContainSubstring(`the behaviour is "evicts", but --expect pins "keeps"`))
	s.Expect(s.stdout.String()).To(ContainSubstring(`rollcall conformance --strict --focus '^placement/long-name$'`))
}

func TestASubjectThatCrashesAtOnce(t *testing.T) {
	t.Parallel()
	s := startConformance(t, "--controller", wrapperScript(t, `grep token: "$KUBECONFIG"; echo out of ideas >&2; exit 9`))
	report := s.awaitReport(1)
	s.Expect(outcomes(report)).To(ConsistOf(results.Skipped, results.Unsupported)) // The release lacks some specs' feature gates.
	s.Expect(report.Stop.Log).To(HaveExactElements(HaveSuffix("token: [token]"), "out of ideas"))
	s.Expect(s.stdout.String()).To(MatchRegexp(`(?s)the subject exited with status 9.*out of ideas`))
}

func TestARunThatIsDisrupted(t *testing.T) {
	for name, c := range map[string]struct {
		disrupt func(*testRun)
		code    int
		cause   results.Cause
	}{
		"Ctrl-C":         {func(s *testRun) { s.Expect(s.Process.Signal(syscall.SIGINT)).To(Succeed()) }, 130, results.Interrupted},
		"the subject":    {func(s *testRun) { s.kill("--controllers=daemonset") }, 1, results.SubjectFailed},
		"the API server": {func(s *testRun) { s.kill("--etcd-servers") }, 3, results.HarnessFailed},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startConformance(t, fastAndSlowSpec)
			s.awaitProgress("1/2 pass")
			c.disrupt(s)
			report := s.awaitReport(c.code)
			s.Expect(report.Stop.Cause).To(Equal(c.cause))
			s.Expect(outcomes(report)).To(ConsistOf(results.Pass, results.Skipped))
		})
	}
}

func TestAWorkerThatDiesIsAnError(t *testing.T) {
	t.Parallel()
	s := startConformance(t, fastAndSlowSpec)
	s.awaitProgress("1/2 pass")
	s.Eventually(s.descendants, "1m").Should(HaveKey("rollcall-worker"))
	s.kill("rollcall-worker")
	s.Expect(outcomes(s.awaitReport(3))).To(ConsistOf(results.Pass, results.Error))
}

func TestSIGKILLLeavesOnlyWhatCleanRemoves(t *testing.T) {
	t.Parallel()
	s := startConformance(t, fastAndSlowSpec)
	s.awaitProgress("1/2 pass")
	s.Expect(s.clean()).To(Equal("nothing to remove\n"))
	s.Expect(s.Process.Kill()).To(Succeed())
	s.Expect(s.Wait()).To(HaveOccurred())
	s.Eventually(s.descendants, "1m").Should(BeEmpty())

	report, err := results.Load(s.out)
	s.Expect(report.Stop.Cause, err).To(Equal(results.Unfinished))
	s.Expect(outcomes(report)).To(ConsistOf(results.Pass, results.Skipped))
	s.Expect(s.clean()).To(ContainSubstring("removed " + s.temp))
	s.Expect(os.ReadDir(s.temp)).To(BeEmpty())
}
