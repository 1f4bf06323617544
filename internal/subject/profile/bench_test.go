package profile

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/sys/usage"
)

func TestTheRateLimitOfABenchmark(t *testing.T) {
	const settable = "bench: {args: [--qps=$(SUBJECT_QPS), --burst=$(SUBJECT_BURST)]}\n"
	for _, c := range []struct {
		text           string
		requested, qps int
		args           []string
	}{
		{"qps: 20", 0, 20, nil},
		{settable, 0, 5000, []string{"--qps=5000", "--burst=7500"}},
		{settable + "qps: 20", 0, 20, []string{"--qps=20", "--burst=30"}},
		{settable + "qps: 20", 100, 100, []string{"--qps=100", "--burst=150"}},
	} {
		g := NewWithT(t)
		p, err := Parse("p", []byte("name: a\ncommand: [b]\n"+c.text), nil)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(p.ForBench(c.requested)).To(And(HaveField("QPS", c.qps), HaveField("BenchArgs", c.args)), c.text)
		g.Expect(p.BenchArgs).To(BeEmpty())
	}
}

func TestARateLimitThatCannotBeSetIsAUsageError(t *testing.T) {
	p, err := Parse("p", []byte("name: a\ncommand: [b]"), nil)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	NewWithT(t).Expect(p.ForBench(100)).Error().To(Satisfy(usage.Is))
}
