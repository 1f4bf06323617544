package explore

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// This file allows those behaviours of observed specs that depend on the events and replies that the subject got.
// The model sees only the state of the cluster, and allows the other behaviours.

// mayAwaitEvent reports whether a pod create has timed out since the last steady state. The subject may then do nothing
// until the next event: faults/create-timed-out.
func (p *player) mayAwaitEvent() bool {
	if !p.faulted {
		return false
	}
	p.WaitForSubjectCacheSync() // This completes the history.
	return p.createsTimedOut() > p.earlierTimeouts
}

func (p *player) createsTimedOut() int {
	return len(lists.Filter(p.History(), func(event history.Event) bool {
		r := event.Request
		return r != nil && r.Resource == history.Pods && r.Effect() == history.Create && r.Fault == string(tap.TimeOut)
	}))
}

// remarkOnDeletions notes the deletions that an observed spec allows, but that cost nodes their daemon.
func (p *player) remarkOnDeletions() {
	s := p.snapshotOf(p.ds)
	bySubject := map[types.UID]bool{}
	for _, event := range p.History() {
		if r := event.Request; r != nil && r.Resource == history.Pods && r.Effect() == history.Delete && r.Applied() {
			bySubject[r.UID] = true
		}
	}
	ready, down, peak, eligible := map[types.UID]string{}, map[string]bool{}, 0, 0
	for _, event := range p.History() {
		if event.Change == nil || event.Change.Pod == nil || daemonset.OwnerOf(event.Change.Pod) != s.DaemonSet.UID {
			continue
		}
		pod, node := event.Change.Pod, daemonset.NodeOf(event.Change.Pod)
		wasReady := ready[pod.UID] != ""
		delete(ready, pod.UID)
		switch {
		case daemonset.Live(pod) && daemonset.Ready(pod) && !event.Change.Gone:
			ready[pod.UID] = node
			delete(down, node)
		case !wasReady || !bySubject[pod.UID] || pod.DeletionTimestamp == nil || slices.Contains(slices.Collect(maps.Values(ready)), node):
		case s.Fit(node) == daemonset.Eligible:
			down[node] = true
			peak = max(peak, len(down))
		case s.Fit(node) == daemonset.Tainted && len(p.ds.Pods().On(node).Live()) == 0:
			p.Remarkf("it deleted the Ready pod of %s, whose taint keeps a new one off, as rollout/old-pod-on-untolerated-node allows", node)
		}
	}
	for node := range s.Nodes {
		if s.Fit(node) == daemonset.Eligible {
			eligible++
		}
	}
	if budget := daemonset.BudgetOf(s.DaemonSet, eligible).Unavailable; s.DaemonSet.Spec.MinReadySeconds > 0 && peak > max(1, budget) {
		p.Remarkf("it took the Ready pods of %d nodes down together, with a budget of %d, as rollout/change-before-pods-are-available allows", peak, budget)
	}
}

// stallTracker tracks whether one of the subject's new pods may have been terminating already when the subject first saw it.
// The subject may then stop reconciling the DaemonSet permanently: faults/new-pod-first-seen-terminating.
type stallTracker struct {
	// ruledOut holds the pods that the subject has seen, and those that were gone when its watch expired.
	ruledOut harness.Pods
	// watchExpired says that the subject's watch of pods has expired since the last steady state.
	watchExpired bool
	// createdAtStall is how many pods the subject had created when it may have stalled, or 0. One more proves that it hasn't.
	createdAtStall int
}

// expireWatch is called just before the subject's watch of pods expires, with the pods that no longer exist.
func (s *stallTracker) expireWatch(gone harness.Pods) {
	if !s.watchExpired {
		s.ruledOut = append(s.ruledOut, gone...)
	}
	s.watchExpired = true
}

// detect looks, once the subject has caught up, for a deleted pod without a successor among those that it has created, oldest first.
func (s *stallTracker) detect(created harness.Pods) {
	for i, pod := range created {
		unseen := s.watchExpired && len(created[i:i+1].Except(s.ruledOut...)) > 0
		if unseen && pod.DeletionTimestamp != nil && len(created[i+1:].On(daemonset.NodeOf(pod))) == 0 {
			s.createdAtStall = len(created)
		}
	}
}

func (p *player) mayHaveStalled() bool {
	return p.stall.createdAtStall > 0 && p.stall.createdAtStall == len(p.createdBySubject())
}

// createdBySubject returns all pods that the subject has created for the current DaemonSet, oldest first.
func (p *player) createdBySubject() harness.Pods {
	return slices.DeleteFunc(p.ds.PodsEverSeen(), func(pod *corev1.Pod) bool { return p.duplicates[pod.UID] || p.inherited[pod.UID] })
}
