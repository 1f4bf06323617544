//go:build long

package main

import (
	"path/filepath"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

// suspend stops rollcall and all that it has started for a while, as a suspended machine does.
func (s *testRun) suspend(d time.Duration) {
	s.Expect(s.Process.Signal(syscall.SIGSTOP)).To(Succeed())
	stopped := s.descendants()
	for _, p := range stopped {
		_ = p.SendSignal(syscall.SIGSTOP) // It may just have ended.
	}
	time.Sleep(d)
	for _, p := range stopped {
		_ = p.SendSignal(syscall.SIGCONT)
	}
	s.Expect(s.Process.Signal(syscall.SIGCONT)).To(Succeed())
}

func TestWorkInProgressDuringAPauseIsRunAgain(t *testing.T) {
	const pause = 3 * time.Second
	for name, c := range map[string]struct {
		args []string
		// after is the progress line that the pause waits for. If it is empty, the pause waits for the subject's process.
		after string
	}{
		"conformance": {[]string{fastAndSlowSpec}, "1/2 pass"},
		"explore":     {[]string{"--controller=reference", "--seed=1", "--duration=3s"}, "Exploring for"},
		"upgrade":     {[]string{"reference", "reference", "--nodes=2"}, "Bringing the workload up"},
		"bench":       {[]string{"rollout/clocks-true", "--controller=reference", "--nodes=6"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startCommand(t, name, c.args...)
			if c.after == "" {
				s.Eventually(s.descendants, "2m").Should(HaveKey(HavePrefix("rollcall-reference")))
			} else {
				s.awaitProgress(c.after)
			}
			s.suspend(pause)
			s.awaitProgress("what was under way is run again")
			report := s.awaitReport(0)
			s.Expect(report.PausedSeconds).To(BeNumerically(">=", pause.Seconds()))
			s.Expect(filepath.Join(s.out, "logs", "after-pause-1")).To(BeADirectory())
			s.Expect(len(report.Trials)).To(BeNumerically("<=", 1))
		})
	}
}
