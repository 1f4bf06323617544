package placement

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset"
)

// Cluster is a scheduler's view: the nodes, and the pods that are bound to them. Trying, adding or removing a pod costs
// the same however many nodes there are. The zero value is not usable, and a Cluster is not safe for concurrent use.
type Cluster struct {
	hosts map[string]*host
	// bound has the node of each pod.
	bound     map[types.UID]*host
	tallies   map[tallyID]*tally
	repellers []repeller
	woken     keys
	// pretending is true while pods are taken away only to see what would fit without them.
	pretending bool
}

type tallyID struct{ term, topologyKey string }

// keys is a set of the names that callers give to pods that wait.
type keys map[string]struct{}

// host is a node's name. Its pods can be known before the node is, and outlast it.
type host struct {
	node *corev1.Node
	// pods are oldest first. nominated pods have preempted others here, and wait for them to go.
	pods, nominated []*Pod
	waiting         keys
}

func (h *host) count(matches func(*Pod) bool) (n int) {
	for _, p := range h.pods {
		if matches(p) {
			n++
		}
	}
	return n
}

// NewCluster returns an empty one.
func NewCluster() *Cluster {
	return &Cluster{hosts: map[string]*host{}, bound: map[types.UID]*host{}, tallies: map[tallyID]*tally{}, woken: keys{}}
}

func (c *Cluster) host(name string) *host {
	if c.hosts[name] == nil {
		c.hosts[name] = &host{}
	}
	return c.hosts[name]
}

// SetNode adds or replaces the node of that name, or removes it if node is nil.
func (c *Cluster) SetNode(name string, node *corev1.Node) {
	h := c.host(name)
	before := h.node
	h.node = node
	for _, t := range c.tallies {
		pods := h.count(t.matches)
		c.recount(t, node, 1, pods)
		c.recount(t, before, -1, -pods)
	}
	c.wake(h.waiting)
}

// SetPod adds or replaces a pod that is bound to a node, and hasn't finished.
func (c *Cluster) SetPod(p *Pod, node string) {
	if p.selection != nil { // It would keep the whole object in memory.
		bound := *p
		bound.selection = nil
		p = &bound
	}
	h := c.host(node)
	c.noteAntiAffinity(p)
	h.nominated = slices.DeleteFunc(h.nominated, p.is)
	c.bound[p.UID] = h
	c.countPod(h, p, 1)
	if at := slices.IndexFunc(h.pods, p.is); at >= 0 {
		c.countPod(h, h.pods[at], -1)
		h.pods[at] = p
	} else {
		h.pods = append(h.pods, p)
	}
	c.wake(h.waiting)
}

func (p *Pod) is(other *Pod) bool { return p.UID == other.UID }

// Has reports whether a pod is bound.
func (c *Cluster) Has(uid types.UID) bool { return c.bound[uid] != nil }

// Observe takes a pod's new state from a watch. node is the node that the pod is bound or pinned to.
func (c *Cluster) Observe(pod *corev1.Pod, node string, gone bool) {
	if gone || daemonset.Finished(pod) {
		c.RemovePod(pod.UID, node)
		return
	}
	unchanged := func(p *Pod) bool {
		return p.UID == pod.UID && p.Terminating == (pod.DeletionTimestamp != nil) && maps.Equal(p.labels, pod.Labels)
	}
	if pod.Spec.NodeName != "" && !slices.ContainsFunc(c.host(node).pods, unchanged) {
		c.SetPod(NewPod(pod), node)
	}
}

// RemovePod frees what a pod has taken of a node, or was nominated for.
func (c *Cluster) RemovePod(uid types.UID, node string) {
	h, is := c.host(node), (&Pod{UID: uid}).is
	h.nominated = slices.DeleteFunc(h.nominated, is)
	if at := slices.IndexFunc(h.pods, is); at >= 0 {
		c.countPod(h, h.pods[at], -1)
		h.pods = slices.Delete(h.pods, at, at+1)
		delete(c.bound, uid)
	}
	c.wake(h.waiting)
}

// Nominate keeps the room that a preemption frees for the pod, against pods whose priority isn't higher.
func (c *Cluster) Nominate(p *Pod, node string) {
	h := c.host(node)
	h.nominated = append(slices.DeleteFunc(h.nominated, p.is), p)
}

// Draining reports whether a node has a pod that is terminating.
func (c *Cluster) Draining(node string) bool {
	return slices.ContainsFunc(c.host(node).pods, func(p *Pod) bool { return p.Terminating })
}

// tallyOf starts counting for a term when it is first asked about.
func (c *Cluster) tallyOf(of term, includes func(*corev1.Node) bool) *tally {
	id := tallyID{of.id, of.topologyKey}
	if c.tallies[id] == nil {
		t := &tally{term: of, includes: includes, nodes: map[string]int{}, pods: map[string]int{}, levels: map[int]int{}, waiting: map[string]keys{}}
		for _, h := range c.hosts {
			c.recount(t, h.node, 1, h.count(t.matches))
		}
		c.tallies[id] = t
	}
	return c.tallies[id]
}

func (c *Cluster) countPod(h *host, p *Pod, sign int) {
	for _, t := range c.tallies {
		if t.matches(p) {
			c.recount(t, h.node, 0, sign)
		}
	}
}

// recount changes a tally for a node, which may be nil, and wakes the pods for which that can make a difference.
func (c *Cluster) recount(t *tally, node *corev1.Node, nodes, pods int) {
	if node == nil {
		return
	}
	domain, counts := t.domainOf(node)
	if !counts {
		return
	}
	before, least, domains := t.pods[domain], t.least(), len(t.nodes)
	t.add(domain, nodes, pods)
	spreads := t.includes != nil
	switch {
	case spreads && (t.least() != least || len(t.nodes) != domains), pods < 0 && t.total == 0:
		for _, waiting := range t.waiting {
			c.wake(waiting)
		}
	case spreads && pods < 0, (before == 0) != (t.pods[domain] == 0):
		c.wake(t.waiting[domain])
	}
}

func (c *Cluster) wake(waiting keys) {
	if !c.pretending {
		maps.Copy(c.woken, waiting)
		clear(waiting)
	}
}

// Woken returns, once, the keys of the pods that didn't fit and are worth trying again.
func (c *Cluster) Woken() []string {
	if len(c.woken) == 0 {
		return nil
	}
	woken := slices.Sorted(maps.Keys(c.woken))
	c.woken = keys{}
	return woken
}

// Verdict is what a scheduler does with a pod.
type Verdict struct {
	// Reason is "" if the pod fits now.
	Reason Reason
	// Victims are the pods of lower priority that the scheduler preempts. The pod fits once they are gone.
	Victims []*Pod
}

// Stuck reports whether the pod stays Pending until something else changes.
func (v Verdict) Stuck() bool { return v.Reason != "" && len(v.Victims) == 0 }

// Try decides on a pod that is pinned to a node. If it doesn't fit, Woken returns the key once that may have changed.
func (c *Cluster) Try(p *Pod, node, key string) Verdict {
	h := c.host(node)
	found := c.filter(p, h)
	if found.reason == "" {
		return Verdict{}
	}
	h.waiting = with(h.waiting, key)
	c.waitFor(found, key)
	victims, remaining := c.preempt(p, h)
	c.waitFor(remaining, key)
	return Verdict{found.reason, victims}
}

func (c *Cluster) waitFor(o obstacle, key string) {
	if o.tally != nil {
		o.tally.waiting[o.domain] = with(o.tally.waiting[o.domain], key)
	}
}

func with(set keys, key string) keys {
	if set == nil {
		set = keys{}
	}
	set[key] = struct{}{}
	return set
}

// filter applies the scheduler's filters in its order, and returns the first that the pod fails.
func (c *Cluster) filter(p *Pod, h *host) obstacle {
	if h.node == nil {
		return obstacle{reason: NodeMissing}
	}
	neighbours := slices.Clip(h.pods)
	for _, other := range h.nominated {
		if other.Priority >= p.Priority && !other.is(p) {
			neighbours = append(neighbours, other)
		}
	}
	if reason := cmp.Or(selectionReason(p, h.node), neighbourReason(p, h.node, neighbours)); reason != "" {
		return obstacle{reason: reason}
	}
	if found := c.spreadObstacle(p, h); found.reason != "" {
		return found
	}
	return c.affinityObstacle(p, h)
}

// preempt takes all pods of lower priority away, and puts back as many as it can, the most important first. If the
// pod wouldn't fit even without them, there are no victims, and remaining says why.
func (c *Cluster) preempt(p *Pod, h *host) (victims []*Pod, remaining obstacle) {
	outranked := func(other *Pod) bool { return other.Priority < p.Priority }
	if !p.preempts || !slices.ContainsFunc(h.pods, outranked) {
		return nil, obstacle{}
	}
	all := h.pods
	takeAway := func(other *Pod) {
		h.pods = slices.DeleteFunc(h.pods, other.is)
		c.countPod(h, other, -1)
	}
	putBack := func(other *Pod) {
		h.pods = append(h.pods, other)
		c.countPod(h, other, 1)
	}
	c.pretending, h.pods = true, slices.Clone(all)
	defer func() { c.pretending, h.pods = false, all }()

	candidates := slices.DeleteFunc(slices.Clone(all), func(other *Pod) bool { return !outranked(other) })
	slices.SortStableFunc(candidates, func(a, b *Pod) int { return cmp.Compare(b.Priority, a.Priority) })
	for _, other := range candidates {
		takeAway(other)
	}
	remaining = c.filter(p, h)
	for _, other := range candidates {
		putBack(other)
		if remaining.reason == "" && c.filter(p, h).reason != "" {
			takeAway(other)
			victims = append(victims, other)
		}
	}
	for _, other := range victims {
		putBack(other)
	}
	return victims, remaining
}
