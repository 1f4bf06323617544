package explore

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/timeline"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/suites/internal/harness"
	"github.com/rollcall/rollcall/suites/internal/model"
	"github.com/rollcall/rollcall/suites/internal/scenario"
)

// expectations is what the steps that expect something need to know of the earlier ones.
type expectations struct {
	// earlier is the live pods as they were before the changes that the next expectations are about. changing is true while those are made.
	earlier  harness.Pods
	changing bool
	// beyondModel is true once a patch has changed a field that the model doesn't know.
	beyondModel bool
}

// rememberPods is called before each step that changes something.
func (p *player) rememberPods() {
	if !p.changing {
		p.earlier, p.changing = p.ds.Pods().Live(), true
	}
}

// expect fails the scenario unless what the step expects comes about, and still holds once the subject has caught up.
func (p *player) expect(step scenario.Step) {
	p.changing = false
	p.Logf("checks %v", step)
	check := map[scenario.Kind]func(scenario.Step) error{
		scenario.ExpectPods: p.checkPods, scenario.ExpectUntouched: p.checkUntouched, scenario.ExpectStatus: p.checkStatus,
	}[step.Do]
	err := check(step)
	if err != nil && step.Do != scenario.ExpectUntouched {
		err = p.TryWaitFor(p.extraTimeout(), func() error { return check(step) })
	}
	if err == nil && step.When == scenario.Quiet {
		p.WaitUntilStable()
		err = check(step)
	}
	if err != nil {
		message := fmt.Sprintf("expected %v, but %v", step, err)
		p.RecordSymptom(harness.Symptom{Guarantee: model.ExpectationsMet, Message: message})
		p.Failf("%s", message)
	}
}

func (p *player) checkPods(step scenario.Step) error {
	nodes, live := lists.Map(*step.Nodes, p.nodeName), p.ds.Pods().Live()
	for _, node := range nodes {
		if err := live.On(node).CheckCount(1); err != nil {
			return fmt.Errorf("on %s %w", node, err)
		}
	}
	if err := live.NotOn(nodes...).CheckCount(0); err != nil {
		return fmt.Errorf("on other nodes %w", err)
	}
	return nil
}

func (p *player) checkUntouched(step scenario.Step) error {
	nodes := lists.Map(p.earlier, daemonset.NodeOf)
	if step.Nodes != nil {
		nodes = lists.Map(*step.Nodes, p.nodeName)
	}
	if len(nodes) == 0 || slices.ContainsFunc(nodes, func(node string) bool { return len(p.earlier.On(node)) == 0 }) {
		p.Abortf("%v could not fail, since there was no such pod before the steps that it follows", step)
	}
	touched := func(pod *corev1.Pod) bool { return p.IsRemoved(pod) || p.LatestPod(pod).DeletionTimestamp != nil }
	if deleted := lists.Filter(p.earlier.On(nodes...), touched); len(deleted) > 0 {
		return fmt.Errorf("%s was deleted", timeline.Pod(deleted[0]))
	}
	return nil
}

func (p *player) checkStatus(step scenario.Step) error {
	path, absent := workload.Path(step.Field), "unset" // Otherwise a misspelt path would pass for 0.
	if field := step.StatusField(); field != "" {
		path, absent = p.Workload().Path(field), "0"
	}
	value := cmp.Or(p.ds.ValueAt(path), absent)
	return harness.ErrorUnless(value == step.Value, "%s is %s", path, value)
}

// awaitRest stands in for the wait for a steady state once the model can't say which that is.
func (p *player) awaitRest() {
	for before := -1; before != p.reactions(); {
		before = p.reactions()
		p.runPodGC()
		p.HappensWithin(schedulerTimeout, func() bool { return p.state().podInTransition() == nil })
		p.WaitForSubjectCacheSync()
		p.WaitForSubjectCacheSync() // The sync that the first has queued up behind may not have written yet.
		p.HappensWithin(p.total(p.ds.Object().Spec.MinReadySeconds), func() bool { return p.reactions() != before })
	}
	p.reconnecting = false
}

// abortIfAnyExpects keeps a scenario that has to end early from passing with expectations that were never checked.
func (p *player) abortIfAnyExpects(rest []scenario.Step) {
	if slices.ContainsFunc(rest, scenario.Step.Expects) {
		p.Abortf("the subject has stalled, as faults/new-pod-first-seen-terminating allows, before the scenario's expectations could be checked")
	}
}
