package rejudge

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/results"
)

func TestAPublishedBaselineKeepsItsOutcomes(t *testing.T) {
	g := NewWithT(t)
	result, err := Run("../../../results/published/1.30.3")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(result.Changed).To(BeEmpty())
	g.Expect(result.Judged).To(BeNumerically(">", 5))
	g.Expect(result.WithoutHistory).To(And(ContainElement("placement/node-selector"), Not(ContainElement("rollout/budget-across-bad-templates"))))
}

func TestMetricsFollowTheNewViolations(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	labelsANode := []history.Event{{Request: &history.Request{Verb: history.Patch, Resource: history.Nodes, Code: 200}}}
	for file, h := range map[string]*history.History{
		"clean":   {Name: "s/v", Condensed: true},
		"broken":  {Name: "s/v", Condensed: true, Scope: &history.Scope{RunPrefix: "run-"}, Events: labelsANode},
		"outside": {Name: "cluster-wide", Scope: &history.Scope{RunPrefix: "run-"}, Events: labelsANode},
	} {
		g.Expect(h.Save(filepath.Join(dir, file))).To(Succeed())
	}
	text, err := json.Marshal(results.Report{
		FormatVersion: 1, Rollcall: "test", Specs: []results.Spec{}, OtherHistories: []string{"outside"},
		Trials:     []results.Trial{{Scenario: "s", Variant: "v", History: "clean"}, {Scenario: "s", Variant: "v", History: "broken"}},
		Benchmarks: []results.Benchmark{{Scenario: "s", Variant: "v", Metric: "invariants_broken", Samples: []float64{0, 0}}},
	})
	g.Expect(os.WriteFile(filepath.Join(dir, results.ReportFile), text, 0o644), err).To(Succeed())
	result, err := Run(dir)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(result.Report.Benchmarks[0]).To(And(HaveField("Samples", []float64{0, 1}),
		HaveField("InvalidReasons", ConsistOf("own-business-only")), HaveField("InvalidRepeats", 1)))
	g.Expect(result.Report.Evidence).To(HaveLen(1))
	g.Expect(result.Report.ExitCode()).To(Equal(1))
}

func TestReplaceViolations(t *testing.T) {
	assertion := results.Evidence{Message: "no pod"}
	violation := results.Evidence{Invariant: "one-pod-per-node"}
	type evidence = []results.Evidence
	for name, c := range map[string]struct {
		stored     results.Spec
		violations evidence
		want       results.Outcome
	}{
		"a new violation":        {results.Spec{Outcome: results.Pass}, evidence{violation}, results.Fail},
		"a violation is gone":    {results.Spec{Outcome: results.Fail, Evidence: evidence{violation}}, nil, results.Pass},
		"the assertion stands":   {results.Spec{Outcome: results.Fail, Evidence: evidence{assertion, violation}}, nil, results.Fail},
		"only an error is left":  {results.Spec{Outcome: results.Fail, Evidence: evidence{violation}, Reason: "timed out"}, nil, results.Error},
		"--expect still applies": {results.Spec{Outcome: results.Fail, Evidence: evidence{violation}, Observed: "a", Expected: "b"}, nil, results.Fail},
	} {
		replaceViolations(&c.stored, &history.History{}, c.violations)
		NewWithT(t).Expect(c.stored.Outcome).To(Equal(c.want), name)
	}
}
