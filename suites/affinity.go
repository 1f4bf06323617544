package suites

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

func affinity() []spec {
	const in = corev1.NodeSelectorOpIn
	gpu := objects.Label(role, "gpu")
	needsGPU := objects.Requiring(objects.Term(role, in, "gpu"))
	return []spec{{
		ID: "affinity/operators", Level: core, Ground: affinityPage, Kubelets: 3,
		About:   about(eligibleNodesOnly),
		Promise: "In, NotIn, Exists, DoesNotExist, Gt and Lt each select the nodes that they describe.",
		Run: func(t *test) {
			nine, ten, none := t.Node(objects.Label(zone, "9")), t.Node(objects.Label(zone, "10")), t.Node()
			rows := []struct {
				operator corev1.NodeSelectorOperator
				values   []string
				nodes    []string
				ds       *harness.DaemonSet
			}{
				{operator: in, values: []string{"8", "9"}, nodes: []string{nine}},
				{operator: corev1.NodeSelectorOpNotIn, values: []string{"9"}, nodes: []string{ten, none}},
				{operator: corev1.NodeSelectorOpExists, nodes: []string{nine, ten}},
				{operator: corev1.NodeSelectorOpDoesNotExist, nodes: []string{none}},
				{operator: corev1.NodeSelectorOpGt, values: []string{"9"}, nodes: []string{ten}},
				{operator: corev1.NodeSelectorOpLt, values: []string{"10"}, nodes: []string{nine}},
			}
			for i, row := range rows {
				name := strings.ToLower(string(row.operator))
				rows[i].ds = t.DaemonSet(objects.Name(name), objects.App(name), objects.Requiring(objects.Term(zone, row.operator, row.values...)))
			}
			for _, row := range rows {
				row.ds.AwaitReady(row.nodes...)
			}
			t.Settle()
			for _, row := range rows {
				t.ExpectPods(len(row.nodes), "pods ever created for the operator "+string(row.operator), row.ds.Ever())
			}
		},
	}, {
		ID: "affinity/terms-are-alternatives", Level: core, Ground: affinityPage, Kubelets: 3,
		About:   about(eligibleNodesOnly),
		Promise: "A node must meet every requirement of a term, and any one term is enough.",
		Run: func(t *test) {
			first, second := t.Node(gpu, objects.Label(zone, "a")), t.Node(objects.Label(zone, "b"))
			t.Node(gpu)
			both := objects.Term(role, in, "gpu")
			both.MatchExpressions = append(both.MatchExpressions, objects.Term(zone, in, "a").MatchExpressions...)
			t.DaemonSet(objects.Requiring(both, objects.Term(zone, in, "b"))).ExpectOnly(first, second)
		},
	}, {
		ID: "affinity/match-fields", Level: core, Ground: "NodeSelectorTerm.matchFields", Kubelets: 3,
		About:   about(eligibleNodesOnly),
		Promise: "A template's own requirement on metadata.name is honoured, though pods are pinned by that field.",
		Run: func(t *test) {
			nodes := t.Nodes(3)
			t.DaemonSet(objects.Requiring(corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{
				{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpNotIn, Values: nodes[:1]},
			}})).ExpectOnly(nodes[1:]...)
		},
	}, {
		ID: "affinity/preferred-does-not-restrict", Level: core, Ground: affinityPage, Kubelets: 2,
		Promise: "A preferred node affinity keeps no node from getting a pod.",
		Run: func(t *test) {
			nodes := []string{t.Node(gpu), t.Node()}
			t.DaemonSet(objects.Spec(func(spec *corev1.PodSpec) {
				spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
					PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 100, Preference: objects.Term(role, in, "gpu")}},
				}}
			})).AwaitReady(nodes...)
		},
	}, {
		ID: "affinity/together-with-node-selector", Level: core, Ground: affinityPage, Kubelets: 3,
		About:   about(eligibleNodesOnly),
		Promise: "A node must satisfy both the nodeSelector and the required affinity.",
		Run: func(t *test) {
			both := t.Node(gpu, objects.Label(zone, "a"))
			t.Node(gpu)
			t.Node(objects.Label(zone, "a"))
			t.DaemonSet(needsGPU, objects.Selecting(zone, "a")).ExpectOnly(both)
		},
	}, {
		ID: "affinity/required-label-added", Level: core, Ground: daemonSetPage, Kubelets: 2,
		About:   about(eligibleNodesOnly),
		Promise: "A node that comes to match the required affinity gets a pod, and had none before.",
		Run: func(t *test) {
			nodes := t.Nodes(2)
			ds := t.DaemonSet(needsGPU)
			ds.ExpectOnly()
			t.Change(nodes[0], gpu)
			ds.AwaitReady(nodes[0])
		},
	}, {
		ID: "affinity/required-label-removed", Level: observed, Ground: "kubernetes#129315", Behaviours: []string{"evicts", "keeps"}, Kubelets: 3,
		About:   about(eligibleNodesOnly),
		Promise: "When a node stops matching the required affinity, its pod is either deleted or kept, and no new one is made.",
		Run: func(t *test) {
			nodes := t.Nodes(3, gpu)
			ds := t.DaemonSet(needsGPU)
			pods := ds.AwaitReady(nodes...)
			t.Change(nodes[0], objects.Unlabel(role))
			t.Settle()
			t.ExpectUntouched(pods[1:]...)
			t.ExpectPods(0, "new pods", ds.Ever().Except(pods...))
			t.Choose(len(ds.Pods().On(nodes[0]).Live()) == 0, "evicts", "keeps")
		},
	}, {
		ID: "affinity/no-new-pod-after-label-removed", Level: core, Ground: daemonSetPage, Kubelets: 2,
		About:   about(eligibleNodesOnly),
		Promise: "Whether or not its pod was kept, a node outside the required affinity gets no other until it matches again.",
		Run: func(t *test) {
			nodes := t.Nodes(2, gpu)
			ds := t.DaemonSet(needsGPU)
			pods := ds.AwaitReady(nodes...)
			t.Change(nodes[0], objects.Unlabel(role))
			t.Settle()
			t.Delete(pods[0])
			t.EnsureGone(pods[0])
			t.Settle()
			t.ExpectPods(0, "new pods", ds.Ever().Except(pods...))
			t.Change(nodes[0], gpu)
			ds.AwaitReady(nodes...)
		},
	}, {
		ID: "affinity/label-changed-but-still-matching", Level: core, Ground: daemonSetPage, Kubelets: 1,
		About:   about(healthyPodsStay),
		Promise: "A pod stays when its node's label changes to another value that the affinity allows.",
		Run: func(t *test) {
			node := t.Node(objects.Label(zone, "a"))
			pods := t.DaemonSet(objects.Requiring(objects.Term(zone, in, "a", "b"))).AwaitReady(node)
			t.Change(node, objects.Label(zone, "b"))
			t.Settle()
			t.ExpectUntouched(pods...)
		},
	}, {
		ID: "affinity/node-selector-label-removed", Level: core, Ground: daemonSetPage, Kubelets: 3,
		Promise: "Each node that stops matching the nodeSelector loses its pod, even while earlier ones are still terminating.",
		Run: func(t *test) {
			nodes := t.Nodes(3, gpu)
			ds := t.DaemonSet(objects.Selecting(role, "gpu"), objects.Lingering())
			pods := ds.AwaitReady(nodes...)
			t.Change(nodes[0], objects.Unlabel(role))
			ds.AwaitReady(nodes[1:]...)
			t.Change(nodes[1], objects.Label(role, "cpu"))
			ds.AwaitReady(nodes[2])
			t.ExpectUntouched(pods[2])
		},
	}, {
		ID: "affinity/selector-changed-in-template", Level: core, Ground: daemonSetPage, Kubelets: 2,
		Promise: "When the template's nodeSelector changes, pods leave the nodes that it drops and come to those that it adds.",
		Run: func(t *test) {
			a, b := t.Node(objects.Label(zone, "a")), t.Node(objects.Label(zone, "b"))
			ds := t.DaemonSet(objects.Selecting(zone, "a"))
			ds.AwaitReady(a)
			ds.Roll("v2", objects.Selecting(zone, "b"))
			ds.AwaitReady(b)
		},
	}, {
		ID: "affinity/unsorted-values", Level: extended, Ground: "kubernetes#66480", Kubelets: 2,
		About:   about(healthyPodsStay),
		Promise: "An affinity whose values are not in sorted order restarts no pod.",
		Run: func(t *test) {
			nodes := t.Nodes(2, objects.Label(zone, "b"))
			ds := t.DaemonSet(objects.Requiring(objects.Term(zone, in, "c", "a", "b")))
			t.AwaitPods(2, "nodes that have had a pod", func() harness.Pods { return firstOn(ds.Ever(), nodes) })
			t.CatchUp()
			t.ExpectUntouched(ds.Ever()...)
			t.Settle()
			t.ExpectPods(2, "pods ever created", ds.Ever())
		},
	}, {
		ID: "affinity/kept-pod-holds-no-rollout-up", Level: core, Ground: "RollingUpdateDaemonSet.maxUnavailable", Kubelets: 2,
		About:   about(eligibleNodesOnly),
		Promise: "Whether or not a pod was kept on a node outside the required affinity, a rollout updates the other nodes, and not that one.",
		Run: func(t *test) {
			nodes := t.Nodes(2, gpu)
			ds := t.DaemonSet(needsGPU)
			ds.AwaitAvailable(nodes...)
			t.Change(nodes[0], objects.Unlabel(role))
			t.Settle()
			ds.Roll("v2")
			t.AwaitPods(1, "Ready pod of the new template", func() harness.Pods { return ds.Pods().Of("v2").On(nodes[1]).Ready() })
			t.Settle()
			t.ExpectPods(1, "pod of the new template ever created", ds.Ever().Of("v2"))
		},
	}}
}

// firstOn picks the first pod of each node that has one.
func firstOn(pods harness.Pods, nodes []string) harness.Pods {
	var first harness.Pods
	for _, node := range nodes {
		if there := pods.On(node); len(there) > 0 {
			first = append(first, there[0])
		}
	}
	return first
}
