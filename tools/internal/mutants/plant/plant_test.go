package plant

import (
	"bytes"
	"encoding/binary"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/testenv/testcluster"
)

func plantIn(g Gomega, dir, source string) ([]Mutant, string) {
	path := filepath.Join(dir, "a.go")
	g.Expect(os.WriteFile(path, []byte(source), 0o644)).To(Succeed())
	mutants, err := Package(dir)
	g.Expect(err).NotTo(HaveOccurred())
	rewritten, err := os.ReadFile(path)
	g.Expect(err).NotTo(HaveOccurred())
	return mutants, string(rewritten)
}

func TestWhatIsMutated(t *testing.T) {
	for body, want := range map[string][]string{
		"if a { n++ }":                               {"true a", "false a", "omit n++"},
		"if a && (b || c) {}":                        {"true a && (b || c)", "false a && (b || c)", "true a", "true (b || c)", "false b", "false c"},
		"return a || b || c":                         {"false c", "false a", "false b"},
		"switch { case a: f() }":                     {"true a", "false a", "omit f()"},
		"switch n { case 1: }":                       nil,
		"for a { continue }":                         {"omit continue"},
		"x := 1; x = 2":                              {"omit x = 2"},
		"if err != nil { return }":                   nil,
		"if getErr != nil { n = 0 }":                 {"omit n = 0"},
		"logger.V(4).Info(a); wg.Done()":             nil,
		"if a { logger.Info() }":                     nil,
		"if a { utilruntime.HandleError(); return }": nil,
	} {
		g := NewWithT(t)
		mutants, _ := plantIn(g, t.TempDir(), "package p\nfunc f() { "+body+" }")
		g.Expect(lists.Map(mutants, func(m Mutant) string { return string(m.Change) + " " + m.Code })).To(Equal(want), body)
	}
}

func drawCondition(t *rapid.T, depth int) string {
	if depth == 0 || rapid.Bool().Draw(t, "plain") {
		return rapid.SampledFrom([]string{"a", "!b", "n > 0", "f()"}).Draw(t, "operand")
	}
	joined := drawCondition(t, depth-1) + rapid.SampledFrom([]string{" && ", " ||\n", "&&"}).Draw(t, "operator") + drawCondition(t, depth-1)
	return strings.Replace(rapid.SampledFrom([]string{"X", "(X)", "!(X)"}).Draw(t, "around"), "X", joined, 1)
}

func TestRewrittenCodeParsesAndKeepsItsLines(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		g := NewWithT(t)
		g.Expect(os.RemoveAll(filepath.Join(dir, "rollcall_mutants.go"))).To(Succeed())
		source := "package p\nfunc f() {\nif " + drawCondition(t, 3) + " {a = " + drawCondition(t, 3) + "}\n}\n"
		mutants, rewritten := plantIn(g, dir, source)
		g.Expect(parser.ParseFile(token.NewFileSet(), "", rewritten, 0)).Error().NotTo(HaveOccurred(), rewritten)
		g.Expect(strings.Count(rewritten, "\n")).To(Equal(strings.Count(source, "\n")))
		g.Expect(lists.Distinct(mutants, func(m Mutant) string { return m.ID })).To(HaveLen(len(mutants)))
	})
}

func TestOneBuildServesEveryMutantAndCountsTheDifferences(t *testing.T) {
	testcluster.SkipIfShort(t) // It runs the compiler.
	g, dir := NewWithT(t), t.TempDir()
	mutants, _ := plantIn(g, dir, `package main
func main() {
	n := 0
	for i := range 5 {
		if i > 2 {
			n++
		}
	}
	defer print(n)
}`)
	build := exec.CommandContext(t.Context(), "go", "build", "-o", "program", "a.go", "rollcall_mutants.go")
	build.Dir = dir
	output, err := build.CombinedOutput()
	g.Expect(err).NotTo(HaveOccurred(), string(output))
	run := func(variable string) string {
		program := exec.CommandContext(t.Context(), filepath.Join(dir, "program"))
		program.Env = []string{variable}
		output, err := program.CombinedOutput()
		g.Expect(err).NotTo(HaveOccurred())
		return string(output)
	}
	results := lists.Map(mutants, func(m Mutant) string { return m.ID + " " + run(EnabledVariable+"="+m.ID) })
	g.Expect(results).To(HaveExactElements("a.go:5:6:true 5", "a.go:5:6:false 0", "a.go:6:4:omit 0"))

	path := filepath.Join(dir, "counts")
	g.Expect(os.WriteFile(path, make([]byte, 4*len(mutants)), 0o644)).To(Succeed())
	g.Expect(run(CountsVariable + "=" + path)).To(Equal("2"))
	raw, err := os.ReadFile(path)
	g.Expect(err).NotTo(HaveOccurred())
	var counts [3]uint32
	g.Expect(binary.Read(bytes.NewReader(raw), binary.NativeEndian, &counts)).To(Succeed())
	g.Expect(counts).To(Equal([3]uint32{3, 2, 2}))
}
