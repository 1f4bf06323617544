package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/results"
)

// quietAndDisruptive selects specs of which 1.34.3 fails only status/follows-taint-added, by a missed wake-up.
const quietAndDisruptive = "--focus=placement/one-pod-per-node|follows-taint-added|resync/node-added|changes-while-down"

func (s *testRun) expectOnlyTheMissedWakeUp(report *results.Report) {
	s.Expect(report.Specs).To(ContainElement(HaveField("Outcome", results.Fail)))
	for _, spec := range report.Specs {
		want := results.Pass
		if spec.ID == "status/follows-taint-added" {
			want = results.Fail
		}
		s.Expect(spec.Outcome).To(Equal(want), spec.ID)
	}
}

func TestAMissedWakeUpShowsWhileOtherSpecsChangeTheCluster(t *testing.T) {
	t.Parallel()
	// Any node that the subject saw join would make it count the status again.
	s := startConformance(t, "--controller=reference+sleep-on-taint", "--focus=follows-taint-added|^rollout/")
	s.expectOnlyTheMissedWakeUp(s.awaitReport(1))
	s.Expect(filepath.Join(s.out, "logs/specs/status/follows-taint-added.subject.log")).To(BeARegularFile())
}

func TestASubjectThatCannotRunTwiceGetsTheSameVerdicts(t *testing.T) {
	for name, c := range map[string]struct{ script, cause string }{
		"a lock":            {`exec flock "$0" "$real" "$@"`, "a second copy gave no pod"},
		"a file with a PID": {`[ -e "$0.pid" ] && kill -9 "$(cat "$0.pid")"; echo $$ >"$0.pid"; exec "$real" "$@"`, "cop"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startConformance(t, "--controller", wrapperScript(t, c.script), quietAndDisruptive)
			s.Expect(s.awaitProgress("the subject runs only once")).To(ContainSubstring(c.cause))
			s.expectOnlyTheMissedWakeUp(s.awaitReport(0))
		})
	}
}

// A machine that allows no network namespace says so, and the specs take turns there.
func TestASubjectWithAFixedPortGetsTheSameVerdicts(t *testing.T) {
	t.Parallel()
	port, release, err := proc.ReservePort()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(release)
	want := "runs in a network namespace of its own"
	if exec.Command("unshare", "--net", "true").Run() != nil && exec.Command("unshare", "--map-root-user", "--net", "true").Run() != nil {
		want = "it can't have a network of its own"
	}
	script := wrapperScript(t, fmt.Sprintf(`exec "$real" "$@" --bind-address=127.0.0.1 --secure-port=%d`, port))
	s := startConformance(t, "--controller", script, quietAndDisruptive)
	s.awaitProgress(want)
	s.expectOnlyTheMissedWakeUp(s.awaitReport(0))
}

func TestASubjectThatRunsTwiceButNoMoreGetsTheSameVerdicts(t *testing.T) {
	t.Parallel()
	// The main copy and the trial may start. Then only one copy may, once the main copy is gone.
	script := wrapperScript(t, `mkdir "$0.1" && exec flock "$0" "$real" "$@"; mkdir "$0.2" && exec "$real" "$@"; exec flock -n "$0" "$real" "$@"`)
	s := startConformance(t, "--controller", script, quietAndDisruptive)
	s.awaitProgress("the subject runs only once")
	s.expectOnlyTheMissedWakeUp(s.awaitReport(0))
}

func TestTheCrashOfACopyThatHasWorkedIsAVerdict(t *testing.T) {
	t.Parallel()
	// Each copy crashes when it is started for the second time.
	script := wrapperScript(t, `mkdir "$SCRATCH/started" || { echo bad state; exit 7; }; exec "$real" "$@"`)
	s := startConformance(t, "--controller", script, quietAndDisruptive)
	s.Expect(s.awaitReport(1).Stop).To(And(HaveField("Cause", results.SubjectFailed), HaveField("Log", ContainElement("bad state"))))
	s.Expect(os.ReadFile(filepath.Join(s.out, "logs/subject.log"))).NotTo(ContainSubstring("bad state"))
}
