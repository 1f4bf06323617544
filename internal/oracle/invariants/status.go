package invariants

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
)

// countRange is the values that a status counter may have. It is wider than one where the API's wording is ambiguous.
type countRange struct{ low, high int32 }

func (r countRange) contains(n int32) bool { return r.low <= n && n <= r.high }

// count adds a node that a controller must count, may count, or must not count.
func (r *countRange) count(must, may bool) {
	if must {
		r.low++
	}
	if must || may {
		r.high++
	}
}

func (r countRange) String() string {
	if r.low == r.high {
		return strconv.Itoa(int(r.low))
	}
	return fmt.Sprintf("%d to %d", r.low, r.high)
}

// expectedStatus is the allowed values of a DaemonSet's status counters.
type expectedStatus struct{ desired, current, misscheduled, ready, available, updated countRange }

// add counts a node. It leaves open whether a pod that is unbound, finished or terminating counts, which of several pods
// represents its node, and whether a pod that is kept outside the required affinity is desired or misscheduled.
func (e *expectedStatus) add(n nodeState) {
	running := slices.ContainsFunc(n.pods, func(p podState) bool { return daemonset.Live(p.Pod) && p.Spec.NodeName != "" })
	eligible := n.fit == daemonset.Eligible
	e.desired.count(eligible, n.maybeDesired())
	e.misscheduled.count(running && n.exists && !n.maybeDesired(), len(n.pods) > 0 && !eligible)
	countPods := func(r *countRange, must, may func(podState) bool) {
		all := !slices.ContainsFunc(n.pods, func(p podState) bool { return !must(p) })
		r.count(eligible && running && all, n.maybeDesired() && slices.ContainsFunc(n.pods, may))
	}
	anyPod := func(podState) bool { return true }
	ready := func(p podState) bool { return daemonset.Ready(p.Pod) }
	countPods(&e.current, anyPod, anyPod)
	countPods(&e.ready, ready, ready)
	countPods(&e.available, surelyAvailable, maybeAvailable)
	countPods(&e.updated, func(p podState) bool { return p.current && !p.adopted }, func(p podState) bool { return p.current })
}

// mismatches describes each counter that is out of range, except the unreported ones, which the workload lacks.
func (e *expectedStatus) mismatches(got daemonset.Counts, unreported []string) (wrong []string) {
	unavailable := countRange{e.desired.low - e.available.high, e.desired.high - e.available.low}
	if !workload.Desired.In(unreported) && !workload.Available.In(unreported) {
		unavailable = countRange{got.Desired - got.Available, got.Desired - got.Available}
	}
	check := func(field workload.Field, n int32, want countRange) {
		if !field.In(unreported) && !want.contains(n) {
			wrong = append(wrong, fmt.Sprintf("%s %d instead of %v", field, n, want))
		}
	}
	check(workload.Desired, got.Desired, e.desired)
	check(workload.Current, got.Current, e.current)
	check(workload.Misscheduled, got.Misscheduled, e.misscheduled)
	check(workload.Ready, got.Ready, e.ready)
	check(workload.Available, got.Available, e.available)
	check(workload.Updated, got.Updated, e.updated)
	check(workload.Unavailable, got.Unavailable, unavailable)
	return wrong
}
