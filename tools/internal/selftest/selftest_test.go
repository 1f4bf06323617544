package selftest

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites"
)

func TestEverySpecHasADefectAimedAtIt(t *testing.T) {
	g := NewWithT(t)
	specs, err := suites.List("", "")
	g.Expect(err).NotTo(HaveOccurred())
	var aims []DefectResult
	for _, d := range defects {
		aims = append(aims, DefectResult{Caught: d.specs})
	}
	selected, toProve := selectDefects(specs, false)
	g.Expect(selected).To(Equal(defects), "a defect names a spec that doesn't exist")
	g.Expect(unproven(toProve, aims)).To(BeEmpty())
}

func TestWhatCountsAsCaught(t *testing.T) {
	d := defect("d", "a/aimed")
	control := results.Spec{ID: d.controlSpec(), Outcome: results.Pass}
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
		outcomes := []DefectResult{d.judge(&c.report)}
		result := Result{Defects: outcomes, Unproven: unproven(d.specs, outcomes)}
		NewWithT(t).Expect(result.ExitCode()).To(Equal(c.code), name)
		result.Unproven = []string{"a/other"}
		NewWithT(t).Expect(result.ExitCode()).NotTo(BeZero(), name)
	}
}

func TestADefectOfAnInvariantMustBreakIt(t *testing.T) {
	d := plantedDefect{switches: "d", invariant: "i"}
	broken := []results.Evidence{{Invariant: "i"}}
	for name, c := range map[string]struct {
		report results.Report
		caught bool
	}{
		"outside the specs": {results.Report{Evidence: broken}, true},
		"in a spec":         {results.Report{Specs: []results.Spec{{Evidence: broken}}}, true},
		"another invariant": {results.Report{Evidence: []results.Evidence{{Invariant: "other"}}}, false},
		"in a crash":        {results.Report{Evidence: broken, Stop: &results.Stop{Cause: results.SubjectFailed}}, false},
	} {
		NewWithT(t).Expect(d.judge(&c.report).Passed()).To(Equal(c.caught), name)
	}
}

func TestFocusAndQuickSelectTheDefects(t *testing.T) {
	g := NewWithT(t)
	specs := []suites.Info{{ID: "placement/one-pod-per-node"}, {ID: "placement/long-name"}}
	quickDefect := quick("create-twice", "placement/one-pod-per-node")

	selected, toProve := selectDefects(specs, false)
	g.Expect(selected).To(Equal([]plantedDefect{quickDefect, defect("long-revision-names", "placement/long-name")}))
	g.Expect(toProve).To(HaveLen(2))

	selected, toProve = selectDefects(specs, true)
	g.Expect(selected).To(Equal([]plantedDefect{quickDefect}))
	g.Expect(toProve).To(ConsistOf("placement/one-pod-per-node"))
}

func TestNoDefectIsAimedAtItsControlSpec(t *testing.T) {
	for _, d := range defects {
		NewWithT(t).Expect(d.specs).NotTo(ContainElement(d.controlSpec()), d.switches)
	}
}

func TestTheSummaryEndsWithTheVerdict(t *testing.T) {
	caught := DefectResult{Caught: []string{"a/b", "an-invariant"}}
	for want, result := range map[string]Result{
		`a/b, an-invariant.*PASS: 1 of 1 defect caught; 1 spec seen`: {Defects: []DefectResult{caught}},
		`failed these specs:\n  a/c.*FAIL: .* 1 unproven`:            {Defects: []DefectResult{caught}, Unproven: []string{"a/c"}},
		`SURVIVED a/b.*FAIL: 0 of 1`:                                 {Defects: []DefectResult{{Missed: []string{"a/b"}}}},
		`a/b; MISSED by a/c.*FAIL: 1 of 1`:                           {Defects: []DefectResult{{Caught: []string{"a/b"}, Missed: []string{"a/c"}}}},
		`INVALID: etcd exited.*NO VERDICT`:                           {Defects: []DefectResult{{InvalidReason: "etcd exited", HarnessFailed: true}}},
	} {
		var summary strings.Builder
		NewWithT(t).Expect(result.WriteSummary(&summary)).To(Succeed())
		NewWithT(t).Expect(summary.String()).To(MatchRegexp("(?s)" + want))
	}
}
