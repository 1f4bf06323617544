package existing

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/sys/lists"
)

// disturbance is a side effect of simulated nodes that objects.Isolate can't prevent, with the objects that it affects.
type disturbance struct {
	effect  string
	objects []string
	// foreignPods marks the disturbance that --allow-foreign-pods accepts.
	foreignPods bool
}

// maxListed is how many objects a message names for one effect.
const maxListed = 20

func (d disturbance) String() string {
	names := lists.SortedUnion(d.objects)
	if len(names) > maxListed {
		names = append(names[:maxListed], fmt.Sprintf("and %d more", len(names)-maxListed))
	}
	return d.effect + ": " + strings.Join(names, ", ")
}

// disturbances returns the side effects that the given simulated nodes would have on the cluster.
func (inv *inventory) disturbances(nodes []*corev1.Node) []disturbance {
	all := []disturbance{
		{
			effect: "these workloads tolerate the taint of rollcall's simulated nodes, " +
				"so they can get pods there that never start, and be unavailable until the run ends",
			objects:     inv.workloadNames(func(w workload) bool { return canSchedule(w.spec, nodes) }),
			foreignPods: true,
		},
		{
			effect: "the simulated nodes would be an empty domain for these workloads' topology spread constraints, " +
				"which can keep their new pods Pending",
			objects: inv.workloadNames(func(w workload) bool { return inv.addsSpreadDomain(w.spec, nodes) }),
		},
		{
			effect:  "the cluster gives its nodes pod CIDRs, so each simulated node would take one, and real nodes may find none left",
			objects: inv.podCIDRExample(),
		},
		{
			effect:  "an autoscaler would count the simulated nodes as real ones, towards its limits or when it scales by their number",
			objects: append(inv.workloadNames(isAutoscaler), inv.autoscalers...),
		},
		{
			effect:  "the simulated nodes would switch off or skew the topology-aware routing of these Services",
			objects: inv.topologyAwareServices,
		},
	}
	return slices.DeleteFunc(all, func(d disturbance) bool { return len(d.objects) == 0 })
}

func (inv *inventory) workloadNames(matches func(workload) bool) []string {
	return lists.Map(lists.Filter(inv.workloads, matches), workload.String)
}

func fits(spec *corev1.PodSpec, node *corev1.Node) bool {
	fit, _ := daemonset.FitOf(spec, node)
	return fit == daemonset.Eligible
}

// canSchedule reports whether a pod may be scheduled on one of the simulated nodes.
func canSchedule(spec *corev1.PodSpec, nodes []*corev1.Node) bool {
	guarded := objects.Node("", "", "", objects.Isolate())
	if !fits(&corev1.PodSpec{Tolerations: spec.Tolerations}, guarded) { // Most pods fail here, which saves checking each node.
		return false
	}
	spec = ignoringSpecLabels(spec)
	return slices.ContainsFunc(nodes, func(node *corev1.Node) bool { return fits(spec, node) })
}

// isSpecLabel reports whether key is one of the node labels that specs and scenarios add and remove during a run.
func isSpecLabel(key string) bool {
	return strings.HasPrefix(key, "rollcall.test/") && key != objects.FleetLabel && key != objects.PoolLabel
}

// ignoringSpecLabels returns a copy of a pod spec in which every requirement on a spec label is met.
func ignoringSpecLabels(spec *corev1.PodSpec) *corev1.PodSpec {
	spec = spec.DeepCopy()
	maps.DeleteFunc(spec.NodeSelector, func(key, _ string) bool { return isSpecLabel(key) })
	for _, term := range daemonset.RequiredNodeTerms(spec) {
		for i, requirement := range term.MatchExpressions {
			if isSpecLabel(requirement.Key) {
				term.MatchExpressions[i] = corev1.NodeSelectorRequirement{Key: objects.FleetLabel, Operator: corev1.NodeSelectorOpExists}
			}
		}
	}
	return spec
}

// addsSpreadDomain reports whether one of the simulated nodes adds a domain to one of a pod's required spread constraints.
// The scheduler then compares every other domain with an empty one.
func (inv *inventory) addsSpreadDomain(spec *corev1.PodSpec, nodes []*corev1.Node) bool {
	for _, constraint := range spec.TopologySpreadConstraints {
		if spec.NodeName != "" || constraint.WhenUnsatisfiable != corev1.DoNotSchedule {
			continue
		}
		added := spreadDomains(spec, constraint, nodes)
		if len(added) > 0 && !spreadDomains(spec, constraint, inv.nodes).IsSuperset(added) {
			return true
		}
	}
	return false
}

// spreadDomains returns the domains that the nodes form for a constraint. A node counts if it has the keys of all of the
// pod's required constraints and passes the constraint's policies, which by default honour node affinity and ignore taints.
func spreadDomains(spec *corev1.PodSpec, constraint corev1.TopologySpreadConstraint, nodes []*corev1.Node) sets.Set[string] {
	tolerateAll := []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	filter := &corev1.PodSpec{NodeSelector: spec.NodeSelector, Affinity: spec.Affinity, Tolerations: tolerateAll}
	if policy := constraint.NodeAffinityPolicy; policy != nil && *policy == corev1.NodeInclusionPolicyIgnore {
		filter.NodeSelector, filter.Affinity = nil, nil
	}
	if policy := constraint.NodeTaintsPolicy; policy != nil && *policy == corev1.NodeInclusionPolicyHonor {
		filter.Tolerations = spec.Tolerations
	}
	found := sets.New[string]()
	for _, node := range nodes {
		lacksKey := slices.ContainsFunc(spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool {
			return c.WhenUnsatisfiable == corev1.DoNotSchedule && !metav1.HasLabel(node.ObjectMeta, c.TopologyKey)
		})
		if !lacksKey && fits(filter, node) {
			found.Insert(node.Labels[constraint.TopologyKey])
		}
	}
	return found
}

// podCIDRExample names one node that has a pod CIDR, if any does. The API doesn't tell whether a run would exhaust the range.
func (inv *inventory) podCIDRExample() []string {
	for _, node := range inv.nodes {
		if node.Spec.PodCIDR != "" {
			return []string{fmt.Sprintf("Node %s has the podCIDR %s", node.Name, node.Spec.PodCIDR)}
		}
	}
	return nil
}

// autoscalerPrograms lists the programs that scale by the number or the capacity of all nodes.
var autoscalerPrograms = []string{
	"cluster-autoscaler", "karpenter", "addon-resizer",
	"cluster-proportional-autoscaler", "cpvpa", "cluster-proportional-vertical-autoscaler",
}

// isAutoscaler reports whether one of autoscalerPrograms occurs in a workload's name, images or commands.
func isAutoscaler(w workload) bool {
	names := []string{w.name}
	for _, container := range w.spec.Containers {
		names = append(names, path.Base(container.Image), path.Base(path.Dir(container.Image)))
		if len(container.Command) > 0 {
			names = append(names, path.Base(container.Command[0]))
		}
	}
	text := strings.Join(names, " ")
	return slices.ContainsFunc(autoscalerPrograms, func(program string) bool { return strings.Contains(text, program) })
}
