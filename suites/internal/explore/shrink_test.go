package explore

import (
	"context"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/suites/internal/link"
	"github.com/rollcall/rollcall/suites/internal/scenario"
)

func attemptOf(s *scenario.Scenario, shows bool) *attempt {
	t := &attempt{scenario: s}
	if shows {
		t.Symptoms = []link.Symptom{{Guarantee: budget, Steps: len(s.Steps)}}
	}
	return t
}

func TestTheEarliestCandidateWinsAndLaterOnesAreCancelled(t *testing.T) {
	g := NewWithT(t)
	scenarios := []*scenario.Scenario{{Nodes: 1}, {Nodes: 2}, {Nodes: 3}, {Nodes: 4}}
	cancelled := make(chan struct{})
	c := &shrinker{want: symptom{guarantee: budget}, parallel: 4, rejected: map[string]bool{}}
	c.play = func(ctx context.Context, request playRequest) *attempt {
		s := request.Scenario
		switch s.Nodes {
		case 2:
			<-cancelled
		case 4:
			<-ctx.Done()
			close(cancelled)
			return nil
		}
		return attemptOf(s, s.Nodes > 1)
	}
	g.Expect(c.firstToShow(t.Context(), scenarios).attempt.scenario).To(BeIdenticalTo(scenarios[1]))
	g.Expect(c.rejected).To(Equal(map[string]bool{scenarios[0].String(): true}))
}

func TestShrinkingLeavesTheTwoStepsThatMatter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		source := scenario.Generator{Seed: rapid.Uint64().Draw(t, "seed"), Can: func(workload.Capability) bool { return true }}
		s := source.Generate(1, rapid.Bool().Draw(t, "ownSubject"))
		s.Steps = slices.Insert(s.Steps, rapid.IntRange(0, len(s.Steps)).Draw(t, "first"), scenario.Step{Do: scenario.Touch})
		s.Steps = slices.Insert(s.Steps, rapid.IntRange(0, len(s.Steps)).Draw(t, "second"), scenario.Step{Do: scenario.Restart})
		c := &shrinker{want: symptom{guarantee: budget}, parallel: 3, rejected: map[string]bool{}}
		c.play = func(_ context.Context, request playRequest) *attempt {
			s := request.Scenario
			return attemptOf(s, sets.New(s.Features()...).HasAll("touch", "restart"))
		}
		path := c.shrink(t.Context(), attemptOf(s, true).occurrences()[0])
		NewWithT(t).Expect(path[len(path)-1].cause.Features()).To(ConsistOf("restart", "touch"))
	})
}
