package selftest

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites"
)

func TestEverySpecHasADefectAimedAtIt(t *testing.T) {
	g := NewWithT(t)
	specs, err := suites.List("", "")
	g.Expect(err).NotTo(HaveOccurred())
	var aims []Finding
	for _, d := range Defects() {
		aims = append(aims, Finding{Caught: d.Specs})
	}
	chosen, proving := choose(Defects(), specs, false)
	g.Expect(chosen).To(Equal(Defects()), "a defect names a spec that doesn't exist")
	g.Expect(unproven(proving, aims)).To(BeEmpty())
}

func TestWhatCountsAsCaught(t *testing.T) {
	d := defect("d", "a/aimed")
	control := results.Spec{ID: d.control(), Outcome: results.Pass}
	failing := func(e results.Evidence) results.Spec {
		return results.Spec{ID: "a/aimed", Outcome: results.Fail, Evidence: []results.Evidence{e}}
	}
	own := failing(results.Evidence{})
	for name, c := range map[string]struct {
		report results.Report
		code   int
	}{
		"its own assertion":       {results.Report{Specs: []results.Spec{own, control}}, 0},
		"a pass":                  {results.Report{Specs: []results.Spec{{ID: "a/aimed", Outcome: results.Pass}, control}}, 1},
		"only an invariant":       {results.Report{Specs: []results.Spec{failing(results.Evidence{Invariant: "i"}), control}}, 1},
		"only a barrier":          {results.Report{Specs: []results.Spec{failing(results.Evidence{General: true}), control}}, 1},
		"beside a failed control": {results.Report{Specs: []results.Spec{own, {ID: control.ID, Outcome: results.Fail}}}, 1},
		"a crash":                 {results.Report{Specs: []results.Spec{own, control}, Stop: &results.Stop{Cause: results.SubjectFailed}}, 1},
		"an error":                {results.Report{Specs: []results.Spec{{ID: "a/aimed", Outcome: results.Error}, control}}, 3},
	} {
		findings := []Finding{weigh(d, &c.report)}
		result := Result{Findings: findings, Unproven: unproven(d.Specs, findings)}
		NewWithT(t).Expect(result.ExitCode()).To(Equal(c.code), name)
		result.Unproven = []string{"a/other"}
		NewWithT(t).Expect(result.ExitCode()).NotTo(BeZero(), name)
	}
}
