package placement

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/sys/lists"
)

// Cluster is a scheduler's view of the nodes and the pods bound to them. The cost of scheduling, adding or removing a pod doesn't
// depend on the number of nodes. A Cluster is not safe for concurrent use.
type Cluster struct {
	nodeInfos           map[string]*nodeInfo
	bound               sets.Set[types.UID]
	counters            map[counterID]*counter
	boundAntiAffinities []boundAntiAffinity
	// retries holds the keys of the pods that didn't fit and may fit now.
	retries sets.Set[string]
	// dryRun is true while pods are removed only to find the victims of a preemption. No retry is due then.
	dryRun bool
}

type counterID struct{ term, topologyKey string }

// nodeInfo holds what is known under one node name. Pods can be known before their node is, and after it is gone.
type nodeInfo struct {
	node *corev1.Node
	// pods are sorted oldest first. The nominated pods have preempted others on this node, and wait for them to go.
	pods, nominated []*Pod
	// waiting holds the keys of the pods that don't fit this node.
	waiting sets.Set[string]
}

func (n *nodeInfo) count(matches func(*Pod) bool) (count int) {
	for _, p := range n.pods {
		if matches(p) {
			count++
		}
	}
	return count
}

// NewCluster returns a Cluster with no nodes.
func NewCluster() *Cluster {
	return &Cluster{nodeInfos: map[string]*nodeInfo{}, bound: sets.New[types.UID](), counters: map[counterID]*counter{}, retries: sets.New[string]()}
}

func (c *Cluster) nodeInfo(name string) *nodeInfo {
	if c.nodeInfos[name] == nil {
		c.nodeInfos[name] = &nodeInfo{}
	}
	return c.nodeInfos[name]
}

// SetNode adds or replaces the node of that name, or removes it if node is nil.
func (c *Cluster) SetNode(name string, node *corev1.Node) {
	n := c.nodeInfo(name)
	before := n.node
	n.node = node
	for _, t := range c.counters {
		pods := n.count(t.matches)
		c.updateCounter(t, node, 1, pods)
		c.updateCounter(t, before, -1, -pods)
	}
	c.retry(n.waiting)
}

// SetPod adds or replaces a pod that is bound to a node, and hasn't finished.
func (c *Cluster) SetPod(p *Pod, node string) {
	if p.selection != nil { // A bound pod no longer needs it, and it would keep the whole object in memory.
		bound := *p
		bound.selection = nil
		p = &bound
	}
	n := c.nodeInfo(node)
	c.trackAntiAffinity(p)
	n.nominated = slices.DeleteFunc(n.nominated, p.sameAs)
	c.bound.Insert(p.UID)
	c.countPod(n, p, 1)
	if at := slices.IndexFunc(n.pods, p.sameAs); at >= 0 {
		c.countPod(n, n.pods[at], -1)
		n.pods[at] = p
	} else {
		n.pods = append(n.pods, p)
	}
	c.retry(n.waiting)
}

// IsBound reports whether a pod is bound to a node.
func (c *Cluster) IsBound(uid types.UID) bool { return c.bound.Has(uid) }

// Observe processes a watch event of a pod. node is the node that the pod is bound or pinned to.
func (c *Cluster) Observe(pod *corev1.Pod, node string, gone bool) {
	if gone || daemonset.Finished(pod) {
		c.RemovePod(pod.UID, node)
		return
	}
	unchanged := func(p *Pod) bool {
		return p.UID == pod.UID && p.terminating == (pod.DeletionTimestamp != nil) && maps.Equal(p.labels, pod.Labels)
	}
	if pod.Spec.NodeName != "" && !slices.ContainsFunc(c.nodeInfo(node).pods, unchanged) {
		c.SetPod(NewPod(pod), node)
	}
}

// RemovePod frees the resources that a pod uses on a node, or that its nomination reserves.
func (c *Cluster) RemovePod(uid types.UID, node string) {
	n := c.nodeInfo(node)
	removed := &Pod{UID: uid}
	n.nominated = slices.DeleteFunc(n.nominated, removed.sameAs)
	if at := slices.IndexFunc(n.pods, removed.sameAs); at >= 0 {
		c.countPod(n, n.pods[at], -1)
		n.pods = slices.Delete(n.pods, at, at+1)
		delete(c.bound, uid)
	}
	c.retry(n.waiting)
}

// Nominate reserves for a pod the resources that its preemption frees. Only a pod of higher priority can take them.
func (c *Cluster) Nominate(p *Pod, node string) {
	n := c.nodeInfo(node)
	n.nominated = append(slices.DeleteFunc(n.nominated, p.sameAs), p)
}

// HasTerminatingPod reports whether a pod on the node is being deleted.
func (c *Cluster) HasTerminatingPod(node string) bool {
	return slices.ContainsFunc(c.nodeInfo(node).pods, func(p *Pod) bool { return p.terminating })
}

func (c *Cluster) counterFor(of term) *counter {
	id := counterID{of.id, of.topologyKey}
	if c.counters[id] == nil {
		t := &counter{term: of, nodes: map[string]int{}, pods: map[string]int{}, levels: map[int]int{}, waiting: map[string]sets.Set[string]{}}
		for _, n := range c.nodeInfos {
			c.updateCounter(t, n.node, 1, n.count(t.matches))
		}
		c.counters[id] = t
	}
	return c.counters[id]
}

func (c *Cluster) countPod(n *nodeInfo, p *Pod, sign int) {
	for _, t := range c.counters {
		if t.matches(p) {
			c.updateCounter(t, n.node, 0, sign)
		}
	}
}

// updateCounter adds to the counts of a node's domain, and marks for a retry the pods that this may unblock. node may be nil.
func (c *Cluster) updateCounter(t *counter, node *corev1.Node, nodes, pods int) {
	domain, counts := t.domainOf(node)
	if !counts {
		return
	}
	before, minimum, domains := t.pods[domain], t.minimum(), len(t.nodes)
	t.add(domain, nodes, pods)
	spreads := t.includes != nil
	switch {
	case spreads && (t.minimum() != minimum || len(t.nodes) != domains), pods < 0 && t.total == 0:
		for _, waiting := range t.waiting {
			c.retry(waiting)
		}
	case spreads && pods < 0, (before == 0) != (t.pods[domain] == 0):
		c.retry(t.waiting[domain])
	}
}

func (c *Cluster) retry(waiting sets.Set[string]) {
	if !c.dryRun {
		maps.Copy(c.retries, waiting)
		clear(waiting)
	}
}

// TakeRetries returns the keys of the pods that didn't fit and may fit now, and forgets them.
func (c *Cluster) TakeRetries() []string {
	if len(c.retries) == 0 {
		return nil
	}
	retries := sets.List(c.retries)
	c.retries = sets.Set[string]{}
	return retries
}

// Decision is what a scheduler does with a pod.
type Decision struct {
	// Reason says why the pod doesn't fit now. It is "" if the pod fits.
	Reason Reason
	// Victims are the pods of lower priority that the scheduler preempts. The pod fits once they are gone.
	Victims []*Pod
}

// Unschedulable reports whether the pod stays Pending until something else changes.
func (d Decision) Unschedulable() bool { return d.Reason != "" && len(d.Victims) == 0 }

// Schedule decides whether a pod fits the node that it is pinned to. It doesn't bind the pod. If the pod doesn't fit, TakeRetries
// returns key once that may have changed.
func (c *Cluster) Schedule(p *Pod, node, key string) Decision {
	n := c.nodeInfo(node)
	found := c.filter(p, n)
	if found.reason == "" {
		return Decision{}
	}
	n.waiting = addKey(n.waiting, key)
	found.retryWhenResolved(key)
	victims, remaining := c.preempt(p, n)
	remaining.retryWhenResolved(key)
	return Decision{found.reason, victims}
}

func (r rejection) retryWhenResolved(key string) {
	if r.counter != nil {
		r.counter.waiting[r.domain] = addKey(r.counter.waiting[r.domain], key)
	}
}

func addKey(keys sets.Set[string], key string) sets.Set[string] {
	if keys == nil {
		return sets.New(key)
	}
	return keys.Insert(key)
}

// filter applies kube-scheduler's filters in the same order, and returns the first rejection.
func (c *Cluster) filter(p *Pod, n *nodeInfo) rejection {
	if n.node == nil {
		return rejection{reason: NodeMissing}
	}
	neighbours := slices.Clip(n.pods)
	for _, other := range n.nominated {
		if other.Priority >= p.Priority && !other.sameAs(p) {
			neighbours = append(neighbours, other)
		}
	}
	if reason := cmp.Or(filterNode(p, n.node), filterNeighbours(p, n.node, neighbours)); reason != "" {
		return rejection{reason: reason}
	}
	if found := c.filterSpread(p, n); found.reason != "" {
		return found
	}
	return c.filterAffinity(p, n)
}

// preempt selects victims as kube-scheduler does: it removes all pods of lower priority, and restores as many as it can, highest
// priority first. If the pod doesn't fit even without them, there are no victims, and remaining says why.
func (c *Cluster) preempt(p *Pod, n *nodeInfo) (victims []*Pod, remaining rejection) {
	if !p.preempts || !slices.ContainsFunc(n.pods, p.outranks) {
		return nil, rejection{}
	}
	all := n.pods
	remove := func(other *Pod) {
		n.pods = slices.DeleteFunc(n.pods, other.sameAs)
		c.countPod(n, other, -1)
	}
	restore := func(other *Pod) {
		n.pods = append(n.pods, other)
		c.countPod(n, other, 1)
	}
	c.dryRun = true
	n.pods = slices.Clone(all)
	defer func() {
		c.dryRun = false
		n.pods = all
	}()

	candidates := lists.Filter(all, p.outranks)
	slices.SortStableFunc(candidates, func(a, b *Pod) int { return cmp.Compare(b.Priority, a.Priority) })
	for _, other := range candidates {
		remove(other)
	}
	remaining = c.filter(p, n)
	for _, other := range candidates {
		restore(other)
		if remaining.reason == "" && c.filter(p, n).reason != "" {
			remove(other)
			victims = append(victims, other)
		}
	}
	for _, other := range victims {
		restore(other)
	}
	return victims, remaining
}
