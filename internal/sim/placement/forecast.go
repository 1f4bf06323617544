package placement

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset"
)

// Workload is DaemonSets of one namespace, read once for any number of forecasts.
type Workload struct {
	sets      []*appsv1.DaemonSet
	templates map[string]*Pod
}

// NewWorkload reads DaemonSets whose names differ.
func NewWorkload(sets []*appsv1.DaemonSet) *Workload {
	w := &Workload{sets, map[string]*Pod{}}
	for _, ds := range sets {
		w.templates[ds.Name] = FromTemplate(ds, "")
	}
	return w
}

// SpansNodes reports whether the pods of one node can decide whether a pod fits another.
func (w *Workload) SpansNodes() bool {
	return slices.ContainsFunc(w.sets, func(ds *appsv1.DaemonSet) bool { return w.templates[ds.Name].spansNodes() })
}

// DomainKeys returns, in order, the node labels other than the host name by which required rules count pods.
func (w *Workload) DomainKeys() []string {
	keys := map[string]bool{}
	for _, p := range w.templates {
		for _, t := range slices.Concat(p.affinity, p.antiAffinity) {
			keys[t.topologyKey] = true
		}
		for _, rule := range p.spread {
			if rule.allNodes {
				keys[rule.topologyKey] = true
			}
		}
	}
	delete(keys, corev1.LabelHostname)
	return slices.Sorted(maps.Keys(keys))
}

// Forecast says which daemon pods will stay Pending. Where pods compete for a node, the higher priority wins, and
// then the DaemonSet that is given first.
type Forecast struct {
	// Pending has the reasons by node, and then by DaemonSet.
	Pending map[string]map[string]Reason

	workload *Workload
	// losers names the DaemonSets that lose a node to another's pod, in the order in which they are placed.
	losers []string
	// cluster has the pods that run.
	cluster *Cluster
}

// candidate is a pod, and the node that it is pinned to.
type candidate struct {
	pod  *Pod
	node string
}

// Predict places the DaemonSets on empty nodes.
func (w *Workload) Predict(nodes []*corev1.Node) *Forecast {
	f := &Forecast{Pending: map[string]map[string]Reason{}, workload: w, cluster: NewCluster()}
	for _, node := range nodes {
		f.cluster.SetNode(node.Name, node)
	}
	var queue []candidate
	for _, ds := range w.sets {
		for _, node := range nodes {
			if fit, _ := daemonset.FitOf(&ds.Spec.Template.Spec, node); fit == daemonset.Eligible {
				pod := *w.templates[ds.Name]
				pod.UID = types.UID(ds.Name + "/" + node.Name)
				queue = append(queue, candidate{&pod, node.Name})
			}
		}
	}
	slices.SortStableFunc(queue, func(a, b candidate) int { return cmp.Compare(b.pod.Priority, a.pod.Priority) })
	reasons := f.place(queue)
	for _, c := range queue {
		if reason := reasons[c.pod.UID]; reason != "" {
			f.note(c, reason)
		}
	}
	return f
}

// place schedules pods in order, tries each again that may fit after a later one, and returns why the rest don't.
func (f *Forecast) place(queue []candidate) map[types.UID]Reason {
	refused, reasons := map[string]candidate{}, map[types.UID]Reason{}
	for _, first := range queue {
		for due := []candidate{first}; len(due) > 0; due = due[1:] {
			next, key := due[0], string(due[0].pod.UID)
			if f.cluster.Has(next.pod.UID) {
				continue
			}
			verdict := f.cluster.Try(next.pod, next.node, key)
			if verdict.Reason != "" {
				refused[key] = next
			}
			if verdict.Stuck() {
				reasons[next.pod.UID] = verdict.Reason
				continue
			}
			delete(reasons, next.pod.UID)
			for _, victim := range verdict.Victims {
				f.cluster.RemovePod(victim.UID, next.node)
				due = append(due, candidate{victim, next.node})
			}
			f.cluster.SetPod(next.pod, next.node)
			for _, woken := range f.cluster.Woken() {
				due = append(due, refused[woken])
			}
		}
	}
	return reasons
}

func (f *Forecast) note(c candidate, reason Reason) {
	if f.Pending[c.node] == nil {
		f.Pending[c.node] = map[string]Reason{}
	}
	f.Pending[c.node][c.pod.Name] = reason
	fitsAlone := len(shortages(c.pod, f.cluster.hosts[c.node].node, nil)) == 0
	if fitsAlone && reason != PodAffinity && reason != SpreadLabelMissing && !slices.Contains(f.losers, c.pod.Name) {
		f.losers = append(f.losers, c.pod.Name)
	}
}

// Surge says why a second pod of a DaemonSet wouldn't fit beside the pods that run on a node, or is "".
func (f *Forecast) Surge(set, node string) Reason {
	return f.cluster.filter(f.workload.templates[set], f.cluster.host(node)).reason
}

// Holds reports whether a node has enough left for these requests, beside the pods that run on it.
func (f *Forecast) Holds(node string, requests corev1.ResourceList) bool {
	h, extra := f.cluster.host(node), &Pod{}
	for name, quantity := range requests {
		extra.requests = append(extra.requests, amount{name, inUnits(name, quantity)})
	}
	return len(shortages(extra, h.node, h.pods)) == 0
}

// Waves is an order of creation that makes the forecast come true, whichever scheduler places the pods and however
// fast. The first wave has all DaemonSets that compete with none, or win. Each of the others has a wave of its own.
func (f *Forecast) Waves() [][]*appsv1.DaemonSet {
	return grouped(f.workload.sets, func(ds *appsv1.DaemonSet) int { return slices.Index(f.losers, ds.Name) })
}

// UpdateWaves is an order in which to update some of the DaemonSets, so that none loses pods to a preemption during
// its own rollout: its controller could not keep to its budget then. That is one wave unless pods compete for a
// node, and else one for each priority, the highest first.
func (f *Forecast) UpdateWaves(sets []*appsv1.DaemonSet) [][]*appsv1.DaemonSet {
	competing := len(f.losers) > 0 || f.surgesCompete(sets)
	return grouped(sets, func(ds *appsv1.DaemonSet) int {
		if !competing {
			return 0
		}
		return -int(f.workload.templates[ds.Name].Priority)
	})
}

// surgesCompete reports whether a pod would be preempted on some node, if all DaemonSets that surge did so there at once.
func (f *Forecast) surgesCompete(sets []*appsv1.DaemonSet) bool {
	surging := map[string]bool{}
	for _, ds := range sets {
		surging[ds.Name] = daemonset.Surges(ds)
	}
	for _, h := range f.cluster.hosts {
		seconds := slices.DeleteFunc(slices.Clone(h.pods), func(p *Pod) bool { return !surging[p.Name] })
		for i, p := range seconds {
			others := slices.Concat(h.pods, seconds[:i], seconds[i+1:])
			outranked := func(other *Pod) bool { return other.Priority < p.Priority }
			if neighbourReason(p, h.node, others) != "" && neighbourReason(p, h.node, slices.DeleteFunc(others, outranked)) == "" {
				return true
			}
		}
	}
	return false
}

// grouped puts DaemonSets of one rank together, the lowest rank first.
func grouped(sets []*appsv1.DaemonSet, rank func(*appsv1.DaemonSet) int) (groups [][]*appsv1.DaemonSet) {
	byRank := map[int][]*appsv1.DaemonSet{}
	for _, ds := range sets {
		byRank[rank(ds)] = append(byRank[rank(ds)], ds)
	}
	for _, r := range slices.Sorted(maps.Keys(byRank)) {
		groups = append(groups, byRank[r])
	}
	return groups
}
