package terminal

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/sys/secret"
)

func TestUntrustedTextIsSanitized(t *testing.T) {
	secret.Add("hunter22")
	for text, want := range map[string]string{
		"a\tb\né":        "a\tb\né",
		"\x1b[2Ja\r\x07": "\ufffd[2Ja\ufffd\ufffd",
		"it is hunter22": "it is ***",
	} {
		NewWithT(t).Expect(Sanitize(text)).To(Equal(want))
	}
}

func TestOnlyATerminalGetsColours(t *testing.T) {
	g := NewWithT(t)
	g.Expect(PainterFor(&strings.Builder{}).Paint(Red, "a")).To(Equal("a"))
	g.Expect(Painter{on: true}.Paint(Red, "a")).To(Equal("\x1b[31ma\x1b[0m"))
}

func TestAPageIsWrittenWhenItIsFlushed(t *testing.T) {
	g := NewWithT(t)
	var out strings.Builder
	page := NewPage(&out)
	page.Heading(Bold, "Results\x1b")
	page.Table([][]string{{"a", "1"}, {"long", "2"}})
	page.Indented("first\n\nlast")
	g.Expect(out.String()).To(BeEmpty())
	g.Expect(page.Flush()).To(Succeed())
	g.Expect(out.String()).To(Equal("Results\ufffd\n  a     1\n  long  2\n  first\n\n  last\n"))
}

func TestAStreamMasksSecretsAndReportsWriteErrors(t *testing.T) {
	g := NewWithT(t)
	secret.Add("hunter22")
	file, err := os.Create(filepath.Join(t.TempDir(), "out"))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(fmt.Fprint(Stream{file}, "hunter22")).To(Equal(len("hunter22")))
	g.Expect(os.ReadFile(file.Name())).To(BeEquivalentTo("***"))
	g.Expect(IsInteractive(Stream{file})).To(BeFalse())
	g.Expect(file.Close()).To(Succeed())
	g.Expect(fmt.Fprint(Stream{file}, "a")).Error().To(MatchError(os.ErrClosed))
}

func TestAStreamIgnoresAClosedPipe(t *testing.T) {
	g := NewWithT(t)
	r, w, err := os.Pipe()
	g.Expect(err).NotTo(HaveOccurred())
	defer w.Close()
	g.Expect(r.Close()).To(Succeed())
	g.Expect(fmt.Fprint(Stream{w}, "a")).To(Equal(1))
}
