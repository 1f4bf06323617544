package invariants

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
)

// view is one DaemonSet, its nodes and its pods, as a controller may have seen them when it decided on a write.
type view interface {
	// daemonSet returns nil once the DaemonSet is gone.
	daemonSet() *appsv1.DaemonSet
	node(name string) nodeState
	// usage returns the sum of nodeState.usage over all nodes, and names the unavailable nodes unless that costs too much.
	usage() (sum budgetUsage, unavailableNodes []string)
}

// interval is a time that is known only within bounds.
type interval struct{ earliest, latest time.Time }

func later(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

// readyTransition is what is known about when a pod last turned Ready.
type readyTransition struct {
	// timestamp is the Ready condition's lastTransitionTime, and seen is when a watch showed it.
	timestamp, seen time.Time
	// clockOffset is how far the node's clock was ahead of the true time.
	clockOffset time.Duration
}

// availableFrom bounds the time from which a controller may count the pod as available. The bounds differ on a node
// whose clock is wrong, since a controller may go by the pod's timestamp or by the true time.
func (r readyTransition) availableFrom(ds *appsv1.DaemonSet) interval {
	from := interval{r.timestamp, r.timestamp}
	if r.clockOffset > 0 {
		from.earliest = r.timestamp.Add(-r.clockOffset)
	} else if r.clockOffset < 0 {
		from.latest = r.seen.Add(time.Second)
	}
	minReady := time.Duration(ds.Spec.MinReadySeconds) * time.Second
	return interval{from.earliest.Add(minReady), from.latest.Add(minReady)}
}

// podState is a pod in a view.
type podState struct {
	*corev1.Pod
	// current is true if the pod has the DaemonSet's template.
	current bool
	// adopted is true if the subject didn't create the pod for this DaemonSet.
	adopted bool
	// maybeAvailable and surelyAvailable differ if the pod's availability depends on the exact time of the decision.
	maybeAvailable, surelyAvailable bool
}

// newPodState describes a pod for a decision that was made within an interval. It calls transition only if it must.
func newPodState(pod *corev1.Pod, ds *appsv1.DaemonSet, adopted bool, decided interval, transition func() readyTransition) podState {
	ready := daemonset.Ready(pod)
	p := podState{pod, daemonset.TemplateOf(pod) == daemonset.CurrentTemplate(ds), adopted, ready, ready}
	if ready && ds.Spec.MinReadySeconds > 0 {
		from := transition().availableFrom(ds)
		p.maybeAvailable, p.surelyAvailable = !from.earliest.After(decided.latest), from.latest.Before(decided.earliest)
	}
	return p
}

func maybeAvailable(p podState) bool  { return p.maybeAvailable }
func surelyAvailable(p podState) bool { return p.surelyAvailable }

// nodeState is a node in a view, with the DaemonSet's pods on it.
type nodeState struct {
	name   string
	exists bool
	fit    daemonset.Fit
	// reason explains any fit but Eligible.
	reason string
	pods   []podState
}

func (n nodeState) livePods() []podState {
	return slices.DeleteFunc(slices.Clone(n.pods), func(p podState) bool { return !daemonset.Live(p.Pod) })
}

// maybeDesired reports whether a controller may count the node in desiredNumberScheduled.
func (n nodeState) maybeDesired() bool {
	return n.fit == daemonset.Eligible || n.fit == daemonset.OutsideAffinity && len(n.pods) > 0
}

// budgetUsage counts nodes for a rollout's budgets.
type budgetUsage struct {
	// desired is the number that percentages are taken of.
	desired int
	// An unavailable node has no available pod. A surging node has one, beside a new pod that isn't available yet.
	unavailable, surging int
}

func (u *budgetUsage) add(other budgetUsage, sign int) {
	u.desired += sign * other.desired
	u.unavailable += sign * other.unavailable
	u.surging += sign * other.surging
}

func (n nodeState) usage() (u budgetUsage) {
	if n.maybeDesired() {
		u.desired = 1
	}
	live := n.livePods()
	starting := func(p podState) bool { return p.current && !p.maybeAvailable }
	switch {
	case n.fit != daemonset.Eligible:
	case !slices.ContainsFunc(live, maybeAvailable):
		u.unavailable = 1
	case slices.ContainsFunc(live, surelyAvailable) && slices.ContainsFunc(live, starting):
		u.surging = 1
	}
	return u
}
