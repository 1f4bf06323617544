package placement

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/sys/lists"
)

// Workload holds the parsed pod templates of DaemonSets in one namespace, for any number of forecasts.
type Workload struct {
	daemonSets []*appsv1.DaemonSet
	templates  map[string]*Pod
}

// NewWorkload parses DaemonSets, whose names must be unique.
func NewWorkload(daemonSets []*appsv1.DaemonSet) *Workload {
	w := &Workload{daemonSets, map[string]*Pod{}}
	for _, ds := range daemonSets {
		w.templates[ds.Name] = FromTemplate(ds, "")
	}
	return w
}

// SpansNodes reports whether the pods on one node can decide whether a pod fits another node.
func (w *Workload) SpansNodes() bool {
	return len(w.DomainKeys()) > 0 || slices.ContainsFunc(w.daemonSets, func(ds *appsv1.DaemonSet) bool {
		p := w.templates[ds.Name]
		return len(p.affinity) > 0 && p.affinity[0].matches(p) || slices.ContainsFunc(p.spread, func(r spreadRule) bool { return r.allNodes })
	})
}

// DomainKeys returns the sorted topology keys, other than the host name, by which required rules count pods.
func (w *Workload) DomainKeys() []string {
	keys := sets.New[string]()
	for _, p := range w.templates {
		for _, t := range slices.Concat(p.affinity, p.antiAffinity) {
			keys.Insert(t.topologyKey)
		}
		for _, rule := range p.spread {
			if rule.allNodes {
				keys.Insert(rule.topologyKey)
			}
		}
	}
	return sets.List(keys.Delete(corev1.LabelHostname))
}

// Forecast says which daemon pods will stay Pending. Where pods compete for a node, the higher priority wins, and
// then the DaemonSet that is given first.
type Forecast struct {
	// Pending holds the reason for each pod that stays Pending, by node name and then by DaemonSet name.
	Pending map[string]map[string]Reason

	workload *Workload
	// losers names the DaemonSets that lose a node to another's pod, in the order in which they are placed.
	losers []string
	// cluster holds the pods that run.
	cluster *Cluster
}

// candidate is a pod, and the node that it is pinned to.
type candidate struct {
	pod  *Pod
	node string
}

// Predict simulates scheduling the DaemonSets on the given nodes, which start with only the occupants.
func (w *Workload) Predict(nodes []*corev1.Node, occupants ...*corev1.Pod) *Forecast {
	f := &Forecast{Pending: map[string]map[string]Reason{}, workload: w, cluster: NewCluster()}
	for _, node := range nodes {
		f.cluster.SetNode(node.Name, node)
	}
	for _, occupant := range occupants {
		pod := NewPod(occupant)
		pod.Namespace = "" // As for the templates.
		f.cluster.SetPod(pod, occupant.Spec.NodeName)
	}
	var queue []candidate
	for _, ds := range w.daemonSets {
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
			f.markPending(c, reason)
		}
	}
	return f
}

// place schedules pods in order, retries those that a later pod may have unblocked, and returns why the rest don't fit.
func (f *Forecast) place(queue []candidate) map[types.UID]Reason {
	rejected, reasons := map[string]candidate{}, map[types.UID]Reason{}
	for _, first := range queue {
		for due := []candidate{first}; len(due) > 0; due = due[1:] {
			next, key := due[0], string(due[0].pod.UID)
			if f.cluster.IsBound(next.pod.UID) {
				continue
			}
			decision := f.cluster.Schedule(next.pod, next.node, key)
			if decision.Reason != "" {
				rejected[key] = next
			}
			if decision.Unschedulable() {
				reasons[next.pod.UID] = decision.Reason
				continue
			}
			delete(reasons, next.pod.UID)
			for _, victim := range decision.Victims {
				f.cluster.RemovePod(victim.UID, next.node)
				due = append(due, candidate{victim, next.node})
			}
			f.cluster.SetPod(next.pod, next.node)
			for _, key := range f.cluster.TakeRetries() {
				due = append(due, rejected[key])
			}
		}
	}
	return reasons
}

func (f *Forecast) markPending(c candidate, reason Reason) {
	if f.Pending[c.node] == nil {
		f.Pending[c.node] = map[string]Reason{}
	}
	f.Pending[c.node][c.pod.Name] = reason
	fitsAlone := len(insufficientResources(c.pod.requests, f.cluster.nodeInfos[c.node].node, nil)) == 0
	if fitsAlone && reason != reasonPodAffinity && reason != reasonSpreadLabel {
		f.losers = lists.AppendUnique(f.losers, c.pod.Name)
	}
}

// SurgeReason says why a second pod of a DaemonSet wouldn't fit beside the pods that run on a node. It is "" if the pod would fit.
func (f *Forecast) SurgeReason(daemonSet, node string) Reason {
	return f.cluster.filter(f.workload.templates[daemonSet], f.cluster.nodeInfo(node)).reason
}

// Fits reports whether the requests fit on a node beside the pods that run there.
func (f *Forecast) Fits(node string, requests corev1.ResourceList) bool {
	n := f.cluster.nodeInfo(node)
	return len(insufficientResources(amountsOf(requests), n.node, n.pods)) == 0
}

// Waves returns an order of creation that makes the forecast come true, whichever scheduler places the pods and however fast. The
// first wave has the DaemonSets that lose no node to another. Every other DaemonSet has a wave of its own.
func (f *Forecast) Waves() [][]*appsv1.DaemonSet {
	return groupByRank(f.workload.daemonSets, func(ds *appsv1.DaemonSet) int { return slices.Index(f.losers, ds.Name) })
}

// UpdateWaves returns an order in which to update the given DaemonSets so that none has pods preempted during its own rollout,
// which would make its controller exceed the budget. If pods compete for a node, there is a wave for each priority, highest first.
// Otherwise there is a single wave.
func (f *Forecast) UpdateWaves(daemonSets []*appsv1.DaemonSet) [][]*appsv1.DaemonSet {
	if len(f.losers) == 0 && !f.surgesCompete(daemonSets) {
		return [][]*appsv1.DaemonSet{daemonSets}
	}
	return groupByRank(daemonSets, func(ds *appsv1.DaemonSet) int { return -int(f.workload.templates[ds.Name].Priority) })
}

// surgesCompete reports whether a pod would be preempted on some node, if all DaemonSets that surge did so there at once.
func (f *Forecast) surgesCompete(daemonSets []*appsv1.DaemonSet) bool {
	surging := map[string]bool{}
	for _, ds := range daemonSets {
		surging[ds.Name] = daemonset.Surges(ds)
	}
	for _, n := range f.cluster.nodeInfos {
		surgePods := lists.Filter(n.pods, func(p *Pod) bool { return surging[p.Name] })
		for i, p := range surgePods {
			others := slices.Concat(n.pods, surgePods[:i], surgePods[i+1:])
			if filterNeighbours(p, n.node, others) != "" && filterNeighbours(p, n.node, slices.DeleteFunc(others, p.outranks)) == "" {
				return true
			}
		}
	}
	return false
}

// groupByRank groups the DaemonSets of equal rank, lowest rank first.
func groupByRank(daemonSets []*appsv1.DaemonSet, rank func(*appsv1.DaemonSet) int) [][]*appsv1.DaemonSet {
	groups := lists.GroupBy(daemonSets, rank)
	slices.SortFunc(groups, func(a, b []*appsv1.DaemonSet) int { return cmp.Compare(rank(a[0]), rank(b[0])) })
	return groups
}
