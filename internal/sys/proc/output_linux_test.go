package proc

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/sys/logfile"
)

type counter struct {
	bytes  int
	closed bool
}

func (c *counter) Write(p []byte) (int, error) {
	c.bytes += len(p)
	return len(p), nil
}
func (c *counter) Close() error {
	c.closed = true
	return nil
}

func TestALogIsMaskedAndCappedAndTheTeeGetsEverything(t *testing.T) {
	t.Setenv("SOME_PASSWORD", "hunter22")
	g, log, tee := NewWithT(t), filepath.Join(t.TempDir(), "log"), &counter{}
	script := `echo first; head -c 20000000 /dev/zero; printf '\nhunt'; printf er22 >&2`
	p, err := Start(Command{Name: "flood", Path: "/bin/sh", Args: []string{"-c", script}, Log: log, Tee: tee})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(p.Exit().Tail).To(HaveExactElements(HavePrefix("\x00"), "***"))
	g.Expect(*tee).To(Equal(counter{20_000_015, true}))
	text, err := os.ReadFile(log)
	g.Expect(len(text), err).To(BeNumerically("<=", logfile.MaxBytes))
	g.Expect(strings.HasPrefix(string(text), "first\n")).To(BeTrue())
}

func TestAllDescendantsAreKilledWhenTheGuardIs(t *testing.T) {
	g := NewWithT(t)
	end, forked, allExited := livenessPipe(t)
	// One descendant drops the variable, and the other the descriptor.
	script := `setsid env -i /bin/sh -c '/usr/bin/env ROLLCALL_OWNER="$0" /bin/sh -c "echo forked >&3; exec /bin/sleep 600" 4>&- & exec /bin/sleep 600' "$ROLLCALL_OWNER" & wait`
	p, err := Start(Command{Name: "tree", Path: "/bin/sh", Args: []string{"-c", script}, Log: filepath.Join(t.TempDir(), "log"), Files: []*os.File{end}, OwnerDir: t.TempDir()})
	g.Expect(err).NotTo(HaveOccurred())
	forked()
	g.Expect(p.guard.Kill()).To(Succeed())
	g.Expect(p.Exit().Reason).To(Equal("lost its guard process"))
	allExited()
}
