package results_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/results"
)

func TestASubjectIsConformantToWhatItClaims(t *testing.T) {
	specs := func() []results.Spec {
		return []results.Spec{
			{Level: results.Core, Outcome: results.Pass, Features: []string{"core"}},
			{Level: results.Core, Outcome: results.Pass, Features: []string{"on-delete"}},
			{Level: results.Core, Outcome: results.Unsupported, Features: []string{"on-delete", "adoption"}, Lacks: []string{"adoption"}},
			{Level: results.Advisory, Outcome: results.Fail, Features: []string{"on-delete"}},
		}
	}
	const passed, failed, partial, notOffered = results.FeaturePassed, results.FeatureFailed, results.FeaturePartial, results.FeatureNotOffered
	for name, c := range map[string]struct {
		change                   func(*results.Report)
		verdict                  results.Verdict
		core, adoption, onDelete results.FeatureResult
	}{
		"as it is":            {func(*results.Report) {}, results.Conformant, passed, notOffered, passed},
		"strict":              {func(r *results.Report) { r.Settings.Strict = true }, results.Failed, passed, notOffered, failed},
		"a failure":           {func(r *results.Report) { r.Specs[1].Outcome = results.Fail }, results.Failed, passed, notOffered, failed},
		"a known one":         {func(r *results.Report) { r.Specs[1].Outcome, r.Specs[1].Known = results.Fail, true }, results.Deviates, passed, notOffered, results.FeatureDeviates},
		"an error":            {func(r *results.Report) { r.Specs[3].Outcome = results.Error }, results.NoVerdict, passed, notOffered, partial},
		"a focus":             {func(r *results.Report) { r.NotSelected = 1 }, results.Partial, partial, notOffered, partial},
		"no lack is recorded": {func(r *results.Report) { r.Specs[2].Lacks = nil }, results.Partial, passed, partial, partial},
		"a data race":         {func(r *results.Report) { r.AddEvidence(results.Evidence{Invariant: results.NoDataRace}) }, results.Failed, failed, notOffered, passed},
	} {
		report := &results.Report{Specs: specs()}
		c.change(report)
		report.Derive()
		g := NewWithT(t)
		g.Expect(report.Verdict).To(Equal(c.verdict), name)
		g.Expect(lists.Map(report.Features, func(f results.Feature) results.FeatureResult { return f.Result })).
			To(HaveExactElements(c.core, c.adoption, c.onDelete), name)
	}
	NewWithT(t).Expect((&results.Report{Specs: specs()}).Claims()).To(Equal("The verdict is on core, on-delete. The subject doesn't offer adoption."))
}

func TestFailuresAreGroupedOnlyIfTheyAreAlike(t *testing.T) {
	failure := func(id string, evidence ...results.Evidence) results.Spec {
		return results.Spec{ID: id, Level: results.Core, Outcome: results.Fail, Evidence: evidence}
	}
	second := func(pod, node string) results.Evidence {
		return results.Evidence{Invariant: "one-pod-per-node", Message: "created pod " + pod + " (v1) on " + node + ", which has one"}
	}
	excused := failure("e", second("daemon-zzzzz", "node-1"))
	excused.Known, excused.About = true, []string{"one-pod-per-node"}
	report := results.Report{Specs: []results.Spec{
		failure("a", second("daemon-bcdfg", "node-1")), failure("b", results.Evidence{Message: "expected 1 pod"}, second("other-x2x4x", "node-12")),
		failure("c", results.Evidence{Message: "expected 1 pod"}), failure("d", results.Evidence{Message: "expected 1 revision"}), excused,
		failure("f", results.Evidence{Message: "it reads [desired 1, current 0]"}), failure("g", results.Evidence{Message: "it reads [desired 0, current 1]"}),
	}}
	NewWithT(t).Expect(report.SharedCauses()).To(ConsistOf(HaveField("Specs", []string{"a", "b"})))
}
