//go:build long

package suites_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/testenv/testcluster"
	"github.com/rollcall/rollcall/results"
)

func TestExploringAllowsWhatObservedSpecsAllow(t *testing.T) {
	testcluster.SkipIfShort(t)
	t.Parallel()
	for scenario, controller := range map[string]string{
		"paced-replacement": patient, "nodes-left-waiting": patient, "create-timed-out": patient, "first-seen-terminating": "1.34.3",
	} {
		t.Run(scenario, func(t *testing.T) {
			t.Parallel()
			spec := replay(t, controller, scenario)
			NewWithT(t).Expect(spec.Outcome).To(Equal(results.Pass), spec.Explain())
		})
	}
}

func TestExploringStillFindsWhatNoObservedSpecAllows(t *testing.T) {
	testcluster.SkipIfShort(t)
	t.Parallel()
	spec := replay(t, "reference+assume-created", "create-timed-out")
	NewWithT(t).Expect(spec.Evidence).To(ConsistOf(HaveField("Message", MatchRegexp(`^every-node-served: .*a forced resync doesn't help`))))
}

func TestLastingFaultsLatePodGCAndNeighboursShowTheirBugs(t *testing.T) {
	testcluster.SkipIfShort(t)
	t.Parallel()
	for scenario, c := range map[string]struct{ controller, want string }{
		"refused-for-long": {"1.25.3", "^status-matches-pods: while its pods are refused"},
		"late-pod-gc":      {"1.34.3", "^rollout-goes-on: "},
		"neighbours":       {"reference+confuse-namespaces", "^every-node-served: for the neighbour"},
	} {
		t.Run(scenario, func(t *testing.T) {
			t.Parallel()
			NewWithT(t).Expect(replay(t, c.controller, scenario).Evidence).To(ContainElement(HaveField("Message", MatchRegexp(c.want))))
			spec := replay(t, "reference", scenario)
			NewWithT(t).Expect(spec.Outcome).To(Equal(results.Pass), spec.Explain())
		})
	}
}
