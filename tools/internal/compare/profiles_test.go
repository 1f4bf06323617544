package compare

import (
	"strings"
	"testing"

	pprof "github.com/google/pprof/profile"
	. "github.com/onsi/gomega"
)

// countsOf takes the number of samples of each stack, which names its functions from the outermost on.
func countsOf(stacks map[string]int64) callCounts {
	profile := &pprof.Profile{}
	for stack, n := range stacks {
		sample := &pprof.Sample{Value: []int64{n}}
		for name := range strings.FieldsSeq(stack) {
			sample.Location = append([]*pprof.Location{{Line: []pprof.Line{{Function: &pprof.Function{Name: name}}}}}, sample.Location...)
		}
		profile.Sample = append(profile.Sample, sample)
	}
	counts := callCounts{samples: map[call]float64{}}
	counts.add(profile)
	return counts
}

func TestTheFunctionsThatExplainAChange(t *testing.T) {
	g := NewWithT(t)
	const list, status = "main.work main.sync k8s.io/cache.List runtime.mapaccess", "main.work main.sync main.status main.status"
	old := countsOf(map[string]int64{list: 800, status: 150, "runtime.gcBgMarkWorker runtime.scanobject": 50})
	current := countsOf(map[string]int64{list: 10, status: 150, "runtime.gcBgMarkWorker runtime.scanobject": 10})
	g.Expect(shiftedFunctions(old, current)).To(HaveExactElements("k8s.io/cache.List", "main.status"))
	g.Expect(old.share(call{caller: "main.status"})).To(Equal(0.15), "a recursive function counts once")
	g.Expect(old.share(call{caller: "runtime.gcBgMarkWorker"})).To(Equal(0.05))

	few := func(n int64) callCounts { return countsOf(map[string]int64{list: n, status: 20 - n}) }
	g.Expect(shiftedFunctions(few(8), few(12))).To(BeEmpty(), "sampling explains it")
	g.Expect(shiftedFunctions(old, countsOf(nil))).To(BeEmpty())
}
