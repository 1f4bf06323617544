//go:build python

package suites_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites"
)

const pythonExample = "../docs/examples/python"

func needPython(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Fatal("this test needs Python 3.9 or later, as python3 on PATH: apt-get install python3")
	}
}

func TestPythonGetsAWholeRun(t *testing.T) {
	needPython(t)
	g, report := NewWithT(t), run(t, suites.Options{Controller: pythonExample + "/rollcall.yaml"})
	for _, spec := range report.Specs {
		g.Expect(spec.Decide(false)).NotTo(BeElementOf(results.Gates, results.Undecided), spec.ID+"\n"+spec.Explain())
	}
	failed := lists.Filter(report.Specs, func(s results.Spec) bool { return s.Outcome == results.Fail })
	g.Expect(lists.Map(failed, func(s results.Spec) string { return s.ID })).To(ConsistOf(
		"events/refused-create-explained", "events/finished-pods-explained"))
	g.Expect(report.Verdict).To(Equal(results.Conformant))
	g.Expect(report.Claims()).To(MatchRegexp(`is on core, extended, max-unavailable, on-delete.*doesn't offer adoption.*surge, watches`))
}

// Each mistake fails the spec about it, and not the other's.
func TestPythonWithAMistakeFails(t *testing.T) {
	needPython(t)
	for spec, edit := range map[string][2]string{
		"rollout/max-unavailable": {"max(1, budget) -", "budget + 1 -"},
		"placement/node-name":     {`spec.get("nodeName", name) != name or `, ""},
	} {
		t.Run(spec, func(t *testing.T) {
			t.Parallel()
			g, profile := NewWithT(t), writeProfile(t, readFile(t, pythonExample, "rollcall.yaml"))
			mistaken := strings.Replace(readFile(t, pythonExample, "controller.py"), edit[0], edit[1], 1)
			g.Expect(os.WriteFile(filepath.Join(filepath.Dir(profile), "controller.py"), []byte(mistaken), 0o644)).To(Succeed())
			report := run(t, suites.Options{Controller: profile, Focus: "^(rollout/max-unavailable|placement/node-name|resync/node-added)$"})
			expectOutcomes(t, report, []string{spec})
			g.Expect(report.Settings.PollSeconds).To(BeNumerically(">=", 0.25))
		})
	}
}
