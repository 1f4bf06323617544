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
