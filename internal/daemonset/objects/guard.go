package objects

import (
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
)

// guardLabels tell a cluster's own controllers to leave a node out.
var guardLabels = map[string]string{
	// The AWS Load Balancer Controller stops updating a target group at the first node that has no instance.
	corev1.LabelNodeExcludeBalancers: "true",
	// The node lifecycle controller stops evicting when all nodes are unready, which a Ready fleet node would prevent.
	"node.kubernetes.io/exclude-disruption": "true",
	// Azure's cloud provider looks for a virtual machine behind every other node.
	"kubernetes.azure.com/managed": "false",
}

// Guard fits a fleet node for someone else's cluster, and must be the last option. A taint, which rollcall's own pods
// tolerate, keeps other pods off, and labels keep load balancers and the node lifecycle controller from counting the
// node. Its topology labels are removed, except those in keep, so that it is no empty domain for others' pods.
func Guard(keep ...string) NodeOption {
	return func(node *corev1.Node) {
		Taint(FleetLabel, corev1.TaintEffectNoSchedule)(node)
		maps.DeleteFunc(node.Labels, func(key, _ string) bool { return isTopology(key) && !slices.Contains(keep, key) })
		maps.Copy(node.Labels, guardLabels)
	}
}

// isTopology covers the host name, zones and regions, and the copies of them that storage drivers make, such as
// topology.ebs.csi.aws.com/zone.
func isTopology(key string) bool {
	return key == corev1.LabelHostname || strings.HasPrefix(key, "topology.") || strings.HasPrefix(key, "failure-domain.")
}

// TopologyKeys returns the topology labels without which the DaemonSets' pods would be placed differently.
func TopologyKeys(sets []*appsv1.DaemonSet) []string {
	var keys []string
	for _, ds := range sets {
		keys = append(keys, requiredKeys(&ds.Spec.Template.Spec)...)
	}
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool { return !isTopology(key) })
}

// requiredKeys leaves out preferences, which mean nothing to a pod that is pinned to one node.
func requiredKeys(spec *corev1.PodSpec) []string {
	keys := slices.Collect(maps.Keys(spec.NodeSelector))
	for _, constraint := range spec.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable == corev1.DoNotSchedule {
			keys = append(keys, constraint.TopologyKey)
		}
	}
	if spec.Affinity == nil {
		return keys
	}
	if a := spec.Affinity.NodeAffinity; a != nil && a.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		for _, term := range a.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			for _, requirement := range term.MatchExpressions {
				keys = append(keys, requirement.Key)
			}
		}
	}
	for _, term := range daemonset.RequiredPodTerms(spec) {
		keys = append(keys, term.TopologyKey)
	}
	return keys
}
