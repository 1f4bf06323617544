package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/rollcall/rollcall/internal/testenv/testcluster"
	"github.com/rollcall/rollcall/results"
)

// brokenPipe returns the write end of a pipe that has no reader.
func brokenPipe(t *testing.T) *os.File {
	r, w, err := os.Pipe()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	r.Close()
	t.Cleanup(func() { w.Close() })
	return w
}

func TestListIsQuietWhenItsReaderLeaves(t *testing.T) {
	var stderr strings.Builder
	list := command("list")
	list.Stdout, list.Stderr = brokenPipe(t), &stderr
	g := NewWithT(t)
	g.Expect(list.Run()).To(Succeed())
	g.Expect(stderr.String()).To(BeEmpty())
}

func TestARunUnderNohupOutlivesItsTerminalAndItsReader(t *testing.T) {
	testcluster.SkipIfShort(t)
	t.Parallel()
	s := newRun(t, "conformance", "--controller=reference", "--focus=^placement/node-name$")
	s.Path, s.Args = "/bin/bash", append([]string{"bash", "-c", `trap '' HUP; exec -a rollcall "$0" "$@"`, s.Path}, s.Args[1:]...)
	s.Stdout, s.Stderr = brokenPipe(t), brokenPipe(t)
	s.start(t)
	s.Eventually(filepath.Join(s.out, results.ReportFile), "2m").Should(BeARegularFile())
	s.Expect(s.Process.Signal(syscall.SIGHUP)).To(Succeed())
	s.Expect(outcomes(s.awaitReport(0))).To(ConsistOf(results.Pass))
}

// Each input is a named pipe that stays open and empty.
func TestASignalEndsTheReadingOfAnyInput(t *testing.T) {
	t.Parallel()
	for _, line := range []string{
		"bench --workload -",
		"upgrade 1.34.3 1.34.3 --workload -",
		"compare reference reference --no-specs --bench converge --workload -",
		"bench --nodes-from INPUT",
		"conformance --controller INPUT",
		"explore --replay INPUT",
		"nightly --plan INPUT",
		"report INPUT",
	} {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			if strings.HasPrefix(line, "compare") { // It fetches the subjects' binaries before it reads.
				testcluster.SkipIfShort(t)
			}
			input := filepath.Join(t.TempDir(), "input.yaml")
			words := strings.Fields(strings.ReplaceAll(line, "INPUT", input))
			s := newRun(t, words[0], words[1:]...)
			s.Expect(syscall.Mkfifo(input, 0o600)).To(Succeed())
			pipe, err := os.OpenFile(input, os.O_RDWR, 0)
			s.Expect(err).NotTo(HaveOccurred())
			defer pipe.Close()
			stdin, err := os.Open(input)
			s.Expect(err).NotTo(HaveOccurred())
			defer stdin.Close()
			s.Stdin = stdin
			s.start(t)
			giveUp := time.AfterFunc(2*time.Minute, func() { _, _ = s.Process.Kill(), pipe.Close() })
			defer giveUp.Stop()
			// This is more than a pipe holds, so the write ends only once rollcall is reading.
			_, err = pipe.WriteString(strings.Repeat(" ", 200<<10))
			s.Expect(err).NotTo(HaveOccurred())
			s.Expect(s.Process.Signal(syscall.SIGTERM)).To(Succeed())
			s.awaitExit(130)
		})
	}
}

func TestASecondCtrlCEndsARunThatCannotFinishItsCleanup(t *testing.T) {
	testcluster.SkipIfShort(t)
	t.Parallel()
	// The run blocks on its standard output, which is a full pipe.
	r, w, err := os.Pipe()
	s := newRun(t, "conformance", "--controller=reference", fastAndSlowSpec)
	s.Expect(err).NotTo(HaveOccurred())
	defer r.Close()
	defer w.Close()
	s.Expect(w.SetWriteDeadline(time.Now().Add(100 * time.Millisecond))).To(Succeed())
	_, err = w.Write(make([]byte, 2<<20))
	s.Expect(err).To(MatchError(os.ErrDeadlineExceeded))
	s.Stdout = w
	s.start(t)
	s.awaitProgress("Starting the subject")
	ended := make(chan error, 1)
	go func() { ended <- s.Wait() }()
	s.Eventually(func() chan error {
		_ = s.Process.Signal(syscall.SIGINT) // It may have ended just now.
		return ended
	}, "1m", "50ms").Should(Receive(WithTransform(exitCodeOf, Equal(130))))
	s.Expect(s.descendants()).To(BeEmpty())
}

func TestCleanEndsASubjectThatOutlivedItsGuard(t *testing.T) {
	t.Parallel()
	s := startConformance(t, "--controller", wrapperScript(t, `setsid sleep 600 & wait`))
	s.Eventually(s.descendants, "2m").Should(HaveKey("sleep 600"))
	bystander := exec.Command("sleep", "601")
	bystander.Env, bystander.Dir = s.Env, s.temp
	s.Expect(bystander.Start()).To(Succeed())
	t.Cleanup(func() { _, _ = bystander.Process.Kill(), bystander.Wait() })
	s.Expect(s.clean()).To(Equal("nothing to remove\n"))

	// All are stopped first, so that none sees the end of another.
	victims := []*process.Process{{Pid: int32(s.Process.Pid)}}
	for line, p := range s.descendants() {
		if strings.HasPrefix(line, "rollcall-guard") {
			victims = append(victims, p)
		}
	}
	for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
		for _, p := range victims {
			_ = syscall.Kill(int(p.Pid), signal) // A worker's guard may have ended by itself.
		}
	}
	s.Expect(s.Wait()).To(HaveOccurred())
	s.Expect(s.descendants()).To(HaveKey("sleep 600"))
	s.Expect(s.clean()).To(MatchRegexp(`removed the process \d+ \(sleep\)`))
	s.Eventually(s.descendants, "1m").Should(And(HaveLen(1), HaveKey("sleep 601")))
}
