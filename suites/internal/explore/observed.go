package explore

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// This file allows the behaviours of observed specs that follow from what the subject was told. The model sees only
// the state of the cluster, and allows the others.

// mayAwaitEvent reports whether a create has timed out since things were last quiet. The subject may then do nothing
// until the next event: faults/create-timed-out.
func (p *player) mayAwaitEvent() bool {
	if !p.faulted {
		return false
	}
	p.WaitForSubjectCacheSync() // This completes the history.
	return p.createsTimedOut() > p.timeOuts
}

func (p *player) createsTimedOut() (n int) {
	for _, event := range p.History() {
		if r := event.Request; r != nil && r.Resource == history.Pods && r.Effect() == history.Create && r.Fault == string(tap.TimeOut) {
			n++
		}
	}
	return n
}

// stall tracks whether the subject may have first seen one of its new pods when that was already terminating. It may
// then stop serving the DaemonSet for good: faults/new-pod-first-seen-terminating.
type stall struct {
	// ruledOut is the pods that the subject has seen, and those that were gone when its watch expired.
	ruledOut map[types.UID]bool
	// expired says that its watch of pods has expired since things were last quiet.
	expired bool
	// created is how many pods it had created when it may have stalled, or 0. One more shows that it hasn't.
	created int
}

func (s *stall) ruleOut(pods harness.Pods) {
	if s.ruledOut == nil {
		s.ruledOut = map[types.UID]bool{}
	}
	for _, pod := range pods {
		s.ruledOut[pod.UID] = true
	}
}

// markSeen takes the pods that the subject has proved to know.
func (s *stall) markSeen(pods harness.Pods) {
	s.ruleOut(pods)
	s.expired = false
}

// notePodWatchExpiring is called just before the subject's watch of pods expires.
func (p *player) notePodWatchExpiring() {
	if !p.stall.expired {
		p.stall.ruleOut(p.set.PodsEverSeen().Except(p.set.Pods()...))
	}
	p.stall.expired = true
}

// noteUnseenPods is called once the subject has caught up. It looks for a deleted pod that has no successor yet.
func (p *player) noteUnseenPods() {
	created := p.createdBySubject()
	for i, pod := range created {
		if p.stall.expired && !p.stall.ruledOut[pod.UID] && pod.DeletionTimestamp != nil && len(created[i+1:].On(daemonset.NodeOf(pod))) == 0 {
			p.stall.created = len(created)
		}
	}
}

func (p *player) mayHaveStalled() bool {
	return p.stall.created > 0 && p.stall.created == len(p.createdBySubject())
}

// createdBySubject is the pods that the subject has ever created for the present DaemonSet, oldest first.
func (p *player) createdBySubject() harness.Pods {
	return slices.DeleteFunc(p.set.PodsEverSeen(), func(pod *corev1.Pod) bool { return p.planted[pod.UID] || p.inherited[pod.UID] })
}
