package existing

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
)

// disturbance is one effect of fleet nodes that objects.Guard can't prevent, and the objects that show it.
type disturbance struct {
	effect  string
	objects []string
	// foreignPods marks the one that --allow-foreign-pods accepts.
	foreignPods bool
}

// maxNamed is how many objects a message names for one effect.
const maxNamed = 20

func (d disturbance) String() string {
	names := slices.Compact(slices.Sorted(slices.Values(d.objects)))
	if len(names) > maxNamed {
		names = append(names[:maxNamed], fmt.Sprintf("and %d more", len(names)-maxNamed))
	}
	return d.effect + ": " + strings.Join(names, ", ")
}

// disturbances returns what nodes like these would do to the cluster.
func (s *survey) disturbances(nodes []*corev1.Node) []disturbance {
	all := []disturbance{
		{
			effect:      "these workloads tolerate the taint of rollcall's simulated nodes, so they can get pods there that never start, and be unavailable until the run ends",
			objects:     s.workloadsThat(func(w workload) bool { return lands(w.spec, nodes) }),
			foreignPods: true,
		},
		{
			effect:  "the simulated nodes would be an empty domain for these workloads' topology spread constraints, which can keep their new pods Pending",
			objects: s.workloadsThat(func(w workload) bool { return s.skews(w.spec, nodes) }),
		},
		{
			effect:  "the cluster gives its nodes pod CIDRs, so each simulated node would take one, and real nodes may find none left",
			objects: s.podCIDR(),
		},
		{
			effect:  "an autoscaler would take the simulated nodes for real ones, and count them towards its limits or scale by their number",
			objects: append(s.workloadsThat(isAutoscaler), s.autoscalers...),
		},
		{
			effect:  "the simulated nodes would switch off or skew the topology-aware routing of these Services",
			objects: s.hinted,
		},
	}
	return slices.DeleteFunc(all, func(d disturbance) bool { return len(d.objects) == 0 })
}

func (s *survey) workloadsThat(test func(workload) bool) (names []string) {
	for _, w := range s.workloads {
		if test(w) {
			names = append(names, w.String())
		}
	}
	return names
}

func fits(spec *corev1.PodSpec, node *corev1.Node) bool {
	fit, _ := daemonset.FitOf(spec, node)
	return fit == daemonset.Eligible
}

// lands reports whether a pod may be placed on one of the nodes.
func lands(spec *corev1.PodSpec, nodes []*corev1.Node) bool {
	guarded := objects.Node("", "", "", objects.Guard())
	if !fits(&corev1.PodSpec{Tolerations: spec.Tolerations}, guarded) { // Most pods, which saves trying each shape.
		return false
	}
	spec = withoutSpecLabels(spec)
	return slices.ContainsFunc(nodes, func(node *corev1.Node) bool { return fits(spec, node) })
}

// isSpecLabel is true of the labels that specs and scenarios put on nodes and take off again as they go.
func isSpecLabel(key string) bool {
	return strings.HasPrefix(key, "rollcall.test/") && key != objects.FleetLabel && key != objects.PoolLabel
}

// withoutSpecLabels returns a copy that takes any requirement on those labels as met.
func withoutSpecLabels(spec *corev1.PodSpec) *corev1.PodSpec {
	spec = &corev1.PodSpec{NodeName: spec.NodeName, NodeSelector: maps.Clone(spec.NodeSelector), Affinity: spec.Affinity.DeepCopy(), Tolerations: spec.Tolerations}
	maps.DeleteFunc(spec.NodeSelector, func(key, _ string) bool { return isSpecLabel(key) })
	if a := spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		for _, term := range a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			for i, requirement := range term.MatchExpressions {
				if isSpecLabel(requirement.Key) {
					term.MatchExpressions[i] = corev1.NodeSelectorRequirement{Key: objects.FleetLabel, Operator: corev1.NodeSelectorOpExists}
				}
			}
		}
	}
	return spec
}

// skews reports whether one of the nodes adds a domain to one of a pod's required spread constraints. The scheduler
// then compares every other domain with an empty one.
func (s *survey) skews(spec *corev1.PodSpec, nodes []*corev1.Node) bool {
	required := slices.DeleteFunc(slices.Clone(spec.TopologySpreadConstraints), func(c corev1.TopologySpreadConstraint) bool {
		return c.WhenUnsatisfiable != corev1.DoNotSchedule
	})
	if spec.NodeName != "" {
		return false
	}
	for _, constraint := range required {
		added := domains(spec, required, constraint, nodes)
		if len(added) == 0 {
			continue
		}
		own := domains(spec, required, constraint, s.nodes)
		for domain := range added {
			if !own[domain] {
				return true
			}
		}
	}
	return false
}

// domains returns those that the nodes give a constraint. A node counts if it has the keys of all required constraints,
// and passes the constraint's policies, which by default honour the pod's node affinity and ignore taints.
func domains(spec *corev1.PodSpec, required []corev1.TopologySpreadConstraint, constraint corev1.TopologySpreadConstraint, nodes []*corev1.Node) map[string]bool {
	filter := &corev1.PodSpec{NodeSelector: spec.NodeSelector, Affinity: spec.Affinity, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}}
	if policy := constraint.NodeAffinityPolicy; policy != nil && *policy == corev1.NodeInclusionPolicyIgnore {
		filter.NodeSelector, filter.Affinity = nil, nil
	}
	if policy := constraint.NodeTaintsPolicy; policy != nil && *policy == corev1.NodeInclusionPolicyHonor {
		filter.Tolerations = spec.Tolerations
	}
	found := map[string]bool{}
	for _, node := range nodes {
		lacksKey := slices.ContainsFunc(required, func(c corev1.TopologySpreadConstraint) bool {
			_, has := node.Labels[c.TopologyKey]
			return !has
		})
		if !lacksKey && fits(filter, node) {
			found[node.Labels[constraint.TopologyKey]] = true
		}
	}
	return found
}

// podCIDR gives an example. The API doesn't tell how large the range is, and so whether a run would exhaust it.
func (s *survey) podCIDR() []string {
	for _, node := range s.nodes {
		if node.Spec.PodCIDR != "" {
			return []string{fmt.Sprintf("Node %s has the podCIDR %s", node.Name, node.Spec.PodCIDR)}
		}
	}
	return nil
}

// autoscalerPrograms go by the number or the capacity of all nodes.
var autoscalerPrograms = []string{
	"cluster-autoscaler", "karpenter", "cluster-proportional-autoscaler", "cpvpa", "cluster-proportional-vertical-autoscaler", "addon-resizer",
}

// isAutoscaler looks for one of those programs in the workload's name, and in its containers' images and commands.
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
