package explore

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/timeline"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/harness"
	"github.com/rollcall/rollcall/suites/internal/model"
	"github.com/rollcall/rollcall/suites/internal/scenario"
)

// The time that a subject or the cluster may take, on top of the subject's reaction time.
const (
	retryTimeout     = 5 * time.Second
	reconnectTimeout = 15 * time.Second
	// confirmTimeout is added before a failure is reported, to rule out a timer that the model doesn't know of.
	confirmTimeout = 8 * time.Second
	// schedulerTimeout allows for a scheduler that backs off for up to ten seconds.
	schedulerTimeout = 30 * time.Second
)

// playRequest is what the coordinator sends to a worker.
type playRequest struct {
	Scenario *scenario.Scenario
	// LongTimeouts adds confirmTimeout to each wait for a steady state.
	LongTimeouts bool
	// Custom is as in harness.Spec.
	Custom bool
}

func (r playRequest) spec(id string) harness.Spec {
	spec := harness.Spec{ID: id, Level: results.Extended, Generated: true, Requires: r.Scenario.Requires(), Run: r.play}
	spec.Scenario, _ = json.Marshal(r) // It holds only numbers, strings, booleans and JSON.
	spec.Custom, spec.Waives = r.Custom, r.Scenario.Waive
	spec.SecondNamespace = r.Scenario.NeedsSecondNamespace()
	if r.Scenario.NeedsOwnSubject() {
		spec.Phase, spec.ExtraTimeout = harness.Disruptive, reconnectTimeout
	} else if slices.Contains(r.Scenario.Features(), string(scenario.Fault)) {
		spec.ExtraTimeout = retryTimeout
	}
	return spec
}

// SpecOf returns the spec that a worker runs for the text that it got from the coordinator.
func SpecOf(id string, text []byte) (harness.Spec, error) {
	var request playRequest
	if err := json.Unmarshal(text, &request); err != nil {
		return harness.Spec{}, err
	}
	return request.spec(id), nil
}

// player is the state of a running scenario.
type player struct {
	*harness.T
	playRequest
	timers
	ds *harness.DaemonSet
	// neighbour is the scenario's second DaemonSet, even once it is deleted, or nil. neighbourUpdates counts its new templates.
	neighbour        *harness.DaemonSet
	neighbourUpdates int
	// podGCIsLate is true from the removal of a node whose pods are to stay, until they are collected.
	podGCIsLate bool
	// lasting holds the faults that last until the next steady state, and lastingUntil is the earliest end of them.
	lasting      []scenario.Step
	lastingUntil time.Time
	// conditions lists the conditions that the scenario has added to the DaemonSet's status.
	conditions []appsv1.DaemonSetConditionType
	// updates counts the new templates so far, and previousTemplate names the template that roll-back returns to.
	updates          int
	previousTemplate string
	// undisturbed holds, by node, the pod that the subject has had no reason to delete since the last steady state.
	undisturbed map[string]*corev1.Pod
	// inherited marks the pods that existed when the DaemonSet was recreated.
	inherited map[types.UID]bool
	// These mark the pods that the scenario has deleted without a grace period, has created, and has made fail or succeed.
	forceDeleted, duplicates, finished map[types.UID]bool
	delayedWatches                     []history.Resource
	// reconnecting says that the subject has lost a watch or been restarted since the last steady state.
	reconnecting bool
	// earlierTimeouts counts the subject's creates that had timed out at the last steady state.
	earlierTimeouts int
	stall           stallTracker
	expectations
}

// timers holds what a scenario has done that gives a subject reason to wait.
type timers struct {
	// clockAhead is the largest offset of a node's clock so far.
	clockAhead time.Duration
	// finishedOn counts, by node, the pods that have been made to fail or succeed.
	finishedOn map[int]int
	// faulted says that a write fault has been injected.
	faulted bool
}

// total returns how long a subject may wait for minReadySeconds, back-offs and retries together.
func (t timers) total(minReadySeconds int32) (sum time.Duration) {
	if minReadySeconds > 0 {
		sum += time.Duration(minReadySeconds+1)*time.Second + t.clockAhead
	}
	if len(t.finishedOn) > 0 { // The back-off doubles.
		sum += time.Second << min(slices.Max(slices.Collect(maps.Values(t.finishedOn)))-1, 6)
	}
	if t.faulted {
		sum += retryTimeout
	}
	return sum
}

func (r playRequest) play(t *harness.T) {
	p := &player{
		T: t, playRequest: r, timers: timers{finishedOn: map[int]int{}},
		forceDeleted: map[types.UID]bool{}, duplicates: map[types.UID]bool{}, finished: map[types.UID]bool{},
	}
	if r.Scenario.NeedsOwnSubject() { // The subject may have just been started.
		t.WaitForSubjectCacheSync()
	}
	for n := range r.Scenario.Nodes {
		t.CreateNamedNode(p.nodeName(n+1), withRole)
	}
	p.ds = t.CreateDaemonSet(slices.Concat(baseOptions, p.templateOptions(r.Scenario.DaemonSet), strategyOptions(r.Scenario.DaemonSet))...)
	p.runSteps()
	if p.Custom && p.faulted && p.FaultHits() == 0 {
		p.Abortf("none of the subject's writes hit the scenario's fault")
	}
	p.clearFaults()
	if p.mayHaveStalled() { // The subject would not respond to the harness's final resync of this DaemonSet.
		p.ds.Delete(metav1.DeletePropagationBackground)
	}
}

// nodeName returns the name of the scenario's n-th node, counting from 1.
func (p *player) nodeName(n int) string { return fmt.Sprintf("%s-node-%d", p.NodePool(), n) }

func (p *player) runSteps() {
	for i, step := range p.Scenario.Steps {
		if step.When == scenario.Busy {
			p.awaitReaction()
		} else if step.When == scenario.Quiet && !p.judgeSteadyState() {
			p.abortIfAnyExpects(p.Scenario.Steps[i:])
			return
		}
		if step.Expects() {
			p.RunStep(func() { p.expect(step) })
			continue
		}
		p.rememberPods()
		if step.When == scenario.Quiet && p.Scenario.Alone && !p.mayHaveStalled() { // A quiet period begins with a forced resync.
			p.BeginQuietPeriod()
		}
		changed := false // It stays false if the step is abandoned.
		p.RunStep(func() { changed = p.apply(step) })
		if !changed {
			p.Logf("finds nothing to do for %v", step)
			if p.Custom && step.When == scenario.Quiet { // An earlier timing may rightly find its pod gone.
				p.Abortf("step %d, %v, has nothing to change", i+1, step)
			}
		}
	}
	if p.judgeSteadyState() && p.collectPods() {
		p.judgeSteadyState()
	}
}

// reactions counts the creations and deletions of pods for the scenario's own nodes.
func (p *player) reactions() int {
	nodes := make([]string, scenario.MaxNodes)
	for n := range nodes {
		nodes[n] = p.nodeName(n + 1)
	}
	pods := p.ds.PodsEverSeen().On(nodes...)
	if p.neighbour != nil {
		pods = append(pods, p.neighbour.PodsEverSeen()...)
	}
	return len(pods) + len(pods.Deleted())
}

func (p *player) awaitReaction() {
	before := p.reactions()
	p.HappensSoon(func() bool { return p.reactions() != before })
}

// extraTimeout returns how long the subject may take to reach a steady state, on top of its reaction time.
func (p *player) extraTimeout() time.Duration {
	timeout := p.total(p.ds.Object().Spec.MinReadySeconds)
	if p.LongTimeouts && !p.mayHaveStalled() {
		timeout += confirmTimeout
	}
	return timeout
}

// awaitAllowedState waits for a state that the model allows, and returns the mismatch on timeout. Meanwhile it acts as pod GC.
func (p *player) awaitAllowedState() *model.Mismatch {
	for range 50 {
		reactions, reactedAt, wasQuiet := p.reactions(), time.Time{}, p.InQuietPeriod()
		err := p.TryWaitFor(p.extraTimeout(), func() error {
			prompted := wasQuiet && !p.InQuietPeriod() // The probe that ends a quiet period may wake a subject that slept.
			if now := p.reactions(); now != reactions && !prompted {
				reactions, reactedAt = now, time.Now()
			}
			return p.state().checkSteady()
		})
		mismatch, _ := errors.AsType[*model.Mismatch](err)
		switch {
		case mismatch != nil && time.Since(reactedAt) < p.extraTimeout(): // A slow rollout has outlasted the wait, so wait again.
		case mismatch != nil:
			return mismatch
		case len(p.state().podsOnDeletedNodes()) > 0:
			p.runPodGC()
		case err == nil:
			return nil
		default:
			if mismatch := p.awaitPodTransitions(); mismatch != nil {
				return mismatch
			}
		}
	}
	p.Failf("the subject never becomes stable: its pods keep changing")
	return nil
}

// awaitPodTransitions waits for the scheduler and the kubelets. If a pod is stuck, it returns the mismatch that blames
// the subject for the pod's spec, or else aborts the scenario.
func (p *player) awaitPodTransitions() *model.Mismatch {
	if p.HappensWithin(schedulerTimeout, func() bool { return p.state().podInTransition() == nil }) {
		return nil
	}
	pod, mismatch := p.state().podInTransition(), p.state().check()
	if mismatch == nil || mismatch.Guarantee != model.PodsFollowTemplate {
		p.Abortf("the cluster has left %s %s for %v", timeline.Pod(pod), timeline.State(pod), schedulerTimeout)
	}
	return mismatch
}

// collectPods ends the delay of pod GC, and reports whether there was one.
func (p *player) collectPods() bool {
	wasLate := p.podGCIsLate
	p.podGCIsLate = false
	p.runPodGC()
	return wasLate
}

// runPodGC force-deletes the pods that are bound to deleted nodes.
func (p *player) runPodGC() {
	for _, pod := range p.state().podsOnDeletedNodes() {
		p.forceDeleted[pod.UID] = true
		p.DeletePod(pod, harness.NoGracePeriod)
		p.WaitForCluster("the removal of "+timeline.Pod(pod), func() bool {
			return !slices.ContainsFunc(p.state().podsOnDeletedNodes(), func(other *corev1.Pod) bool { return other.UID == pod.UID })
		})
	}
}

// judgeSteadyState waits for a steady state, and judges it and the deletions that led to it. It reports whether the scenario can continue.
func (p *player) judgeSteadyState() bool {
	if len(p.delayedWatches) > 0 {
		p.awaitReaction()
		p.resumeWatches()
	}
	if p.reconnecting { // This waits out the subject's back-off before it watches again.
		p.WaitForSubjectCacheSync()
	}
	p.stall.detect(p.createdBySubject())
	p.endLastingFaults()
	if p.beyondModel {
		p.awaitRest()
		return true
	}
	mismatch := p.awaitAllowedState()
	if mismatch == nil { // The model may have allowed the state before the subject even saw the last step.
		p.WaitForSubjectCacheSync()
		mismatch = p.awaitAllowedState()
	}
	if mismatch != nil && p.mayHaveStalled() {
		p.Logf("ends the scenario: the subject has stalled on a new pod that it first saw terminating, which is allowed")
		p.judgeDeletions()
		return false
	}
	if mismatch != nil && p.mayAwaitEvent() {
		p.Logf("forces a resync, since a create that has timed out may wait for the next event")
		p.clearFaults()
		p.ResyncUntilStable()
		mismatch = p.awaitAllowedState()
	}
	if mismatch != nil {
		p.classifyByResync(mismatch)
	}
	p.judgeDeletions()
	if p.LongTimeouts { // A search has no use for remarks.
		p.remarkOnDeletions()
	}
	p.undisturbed = podsThatMustStay(p.snapshotOf(p.ds), p.ds.Pods())
	p.reconnecting = false
	p.earlierTimeouts = p.createsTimedOut()
	p.stall.ruledOut = append(p.stall.ruledOut, p.ds.PodsEverSeen()...)
	p.stall.watchExpired = false
	return true
}

// classifyByResync records a mismatch as a missed wake-up if forced resyncs fix it, and otherwise fails the scenario.
// One resync may only take the subject to the next wake-up that it misses, so it repeats while the subject reacts.
func (p *player) classifyByResync(mismatch *model.Mismatch) {
	const persists = ", and a forced resync doesn't help"
	symptom := p.RecordSymptom(harness.Symptom{Guarantee: mismatch.Guarantee, Node: mismatch.Node, Message: mismatch.Message + persists})
	p.clearFaults()
	defer func(was bool) { p.LongTimeouts = was }(p.LongTimeouts)
	p.LongTimeouts = false // ResyncUntilStable proves that the subject has synced.
	for range scenario.MaxNodes {
		before := p.reactions()
		p.Logf("forces a resync of the DaemonSet")
		p.ResyncUntilStable()
		remaining := p.awaitAllowedState()
		if remaining == nil {
			symptom.MissedWakeUp, symptom.Message = true, mismatch.Message+", until a forced resync wakes the subject"
			return
		}
		symptom.Guarantee, symptom.Node, symptom.Message = remaining.Guarantee, remaining.Node, remaining.Message+persists
		if p.reactions() == before {
			break
		}
	}
	p.Failf("%s", symptom.Message)
}

// judgeDeletions fails the scenario if the subject has deleted a pod without a reason, or without its grace period.
func (p *player) judgeDeletions() {
	fail := func(guarantee string, pod *corev1.Pod, what string) {
		message := timeline.Pod(pod) + " was " + what
		p.RecordSymptom(harness.Symptom{Guarantee: guarantee, Node: daemonset.NodeOf(pod), Message: message})
		p.Failf("%s", message)
	}
	for _, node := range slices.Sorted(maps.Keys(p.undisturbed)) {
		if pod := p.undisturbed[node]; p.IsRemoved(pod) || p.LatestPod(pod).DeletionTimestamp != nil {
			fail(model.UndisturbedPodsStay, pod, "deleted, though it was current and nothing ruled its node out")
		}
	}
	overtaken := slices.Contains(p.Scenario.Features(), "fault:delete-pod:overtake") // That fault force-deletes pods itself.
	for _, pod := range p.ds.PodsEverSeen() {
		last := p.LatestPod(pod)
		forced := p.IsRemoved(pod) || model.GracePeriodOver(last)
		if forced && last.Status.Phase == corev1.PodRunning && !p.forceDeleted[pod.UID] && !overtaken {
			fail(model.DeletionsGraceful, pod, "removed while it ran, without its grace period")
		}
	}
}

// podsThatMustStay returns, by node, the DaemonSet's pods that are current, running and alone on a node that may keep them.
func podsThatMustStay(s model.Snapshot, owned harness.Pods) map[string]*corev1.Pod {
	byNode := map[string]*corev1.Pod{}
	for node := range s.Nodes {
		pods := owned.On(node)
		mayKeep := s.Fit(node) == daemonset.Eligible || s.Fit(node) == daemonset.Tainted
		if mayKeep && len(pods) == 1 && len(pods.Live().Running()) == 1 && s.IsCurrent(pods[0]) {
			byNode[node] = pods[0]
		}
	}
	return byNode
}
