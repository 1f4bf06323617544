package harness

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/judge"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/link"
)

// This file is the part of the API that only specs generated from a scenario use.

type scenarioState struct {
	stepStarts []time.Time
	inStep     bool
	symptoms   []*Symptom
}

// Symptom is a broken guarantee that a scenario has detected itself, as opposed to a violation of an invariant.
type Symptom struct {
	Guarantee, Node, Message string
	// MissedWakeUp is true if a forced resync fixed the symptom.
	MissedWakeUp bool
	at           time.Time
}

// stepAbandoned is the panic with which a step ends when its pod has been deleted.
type stepAbandoned struct{}

// RunStep runs the next step of a scenario. It returns false if the step was abandoned because its pod had been deleted.
func (t *T) RunStep(step func()) (completed bool) {
	t.scenario.stepStarts = append(t.scenario.stepStarts, time.Now())
	t.scenario.inStep = true
	defer func() {
		t.scenario.inStep = false
		cause := recover()
		if cause != nil && cause != (stepAbandoned{}) {
			panic(cause)
		}
	}()
	step()
	return true
}

// RecordSymptom records a symptom and lets the scenario continue. The caller may update the result until the spec ends.
func (t *T) RecordSymptom(s Symptom) *Symptom {
	s.at = time.Now()
	t.scenario.symptoms = append(t.scenario.symptoms, &s)
	return &s
}

// Remarkf notes something that the subject did which is allowed, but which a user would want to know.
func (t *T) Remarkf(format string, args ...any) {
	t.verdict.Remarks = lists.AppendUnique(t.verdict.Remarks, judge.ShortenNodeNames(fmt.Sprintf(format, args...)))
}

// Workload returns the mapping between the subject's workload and apps/v1.
func (t *T) Workload() workload.Mapping { return t.assignment.Workload }

// withScenarioCancel returns a context that, for a generated spec, also ends when the coordinator cancels the spec.
func (t *T) withScenarioCancel(ctx context.Context) context.Context {
	if !t.spec.Generated {
		return ctx
	}
	ctx, cancel := context.WithCancelCause(ctx)
	go func() { cancel(t.coordinator.AwaitCancel()) }()
	return ctx
}

// judgeScenario is judgeSpec for a generated spec. A failed wait or assertion counts only if no symptom explains it.
func (t *T) judgeScenario(historyComplete bool) {
	v := &t.verdict
	if historyComplete {
		for _, violation := range judge.FirstOfEachGuarantee(&t.history) {
			t.reportSymptom(link.Symptom{Guarantee: violation.Invariant, Evidence: violation})
		}
	}
	var symptoms []*Symptom
	if v.Outcome != results.Error { // After an error, the scenario may not have finished classifying its last symptom.
		symptoms = slices.Clone(t.scenario.symptoms)
	}
	if v.failure != "" && !slices.ContainsFunc(t.scenario.symptoms, func(s *Symptom) bool { return !s.MissedWakeUp }) {
		symptoms = append(symptoms, &Symptom{Message: v.failure, at: v.failedAt})
	}
	for _, s := range symptoms {
		evidence := results.Evidence{Message: judge.ShortenNodeNames(s.Message), Node: judge.ShortenNodeNames(s.Node), Seconds: judge.Seconds(&t.history, s.at)}
		t.reportSymptom(link.Symptom{Guarantee: s.Guarantee, MissedWakeUp: s.MissedWakeUp, Evidence: evidence})
	}
	if len(v.Symptoms) > 0 {
		v.Outcome = results.Fail
	}
}

// reportSymptom adds a symptom to the result, with the number of steps that had begun when it occurred.
func (t *T) reportSymptom(s link.Symptom) {
	begun := func(start time.Time) bool { return judge.Seconds(&t.history, start) <= s.Evidence.Seconds }
	s.Steps = len(lists.Filter(t.scenario.stepStarts, begun))
	t.verdict.Symptoms = append(t.verdict.Symptoms, s)
	t.verdict.Evidence = append(t.verdict.Evidence, s.Evidence)
}
