package explore

import (
	"math/rand/v2"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/suites/internal/scenario"
)

func TestOnlyScenariosThatRanNearADiscoveryBecomeParents(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(1, 1))
	var s steering
	early, lagging, running, alone := &scenario.Scenario{Nodes: 1}, &scenario.Scenario{Nodes: 2}, &scenario.Scenario{Nodes: 3}, &scenario.Scenario{Alone: true}
	s.begin(early)()
	s.begin(running)
	s.observe(0)
	s.begin(lagging)()
	s.observe(0)
	g.Expect(s.parent(random, false)).To(BeNil())

	s.begin(alone)
	s.observe(5)
	parents := map[*scenario.Scenario]bool{}
	for range 50 {
		parents[s.parent(random, false)] = true
	}
	g.Expect(parents).To(Equal(map[*scenario.Scenario]bool{lagging: true, running: true}))
	g.Expect(s.parent(random, true)).To(BeIdenticalTo(alone))
	g.Expect(s.steeredCount()).To(Equal(51))
}
