package invariants

import (
	"maps"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/census"
	"github.com/rollcall/rollcall/internal/daemon"
	"github.com/rollcall/rollcall/internal/history"
)

// The gauges of a scan.
const (
	downGauge = iota
	surgingGauge
)

// scanner judges a condensed history in one pass, at a cost that doesn't grow with the cluster. It has no views. In
// their place it allows for any state that a node has had since the DaemonSet came, and relies on what benchmarks keep
// to: templates never go back, and no node changes during a rollout.
type scanner struct {
	*census.Census
	unreported []string
	// moved has the nodes that have at some time stopped being eligible.
	moved map[place]bool
}

type place struct {
	set  *census.Set
	node string
}

func scan(h *history.History) []Violation {
	s := scanner{census.New(census.Down(maybeAvailableFrom), surgingUntil), h.Unreported, map[place]bool{}}
	var found []Violation
	for _, e := range h.Events {
		if v := s.step(e); v != nil {
			v.At = e.At
			found = append(found, *v)
		}
	}
	return found
}

// maybeAvailableFrom lets a controller go by either clock.
func maybeAvailableFrom(p *census.Pod) time.Time {
	byStamp, truly := p.Ripe()
	if truly.Before(byStamp) {
		return truly
	}
	return byStamp
}

func surgingUntil(slot *census.Slot) time.Time {
	successor := slices.IndexFunc(slot.Pods, func(p *census.Pod) bool { return daemon.Live(p.Pod) && p.Current() })
	switch {
	case successor < 0 || !slices.ContainsFunc(slot.Pods, func(p *census.Pod) bool { return p.Up() && !p.Current() }):
		return time.Time{}
	case slot.Pods[successor].Up():
		return maybeAvailableFrom(slot.Pods[successor])
	}
	return census.Never
}

func (s scanner) step(e history.Event) (v *Violation) {
	switch {
	case e.Barrier != nil && e.Barrier.Closing:
		return s.closing()
	case e.Change != nil && e.Change.Node != nil:
		s.moveNode(e)
		return nil
	case e.Change != nil && e.Change.DaemonSet != nil:
		return s.moveSet(e)
	}
	switch move := s.Apply(e); {
	case move.Removes() && move.Labels[census.SetLabel] == "" && s.Nodes[move.Node] != nil:
		v = breach(OwnObjectsOnly, "pod %s was deleted, which no DaemonSet owned or could adopt", move.Name)
	case move.Pod == nil || move.Set == nil || move.Set.Gone:
	case move.Before == nil:
		if v = s.created(move.Pod, e.At); v != nil {
			v.Node = move.Node
		}
	case move.Removes() && daemon.Live(move.Before) && daemon.Ready(move.Before):
		if v = s.deleted(move.Pod, e.At); v != nil {
			v.Node = move.Node
		}
	}
	return v
}

func (s scanner) moveNode(e history.Event) {
	name, was := e.Change.Node.Name, map[*census.Set]bool{}
	for _, set := range s.Sets {
		was[set] = set.On(name).Fit == daemon.Eligible
	}
	s.Apply(e)
	for set, eligible := range was {
		if eligible && set.On(name).Fit != daemon.Eligible {
			s.moved[place{set, name}] = true
		}
	}
}

func (s scanner) moveSet(e history.Event) *Violation {
	ds, before := e.Change.DaemonSet, int64(0)
	if set := s.Sets[ds.Name]; set != nil && ds.ResourceVersion != "" {
		before = set.Status.ObservedGeneration
	}
	if s.Apply(e); ds.Status.ObservedGeneration < before {
		return breach(GenerationNeverBack, "observedGeneration of %s went back from %d to %d", ds.Name, before, ds.Status.ObservedGeneration)
	}
	return nil
}

func (s scanner) created(pod *census.Pod, at time.Time) *Violation {
	set, slot := pod.Set, pod.Set.On(pod.Node)
	if slot.Fit != daemon.Eligible && !s.moved[place{set, pod.Node}] {
		_, reason := set.FitOf(pod.Node)
		return breach(EligibleNodesOnly, "pod %s was created for %q, which %s", pod.Name, pod.Node, reason)
	}
	surges := daemon.Surges(set.DaemonSet)
	for _, other := range slot.Pods {
		sameTemplate := daemon.TemplateOf(other.Pod) == daemon.TemplateOf(pod.Pod)
		if other != pod && !daemon.Finished(other.Pod) && (!surges || sameTemplate && daemon.Live(other.Pod)) {
			return breach(OnePodPerNode, "pod %s was created for %s, where %s had not finished", pod.Name, pod.Node, other.Name)
		}
	}
	if surging, budget := set.Gauge(surgingGauge, at), daemon.BudgetOf(set.DaemonSet, set.Wanted+set.Kept).Surge; surges && surging > budget {
		return breach(SurgeBudget, "creating pod %s for %s made %d nodes surge at once; maxSurge allows %d", pod.Name, pod.Node, surging, budget)
	}
	return nil
}

func (s scanner) deleted(pod *census.Pod, at time.Time) *Violation {
	set, slot := pod.Set, pod.Set.On(pod.Node)
	duplicate := slices.ContainsFunc(slot.Pods, func(p *census.Pod) bool {
		return daemon.Live(p.Pod) && daemon.TemplateOf(p.Pod) == daemon.TemplateOf(pod.Pod)
	})
	switch down, budget := set.Gauge(downGauge, at), daemon.BudgetOf(set.DaemonSet, set.Wanted+set.Kept).Unavailable; {
	case slot.Fit != daemon.Eligible || s.moved[place{set, pod.Node}] || duplicate:
	case pod.Current():
		return breach(HealthyPodsStay, "pod %s was deleted from %s, though it was Ready and current, and the node eligible", pod.Name, pod.Node)
	case down > budget:
		return breach(AvailabilityBudget, "deleting pod %s from %s left %d nodes without an available pod; the budget allows %d", pod.Name, pod.Node, down, budget)
	}
	return nil
}

func (s scanner) closing() *Violation {
	for _, name := range slices.Sorted(maps.Keys(s.Sets)) {
		if set := s.Sets[name]; !set.Gone && set.Gap(s.unreported) > 0 {
			return breach(StatusMatchesPods, "in the end %d of the %d nodes that want a pod of %s have a Ready one, but its status has %v",
				set.Up, set.Wanted, name, daemon.CountsOf(&set.Status))
		}
	}
	return nil
}
