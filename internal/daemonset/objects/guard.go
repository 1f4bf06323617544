package objects

import (
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/sys/lists"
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

// Isolate makes a fleet node safe to add to an existing cluster, and must be the last option. A taint, which rollcall's pods tolerate,
// keeps other pods off, and labels keep load balancers and the node lifecycle controller from counting the node. Topology labels are
// removed, except those in keep, so that the node is not an empty topology domain for foreign pods.
func Isolate(keep ...string) NodeOption {
	return func(node *corev1.Node) {
		Taint(FleetLabel, corev1.TaintEffectNoSchedule)(node)
		maps.DeleteFunc(node.Labels, func(key, _ string) bool { return isTopology(key) && !slices.Contains(keep, key) })
		maps.Copy(node.Labels, guardLabels)
	}
}

// isTopology covers the host name, zones, regions, and storage drivers' copies of them, such as topology.ebs.csi.aws.com/zone.
func isTopology(key string) bool {
	return key == corev1.LabelHostname || strings.HasPrefix(key, "topology.") || strings.HasPrefix(key, "failure-domain.")
}

// TopologyKeys returns the topology labels without which the DaemonSets' pods would be placed differently.
func TopologyKeys(daemonSets []*appsv1.DaemonSet) []string {
	keys := lists.FlatMap(daemonSets, func(ds *appsv1.DaemonSet) []string { return requiredKeys(&ds.Spec.Template.Spec) })
	return lists.Filter(lists.SortedUnion(keys), isTopology)
}

// requiredKeys returns the node labels that a pod's placement requires. Preferences can't move a pinned pod.
func requiredKeys(spec *corev1.PodSpec) []string {
	keys := slices.Collect(maps.Keys(spec.NodeSelector))
	for _, constraint := range spec.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable == corev1.DoNotSchedule {
			keys = append(keys, constraint.TopologyKey)
		}
	}
	for _, term := range daemonset.RequiredNodeTerms(spec) {
		for _, requirement := range term.MatchExpressions {
			keys = append(keys, requirement.Key)
		}
	}
	for _, term := range daemonset.RequiredPodTerms(spec) {
		keys = append(keys, term.TopologyKey)
	}
	return keys
}
