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

// What a subject may rightly take, on top of its reaction time.
const (
	retryPause   = 5 * time.Second
	reconnecting = 15 * time.Second
	// extraPatience rules out a timer that the model doesn't know of, before anything is reported.
	extraPatience = 8 * time.Second
	// schedulerLimit allows for a scheduler that pauses for up to ten seconds between tries.
	schedulerLimit = 30 * time.Second
)

// order is what a worker is to play.
type order struct {
	Scenario *scenario.Scenario
	Patient  bool
}

func (o order) spec(id string) harness.Spec {
	spec := harness.Spec{ID: id, Level: results.Extended, Generated: true, Requires: o.Scenario.Requires(), Run: o.play}
	if o.Scenario.NeedsOwnSubject() {
		spec.Phase, spec.ExtraTimeout = harness.Disruptive, reconnecting
	} else if slices.Contains(o.Scenario.Features(), string(scenario.Fault)) {
		spec.ExtraTimeout = retryPause
	}
	return spec
}

// SpecOf is for the worker.
func SpecOf(id string, script []byte) (harness.Spec, error) {
	var o order
	if err := json.Unmarshal(script, &o); err != nil {
		return harness.Spec{}, err
	}
	return o.spec(id), nil
}

// player is one scenario under way.
type player struct {
	*harness.T
	order
	set *harness.DaemonSet
	// inherited is the pods that were there when the DaemonSet was created again.
	inherited map[types.UID]bool
	// conditions is those that the scenario has put into its status.
	conditions []appsv1.DaemonSetConditionType
	// templates counts those so far, and previous names the one that roll-back returns to.
	templates int
	previous  string
	// kept has, by node, the pod that nothing has given the subject a reason to delete since things were last quiet.
	kept map[string]*corev1.Pod
	// forced is the pods that the scenario has removed outright.
	forced map[types.UID]bool
	// planted is the pods that the scenario has given the DaemonSet, and ended those that it has made fail or succeed.
	planted, ended map[types.UID]bool
	delayed        []history.Resource
	// timeOuts counts the subject's creates that had timed out when things were last quiet.
	timeOuts int
	stall    stall

	// The rest is what the subject's timers follow from.
	ahead              time.Duration
	failures           map[int]int
	faulted, lostPlace bool
}

func (o order) play(t *harness.T) {
	p := &player{T: t, order: o, templates: 1, kept: map[string]*corev1.Pod{}, forced: map[types.UID]bool{}, failures: map[int]int{}}
	p.planted, p.ended = map[types.UID]bool{}, map[types.UID]bool{}
	if o.Scenario.NeedsOwnSubject() { // The subject may have just been started.
		t.WaitForSubjectCacheSync()
	}
	for n := range o.Scenario.Nodes {
		t.CreateNamedNode(p.nodeName(n+1), labelled)
	}
	p.set = t.CreateDaemonSet(slices.Concat(baseTemplate, p.template(o.Scenario.DaemonSet), strategy(o.Scenario.DaemonSet))...)
	p.takeSteps()
	p.lift()
	if p.mayHaveStalled() { // It would answer no closing poke.
		p.set.Delete(metav1.DeletePropagationBackground)
	}
}

// nodeName returns the name of the scenario's n-th node, counting from 1.
func (p *player) nodeName(n int) string { return fmt.Sprintf("%s-node-%d", p.NodePool(), n) }

func (p *player) takeSteps() {
	for _, step := range p.Scenario.Steps {
		switch step.When {
		case scenario.Quiet:
			if !p.judge() {
				return
			}
			if p.Scenario.Alone && !p.mayHaveStalled() { // A quiet period begins with a poke.
				p.BeginQuietPeriod()
			}
		case scenario.Busy:
			p.awaitReaction()
		case scenario.Now:
		}
		took := false
		if !p.RunStep(func() { took = p.take(step) }) || !took {
			p.Logf("finds nothing to do for %v", step)
		}
	}
	p.judge()
}

func (p *player) world() model.Snapshot {
	pods := slices.DeleteFunc(p.Pods(), func(pod *corev1.Pod) bool { return daemonset.IsSentinel(pod) })
	ended := map[string]bool{}
	for _, pod := range p.set.PodsEverSeen() { // The newest comes last.
		ended[daemonset.NodeOf(pod)] = p.ended[pod.UID]
	}
	return model.Snapshot{
		Workload: p.Workload(), DaemonSet: p.set.Object(), Nodes: p.NodesByName(), Pods: pods, Revisions: p.Revisions(),
		Inherited: p.inherited, NewestPodFinished: ended, ForeignConditions: p.conditions,
	}
}

// reactions counts the pods that have been created for the scenario's own nodes, and those that have been deleted.
func (p *player) reactions() int {
	own := make([]string, scenario.MaxNodes)
	for n := range own {
		own[n] = p.nodeName(n + 1)
	}
	pods := p.set.PodsEverSeen().On(own...)
	return len(pods) + len(pods.Deleted())
}

var errWaiting = errors.New("the cluster is still at work")

func (p *player) awaitReaction() {
	before := p.reactions()
	p.HappensSoon(func() bool { return p.reactions() != before })
}

func (p *player) timers() (sum time.Duration) {
	if wait := p.set.Object().Spec.MinReadySeconds; wait > 0 {
		sum += time.Duration(wait+1)*time.Second + p.ahead
	}
	if len(p.failures) > 0 { // The back-off doubles.
		sum += time.Second << min(slices.Max(slices.Collect(maps.Values(p.failures)))-1, 6)
	}
	for timer, runs := range map[time.Duration]bool{retryPause: p.faulted, extraPatience: p.Patient && !p.mayHaveStalled()} {
		if runs {
			sum += timer
		}
	}
	return sum
}

// reach waits for a state that the model allows, and returns what is wrong if none comes. It plays pod GC meanwhile.
func (p *player) reach() *model.Mismatch {
	for range 50 {
		var wrong *model.Mismatch
		reactions, reactedAt := p.reactions(), time.Time{}
		err := p.TryWaitFor(p.timers(), func() error {
			if now := p.reactions(); now != reactions {
				reactions, reactedAt = now, time.Now()
			}
			if w := p.world(); len(w.PodsOnDeletedNodes()) > 0 {
				return nil
			} else if w.PodInTransition() != nil {
				return errWaiting
			} else if b := w.Check(); b != nil {
				return b
			}
			return nil
		})
		switch w := p.world(); {
		case errors.As(err, &wrong) && time.Since(reactedAt) < p.timers(): // A slow rollout has outlasted the wait.
		case errors.As(err, &wrong):
			return wrong
		case len(w.PodsOnDeletedNodes()) > 0:
			p.collect()
		case err == nil:
			return nil
		case !p.HappensWithin(schedulerLimit, func() bool { return p.world().PodInTransition() == nil }):
			pod := p.world().PodInTransition()
			wrong = p.world().Check()
			if wrong != nil && wrong.Guarantee == model.PodsFollowTemplate {
				return wrong
			}
			p.Abortf("the cluster has left %s %s for %v", timeline.Pod(pod), timeline.State(pod), schedulerLimit)
		}
	}
	p.Failf("the subject never comes to rest: its pods keep changing")
	return nil
}

func (p *player) collect() {
	for _, pod := range p.world().PodsOnDeletedNodes() {
		p.forced[pod.UID] = true
		p.DeletePod(pod, harness.NoGracePeriod)
		p.WaitForCluster("the removal of "+timeline.Pod(pod), func() bool {
			return !slices.ContainsFunc(p.world().PodsOnDeletedNodes(), func(other *corev1.Pod) bool { return other.UID == pod.UID })
		})
	}
}

// judge waits until things are quiet. The model may allow the state before the subject has even seen the last step, so
// the subject must catch up, and the model allow it again. It reports whether the scenario can go on.
func (p *player) judge() bool {
	if len(p.delayed) > 0 {
		p.awaitReaction()
		p.resume()
	}
	if p.lostPlace { // This waits out its pause before it watches again.
		p.WaitForSubjectCacheSync()
	}
	p.noteUnseenPods()
	wrong := p.reach()
	if wrong == nil {
		p.WaitForSubjectCacheSync()
		wrong = p.reach()
	}
	if wrong != nil && p.mayHaveStalled() {
		p.Logf("ends the scenario: the subject has stalled on a new pod that it first saw terminating, which is allowed")
		p.judgeTheWay()
		return false
	}
	if wrong != nil && p.mayAwaitEvent() {
		p.Logf("pokes the DaemonSet, since a create that has timed out may wait for the next event")
		p.lift()
		p.ResyncUntilStable()
		wrong = p.reach()
	}
	if wrong != nil {
		p.poke(wrong)
	}
	p.judgeTheWay()
	p.lostPlace, p.timeOuts = false, p.createsTimedOut()
	p.stall.markSeen(p.set.PodsEverSeen())
	return true
}

// poke tells a missed wake-up from a state that is wrong for good. One poke may only get the subject as far as the next
// wake-up that it misses.
func (p *player) poke(wrong *model.Mismatch) {
	symptom := p.RecordSymptom(harness.Symptom{Guarantee: wrong.Guarantee, Node: wrong.Node, Message: wrong.Message + ", and a poke doesn't help"})
	p.lift()
	defer func(was bool) { p.Patient = was }(p.Patient)
	p.Patient = false // ResyncUntilStable proves that the subject has looked.
	for range scenario.MaxNodes {
		before := p.reactions()
		p.Logf("pokes the DaemonSet")
		p.ResyncUntilStable()
		still := p.reach()
		if still == nil {
			symptom.MissedWakeUp, symptom.Message = true, wrong.Message+", until a poke wakes the subject"
			return
		}
		symptom.Guarantee, symptom.Node, symptom.Message = still.Guarantee, still.Node, still.Message+", and a poke doesn't help"
		if p.reactions() == before {
			break
		}
	}
	p.Failf("%s", symptom.Message)
}

// judgeTheWay looks at what has happened since things were last quiet, and notes what must stay from now on.
func (p *player) judgeTheWay() {
	found := func(guarantee string, pod *corev1.Pod, what string) {
		message := fmt.Sprintf("%s was %s", timeline.Pod(pod), what)
		p.RecordSymptom(harness.Symptom{Guarantee: guarantee, Node: daemonset.NodeOf(pod), Message: message})
		p.Failf("%s", message)
	}
	for _, node := range slices.Sorted(maps.Keys(p.kept)) {
		if pod := p.kept[node]; p.IsRemoved(pod) || p.LatestPod(pod).DeletionTimestamp != nil {
			found(model.UndisturbedPodsStay, pod, "deleted, though it was current and nothing ruled its node out")
		}
	}
	overtaken := slices.Contains(p.Scenario.Features(), "fault:delete-pod:overtake")
	for _, pod := range p.set.PodsEverSeen() {
		last := p.LatestPod(pod)
		outright := p.IsRemoved(pod) || last.DeletionGracePeriodSeconds != nil && *last.DeletionGracePeriodSeconds == 0
		if outright && last.Status.Phase == corev1.PodRunning && !p.forced[pod.UID] && !overtaken {
			found(model.DeletionsGraceful, pod, "removed while it ran, without its grace period")
		}
	}
	w := p.world()
	clear(p.kept)
	for node := range w.Nodes {
		if pods := p.set.Pods().On(node); len(pods) == 1 && len(pods.Live().Running()) == 1 && w.IsCurrent(pods[0]) && (w.Fit(node) == daemonset.Eligible || w.Fit(node) == daemonset.Tainted) {
			p.kept[node] = pods[0]
		}
	}
}
