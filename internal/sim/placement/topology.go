package placement

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// term picks pods, and the node label by whose values they are counted. Terms with the same id mean the same.
type term struct {
	id, topologyKey string
	matches         func(*Pod) bool
}

// selectorOf narrows a selector to the pods that have the same values as own for one list of keys, and other values
// for another.
func selectorOf(given *metav1.LabelSelector, own map[string]string, same, different []string) (_ labels.Selector, id string) {
	selector, err := metav1.LabelSelectorAsSelector(given)
	if given == nil || err != nil {
		return labels.Nothing(), "no pod"
	}
	for operator, keys := range map[selection.Operator][]string{selection.In: same, selection.NotIn: different} {
		for _, key := range keys {
			value, has := own[key]
			requirement, err := labels.NewRequirement(key, operator, []string{value})
			if has && err == nil {
				selector = selector.Add(*requirement)
			}
		}
	}
	return selector, selector.String()
}

// termOf knows of a namespace no label but its name.
func termOf(pod *corev1.Pod, given corev1.PodAffinityTerm) term {
	pods, podsID := selectorOf(given.LabelSelector, pod.Labels, given.MatchLabelKeys, given.MismatchLabelKeys)
	selected, selectedID := selectorOf(given.NamespaceSelector, nil, nil, nil)
	named := given.Namespaces
	if len(named) == 0 && given.NamespaceSelector == nil {
		named = []string{pod.Namespace}
	}
	return term{fmt.Sprintf("%q %q %q", podsID, named, selectedID), given.TopologyKey, func(p *Pod) bool {
		return pods.Matches(labels.Set(p.labels)) && (slices.Contains(named, p.Namespace) || selected.Matches(labels.Set{corev1.LabelMetadataName: p.Namespace}))
	}}
}

// termsOf returns the required terms. For the scheduler, a pod counts towards an affinity term only if it matches them all.
func termsOf(pod *corev1.Pod) (affinity, antiAffinity []term) {
	given := pod.Spec.Affinity
	if given != nil && given.PodAntiAffinity != nil {
		for _, t := range given.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			antiAffinity = append(antiAffinity, termOf(pod, t))
		}
	}
	if given == nil || given.PodAffinity == nil {
		return nil, antiAffinity
	}
	var each []term
	id := ""
	for _, t := range given.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
		each = append(each, termOf(pod, t))
		id += each[len(each)-1].id
	}
	matchesAll := func(p *Pod) bool { return !slices.ContainsFunc(each, func(t term) bool { return !t.matches(p) }) }
	for _, t := range each {
		affinity = append(affinity, term{id, t.topologyKey, matchesAll})
	}
	return affinity, antiAffinity
}

// spreadRule is a topology spread constraint that keeps a pod Pending.
type spreadRule struct {
	term
	maxSkew, minDomains int
	// allNodes is true if the rule ignores the pod's node affinity. Otherwise only the node that the pod is pinned to counts.
	allNodes bool
	// includes reports whether a node and its pods count.
	includes func(*corev1.Node) bool
}

func spreadRulesOf(pod *corev1.Pod) (rules []spreadRule) {
	required := slices.DeleteFunc(slices.Clone(pod.Spec.TopologySpreadConstraints), func(c corev1.TopologySpreadConstraint) bool {
		return c.WhenUnsatisfiable != corev1.DoNotSchedule
	})
	var keys []string
	for _, c := range required {
		keys = append(keys, c.TopologyKey)
	}
	namespace, tolerations := pod.Namespace, pod.Spec.Tolerations
	for _, c := range required {
		selector, id := selectorOf(c.LabelSelector, pod.Labels, c.MatchLabelKeys, nil)
		honoursTaints := c.NodeTaintsPolicy != nil && *c.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor
		rule := spreadRule{maxSkew: int(c.MaxSkew), minDomains: 1, allNodes: c.NodeAffinityPolicy != nil && *c.NodeAffinityPolicy == corev1.NodeInclusionPolicyIgnore}
		rule.term = term{fmt.Sprintf("spread %q %q %q", id, namespace, keys), c.TopologyKey, func(p *Pod) bool {
			return !p.Terminating && p.Namespace == namespace && !selector.Empty() && selector.Matches(labels.Set(p.labels))
		}}
		if honoursTaints {
			for _, t := range tolerations {
				rule.id += fmt.Sprintf(" %q", []string{t.Key, string(t.Operator), t.Value, string(t.Effect)})
			}
			rule.id += " honouring taints"
		}
		if c.MinDomains != nil {
			rule.minDomains = int(*c.MinDomains)
		}
		rule.includes = func(node *corev1.Node) bool {
			lacks := func(key string) bool { return !labels.Set(node.Labels).Has(key) }
			return !slices.ContainsFunc(keys, lacks) && (!honoursTaints || untolerated(node.Spec.Taints, tolerations) == nil)
		}
		rules = append(rules, rule)
	}
	return rules
}

// tally counts the pods that a term matches in each domain of its topology key, as pods and nodes come and go.
type tally struct {
	term
	// includes is nil if every node that has the key counts.
	includes func(*corev1.Node) bool
	// nodes and pods are by domain, and total is the sum of pods.
	nodes, pods map[string]int
	total       int
	// levels says how many domains have each number of pods.
	levels map[int]int
	// waiting has, by domain, the keys of the pods that this tally keeps Pending.
	waiting map[string]keys
}

func (t *tally) domainOf(node *corev1.Node) (string, bool) {
	domain, has := node.Labels[t.topologyKey]
	return domain, has && (t.includes == nil || t.includes(node))
}

// add changes a domain's numbers of nodes and of pods.
func (t *tally) add(domain string, nodes, pods int) {
	if t.nodes[domain] > 0 {
		bump(t.levels, t.pods[domain], -1)
	}
	bump(t.nodes, domain, nodes)
	bump(t.pods, domain, pods)
	t.total += pods
	if t.nodes[domain] > 0 {
		bump(t.levels, t.pods[domain], 1)
	}
}

// least is the number of pods in the emptiest domain.
func (t *tally) least() int {
	least := t.total
	for level := range t.levels {
		least = min(least, level)
	}
	return least
}

func bump[K comparable](counts map[K]int, key K, by int) {
	counts[key] += by
	if counts[key] == 0 {
		delete(counts, key)
	}
}

// obstacle is a reason, and the domain of a tally in which a change can remove it. Without a tally, only a change
// on the pod's own node can.
type obstacle struct {
	reason Reason
	tally  *tally
	domain string
}

func (c *Cluster) spreadObstacle(p *Pod, h *host) obstacle {
	for _, rule := range p.spread {
		domain, has := h.node.Labels[rule.topologyKey]
		if !has {
			return obstacle{reason: SpreadLabelMissing}
		}
		var t *tally
		here := h.count(rule.matches)
		least, domains := here, 1
		if rule.allNodes {
			t = c.tallyOf(rule.term, rule.includes)
			here, least, domains = t.pods[domain], t.least(), len(t.nodes)
		}
		if domains < rule.minDomains {
			least = 0
		}
		if rule.matches(p) {
			here++
		}
		if here-least > rule.maxSkew {
			return obstacle{Spread, t, domain}
		}
	}
	return obstacle{}
}

func (c *Cluster) affinityObstacle(p *Pod, h *host) obstacle {
	var unmet obstacle
	matched := 0
	for _, wanted := range p.affinity {
		t := c.tallyOf(wanted, nil)
		domain, has := t.domainOf(h.node)
		if !has {
			return obstacle{reason: PodAffinity}
		}
		matched += t.total
		if t.pods[domain] == 0 {
			unmet = obstacle{PodAffinity, t, domain}
		}
	}
	// The first of the pods that want to be with each other may go anywhere.
	if unmet.reason != "" && (matched > 0 || !unmet.tally.matches(p)) {
		return unmet
	}
	for _, unwanted := range p.antiAffinity {
		t := c.tallyOf(unwanted, nil)
		if domain, has := t.domainOf(h.node); has && t.pods[domain] > 0 {
			return obstacle{PodAntiAffinity, t, domain}
		}
	}
	for _, r := range c.repellers {
		if domain, has := r.holders.domainOf(h.node); has && r.holders.pods[domain] > 0 && r.repels(p) {
			return obstacle{ExistingAntiAffinity, r.holders, domain}
		}
	}
	return obstacle{}
}

// repeller is an anti-affinity term of pods that are bound, and where those pods are.
type repeller struct {
	repels  func(*Pod) bool
	holders *tally
}

func (c *Cluster) noteAntiAffinity(p *Pod) {
	for _, own := range p.antiAffinity {
		id := tallyID{"holding " + own.id, own.topologyKey}
		if c.tallies[id] != nil {
			continue
		}
		holds := func(other *Pod) bool {
			return slices.ContainsFunc(other.antiAffinity, func(t term) bool { return t.id == own.id && t.topologyKey == own.topologyKey })
		}
		c.repellers = append(c.repellers, repeller{own.matches, c.tallyOf(term{id.term, own.topologyKey, holds}, nil)})
	}
}
