package placement

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollcall/rollcall/internal/sys/lists"
)

// term selects pods, and names the node label by whose values they are counted. Terms with the same id are equivalent.
type term struct {
	id, topologyKey string
	matches         func(*Pod) bool
	// includes reports whether a node and its pods count. Only a topology spread constraint has it.
	includes func(*corev1.Node) bool
}

// selectorOf parses a label selector, and adds matchLabelKeys and mismatchLabelKeys with the values from podLabels.
func selectorOf(given *metav1.LabelSelector, podLabels map[string]string, matchKeys, mismatchKeys []string) (_ labels.Selector, id string) {
	selector, err := metav1.LabelSelectorAsSelector(given)
	if given == nil || err != nil {
		return labels.Nothing(), "no pod"
	}
	for operator, keys := range map[selection.Operator][]string{selection.In: matchKeys, selection.NotIn: mismatchKeys} {
		for _, key := range keys {
			value, has := podLabels[key]
			requirement, err := labels.NewRequirement(key, operator, []string{value})
			if has && err == nil {
				selector = selector.Add(*requirement)
			}
		}
	}
	return selector, selector.String()
}

// termOf parses a pod affinity term. The only namespace label that it knows is the namespace's name.
func termOf(pod *corev1.Pod, given corev1.PodAffinityTerm) term {
	pods, podsID := selectorOf(given.LabelSelector, pod.Labels, given.MatchLabelKeys, given.MismatchLabelKeys)
	selected, selectedID := selectorOf(given.NamespaceSelector, nil, nil, nil)
	named := given.Namespaces
	if len(named) == 0 && given.NamespaceSelector == nil {
		named = []string{pod.Namespace}
	}
	return term{id: fmt.Sprintf("%q %q %q", podsID, named, selectedID), topologyKey: given.TopologyKey, matches: func(p *Pod) bool {
		return pods.Matches(labels.Set(p.labels)) &&
			(slices.Contains(named, p.Namespace) || selected.Matches(labels.Set{corev1.LabelMetadataName: p.Namespace}))
	}}
}

// termsOf returns the required terms. For the scheduler, a pod counts towards an affinity term only if it matches them all.
func termsOf(pod *corev1.Pod) (affinity, antiAffinity []term) {
	given := pod.Spec.Affinity
	parse := func(t corev1.PodAffinityTerm) term { return termOf(pod, t) }
	if given != nil && given.PodAntiAffinity != nil {
		antiAffinity = lists.Map(given.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, parse)
	}
	if given == nil || given.PodAffinity == nil {
		return nil, antiAffinity
	}
	terms := lists.Map(given.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, parse)
	id := strings.Join(lists.Map(terms, func(t term) string { return t.id }), "")
	matchesAll := func(p *Pod) bool { return !slices.ContainsFunc(terms, func(t term) bool { return !t.matches(p) }) }
	return lists.Map(terms, func(t term) term { return term{id: id, topologyKey: t.topologyKey, matches: matchesAll} }), antiAffinity
}

// spreadRule is a topology spread constraint with DoNotSchedule.
type spreadRule struct {
	term
	maxSkew, minDomains int
	// allNodes is true if the rule ignores the pod's node affinity. Otherwise only the node that the pod is pinned to counts.
	allNodes bool
}

func spreadRulesOf(pod *corev1.Pod) (rules []spreadRule) {
	required := lists.Filter(pod.Spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool {
		return c.WhenUnsatisfiable == corev1.DoNotSchedule
	})
	keys := lists.Map(required, func(c corev1.TopologySpreadConstraint) string { return c.TopologyKey })
	namespace, tolerations := pod.Namespace, pod.Spec.Tolerations
	for _, c := range required {
		selector, id := selectorOf(c.LabelSelector, pod.Labels, c.MatchLabelKeys, nil)
		honoursTaints := c.NodeTaintsPolicy != nil && *c.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor
		rule := spreadRule{maxSkew: int(c.MaxSkew), minDomains: int(*cmp.Or(c.MinDomains, new(int32(1))))}
		rule.allNodes = c.NodeAffinityPolicy != nil && *c.NodeAffinityPolicy == corev1.NodeInclusionPolicyIgnore
		rule.term = term{id: fmt.Sprintf("spread %q %q %q", id, namespace, keys), topologyKey: c.TopologyKey, matches: func(p *Pod) bool {
			return !p.terminating && p.Namespace == namespace && !selector.Empty() && selector.Matches(labels.Set(p.labels))
		}}
		if honoursTaints {
			for _, t := range tolerations {
				rule.id += fmt.Sprintf(" %q", []string{t.Key, string(t.Operator), t.Value, string(t.Effect)})
			}
			rule.id += " honouring taints"
		}
		rule.includes = func(node *corev1.Node) bool {
			lacks := func(key string) bool { return !labels.Set(node.Labels).Has(key) }
			return !slices.ContainsFunc(keys, lacks) && (!honoursTaints || untolerated(node.Spec.Taints, tolerations) == nil)
		}
		rules = append(rules, rule)
	}
	return rules
}

// counter counts the pods that a term matches in each domain of its topology key, as pods and nodes come and go.
type counter struct {
	term
	// nodes and pods are by domain, and total is the sum of pods.
	nodes, pods map[string]int
	total       int
	// levels maps a number of pods to the number of domains that have that many.
	levels map[int]int
	// waiting holds, by domain, the keys of the pods that stay Pending because of this counter.
	waiting map[string]sets.Set[string]
}

func (t *counter) domainOf(node *corev1.Node) (string, bool) {
	if node == nil {
		return "", false
	}
	domain, has := node.Labels[t.topologyKey]
	return domain, has && (t.includes == nil || t.includes(node))
}

// add changes a domain's numbers of nodes and of pods.
func (t *counter) add(domain string, nodes, pods int) {
	if t.nodes[domain] > 0 {
		addCount(t.levels, t.pods[domain], -1)
	}
	addCount(t.nodes, domain, nodes)
	addCount(t.pods, domain, pods)
	t.total += pods
	if t.nodes[domain] > 0 {
		addCount(t.levels, t.pods[domain], 1)
	}
}

// minimum returns the number of pods in the emptiest domain.
func (t *counter) minimum() int {
	minimum := t.total
	for level := range t.levels {
		minimum = min(minimum, level)
	}
	return minimum
}

func addCount[K comparable](counts map[K]int, key K, by int) {
	counts[key] += by
	if counts[key] == 0 {
		delete(counts, key)
	}
}

// rejection is the reason why a filter rejects a pod, and the counter and domain in which a change can resolve that. If counter is
// nil, only a change on the pod's own node can.
type rejection struct {
	reason  Reason
	counter *counter
	domain  string
}

func (c *Cluster) filterSpread(p *Pod, n *nodeInfo) rejection {
	for _, rule := range p.spread {
		domain, has := n.node.Labels[rule.topologyKey]
		if !has {
			return rejection{reason: reasonSpreadLabel}
		}
		var t *counter
		here := n.count(rule.matches)
		minimum, domains := here, 1
		if rule.allNodes {
			t = c.counterFor(rule.term)
			here, minimum, domains = t.pods[domain], t.minimum(), len(t.nodes)
		}
		if domains < rule.minDomains {
			minimum = 0
		}
		if rule.matches(p) {
			here++
		}
		if here-minimum > rule.maxSkew {
			return rejection{reasonSpread, t, domain}
		}
	}
	return rejection{}
}

func (c *Cluster) filterAffinity(p *Pod, n *nodeInfo) rejection {
	var unmet rejection
	matched := 0
	for _, wanted := range p.affinity {
		t := c.counterFor(wanted)
		domain, has := t.domainOf(n.node)
		if !has {
			return rejection{reason: reasonPodAffinity}
		}
		matched += t.total
		if t.pods[domain] == 0 {
			unmet = rejection{reasonPodAffinity, t, domain}
		}
	}
	// The first pod that matches its own affinity terms may go anywhere.
	if unmet.reason != "" && (matched > 0 || !unmet.counter.matches(p)) {
		return unmet
	}
	for _, unwanted := range p.antiAffinity {
		t := c.counterFor(unwanted)
		if domain, has := t.domainOf(n.node); has && t.pods[domain] > 0 {
			return rejection{reasonPodAntiAffinity, t, domain}
		}
	}
	for _, r := range c.boundAntiAffinities {
		if domain, has := r.holders.domainOf(n.node); has && r.holders.pods[domain] > 0 && r.matches(p) {
			return rejection{reasonExistingAntiAffinity, r.holders, domain}
		}
	}
	return rejection{}
}

// boundAntiAffinity is an anti-affinity term that bound pods have. holders counts those pods.
type boundAntiAffinity struct {
	matches func(*Pod) bool
	holders *counter
}

func (c *Cluster) trackAntiAffinity(p *Pod) {
	for _, anti := range p.antiAffinity {
		id := counterID{"holding " + anti.id, anti.topologyKey}
		if c.counters[id] != nil {
			continue
		}
		hasTerm := func(other *Pod) bool {
			return slices.ContainsFunc(other.antiAffinity, func(t term) bool { return t.id == anti.id && t.topologyKey == anti.topologyKey })
		}
		holders := c.counterFor(term{id: id.term, topologyKey: anti.topologyKey, matches: hasTerm})
		c.boundAntiAffinities = append(c.boundAntiAffinities, boundAntiAffinity{anti.matches, holders})
	}
}
