package harness

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/timeline"
	"github.com/rollcall/rollcall/internal/testenv"
)

// ResponseLimit is how long the subject may take to give a plain DaemonSet a pod before it counts as dead.
const ResponseLimit = testenv.ResponseTimeout

// sentinel is a DaemonSet with a pool of its own, beside the spec's. Each round adds a node to that pool. The
// subject's answer proves that its watches have come that far, and measures its reaction time.
type sentinel struct {
	set   *DaemonSet
	nodes int32
	// all has each sentinel that the spec has had.
	all []types.UID
}

type round struct {
	// proved is the version up to which the subject has seen nodes, pods and DaemonSets.
	proved history.Version
	took   time.Duration
	// held is how long a subject under --debug stood still first.
	held time.Duration
}

// round asks as little of the subject as it can, so that a defect fails the specs that are about it and no others.
func (t *T) round() round {
	r := t.oneRound()
	// A subject that was held in a debugger shows its reaction time only afterwards.
	for t.job.Debug && r.took > ResponseLimit/3 {
		held := r.took
		r = t.oneRound()
		if r.took <= ResponseLimit/3 {
			r.held = held
		}
	}
	return r
}

func (t *T) oneRound() round {
	defer t.prove()()
	t.EndSilence()
	began := time.Now()
	if t.podsDelayed { // Only a new sentinel can get a pod then, and nothing is proved but a sign of life.
		t.renewSentinel()
		t.awaitSentinelPod()
		return round{took: time.Since(began)}
	}
	node := t.awaitSentinelPod()
	set := t.sentinel.set
	t.awaitSentinelStart(node.Name)
	// Only the watch of pods can tell the subject that this pod is Ready.
	counted := func() bool {
		status := set.Object().Status
		return status.NumberReady >= t.sentinel.nodes || status.NumberAvailable >= t.sentinel.nodes
	}
	if !t.prod(counted, max(ResponseLimit/3, reactionsOfPatience*time.Since(began))) {
		t.Failf("the subject's status doesn't follow its pods: a plain DaemonSet has %s, but reports %v",
			set.Pods().Ready().count("Ready pod"), set.Counts())
	}
	took := time.Since(began)
	// A round holds two reactions: to the node, and to the pod.
	t.reaction = took / 2
	return round{proved: history.VersionOf(node), took: took}
}

// renewSentinel has the next round make a new one.
func (t *T) renewSentinel() { t.sentinel.set, t.sentinel.nodes = nil, 0 }

func (t *T) addSentinelNode() *corev1.Node {
	s := &t.sentinel
	number := len(s.all)
	if s.set == nil {
		number++
	}
	name := fmt.Sprintf("%s-%d", daemonset.SentinelName, number)
	pool := t.job.Namespace + "-" + name
	s.nodes++
	node := t.createNode(objects.Node(fmt.Sprintf("%s-%d", pool, s.nodes), t.job.Fleet, pool, objects.Label(daemonset.SentinelLabel, "")))
	if s.set != nil {
		s.set.poke() // So the round covers the watch of DaemonSets too.
		return node
	}
	s.set = t.createDaemonSet(objects.DaemonSet(name, pool, objects.Pods(script.Pod{Brisk: true}), func(ds *appsv1.DaemonSet) {
		metav1.SetMetaDataLabel(&ds.ObjectMeta, daemonset.SentinelLabel, "")
		metav1.SetMetaDataLabel(&ds.Spec.Template.ObjectMeta, daemonset.SentinelLabel, "")
	}))
	s.all = append(s.all, s.set.uid)
	return node
}

func (t *T) sentinelServes(node *corev1.Node) bool {
	return slices.ContainsFunc(t.mirror.latest, func(c *history.Change) bool {
		return c.Pod != nil && daemonset.IsSentinel(c.Pod) && daemonset.NodeOf(c.Pod) == node.Name
	})
}

func (t *T) awaitSentinelPod() *corev1.Node {
	s, node := &t.sentinel, t.addSentinelNode()
	served := func() bool { return t.sentinelServes(node) }
	if !t.prod(served, ResponseLimit) {
		t.result.Unresponsive = true
		t.Failf("a plain DaemonSet got no pod for an eligible node within %v", ResponseLimit)
	}
	if len(s.set.Ever().On(node.Name)) == 0 && t.spec.Level != "" {
		t.result.Unresponsive = true // No other spec could find its pods either.
		t.Failf("the subject created a pod that its DaemonSet doesn't control (a profile's workload.through names a kind between them): %s", timeline.Pod(t.Pods().On(node.Name)[0]))
	}
	return node
}

// awaitSentinelStart waits for the scheduler and the fleet, and blames the subject only for a pod that they refuse.
func (t *T) awaitSentinelStart(node string) {
	pods := func() Pods { return t.sentinel.set.Ever().On(node) }
	started := func() bool { return len(pods().Ready()) > 0 || len(pods().Live()) < len(pods()) }
	// The scheduler may not know the node at its first try, and pauses for up to ten seconds between tries.
	if t.until(started, after(ResponseLimit)) {
		return
	}
	if refused := pods().where(daemonset.Unschedulable); len(refused) > 0 {
		t.result.Unresponsive = true
		t.Failf("the pod of a plain DaemonSet can't be scheduled on its node: %s", refused[0].Status.Conditions[0].Message)
	}
	t.Ensure("a Ready pod on a sentinel node", started)
}

func (t *T) unlessDebugging(limit time.Duration) time.Duration {
	if t.job.Debug {
		return Forever
	}
	return limit
}

// prod waits for the sentinel, and pokes it now and then in case the subject slept through the event. That is a
// defect, but for the spec about it to find.
func (t *T) prod(done func() bool, limit time.Duration) bool {
	if t.disrupted {
		limit = max(limit, t.spec.Timers)
	}
	deadline := time.Now().Add(t.unlessDebugging(limit))
	for pause := max(500*time.Millisecond, 2*t.reaction); !t.until(done, after(min(pause, time.Until(deadline)))); pause = min(2*pause, time.Minute) {
		t.sentinel.set.poke()
		if time.Now().After(deadline) {
			// The poke has come back, so the machine isn't frozen now, even if it was.
			return t.until(done, after(minPatience))
		}
	}
	return true
}

// ofSentinel goes by the owner too, since a subject needn't copy the template's labels to its revisions.
func (t *T) ofSentinel(object metav1.Object) bool {
	return daemonset.IsSentinel(object) || slices.Contains(t.sentinel.all, daemonset.OwnerOf(object))
}
