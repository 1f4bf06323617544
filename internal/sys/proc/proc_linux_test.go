package proc

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"
)

// processTree forks a child that leaves the session and a grandchild whose parent is gone. All hold descriptor 3, so
// its other end reads EOF exactly when none is left.
const processTree = `setsid sleep 600 & (setsid sleep 600 &); echo forked >&3; exec sleep 600`

const parentRole Role = "test-parent"

func TestMain(m *testing.M) {
	parentRole.Serve(func(args []string) error {
		p, err := Start(Command{Name: "tree", Path: "/bin/sh", Args: []string{"-c", processTree}, Log: args[0], Files: []*os.File{os.NewFile(3, "liveness")}})
		if err != nil {
			return err
		}
		return p.Exit()
	})
	os.Exit(m.Run())
}

// livenessPipe returns the write end to pass to a process tree, and functions that wait for the tree to fork and to exit.
func livenessPipe(t *testing.T) (end *os.File, forked, allExited func()) {
	g := NewWithT(t)
	r, w, err := os.Pipe()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(r.SetDeadline(time.Now().Add(time.Minute))).To(Succeed())
	lines := bufio.NewReader(r)
	forked = func() {
		w.Close()
		g.Expect(lines.ReadString('\n')).To(Equal("forked\n"))
	}
	allExited = func() {
		_, err := lines.ReadByte()
		g.Expect(err).To(MatchError(io.EOF), "a descendant is still alive")
	}
	return w, forked, allExited
}

func TestStopKillsAllDescendants(t *testing.T) {
	end, forked, allExited := livenessPipe(t)
	p, err := Start(Command{Name: "tree", Path: "/bin/sh", Args: []string{"-c", processTree}, Log: filepath.Join(t.TempDir(), "log"), Files: []*os.File{end}})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	forked()
	p.Stop()
	allExited()
}

func TestKillingTheParentKillsAllDescendants(t *testing.T) {
	g := NewWithT(t)
	end, forked, allExited := livenessPipe(t)
	parent := &exec.Cmd{Path: "/proc/self/exe", Args: []string{string(parentRole), filepath.Join(t.TempDir(), "log")}, ExtraFiles: []*os.File{end}}
	g.Expect(parent.Start()).To(Succeed())
	forked()
	g.Expect(parent.Process.Kill()).To(Succeed())
	g.Expect(parent.Wait()).To(HaveOccurred())
	allExited()
}

func TestAnExitReportsTheStatusAndTheLogAndKillsAllDescendants(t *testing.T) {
	g := NewWithT(t)
	end, forked, allExited := livenessPipe(t)
	script := `setsid sleep 600 & echo forked >&3; echo last words >&2; exit 7`
	p, err := Start(Command{Name: "server", Path: "/bin/sh", Args: []string{"-c", script}, Log: filepath.Join(t.TempDir(), "log"), Files: []*os.File{end}})
	g.Expect(err).NotTo(HaveOccurred())
	forked()
	g.Expect(p.Exit()).To(MatchError("server exited with status 7; its last log lines:\n  last words"))
	allExited()
}

func TestGraceLetsAChildFinish(t *testing.T) {
	g := NewWithT(t)
	end, forked, _ := livenessPipe(t)
	script := `trap 'exit 5' TERM; echo forked >&3; while :; do sleep 1 & wait; done`
	p, err := Start(Command{Name: "tidy", Path: "/bin/sh", Args: []string{"-c", script}, Log: filepath.Join(t.TempDir(), "log"), Files: []*os.File{end}, GracePeriod: time.Minute})
	g.Expect(err).NotTo(HaveOccurred())
	forked()
	p.Stop()
	g.Expect(p.Exit().Reason).To(Equal("exited with status 5"))
}

func TestAFileThatCannotBeRun(t *testing.T) {
	g := NewWithT(t)
	path := filepath.Join(t.TempDir(), "text")
	g.Expect(os.WriteFile(path, []byte("not a program"), 0o755)).To(Succeed())
	_, err := Output(t.Context(), Command{Name: "text", Path: path})
	g.Expect(errors.Is(err, ErrCannotRun)).To(BeTrue(), "%v", err)
}

func TestArgumentsReachTheChildAsTheyAre(t *testing.T) {
	out, err := Output(t.Context(), Command{Name: "echo", Path: "/bin/echo", Args: []string{"a  b", "$HOME; *"}})
	NewWithT(t).Expect(string(out), err).To(Equal("a  b $HOME; *\n"))
}

func TestAReservedPortCanBeListenedOn(t *testing.T) {
	g := NewWithT(t)
	port, release, err := ReservePort()
	g.Expect(err).NotTo(HaveOccurred())
	defer release()
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(listener.Close()).To(Succeed())
}

func TestTheTailKeepsTheLastLineAndTheCauseOfACrash(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		line := rapid.StringMatching(`[a-z]{1,10}`)
		lines := slices.Concat(rapid.SliceOf(line).Draw(t, "before"), []string{"panic: boom"}, rapid.SliceOfN(line, 0, 100).Draw(t, "after"))
		tail := lastLines([]byte(strings.Join(lines, rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "end"))))
		if len(tail) > tailLines+2 || !slices.Contains(tail, "panic: boom") || tail[len(tail)-1] != lines[len(lines)-1] {
			t.Fatalf("the tail is %q", tail)
		}
	})
}
