package invariants

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
)

// outlook is one DaemonSet, its nodes and its pods, as a controller may have seen them when it decided on a write.
type outlook interface {
	// daemonSet is nil once it is gone.
	daemonSet() *appsv1.DaemonSet
	node(name string) nodeState
	// usage is the sum of nodeState.usage over all nodes.
	usage() usage
	// unavailableNodes names those that usage counts as unavailable, or is nil if that would cost too much.
	unavailableNodes() []string
}

// interval is a time that is known only within bounds.
type interval struct{ earliest, latest time.Time }

// readiness is what is known of the moment at which a pod last turned Ready.
type readiness struct {
	// stamp is the pod's own timestamp, and seen when a watch showed it.
	stamp, seen time.Time
	// clock is how far its node's was ahead.
	clock time.Duration
}

// availableFrom bounds the time from which a controller may count the pod as available. The bounds differ on a node
// whose clock is wrong: the pod's own timestamp and the true time are both fair to go by.
func (r readiness) availableFrom(set *appsv1.DaemonSet) interval {
	from := interval{r.stamp, r.stamp}
	if r.clock > 0 {
		from.earliest = r.stamp.Add(-r.clock)
	} else if r.clock < 0 {
		from.latest = r.seen.Add(time.Second)
	}
	wait := time.Duration(set.Spec.MinReadySeconds) * time.Second
	return interval{from.earliest.Add(wait), from.latest.Add(wait)}
}

// podState is a pod in an outlook.
type podState struct {
	*corev1.Pod
	// current says that it has the DaemonSet's template.
	current bool
	// adopted says that the subject didn't create it for this DaemonSet.
	adopted bool
	// maybeAvailable and surelyAvailable give the subject the benefit of every doubt about time.
	maybeAvailable, surelyAvailable bool
}

// newPodState is the pod for a decision that was made within an interval. turnedReady is called only if that matters.
func newPodState(pod *corev1.Pod, set *appsv1.DaemonSet, adopted bool, decided interval, turnedReady func() readiness) podState {
	ready := daemonset.Ready(pod)
	p := podState{pod, daemonset.TemplateOf(pod) == daemonset.CurrentTemplate(set), adopted, ready, ready}
	if ready && set.Spec.MinReadySeconds > 0 {
		from := turnedReady().availableFrom(set)
		p.maybeAvailable, p.surelyAvailable = !from.earliest.After(decided.latest), from.latest.Before(decided.earliest)
	}
	return p
}

func maybeAvailable(p podState) bool  { return p.maybeAvailable }
func surelyAvailable(p podState) bool { return p.surelyAvailable }

// nodeState is a node in an outlook, with the DaemonSet's pods on it.
type nodeState struct {
	exists bool
	fit    daemonset.Fit
	// reason explains any fit but Eligible.
	reason string
	pods   []podState
}

func (n nodeState) livePods() []podState {
	return slices.DeleteFunc(slices.Clone(n.pods), func(p podState) bool { return !daemonset.Live(p.Pod) })
}

// mayWantPod reports whether a controller may count the node among those that want a pod.
func (n nodeState) mayWantPod() bool {
	return n.fit == daemonset.Eligible || n.fit == daemonset.OutsideAffinity && len(n.pods) > 0
}

// usage counts nodes for a rollout's budgets.
type usage struct {
	// wanting is what percentages are taken of.
	wanting int
	// unavailable nodes have no available pod. surging ones have one, beside a new pod that isn't available yet.
	unavailable, surging int
}

func (u usage) plus(other usage, sign int) usage {
	return usage{u.wanting + sign*other.wanting, u.unavailable + sign*other.unavailable, u.surging + sign*other.surging}
}

func (n nodeState) usage() (u usage) {
	if n.mayWantPod() {
		u.wanting = 1
	}
	live := n.livePods()
	switch {
	case n.fit != daemonset.Eligible:
	case !slices.ContainsFunc(live, maybeAvailable):
		u.unavailable = 1
	case slices.ContainsFunc(live, surelyAvailable) && slices.ContainsFunc(live, func(p podState) bool { return p.current && !p.maybeAvailable }):
		u.surging = 1
	}
	return u
}
