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
