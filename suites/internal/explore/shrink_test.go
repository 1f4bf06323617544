package explore

import (
	"context"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/suites/internal/link"
	"github.com/rollcall/rollcall/suites/internal/scenario"
)

func trialOf(s *scenario.Scenario, shows bool) *trial {
	t := &trial{scenario: s}
	if shows {
		t.Symptoms = []link.Symptom{{Guarantee: budget, Steps: len(s.Steps)}}
	}
	return t
}

func TestTheEarliestToShowWinsAndCallsTheLaterOnesOff(t *testing.T) {
	g := NewWithT(t)
	scenarios := []*scenario.Scenario{{Nodes: 1}, {Nodes: 2}, {Nodes: 3}, {Nodes: 4}}
	calledOff := make(chan struct{})
	c := &cutter{want: symptom{guarantee: budget}, width: 4, failed: map[string]bool{}}
	c.play = func(ctx context.Context, s *scenario.Scenario) *trial {
		switch s.Nodes {
		case 2:
			<-calledOff
		case 4:
			<-ctx.Done()
			close(calledOff)
			return nil
		}
		return trialOf(s, s.Nodes > 1)
	}
	g.Expect(c.firstToShow(t.Context(), scenarios).scenario).To(BeIdenticalTo(scenarios[1]))
	g.Expect(c.failed).To(Equal(map[string]bool{scenarios[0].String(): true}))
}

func TestShrinkingLeavesTheTwoStepsThatMatter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		source := scenario.Generator{Seed: rapid.Uint64().Draw(t, "seed"), Can: func(workload.Capability) bool { return true }}
		s := source.Generate(1, rapid.Bool().Draw(t, "solo"))
		s.Steps = slices.Insert(s.Steps, rapid.IntRange(0, len(s.Steps)).Draw(t, "first"), scenario.Step{Do: scenario.Touch})
		s.Steps = slices.Insert(s.Steps, rapid.IntRange(0, len(s.Steps)).Draw(t, "second"), scenario.Step{Do: scenario.Restart})
		c := &cutter{want: symptom{guarantee: budget}, width: 3, failed: map[string]bool{}}
		c.play = func(_ context.Context, s *scenario.Scenario) *trial {
			return trialOf(s, includes(s.Features(), []string{"touch", "restart"}))
		}
		way := c.shrink(t.Context(), trialOf(s, true).shows(c.want))
		NewWithT(t).Expect(way[len(way)-1].cause.Features()).To(ConsistOf("restart", "touch"))
	})
}
