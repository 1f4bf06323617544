package suites_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/sys/lists"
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
		{[]string{"./conformance", "-run=./placement/node-(name|selector)", "-controller=$"},
			`(?s)2 passed, \d+ not selected.*PASS: TestConformance/placement/node-name.*1 Passed.*PASS: TestOwnSuite`, "FAIL: TestConformance/placement/node-name"},
		{[]string{"./ginkgo", "-ginkgo.label-filter=placement && !advisory", "-ginkgo.focus=node-name|node-selector|long-name", "-ginkgo.v"},
			`(?s)placement/node-name.*placement, extended.*2 passed, \d+ not selected.*2 Passed`, "[It] placement/node-name"},
		{[]string{"./e2e", "-controller=$"}, "PASS: TestNodeName", "desiredNumberScheduled"},
	} {
		g := NewWithT(t)
		example := func(controller string) (string, error) {
			args := lists.Map(c.args, strings.NewReplacer("=$", "="+controller).Replace)
			command := exec.CommandContext(t.Context(), "go", slices.Concat([]string{"test", "-count=1", "-v"}, args)...)
			command.Env = append(os.Environ(), "CONTROLLER="+controller, "OUT="+t.TempDir(), "NO_COLOR=1", "GINKGO_NO_COLOR=true")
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
