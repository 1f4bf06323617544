package suites_test

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/testenv/testcluster"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites"
)

func replay(t *testing.T, controller, scenario string) results.Spec {
	t.Helper()
	return replayReport(t, controller, scenario).Specs[0]
}

func replayReport(t *testing.T, controller, scenario string) *results.Report {
	t.Helper()
	g := NewWithT(t)
	report, err := suites.Explore(t.Context(), suites.ExploreOptions{
		Target: suites.Target{}.WithController(controller),
		Replay: filepath.Join("testdata", "scenarios", scenario+".yaml"), Out: filepath.Join(t.ArtifactDir(), controller), Parallel: 5,
	})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(report.Stop).To(BeNil())
	return report
}

// patient has the behaviours of observed specs that leave a node waiting.
const patient = "reference+pace-unavailable+wait-for-ready-node+wait-for-namesake+no-retry"

func TestObservedSpecsAllowThePatientController(t *testing.T) {
	testcluster.SkipIfShort(t)
	t.Parallel()
	expect := map[string]string{
		"rollout/old-pods-turn-unready-together":     "paced",
		"rollout/change-before-pods-are-available":   "paced",
		"lifecycle/node-shutting-down":               "waits",
		"ownership/namesake-beside-terminating-pods": "waits",
		"faults/create-timed-out":                    "waits-for-an-event",
	}
	ids := append(slices.Collect(maps.Keys(expect)), "rollout/unready-old-pods-replaced", "rollout/budget-across-bad-templates", "placement/unready-node")
	report := run(t, suites.Options{Controller: patient, Focus: strings.Join(ids, "|"), Expect: expect})
	NewWithT(t).Expect(report.Specs).To(HaveLen(len(ids)))
	expectOutcomes(t, report, nil)
}

func TestAReplaySaysWhenAnAllowedDeletionCostsANodeItsDaemon(t *testing.T) {
	testcluster.SkipIfShort(t)
	t.Parallel()
	g, report := NewWithT(t), replayReport(t, "1.34.3", "rollout-on-tainted-node")
	g.Expect(report.ExitCode()).To(BeZero())
	g.Expect(report.Exploration.Remarks).To(ConsistOf(ContainSubstring("the Ready pod of node-1, whose taint")))
}

func TestAQuietStepChangesAPodInOneEvent(t *testing.T) {
	testcluster.SkipIfShort(t)
	t.Parallel()
	g, report := NewWithT(t), replayReport(t, "reference+sleep-on-failed", "pod-fails-alone")
	spec := report.Specs[0]
	g.Expect(spec.Evidence).To(ContainElement(HaveField("Message", ContainSubstring("until a forced resync wakes the subject"))))

	stored, err := history.Load(filepath.Join(report.Dir, spec.History))
	g.Expect(err).NotTo(HaveOccurred())
	var phases []corev1.PodPhase
	for _, event := range stored.Events {
		if event.Change == nil || event.Change.Pod == nil {
			continue
		}
		if podScript, _, _ := script.Read[script.Pod](event.Change.Pod.Annotations); podScript.Behaviour == script.Fail {
			phases = append(phases, event.Change.Pod.Status.Phase)
		}
	}
	g.Expect(phases).To(HaveEach(corev1.PodFailed), "no event has the new script without the new status")
}

func TestAStepWithoutEffectOnAMappedWorkload(t *testing.T) {
	testcluster.SkipIfShort(t)
	t.Parallel()
	spec := replay(t, writeFleetwideProfile(t, "reference"), "step-without-effect")
	NewWithT(t).Expect(spec.Outcome).To(Equal(results.Pass), spec.Explain())
}
