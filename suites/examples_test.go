package suites_test

import (
	"os/exec"
	"slices"
	"testing"

	"github.com/rollcall/rollcall/internal/testenv/testcluster"

	. "github.com/onsi/gomega"
)

// The examples are a module of their own, so they can reach only what users can.
func TestTheExamplesPassAndGoRedOnADefect(t *testing.T) {
	testcluster.SkipIfShort(t)
	t.Parallel()
	for _, c := range []struct {
		args   []string
		passes string
		fails  string
	}{
		{[]string{"./conformance", "-focus=placement/node-(name|selector)"}, `(?s)PASS: TestConformance/placement/node-name.*1 Passed.*PASS: TestOwnSuite`, "FAIL: TestConformance/placement/node-name"},
		{[]string{"./e2e"}, "PASS: TestNodeName", "desiredNumberScheduled"},
	} {
		g := NewWithT(t)
		example := func(controller string) (string, error) {
			command := exec.CommandContext(t.Context(), "go", slices.Concat([]string{"test", "-count=1", "-v"}, c.args, []string{"-controller=" + controller})...)
			command.Dir = "../docs/examples"
			out, err := command.CombinedOutput()
			return string(out), err
		}
		out, err := example("reference")
		g.Expect(err).NotTo(HaveOccurred(), out)
		g.Expect(out).To(MatchRegexp(c.passes))
		out, err = example("reference+ignore-node-name")
		g.Expect(err).To(HaveOccurred(), out)
		g.Expect(out).To(ContainSubstring(c.fails))
	}
}
