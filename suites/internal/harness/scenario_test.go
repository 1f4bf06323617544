package harness

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/results"
)

func TestRunStepRecoversOnlyAnAbandonedStep(t *testing.T) {
	g := NewWithT(t)
	run := &T{}
	g.Expect(run.RunStep(func() {})).To(BeTrue())
	g.Expect(run.RunStep(func() { panic(stepAbandoned{}) })).To(BeFalse())
	g.Expect(func() { run.RunStep(func() { panic("other") }) }).To(PanicWith("other"))
	g.Expect(run.scenario.stepStarts).To(HaveLen(3))
}

func TestJudgeScenario(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	persistent := &Symptom{Guarantee: "g", Message: "persistent", at: at(15)}
	missedWakeUp := &Symptom{Guarantee: "g", Message: "missed wake-up", MissedWakeUp: true, at: at(5)}
	for name, c := range map[string]struct {
		outcome  results.Outcome
		symptoms []*Symptom
		failure  string
		// want lists each reported symptom as "message@steps".
		want        []string
		wantOutcome results.Outcome
	}{
		"nothing wrong":                       {results.Pass, nil, "", nil, results.Pass},
		"a missed wake-up fails the scenario": {results.Pass, []*Symptom{missedWakeUp}, "", []string{"missed wake-up@0"}, results.Fail},
		"a failure without a symptom":         {results.Fail, nil, "stuck", []string{"stuck@2"}, results.Fail},
		"a symptom explains the failure":      {results.Fail, []*Symptom{persistent}, "stuck", []string{"persistent@1"}, results.Fail},
		"a missed wake-up doesn't explain it": {results.Fail, []*Symptom{missedWakeUp}, "stuck", []string{"missed wake-up@0", "stuck@2"}, results.Fail},
		"an error drops the symptoms":         {results.Error, []*Symptom{persistent}, "", nil, results.Error},
	} {
		run := &T{scenario: scenarioState{stepStarts: []time.Time{at(10), at(20)}, symptoms: c.symptoms}}
		run.history.Events = []history.Event{{At: at(0), Stimulus: &history.Stimulus{}}}
		run.verdict = verdict{failure: c.failure, failedAt: at(25)}
		run.verdict.Outcome = c.outcome
		run.judgeScenario(true)
		var got []string
		for _, s := range run.verdict.Symptoms {
			got = append(got, fmt.Sprintf("%s@%d", s.Evidence.Message, s.Steps))
		}
		NewWithT(t).Expect(got).To(Equal(c.want), name)
		NewWithT(t).Expect(run.verdict.Result).To(And(HaveField("Outcome", c.wantOutcome), HaveField("Evidence", HaveLen(len(c.want)))), name)
	}
}
