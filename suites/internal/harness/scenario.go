package harness

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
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
	t.verdict.Remarks = lists.AppendUnique(t.verdict.Remarks, judge.ShortenNames(fmt.Sprintf(format, args...)))
}

// Workload returns the mapping between the subject's workload and apps/v1.
func (t *T) Workload() workload.Mapping { return t.assignment.Workload }

// Edit applies a JSON merge patch to the workload in its own shape, and reports what that has changed. If it changes the template, the
// result gets the given name. The DaemonSet is kept to the spec's nodes, whatever the patch says.
func (d *DaemonSet) Edit(patch []byte, template string) workload.Edited {
	t := d.t
	t.Logf("patches %s with %s", d.Name, patch)
	edited, err := t.workloadsIn(d.namespace).Edit(t.requestContext(), d.Name, patch, func(before, after *appsv1.DaemonSet) {
		if pod := &after.Spec.Template; !equality.Semantic.DeepEqual(&before.Spec.Template, pod) {
			metav1.SetMetaDataLabel(&pod.ObjectMeta, daemonset.TemplateLabel, template)
			pod.Spec.NodeSelector = labels.Merge(pod.Spec.NodeSelector, labels.Set{objects.PoolLabel: t.NodePool()})
		}
		t.prepareForWrite(after)
	})
	t.must(err, "applying the scenario's patch")
	if ds := edited.DaemonSet; ds != nil {
		t.waitForOwnWrite(ds, nil, "patching a DaemonSet")
		d.templates[daemonset.CurrentTemplate(ds)] = ds.Spec.Template
	}
	return edited
}

// ValueAt returns the value at a path of the workload in its own shape, as text.
func (d *DaemonSet) ValueAt(path workload.Path) string {
	value, err := d.t.workloadsIn(d.namespace).ValueAt(d.t.requestContext(), d.Name, path)
	d.t.must(err, "reading "+d.Name)
	return value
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
		evidence := results.Evidence{Message: judge.ShortenNames(s.Message), Node: judge.ShortenNames(s.Node), Seconds: judge.Seconds(&t.history, s.at)}
		t.reportSymptom(link.Symptom{Guarantee: s.Guarantee, MissedWakeUp: s.MissedWakeUp, Evidence: evidence})
	}
	if len(v.Symptoms) > 0 {
		v.Outcome = results.Fail
	}
	if t.spec.Custom {
		t.explainCustomSpec()
	}
}

// explainCustomSpec completes the result of one of the user's specs, which goes into the report as it is.
func (t *T) explainCustomSpec() {
	v := &t.verdict
	for i, s := range v.Symptoms {
		if e := &v.Evidence[i]; s.Guarantee == "" {
			e.General = v.general
		} else if e.Invariant == "" {
			e.Message = s.Guarantee + ": " + e.Message
		}
	}
	v.Timeline = judge.TimelineBeforeFailure(&t.history, v.Evidence)
	if v.Outcome == results.Pass {
		v.Timeline = judge.Timeline(&t.history, nil)
	}
}

// reportSymptom adds a symptom to the result, with the number of steps that had begun when it occurred.
func (t *T) reportSymptom(s link.Symptom) {
	begun := func(start time.Time) bool { return judge.Seconds(&t.history, start) <= s.Evidence.Seconds }
	s.Steps = len(lists.Filter(t.scenario.stepStarts, begun))
	t.verdict.Symptoms = append(t.verdict.Symptoms, s)
	t.verdict.Evidence = append(t.verdict.Evidence, s.Evidence)
}
