package answer

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/internal/sys/terminal"
)

func TestAnyAnswerFitsOneScreenAndHidesNoKindOfLine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := func(word string) string {
			return word + strings.Repeat(" x\n", rapid.IntRange(0, 200).Draw(t, "length"))
		}
		a := &Answer{Tone: Bad, Headline: "FAIL", Next: []Step{{"rerun it", "rollcall conformance"}}}
		for range rapid.IntRange(1, 50).Draw(t, "findings") {
			a.Find(Bad, "spec", "%s", text("broke"))
		}
		for range rapid.IntRange(1, 50).Draw(t, "warnings") {
			a.Warnings = append(a.Warnings, text("noisy"))
		}
		for range rapid.IntRange(0, 5).Draw(t, "further steps") {
			a.Advise(text("then"), "")
		}
		var out strings.Builder
		p := terminal.NewPage(&out)
		s := screen(rapid.IntRange(80, 200).Draw(t, "columns"))
		a.printOn(s, p, "dir")
		g := NewWithT(t)
		g.Expect(p.Flush()).To(Succeed())
		g.Expect(s.rows(out.String())).To(BeNumerically("<=", screenRows))
		g.Expect(out.String()).To(MatchRegexp(`(?s)^FAIL\n  ✗ spec: broke.*\n  ! noisy.*\nNext: rerun it\n  rollcall conformance\n.* in dir\n$`))
		g.Expect(strings.Count(out.String(), "✗") == len(a.Findings)).NotTo(Equal(strings.Contains(out.String(), " more\n")))
	})
}
