package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/results"
)

func TestANightlyRunSaysWhyItIsRed(t *testing.T) {
	t.Parallel()
	g, dir := NewWithT(t), t.TempDir()
	plan, published := filepath.Join(dir, "plan.yaml"), filepath.Join(dir, "published")
	g.Expect(os.WriteFile(plan, []byte("specs:\n  - {name: first, controller: reference+keep-on-unlabel}\n  - {controller: reference}\n"), 0o644)).To(Succeed())
	const baseline = `{"formatVersion": 1, "rollcall": "v0.0.1", "specs": [{"id": "placement/node-name", "outcome": "pass"}]}`
	for _, name := range []string{"first", "reference"} {
		g.Expect(os.MkdirAll(filepath.Join(published, name), 0o755)).To(Succeed())
		g.Expect(os.WriteFile(filepath.Join(published, name, results.ReportFile), []byte(baseline), 0o644)).To(Succeed())
	}
	runNightly := func(code int, args ...string) (firstLine, summary, out string) {
		s := startCommand(t, "nightly", append(args, "--plan", plan, "--published", published, "--focus", "^placement/(node-name|cordoned-node)$")...)
		summary = s.awaitOutput(code)
		firstLine, _, _ = strings.Cut(summary, "\n")
		g.Expect(os.ReadFile(filepath.Join(s.out, "summary.txt"))).To(HavePrefix(firstLine + "\n"))
		return firstLine, summary, s.out
	}

	line, summary, _ := runNightly(3, "--replace", "reference+keep-on-unlabel="+filepath.Join(dir, "no such <b>binary"))
	g.Expect(line).To(Equal("INFRASTRUCTURE: first: never ran"))
	g.Expect(summary).To(And(MatchRegexp(`reference +green`), MatchRegexp(`reference +new +placement/cordoned-node \(pass\)`)))

	line, summary, out := runNightly(1, "--only", "reference", "--replace", "reference=reference+ignore-node-name")
	g.Expect(line).To(Equal("REGRESSION: reference: placement/node-name (pass → fail)"))
	g.Expect(summary).To(And(ContainSubstring("rollcall: v0.0.1 → "), ContainSubstring("rollcall conformance --controller reference+ignore-node-name --focus '^placement/node-name$'")))
	g.Expect(os.ReadFile(filepath.Join(out, "report.md"))).To(HavePrefix("## ✗ REGRESSION"))

	g.Expect(exitCodeOf(command("accept", out, "--published", published).Run())).To(Equal(2))
	g.Expect(fs.Glob(os.DirFS(published), "*/*")).To(HaveLen(2))
	g.Expect(os.ReadFile(filepath.Join(published, "reference", results.ReportFile))).To(BeEquivalentTo(baseline))
}
