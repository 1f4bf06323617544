package explore

import (
	"sync"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/suites/internal/scenario"
)

func sightingOf(guarantee string, kinds ...scenario.Kind) *sighting {
	s := &sighting{symptom: symptom{guarantee: guarantee}, cause: &scenario.Scenario{Nodes: 1}}
	for _, kind := range kinds {
		s.cause.Steps = append(s.cause.Steps, scenario.Step{Do: kind})
	}
	return s
}

func TestAFindingExplainsWhatHasOneOfItsForms(t *testing.T) {
	g := NewWithT(t)
	f := &finding{sighting: sightingOf(budget, scenario.Roll), forms: []*scenario.Scenario{sightingOf(budget, scenario.BreakPod, scenario.Restart).cause}}
	g.Expect(f.explains(sightingOf(budget, scenario.Touch, scenario.Roll))).To(BeTrue())
	g.Expect(f.explains(sightingOf(budget, scenario.BreakPod, scenario.Touch, scenario.Restart))).To(BeTrue())
	g.Expect(f.explains(sightingOf(budget, scenario.Touch, scenario.Restart))).To(BeFalse())
	g.Expect(f.explains(sightingOf(status, scenario.Roll))).To(BeFalse())
}

func TestANewSymptomIsCutDownFirst(t *testing.T) {
	g := NewWithT(t)
	explained, unexplained := sightingOf(budget, scenario.Roll), sightingOf(budget, scenario.Touch, scenario.Restart)
	fresh := sightingOf(status, scenario.Touch, scenario.Touch, scenario.Touch)
	e := &explorer{findings: []*finding{{sighting: explained}}, leads: []*sighting{explained, unexplained, fresh}}
	e.changed = sync.NewCond(&e.mu)
	for _, next := range []*sighting{fresh, unexplained, explained} {
		g.Expect(e.nextLead()).To(BeIdenticalTo(next))
		e.cutting = nil
	}
}
