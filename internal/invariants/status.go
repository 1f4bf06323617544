package invariants

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollcall/rollcall/internal/daemon"
	"github.com/rollcall/rollcall/internal/workload"
)

func (r *record) generationsGoingBack() []Violation {
	var found []Violation
	for _, set := range r.sets {
		for i := 1; i < len(set); i++ {
			if before, after := set[i-1].object.Status.ObservedGeneration, set[i].object.Status.ObservedGeneration; after < before {
				v := breach(GenerationNeverBack, "observedGeneration of %s went back from %d to %d", set[i].object.Name, before, after)
				v.At = set[i].seen
				found = append(found, *v)
			}
		}
	}
	return found
}

// AfterClosing begins the message of a status that is wrong.
const AfterClosing = "after a closing poke, "

func (r *record) closingMismatches() []Violation {
	var found []Violation
	for _, b := range r.barriers {
		if !b.Closing {
			continue
		}
		for _, uid := range b.DaemonSets {
			var set *appsv1.DaemonSet
			for _, s := range r.sets[uid] {
				if !s.seen.After(b.done) {
					set = s.object
				}
			}
			if set == nil {
				continue
			}
			truth := view{record: r, set: set, nodesAt: b.Version, podsAt: b.Version, earliest: b.Poked, latest: b.done}
			if wrong := truth.mismatches(&set.Status); len(wrong) > 0 {
				v := breach(StatusMatchesPods, AfterClosing+"the status of %s has %s", set.Name, strings.Join(wrong, "; "))
				v.At = b.done
				found = append(found, *v)
			}
		}
	}
	return found
}

// span is the values that a counter may have, where the API's wording leaves room.
type span struct{ low, high int32 }

func (s span) holds(n int32) bool { return s.low <= n && n <= s.high }

func (s *span) count(must, may bool) {
	if must {
		s.low++
	}
	if must || may {
		s.high++
	}
}

func (s span) String() string {
	if s.low == s.high {
		return strconv.Itoa(int(s.low))
	}
	return fmt.Sprintf("%d to %d", s.low, s.high)
}

type tally struct{ desired, current, misscheduled, ready, available, updated span }

// tally counts nodes. It leaves open whether a pod that is unbound, finished or being deleted counts, which of
// several pods speaks for its node, and whether a pod kept outside the required affinity is wanted or misscheduled.
func (v view) tally() tally {
	var t tally
	byNode := v.podsByNode()
	for node := range v.nodes {
		pods := byNode[node]
		fit, _ := v.fit(node)
		sure := slices.ContainsFunc(pods, func(p seenPod) bool { return daemon.Live(p.Pod) && p.Spec.NodeName != "" })
		wanted, mayBeWanted := fit == daemon.Eligible, fit == daemon.Eligible || fit == daemon.OutsideAffinity && len(pods) > 0
		exists := v.nodes[node].at(v.nodesAt) != nil
		t.desired.count(wanted, mayBeWanted)
		t.misscheduled.count(sure && exists && !mayBeWanted, len(pods) > 0 && !wanted)
		countPods := func(s *span, must, may func(seenPod) bool) {
			all := !slices.ContainsFunc(pods, func(p seenPod) bool { return !must(p) })
			s.count(wanted && sure && all, mayBeWanted && slices.ContainsFunc(pods, may))
		}
		anyPod := func(seenPod) bool { return true }
		ready := func(p seenPod) bool { return daemon.Ready(p.Pod) }
		current := func(p seenPod) bool { return daemon.TemplateOf(p.Pod) == daemon.CurrentTemplate(v.set) }
		countPods(&t.current, anyPod, anyPod)
		countPods(&t.ready, ready, ready)
		countPods(&t.available, v.surelyAvailable, v.maybeAvailable)
		countPods(&t.updated, func(p seenPod) bool { return current(p) && p.of.createdFor == v.uid() }, current)
	}
	return t
}

func (v view) mismatches(status *appsv1.DaemonSetStatus) []string {
	t, got := v.tally(), daemon.CountsOf(status)
	unavailable := span{t.desired.low - t.available.high, t.desired.high - t.available.low}
	if v.reports(workload.Desired) && v.reports(workload.Available) {
		unavailable = span{got.Desired - got.Available, got.Desired - got.Available}
	}
	var wrong []string
	for _, counter := range []struct {
		field workload.Field
		want  span
	}{
		{workload.Desired, t.desired}, {workload.Current, t.current}, {workload.Misscheduled, t.misscheduled}, {workload.Ready, t.ready},
		{workload.Available, t.available}, {workload.Updated, t.updated}, {workload.Unavailable, unavailable},
	} {
		if n := *got.Counter(counter.field); v.reports(counter.field) && !counter.want.holds(n) {
			wrong = append(wrong, fmt.Sprintf("%s %d instead of %v", counter.field, n, counter.want))
		}
	}
	return wrong
}
