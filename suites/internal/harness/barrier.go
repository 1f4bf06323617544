package harness

import (
	"errors"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/invariants"
	"github.com/rollcall/rollcall/internal/oracle/timeline"
)

// maxBarriers is how many barriers or probes the subject gets to become stable. A rollout takes more, so a spec must wait for it first.
const maxBarriers = 20

// progress tracks how fast the subject reacts and when the spec's objects last changed. Waits and barriers depend on it.
type progress struct {
	reactionTime time.Duration
	changedAt    time.Time
	// changedVersion is the resource version of the last change to a node, pod or revision.
	changedVersion history.Version
	// barrier is the last barrier of ResyncUntilStable, or nil if the spec has done something since.
	barrier *history.Barrier
	// quiet is true during the spec's quiet period, and atRest until the spec's first change in it.
	quiet, atRest bool
	created       creations
}

// observe records a change to one of the spec's objects, unless the change is insignificant.
func (p *progress) observe(event *history.Event, previous *history.Change) {
	if !significant(previous, event.Change) {
		return
	}
	p.changedAt = event.At
	if event.Change.DaemonSet == nil {
		p.changedVersion = max(p.changedVersion, history.VersionOf(event.Change.Object()))
	}
}

func (p *progress) changedSince(version history.Version) bool { return p.changedVersion > version }

// significant reports whether a change counts as progress. Heartbeats don't, nor do some updates of a pod's status: the
// scheduler rewrites its message on a pending pod whenever any node comes or goes.
func significant(before, after *history.Change) bool {
	switch {
	case before == nil || after.Gone:
		return true
	case after.Node != nil:
		return len(describeNodeChanges(before.Node, after.Node)) > 0
	case after.Pod != nil:
		a, b := before.Pod, after.Pod
		return a.Spec.NodeName != b.Spec.NodeName || timeline.State(a) != timeline.State(b) || daemonset.OwnerOf(a) != daemonset.OwnerOf(b)
	}
	return true
}

// WaitForSubjectCacheSync waits until the subject has seen every earlier change to nodes, pods and DaemonSets. It
// forces no resync of the spec's DaemonSets.
func (t *T) WaitForSubjectCacheSync() {
	t.probe()
	t.mustSyncHistory(history.Pods)
}

// ResyncUntilStable forces the subject to resync the spec's DaemonSets until nothing changes any more. The subject then has nothing left
// to do unless a timer fires, so a spec can assert that something did not happen. The resync hides missed wake-ups.
func (t *T) ResyncUntilStable() {
	defer t.beginLivenessCheck()()
	t.EndQuietPeriod()
	for range maxBarriers {
		t.progress.barrier = t.runBarrier()
		if !t.progress.changedSince(t.progress.barrier.Version) {
			return
		}
	}
	t.Failf("the subject never becomes stable: pods or revisions kept changing through %d barriers", maxBarriers)
}

// WaitUntilStable is ResyncUntilStable without the resync, for a spec that a new generation would disturb. Lacking
// that proof, it waits until nothing has changed during two probes in a row.
func (t *T) WaitUntilStable() {
	defer t.beginLivenessCheck()()
	stable := unchangedTwiceInARow(func() bool {
		version := t.probe().version
		t.mustSyncHistory(history.Pods)
		return t.progress.changedSince(version)
	})
	if !stable {
		t.Failf("the subject never becomes stable: pods or revisions kept changing through %d probes", maxBarriers)
	}
}

// unchangedTwiceInARow calls changed up to maxBarriers times, and reports whether it returned false twice in a row.
func unchangedTwiceInARow(changed func() bool) bool {
	unchanged := 0
	for i := 0; i < maxBarriers && unchanged < 2; i++ {
		unchanged++
		if changed() {
			unchanged = 0
		}
	}
	return unchanged == 2
}

// ForceResync makes the subject resync every DaemonSet of the spec, and gives it time to do so. It replaces
// ResyncUntilStable while the subject's pod watch is delayed: it asserts nothing, since the subject may be waiting for that watch.
func (t *T) ForceResync() {
	began := time.Now()
	for range 2 { // The work queue may merge the first resync with one that is under way.
		t.triggerResyncs()
		t.sentinel.reset()
		node := t.addSentinelNode()
		t.waitUntil(func() bool { return t.hasSentinelPod(node) }, after(t.unlessDebugging(t.responseTimeout())))
	}
	t.waitForIdleSubject(timeouts.idleAfterResync(time.Since(began), t.progress.reactionTime))
	// In this order, the pods in the cache are no older than the status.
	t.mustSyncHistory(history.DaemonSets)
	t.mustSyncHistory(history.Pods)
}

// LetSubjectReact gives the subject time to finish the syncs that the changes to pods so far have caused. It replaces WaitUntilStable
// while the subject's DaemonSet watch is delayed: it asserts nothing, since the subject may be waiting for that watch. A barrier must
// have passed before the delay, so that the subject knows the sentinel.
func (t *T) LetSubjectReact() {
	t.WaitForDelivery(history.Pods)
	began := time.Now()
	for range 2 { // An event that arrives during a sync is queued only when that sync ends, which may be behind the first sentinel node.
		node := t.addSentinelNode()
		if !t.waitUntil(func() bool { return t.hasSentinelPod(node) }, after(t.waitTimeout())) {
			break
		}
	}
	t.waitForIdleSubject(timeouts.idleAfterResync(time.Since(began), t.progress.reactionTime))
	t.mustSyncHistory(history.Pods, history.Revisions)
}

// BeginQuietPeriod waits until the subject is stable and idle, and no other spec is active on it. From then on only the
// spec's own changes can wake the subject. Any barrier ends the quiet period. The spec's Phase must not be Parallel.
func (t *T) BeginQuietPeriod() {
	if t.spec.Phase == Parallel {
		t.Abortf("the spec calls BeginQuietPeriod, so it must declare a Phase such as Quiet")
	}
	t.currentBarrier()
	t.must(t.coordinator.BeginQuietPeriod(), "waiting for the other specs")
	// The subject's last status write wakes it once more. This probe queues up behind that event.
	t.waitForIdleSubject(max(timeouts.MinIdle, t.probe().took))
	t.progress.quiet = true
	t.Logf("begins the quiet period")
	t.progress.atRest = true
}

// EndQuietPeriod lets other specs run again. Call it when the subject has woken, before waiting for the scheduler or a kubelet.
func (t *T) EndQuietPeriod() {
	if t.progress.quiet {
		t.progress.quiet = false
		t.Logf("ends the quiet period")
		t.must(t.coordinator.EndQuietPeriod(), "waiting for the specs that share the quiet period")
	}
}

// InQuietPeriod reports whether the spec's quiet period still lasts. A wait that times out ends it.
func (t *T) InQuietPeriod() bool { return t.progress.quiet }

func (t *T) waitForIdleSubject(idle time.Duration) {
	t.must(t.coordinator.AwaitIdle(idle+t.assignment.PollingPeriod, t.waitTimeout()), "waiting for the subject to be idle")
}

// currentBarrier returns the last barrier if nothing has happened since, and otherwise runs a new one.
func (t *T) currentBarrier() history.Barrier {
	if t.progress.barrier == nil || t.progress.changedSince(t.progress.barrier.Version) {
		t.ResyncUntilStable()
	}
	return *t.progress.barrier
}

// runBarrier waits for the subject's caches to sync, and then makes the subject resync each DaemonSet.
func (t *T) runBarrier() *history.Barrier {
	mapping := t.assignment.Workload
	barrier := &history.Barrier{Version: t.probe().version}
	barrier.ResyncForced = time.Now()
	for _, ds := range t.triggerResyncs() {
		barrier.DaemonSets = append(barrier.DaemonSets, ds.uid)
		if mapping.Has(workload.ObservedGeneration) {
			ds.WaitForObservedGeneration()
		}
	}
	if !mapping.Has(workload.ObservedGeneration) || !mapping.Has(workload.RevisionHistoryLimit) {
		// The subject can't acknowledge the resyncs. A new sentinel queues up behind them, so its pod proves them.
		t.retireSentinel()
		t.probe()
		t.probe()
	}
	t.mustSyncHistory(history.Pods)
	t.history.Events = append(t.history.Events, history.Event{At: time.Now(), Barrier: barrier})
	return barrier
}

// triggerResyncs triggers a resync of each DaemonSet that isn't being deleted, and returns those DaemonSets.
func (t *T) triggerResyncs() []*DaemonSet {
	live := slices.DeleteFunc(slices.Clone(t.owned.daemonSets), func(ds *DaemonSet) bool { return t.cache.hasSeenDeletion(ds.uid) })
	for _, ds := range live {
		ds.triggerResync()
	}
	return live
}

// closingBarrier runs the spec's last barrier, and gives the subject time to bring each status in line with the pods.
// The invariants decide later whether it did.
func (t *T) closingBarrier() {
	defer t.beginLivenessCheck()()
	if len(t.owned.daemonSets) == 0 {
		return
	}
	for range maxBarriers {
		barrier := t.currentBarrier()
		barrier.Closing = true
		_ = t.waitForSubject(func() error {
			if t.progress.changedSince(barrier.Version) {
				return nil
			}
			return checkStatusAt(&barrier, t.history)
		})
		if !t.progress.changedSince(barrier.Version) {
			t.history.Events = append(t.history.Events, history.Event{At: time.Now(), Barrier: &barrier})
			return
		}
	}
	t.Failf("the subject never becomes stable: pods kept changing through %d closing barriers", maxBarriers)
}

// checkStatusAt returns the first status violation that a history would have if it ended with the barrier.
func checkStatusAt(barrier *history.Barrier, h history.History) error {
	h.Events = append(slices.Clip(h.Events), history.Event{At: time.Now(), Barrier: barrier})
	if violations := invariants.CheckStatus(&h); len(violations) > 0 {
		return errors.New(violations[0].Message)
	}
	return nil
}
