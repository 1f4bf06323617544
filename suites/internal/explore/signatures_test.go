package explore

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/suites/internal/scenario"
)

func TestAFindingIsKnownOnlyByItsSignatureAndTheSubjectsList(t *testing.T) {
	g := NewWithT(t)
	const spec = "status/follows-taint-added"
	listed := map[string]string{spec: "a bug"}
	known := func(seen symptom, step scenario.Step, deviations map[string]string) [2]string {
		like, reason := recognise(seen, &scenario.Scenario{Nodes: 1, Steps: []scenario.Step{step}}, deviations)
		return [2]string{like, reason}
	}
	taint := scenario.Step{Do: scenario.Taint, Node: 1, Effect: "NoSchedule"}
	g.Expect(known(symptom{status, true}, taint, listed)).To(Equal([2]string{spec, "a bug"}))
	g.Expect(known(symptom{status, true}, taint, nil)).To(Equal([2]string{spec, ""}))
	g.Expect(known(symptom{status, false}, taint, listed)).To(BeZero())
	g.Expect(known(symptom{budget, true}, taint, listed)).To(BeZero())
	g.Expect(known(symptom{status, true}, scenario.Step{Do: scenario.Taint, Node: 1, Effect: "NoExecute"}, listed)).To(BeZero())
}

func TestABudgetFindingGoesByTheLastStrategy(t *testing.T) {
	g := NewWithT(t)
	like := func(steps ...scenario.Step) string {
		spec, _ := recognise(symptom{guarantee: budget}, &scenario.Scenario{Nodes: 3, DaemonSet: scenario.Settings{MaxSurge: "1"}, Steps: steps}, nil)
		return spec
	}
	roll, finish := scenario.Step{Do: scenario.Roll}, scenario.Step{Do: scenario.FinishPod, Node: 1}
	noSurge := scenario.Step{Do: scenario.Strategy, Settings: scenario.Settings{MaxUnavailable: "2"}}
	g.Expect(like(roll, finish)).To(BeEmpty())
	g.Expect(like(roll, noSurge, finish)).To(Equal("rollout/budget-across-bad-templates"))
	g.Expect(like(roll, noSurge)).To(Equal("faults/other-deletions-keep-budget"))
}
