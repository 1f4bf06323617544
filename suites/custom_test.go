package suites_test

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites"
)

func writeSpecs(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		NewWithT(t).Expect(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644)).To(Succeed())
	}
	return dir
}

func readFile(t *testing.T, path ...string) string {
	text, err := os.ReadFile(filepath.Join(path...))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return string(text)
}

func TestAScenarioAsASpecFailsOnTheReleaseWithItsBug(t *testing.T) {
	t.Parallel()
	g, dir := NewWithT(t), writeSpecs(t, map[string]string{"it's <mine>.yaml": readFile(t, "../docs/examples/scenario.yaml")})
	report := run(t, suites.Options{Controller: "1.25.3", Specs: dir, Focus: "^custom/"})
	expectOutcomes(t, report, []string{"custom/it's <mine>"})
	g.Expect(report.Specs[0].Rerun).To(HaveSuffix("--specs " + dir + ` --focus '^custom/it'\''s <mine>$'`))
	g.Expect(readFile(t, report.Dir, "junit.xml")).To(MatchRegexp(`(?s)name="custom/it&#39;s &lt;mine&gt;".*<failure.*availability-budget`))
	g.Expect(readFile(t, report.Dir, "report.html")).To(MatchRegexp(`(?s)id="failures".*custom/it&#39;s &lt;mine&gt;.*availability-budget`))
}

func TestEachStepThatExpectsCanHoldAndFail(t *testing.T) {
	t.Parallel()
	const newImage = `{do: patch, patch: {spec: {template: {metadata: {annotations: {note: new}}}}}}`
	scenarios := map[string]struct {
		text string
		want results.Outcome
		says string
	}{
		"example":           {readFile(t, "../docs/examples/specs/label-removed.yaml"), results.Pass, "patches daemon"},
		"fixed-bug":         {readFile(t, "../docs/examples/scenario.yaml"), results.Pass, "the new template v3"},
		"own-field":         {"{nodes: 1, steps: [{do: patch, patch: {metadata: {annotations: {paused: 'true'}}}}, {do: expect-untouched}]}", results.Pass, "only expectations"},
		"wrong-pods":        {"{nodes: 2, steps: [{do: expect-pods, nodes: [1]}]}", results.Fail, "on other nodes there is 1"},
		"wrong-status":      {"{nodes: 2, steps: [{do: expect-status, field: status.numberReady, value: 0}]}", results.Fail, "status.numberReady is 2"},
		"misspelt-status":   {"{nodes: 1, steps: [{do: expect-status, field: status.numberRedy, value: 0}]}", results.Fail, "status.numberRedy is unset"},
		"long-rollout":      {"{nodes: 12, steps: [{do: patch, patch: {metadata: {annotations: {a: b}}}}, {do: roll}, {do: expect-status, field: updatedNumberScheduled, value: 12, when: quiet}]}", results.Pass, "template v3"},
		"restart-and-stray": {"{nodes: 1, steps: [{do: stray-pod, node: 1}, {do: restart-subject}, {do: expect-untouched}]}", results.Pass, "has killed the subject"},
		"wrong-untouched":   {"{nodes: 1, steps: [" + newImage + ", {do: expect-untouched}]}", results.Fail, "(v1) on node-1 was deleted"},
		"no-effect":         {"{nodes: 1, steps: [{do: untaint, node: 1}]}", results.Error, "step 1"},
		"unknown-field":     {"{nodes: 1, steps: [{do: patch, patch: {spec: {paused: true}}}]}", results.Error, `unknown field "spec.paused"`},
		"nothing-to-keep":   {"{nodes: 1, steps: [{do: expect-untouched}]}", results.Error, "could not fail"},
	}
	files := map[string]string{}
	for name, s := range scenarios {
		files[name+".yaml"] = s.text
	}
	g, report := NewWithT(t), run(t, suites.Options{Specs: writeSpecs(t, files), Focus: "^custom/"})
	g.Expect(report.Specs).To(HaveLen(len(scenarios)))
	for _, spec := range report.Specs {
		s := scenarios[filepath.Base(spec.ID)]
		g.Expect(spec.Outcome).To(Equal(s.want), spec.ID+"\n"+spec.Explain())
		g.Expect(spec.Explain()).To(ContainSubstring(s.says), spec.ID)
		g.Expect(filepath.Join(report.Dir, spec.History)).To(BeARegularFile())
	}
}

func TestAFolderOfSpecsThatCannotRunIsWrongInput(t *testing.T) {
	for cause, files := range map[string]map[string]string{
		"has no .yaml":                      {"README.md": "", ".hidden.yaml": "nodes: 1"},
		"would both be the spec custom/one": {"one.json": `{"nodes": 1}`, "one.yaml": "nodes: 1"},
		"two.yaml:2":                        {"one.yaml": "nodes: 1", "two.yaml": "nodes: 1\nstep: []"},
	} {
		err := suites.Check(suites.Options{Specs: writeSpecs(t, files)})
		NewWithT(t).Expect(err).To(And(MatchError(usage.Is, "wrong usage"), MatchError(ContainSubstring(cause))))
	}
}
