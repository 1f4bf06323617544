package invariants

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
)

func generationNeverBack(before, after *appsv1.DaemonSet) *Violation {
	if was, is := before.Status.ObservedGeneration, after.Status.ObservedGeneration; is < was {
		return breach(GenerationNeverBack, "observedGeneration of %s went back from %d to %d", after.Name, was, is)
	}
	return nil
}

func (r *record) generationsGoingBack() []Violation {
	var found []Violation
	for _, set := range r.sets {
		for i := 1; i < len(set); i++ {
			if v := generationNeverBack(set[i-1].object, set[i].object); v != nil {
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
			truth := view{record: r, set: set, nodesAt: b.Version, podsAt: b.Version, decided: interval{b.Poked, b.done}}
			if v := statusMatchesPods(set, truth.tally(), r.unreported); v != nil {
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

// add counts a node. It leaves open whether a pod that is unbound, finished or being deleted counts, which of
// several pods speaks for its node, and whether a pod kept outside the required affinity is wanted or misscheduled.
func (t *tally) add(n nodeState) {
	sure := slices.ContainsFunc(n.pods, func(p podState) bool { return daemonset.Live(p.Pod) && p.Spec.NodeName != "" })
	wanted := n.fit == daemonset.Eligible
	t.desired.count(wanted, n.mayWantPod())
	t.misscheduled.count(sure && n.exists && !n.mayWantPod(), len(n.pods) > 0 && !wanted)
	countPods := func(s *span, must, may func(podState) bool) {
		all := !slices.ContainsFunc(n.pods, func(p podState) bool { return !must(p) })
		s.count(wanted && sure && all, n.mayWantPod() && slices.ContainsFunc(n.pods, may))
	}
	anyPod := func(podState) bool { return true }
	ready := func(p podState) bool { return daemonset.Ready(p.Pod) }
	countPods(&t.current, anyPod, anyPod)
	countPods(&t.ready, ready, ready)
	countPods(&t.available, surelyAvailable, maybeAvailable)
	countPods(&t.updated, func(p podState) bool { return p.current && !p.adopted }, func(p podState) bool { return p.current })
}

// statusMatchesPods passes over the unreported fields, which the subject's workload lacks.
func statusMatchesPods(set *appsv1.DaemonSet, t tally, unreported []string) *Violation {
	reports := func(field workload.Field) bool { return !slices.Contains(unreported, string(field)) }
	got := daemonset.CountsOf(&set.Status)
	unavailable := span{t.desired.low - t.available.high, t.desired.high - t.available.low}
	if reports(workload.Desired) && reports(workload.Available) {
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
		if n := *got.Counter(counter.field); reports(counter.field) && !counter.want.holds(n) {
			wrong = append(wrong, fmt.Sprintf("%s %d instead of %v", counter.field, n, counter.want))
		}
	}
	if len(wrong) > 0 {
		return breach(StatusMatchesPods, AfterClosing+"the status of %s has %s", set.Name, strings.Join(wrong, "; "))
	}
	return nil
}
