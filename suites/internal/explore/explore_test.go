package explore

import (
	"sync"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/link"
	"github.com/rollcall/rollcall/suites/internal/scenario"
)

func occurrenceOf(guarantee string, kinds ...scenario.Kind) *occurrence {
	s := &occurrence{symptom: symptom{guarantee: guarantee}, cause: &scenario.Scenario{Nodes: 1}}
	for _, kind := range kinds {
		s.cause.Steps = append(s.cause.Steps, scenario.Step{Do: kind})
	}
	return s
}

func TestADefectExplainsScenariosThatContainOneOfItsCauses(t *testing.T) {
	g := NewWithT(t)
	d := defectOf(occurrenceOf(budget, scenario.Roll), 0)
	d.otherCauses = []*scenario.Scenario{occurrenceOf(budget, scenario.BreakPod, scenario.Restart).cause}
	g.Expect(d.explains(occurrenceOf(budget, scenario.Touch, scenario.Roll))).To(BeTrue())
	g.Expect(d.explains(occurrenceOf(budget, scenario.BreakPod, scenario.Touch, scenario.Restart))).To(BeTrue())
	g.Expect(d.explains(occurrenceOf(budget, scenario.Touch, scenario.Restart))).To(BeFalse())
	g.Expect(d.explains(occurrenceOf(status, scenario.Roll))).To(BeFalse())
}

func TestANewSymptomIsShrunkFirst(t *testing.T) {
	g := NewWithT(t)
	explained, unexplained := occurrenceOf(budget, scenario.Roll), occurrenceOf(budget, scenario.Touch, scenario.Restart)
	fresh := occurrenceOf(status, scenario.Touch, scenario.Touch, scenario.Touch)
	e := &explorer{defects: []*defect{defectOf(explained, 0)}, backlog: []*occurrence{explained, unexplained, fresh}}
	e.changed = sync.NewCond(&e.mu)
	for _, next := range []*occurrence{fresh, unexplained, explained} {
		g.Expect(e.nextToShrink()).To(BeIdenticalTo(next))
		e.shrinking = nil
	}
}

func defectOf(o *occurrence, reproduced int) *defect {
	return &defect{reproduction: reproduction{o, reproduced, tries}, seen: 1}
}

func TestSameCause(t *testing.T) {
	defectLike := func(spec, guarantee string, kinds ...scenario.Kind) *defect {
		d := defectOf(occurrenceOf(guarantee, kinds...), tries)
		d.like = spec
		return d
	}
	roll := defectLike("", budget, scenario.Touch, scenario.Roll)
	for name, c := range map[string]struct {
		a, b *defect
		want bool
	}{
		"the same last step":     {roll, defectLike("", budget, scenario.Restart, scenario.Roll), true},
		"one contains the other": {roll, defectLike("", budget, scenario.Touch), true},
		"unrelated steps":        {roll, defectLike("", budget, scenario.Restart), false},
		"another guarantee":      {roll, defectLike("", status, scenario.Touch, scenario.Roll), false},
		"only one signature":     {roll, defectLike("a/b", budget, scenario.Touch, scenario.Roll), false},
		"the same signature":     {defectLike("a/b", budget, scenario.Roll), defectLike("a/b", budget, scenario.Touch), true},
	} {
		NewWithT(t).Expect([]bool{c.a.sameCause(c.b), c.b.sameCause(c.a)}).To(HaveEach(c.want), name)
	}
}

func TestMergeKeepsTheBetterScenario(t *testing.T) {
	small, large := occurrenceOf(budget, scenario.Roll), occurrenceOf(budget, scenario.Touch, scenario.Roll)
	for name, c := range map[string]struct {
		first, second *defect
		want          *occurrence
	}{
		"smaller and as reliable":   {defectOf(large, 3), defectOf(small, 3), small},
		"smaller but less reliable": {defectOf(large, 3), defectOf(small, 2), large},
		"larger and more reliable":  {defectOf(small, 1), defectOf(large, 5), small},
		"the first that reproduces": {defectOf(small, 0), defectOf(large, 1), large},
	} {
		c.first.merge(c.second)
		NewWithT(t).Expect(c.first.occurrence).To(BeIdenticalTo(c.want), name)
		NewWithT(t).Expect(c.first.seen).To(Equal(2), name)
	}
}

func TestAFewExplainedOccurrencesAreShrunkAnyway(t *testing.T) {
	known := occurrenceOf(budget, scenario.Roll)
	for seen, backlog := range map[int]int{1: 0, 4: 1, 5: 0, 24: 1, 124: 1, 125: 0} {
		e := &explorer{defects: []*defect{defectOf(known, tries)}}
		e.defects[0].seen = seen
		e.recordAttempt(attemptOf(known.cause, true))
		NewWithT(t).Expect(e.backlog).To(HaveLen(backlog), "seen %d times", seen)
		NewWithT(t).Expect(e.defects[0].seen).To(Equal(seen + 1 - backlog))
	}
}

func TestASearchWithTooFewVerdictsIsAnError(t *testing.T) {
	for _, c := range []struct {
		passed, errored int
		fails           bool
	}{{0, 0, true}, {0, 1, true}, {1, 0, false}, {1, 1, false}, {1, 2, true}, {89, 11, false}, {88, 12, true}} {
		e := &explorer{}
		for range c.passed {
			e.recordAttempt(&attempt{Result: link.Result{Outcome: results.Pass}})
		}
		for range c.errored {
			e.recordAttempt(&attempt{Result: link.Result{Outcome: results.Error}})
		}
		NewWithT(t).Expect(e.checkErrorRate() != nil).To(Equal(c.fails), "%+v", c)
		NewWithT(t).Expect(e.firstErrors).To(HaveLen(min(c.errored, maxKeptErrors)))
	}
}

func TestOccurrencesAreTheFirstOfEachSymptom(t *testing.T) {
	a := attemptOf(occurrenceOf("", scenario.Touch, scenario.Roll, scenario.Restart).cause, false)
	a.Symptoms = []link.Symptom{{Guarantee: status, Steps: 1}, {Guarantee: status, Steps: 2}, {Guarantee: status, MissedWakeUp: true, Steps: 2}, {}}
	var titles []string
	for _, o := range a.occurrences() {
		titles = append(titles, o.title())
	}
	NewWithT(t).Expect(titles).To(HaveExactElements(status+"-after-touch", status+"-after-roll-until-poked", "keeps-working-after-create"))
}

func TestOnlyAttemptsWithAVerdictCountAsTried(t *testing.T) {
	s := &scenario.Scenario{Nodes: 1}
	shows, passes, errored := attemptOf(s, true), attemptOf(s, false), &attempt{Result: link.Result{Outcome: results.Error}}
	for want, attempts := range map[[2]int][]*attempt{
		{0, 0}: {nil, errored},
		{0, 2}: {passes, passes},
		{2, 3}: {shows, errored, passes, shows, nil},
	} {
		r := reproductionOf(symptom{guarantee: budget}, attempts)
		NewWithT(t).Expect([2]int{r.reproduced, r.tried}).To(Equal(want))
		NewWithT(t).Expect(r.occurrence != nil).To(Equal(r.reproduced > 0))
	}
}

func TestReplayIgnoresOnlyKnownDeviationsFromOtherGuarantees(t *testing.T) {
	known := map[string]string{"status/follows-taint-removed": "a bug"}
	for name, c := range map[string]struct {
		recorded   *scenario.RecordedFailure
		deviations map[string]string
		fails      bool
	}{
		"no finding":                 {nil, known, true},
		"the file's own guarantee":   {&scenario.RecordedFailure{Guarantee: status}, known, true},
		"another guarantee, known":   {&scenario.RecordedFailure{Guarantee: budget}, known, false},
		"another guarantee, unknown": {&scenario.RecordedFailure{Guarantee: budget}, nil, true},
	} {
		a := attemptOf(occurrenceOf("", scenario.Untaint).cause, false)
		a.scenario.Finding = c.recorded
		a.Symptoms = []link.Symptom{{Guarantee: status, MissedWakeUp: true, Steps: 1, Evidence: results.Evidence{Message: "wrong"}}}
		var want []results.Evidence
		if c.fails {
			want = []results.Evidence{{Message: status + ": wrong"}}
		}
		NewWithT(t).Expect(replayEvidence(a, c.deviations)).To(Equal(want), name)
	}
}
