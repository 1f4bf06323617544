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
	"github.com/rollcall/rollcall/internal/sys/spelling"
)

// sentinel is a DaemonSet with its own node pool that runs beside the spec's. A probe adds a node to that pool. The
// subject's reaction proves that its watches have come that far, and measures its reaction time.
type sentinel struct {
	ds    *DaemonSet
	nodes int32
	// uids lists every sentinel DaemonSet that the spec has had.
	uids []types.UID
}

// reset makes the next probe create a new sentinel DaemonSet.
func (s *sentinel) reset() { s.ds, s.nodes = nil, 0 }

// retireSentinel is reset, and deletes the DaemonSet too, since each that is left costs a subject that syncs on a timer as much as the spec's own.
func (t *T) retireSentinel() {
	ds := t.sentinel.ds
	t.owned.deleted[ds.uid] = true
	background := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	t.must(t.workloadsIn(ds.namespace).Raw().Delete(t.requestContext(), ds.Name, background), "deleting a sentinel")
	t.sentinel.reset()
}

// owns reports whether an object belongs to a sentinel. It checks the owner as well as the label, since a subject need
// not copy the template's labels to its revisions.
func (s *sentinel) owns(object metav1.Object) bool {
	return daemonset.IsSentinel(object) || slices.Contains(s.uids, daemonset.OwnerOf(object))
}

type probeResult struct {
	// version is the resource version up to which the subject has seen nodes, pods and DaemonSets.
	version history.Version
	took    time.Duration
	// paused is true if a subject under --debug was stopped at a breakpoint first.
	paused bool
}

// probe adds a sentinel node, and waits until the subject has created its pod and counted it. It asks as little of the
// subject as possible, so that a defect fails only the specs that are about it.
func (t *T) probe() probeResult {
	result := t.probeOnce()
	// A subject that was stopped in a debugger shows its real reaction time only afterwards.
	for t.assignment.Debug && result.took > timeouts.DebugPause {
		result = t.probeOnce()
		result.paused = true
	}
	return result
}

func (t *T) probeOnce() probeResult {
	defer t.beginLivenessCheck()()
	t.EndQuietPeriod()
	began := time.Now()
	if t.faults.podWatchDelayed { // Only a new sentinel can get a pod then, which proves no more than that the subject is alive.
		t.sentinel.reset()
		t.waitForSentinelPod()
		return probeResult{took: time.Since(began)}
	}
	node := t.waitForSentinelPod()
	ds := t.sentinel.ds
	t.waitForSentinelPodStart(node.Name)
	// The subject can learn that this pod is Ready only from its pod watch.
	counted := func() bool {
		status := ds.Object().Status
		return status.NumberReady >= t.sentinel.nodes || status.NumberAvailable >= t.sentinel.nodes
	}
	timeout := max(timeouts.MinStatusUpdate, time.Duration(timeouts.ReactionsPerWait)*time.Since(began)) + t.pollingDelay()
	if !t.waitWithSentinelResyncs(counted, timeout) {
		t.waitForSentinelPod() // The subject may have stopped altogether.
		t.Failf("the subject's status doesn't follow its pods: a plain DaemonSet has %s, but reports %v",
			spelling.Plural(len(ds.Pods().Ready()), "Ready pod"), ds.counts().Describe(t.history.Unreported))
	}
	took := time.Since(began)
	t.progress.reactionTime = took / 2 // The subject has reacted twice: to the node, and to the pod.
	return probeResult{version: history.VersionOf(node), took: took}
}

// addSentinelNode adds a node to the sentinel's pool, and creates the sentinel DaemonSet if there is none.
func (t *T) addSentinelNode() *corev1.Node {
	s := &t.sentinel
	number := len(s.uids)
	if s.ds == nil {
		number++
	}
	pool := fmt.Sprintf("%s-%s-%d", t.assignment.Namespace, daemonset.SentinelName, number)
	s.nodes++
	nodeName := fmt.Sprintf("%s-%d", pool, s.nodes)
	node := t.registerNode(objects.Node(nodeName, t.assignment.Fleet, pool, objects.Label(daemonset.SentinelLabel, "")))
	if s.ds != nil {
		s.ds.triggerResync() // This makes the probe cover the DaemonSet watch too.
		return node
	}
	s.ds = t.createDaemonSet(objects.DaemonSet(pool, pool, objects.Pods(script.Pod{SkipContainerCreating: true}), func(ds *appsv1.DaemonSet) {
		metav1.SetMetaDataLabel(&ds.ObjectMeta, daemonset.SentinelLabel, "")
		metav1.SetMetaDataLabel(&ds.Spec.Template.ObjectMeta, daemonset.SentinelLabel, "")
	}))
	s.uids = append(s.uids, s.ds.uid)
	return node
}

func (t *T) hasSentinelPod(node *corev1.Node) bool {
	return slices.ContainsFunc(t.cache.latest, func(c *history.Change) bool {
		return c.Pod != nil && daemonset.IsSentinel(c.Pod) && daemonset.NodeOf(c.Pod) == node.Name
	})
}

// waitForSentinelPod adds a sentinel node, waits until the subject has created its pod, and returns the node.
func (t *T) waitForSentinelPod() *corev1.Node {
	node := t.addSentinelNode()
	if !t.waitWithSentinelResyncs(func() bool { return t.hasSentinelPod(node) }, t.responseTimeout()) {
		t.failStalledf("a plain DaemonSet got no pod for an eligible node within %v", t.responseTimeout().Round(time.Second))
	}
	if len(t.sentinel.ds.PodsEverSeen().On(node.Name)) == 0 && !t.spec.isCanary() { // No other spec could find its pods either.
		t.failUnresponsivef("the subject created a pod that its DaemonSet doesn't control "+
			"(a profile's workload.through names a kind between them): %s", timeline.Pod(t.Pods().On(node.Name)[0]))
	}
	return node
}

// waitForSentinelPodStart waits for the scheduler and the fleet. It blames the subject only for an unschedulable pod.
func (t *T) waitForSentinelPodStart(node string) {
	pods := func() Pods { return t.sentinel.ds.PodsEverSeen().On(node) }
	started := func() bool { return len(pods().Ready()) > 0 || len(pods().Live()) < len(pods()) }
	// The scheduler may not know the node at its first attempt, and backs off for up to ten seconds.
	if t.waitUntil(started, after(timeouts.Response)) {
		return
	}
	if stuck := pods().where(daemonset.Unschedulable); len(stuck) > 0 {
		t.failUnresponsivef("the pod of a plain DaemonSet can't be scheduled on its node: %s", stuck[0].Status.Conditions[0].Message)
	}
	t.WaitForCluster("a Ready pod on a sentinel node", started)
}

// waitWithSentinelResyncs reports whether done became true within the timeout. It forces a resync of the sentinel now
// and then, in case the subject missed the event. That is a defect, but only the spec about it should fail.
func (t *T) waitWithSentinelResyncs(done func() bool, timeout time.Duration) bool {
	if t.faults.disrupted {
		timeout = max(timeout, t.spec.ExtraTimeout)
	}
	began := time.Now()
	deadline := began.Add(t.unlessDebugging(timeout))
	interval := max(timeouts.MinResync, 2*t.progress.reactionTime)
	var writing time.Duration
	for !t.waitUntil(done, after(min(interval, time.Until(deadline)))) {
		sent := time.Now()
		t.sentinel.ds.triggerResync()
		writing += time.Since(sent)
		if silence, silent := t.isSilent(began, done); silent {
			t.startOverIfClusterStalled(writing, began)
			t.failStalledf("the subject has stopped answering: it has sent no request for %v, though a plain DaemonSet needs it", silence.Round(time.Second))
		}
		if time.Now().After(deadline) { // The write has just succeeded, so the machine isn't frozen now, even if it was.
			if t.waitUntil(done, after(timeouts.MinWait)) {
				return true
			}
			t.startOverIfClusterStalled(writing, began)
			return false
		}
		interval = min(2*interval, timeouts.MaxResync)
		if left := t.silenceTimeout() - time.Since(began); left > 0 {
			interval = min(interval, left)
		}
	}
	return true
}

// startOverIfClusterStalled keeps a wait from blaming the subject if the spec's own writes took up much of it. The subject's were then as slow.
func (t *T) startOverIfClusterStalled(writing time.Duration, waitingSince time.Time) {
	t.StartOverIfLate("writing to the API server", writing, (time.Since(waitingSince) / 3).Round(time.Second))
}

// isSilent reports whether the subject has had work for long, and has sent no request at all. It is called after a write, which shows
// that the machine isn't frozen.
func (t *T) isSilent(workSince time.Time, done func() bool) (time.Duration, bool) {
	timeout := t.silenceTimeout()
	if time.Since(workSince) < timeout || t.faults.disrupted || t.assignment.Debug || t.spec.isCanary() {
		return 0, false
	}
	if t.waitUntil(done, after(timeouts.MinResync)) {
		return 0, false
	}
	silence, err := t.coordinator.Silence()
	t.must(err, "asking the tap about the subject")
	return silence, silence >= timeout
}
