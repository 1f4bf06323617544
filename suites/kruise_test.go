//go:build kruise

package suites_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites"
)

func TestKruiseFailsItsKnownDeviationsAndNothingElse(t *testing.T) {
	g, report := NewWithT(t), run(t, suites.Options{Controller: "kruise", Progress: t.Output()})
	g.Expect(report.Subject.Deviations).To(HaveKey("lifecycle/succeeded-pod-replaced"))
	for _, spec := range report.Specs {
		if spec.Outcome == results.Error || spec.Outcome != results.Skipped && spec.Known != (spec.Outcome == results.Fail) {
			t.Errorf("%s: %s\n%s", spec.ID, spec.Outcome, spec.Explain())
		}
	}
}
