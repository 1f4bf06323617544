package compare

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/results"
)

func TestIdleRatesBelowTheFloorAreEqual(t *testing.T) {
	g := NewWithT(t)
	idle := func(_ *results.Report, b *results.Benchmark) { b.Metric, b.Unit = "subject_idle", "ratio" }
	g.Expect(judged(measured(0.0004, 6, idle), measured(0.0012, 6, idle)).Metrics).To(ConsistOf(HaveField("Outcome", Same)))
	g.Expect(judged(measured(0.0004, 6, idle), measured(0.01, 6, idle)).Metrics).To(ConsistOf(HaveField("Outcome", Worse)))
}

func TestValuesBelowEitherSidesFloorAreEqual(t *testing.T) {
	g := NewWithT(t)
	floor := func(_ *results.Report, b *results.Benchmark) { b.Floor = 100 }
	g.Expect(judged(measured(10, 6), measured(50, 6, floor)).Metrics).To(ConsistOf(HaveField("Outcome", Same)))
	g.Expect(judged(measured(10, 6), measured(200, 6, floor)).Metrics).To(ConsistOf(HaveField("Outcome", Worse)))
}

func TestMeasurementsByDifferentMethodsAreNotCompared(t *testing.T) {
	got := judged(measured(1, 6), measured(3, 6, func(_ *results.Report, b *results.Benchmark) { b.Method = 1 }))
	NewWithT(t).Expect(got).To(And(HaveField("Verdict", Inconclusive), HaveField("NotCompared", ConsistOf(HaveField("Why", ContainSubstring("methods"))))))
}
