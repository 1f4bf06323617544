package suites

import (
	"strings"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

func affinity() []spec {
	const in = corev1.NodeSelectorOpIn
	needsGPU := objects.Requiring(objects.Term(role, in, "gpu"))
	return []spec{{
		ID: "affinity/operators", Level: core, Source: affinityPage, RealNodes: 3,
		About:   about(eligibleNodesOnly),
		Promise: "In, NotIn, Exists, DoesNotExist, Gt and Lt each select the nodes that they describe.",
		Run: func(t *test) {
			nine, ten, none := t.CreateNode(objects.Label(zone, "9")), t.CreateNode(objects.Label(zone, "10")), t.CreateNode()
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
				term := objects.Term(zone, row.operator, row.values...)
				rows[i].ds = t.CreateDaemonSet(objects.Name(name), objects.App(name), objects.Requiring(term))
			}
			for _, row := range rows {
				row.ds.WaitForReadyPods(row.nodes...)
			}
			t.ResyncUntilStable()
			for _, row := range rows {
				t.ExpectPodCount(len(row.nodes), "pods ever created for the operator "+string(row.operator), row.ds.PodsEverSeen())
			}
		},
	}, {
		ID: "affinity/terms-are-alternatives", Level: core, Source: affinityPage, RealNodes: 3,
		About:   about(eligibleNodesOnly),
		Promise: "A node must meet every requirement of a term, and any one term is enough.",
		Run: func(t *test) {
			first, second := t.CreateNode(gpuLabel, objects.Label(zone, "a")), t.CreateNode(objects.Label(zone, "b"))
			t.CreateNode(gpuLabel)
			both := objects.Term(role, in, "gpu")
			both.MatchExpressions = append(both.MatchExpressions, objects.Term(zone, in, "a").MatchExpressions...)
			expectPodsOnlyOn(t, t.CreateDaemonSet(objects.Requiring(both, objects.Term(zone, in, "b"))), first, second)
		},
	}, {
		ID: "affinity/match-fields", Level: core, Source: "NodeSelectorTerm.matchFields", RealNodes: 3,
		About:   about(eligibleNodesOnly),
		Promise: "A template's own requirement on metadata.name is honoured, though pods are pinned by that field.",
		Run: func(t *test) {
			nodes := t.CreateNodes(3)
			notFirst := []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpNotIn, Values: nodes[:1]}}
			expectPodsOnlyOn(t, t.CreateDaemonSet(objects.Requiring(corev1.NodeSelectorTerm{MatchFields: notFirst})), nodes[1:]...)
		},
	}, {
		ID: "affinity/preferred-does-not-restrict", Level: core, Source: affinityPage, RealNodes: 2,
		Promise: "A preferred node affinity keeps no node from getting a pod.",
		Run: func(t *test) {
			nodes := []string{t.CreateNode(gpuLabel), t.CreateNode()}
			prefersGPU := []corev1.PreferredSchedulingTerm{{Weight: 100, Preference: objects.Term(role, in, "gpu")}}
			t.CreateDaemonSet(objects.Spec(func(spec *corev1.PodSpec) {
				spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: prefersGPU}}
			})).WaitForReadyPods(nodes...)
		},
	}, {
		ID: "affinity/together-with-node-selector", Level: core, Source: affinityPage, RealNodes: 3,
		About:   about(eligibleNodesOnly),
		Promise: "A node must satisfy both the nodeSelector and the required affinity.",
		Run: func(t *test) {
			both := t.CreateNode(gpuLabel, objects.Label(zone, "a"))
			t.CreateNode(gpuLabel)
			t.CreateNode(objects.Label(zone, "a"))
			expectPodsOnlyOn(t, t.CreateDaemonSet(needsGPU, objects.Selecting(zone, "a")), both)
		},
	}, {
		ID: "affinity/required-label-added", Level: core, Source: daemonSetPage, RealNodes: 2,
		About:   about(eligibleNodesOnly),
		Promise: "A node that comes to match the required affinity gets a pod, and had none before.",
		Run: func(t *test) {
			nodes := t.CreateNodes(2)
			ds := t.CreateDaemonSet(needsGPU)
			waitForNoLivePods(t, ds)
			expectPodCountAfterResync(t, 0, "pods before a node matches", ds.PodsEverSeen)
			t.UpdateNode(nodes[0], gpuLabel)
			ds.WaitForReadyPods(nodes[0])
		},
	}, {
		ID: "affinity/required-label-removed", Level: observed, Source: "kubernetes#129315", Behaviours: []string{"evicts", "keeps"}, RealNodes: 3,
		About:   about(eligibleNodesOnly),
		Promise: "When a node stops matching the required affinity, its pod is either deleted or kept, and no new one is made.",
		Run: func(t *test) {
			ds, nodes, pods := setUpReadyPodsOnGPUNodes(t, 3, needsGPU)
			t.UpdateNode(nodes[0], objects.Unlabel(role))
			expectPodsSurviveResync(t, pods[1:]...)
			t.ExpectPodCount(0, "new pods", ds.PodsEverSeen().Except(pods...))
			t.RecordBehaviour(ifElse(len(ds.Pods().On(nodes[0]).Live()) == 0, "evicts", "keeps"))
		},
	}, {
		ID: "affinity/no-new-pod-after-label-removed", Level: core, Source: daemonSetPage, RealNodes: 2,
		About:   about(eligibleNodesOnly),
		Promise: "Whether or not its pod was kept, a node outside the required affinity gets no other until it matches again.",
		Run: func(t *test) {
			ds, nodes, pods := setUpReadyPodsOnGPUNodes(t, 2, needsGPU)
			t.UpdateNode(nodes[0], objects.Unlabel(role))
			t.ResyncUntilStable()
			t.DeletePod(pods[0], defaultGracePeriod)
			t.WaitForPodsRemoved(pods[0])
			t.ResyncUntilStable()
			t.ExpectPodCount(0, "new pods", ds.PodsEverSeen().Except(pods...))
			t.UpdateNode(nodes[0], gpuLabel)
			ds.WaitForReadyPods(nodes...)
		},
	}, {
		ID: "affinity/label-changed-but-still-matching", Level: core, Source: daemonSetPage, RealNodes: 1,
		About:   about(healthyPodsStay),
		Promise: "A pod stays when its node's label changes to another value that the affinity allows.",
		Run: func(t *test) {
			node := t.CreateNode(objects.Label(zone, "a"))
			pods := t.CreateDaemonSet(objects.Requiring(objects.Term(zone, in, "a", "b"))).WaitForReadyPods(node)
			t.UpdateNode(node, objects.Label(zone, "b"))
			expectPodsSurviveResync(t, pods...)
		},
	}, {
		ID: "affinity/node-selector-label-removed", Level: core, Source: daemonSetPage, RealNodes: 3,
		Promise: "Each node that stops matching the nodeSelector loses its pod, even while earlier ones are still terminating.",
		Run: func(t *test) {
			ds, nodes, pods := setUpReadyPodsOnGPUNodes(t, 3, selectGPU, objects.Lingering())
			t.UpdateNode(nodes[0], objects.Unlabel(role))
			ds.WaitForReadyPods(nodes[1:]...)
			t.UpdateNode(nodes[1], objects.Label(role, "cpu"))
			ds.WaitForReadyPods(nodes[2])
			t.ExpectNotDeleted(pods[2])
		},
	}, {
		ID: "affinity/selector-changed-in-template", Level: core, Source: daemonSetPage, RealNodes: 2,
		Promise: "When the template's nodeSelector changes, pods leave the nodes that it drops and come to those that it adds.",
		Run: func(t *test) {
			a, b := t.CreateNode(objects.Label(zone, "a")), t.CreateNode(objects.Label(zone, "b"))
			ds := t.CreateDaemonSet(objects.Selecting(zone, "a"))
			ds.WaitForReadyPods(a)
			rollOutAndWait(ds, "v2", []string{b}, objects.Selecting(zone, "b"))
		},
	}, {
		ID: "affinity/other-rules-carried", Level: extended, Source: "DaemonSetSpec.template", RealNodes: 1,
		Promise: "A pod that is pinned to its node keeps its template's pod anti-affinity and preferred node affinity.",
		Run: func(t *test) {
			apart := &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
				TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{role: "rival"}},
			}}}
			ds, nodes, pods := setUpReadyPods(t, 1, objects.Spec(func(spec *corev1.PodSpec) { spec.Affinity = &corev1.Affinity{PodAntiAffinity: apart} }))
			t.Expect(pods[0].Spec.Affinity).To(gomega.HaveField("PodAntiAffinity", apart), "the pod lacks its template's pod anti-affinity")
			preferred := []corev1.PreferredSchedulingTerm{{Weight: 1, Preference: objects.Term(zone, corev1.NodeSelectorOpExists)}}
			pods = rollOutAndWait(ds, "v2", nodes, objects.Spec(func(spec *corev1.PodSpec) {
				spec.Affinity = objects.Required(objects.Term(objects.PoolLabel, corev1.NodeSelectorOpExists))
				spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution = preferred
			}))
			t.Expect(pods[0].Spec.Affinity).To(gomega.HaveField("NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution", preferred),
				"the pod lacks its template's preferred node affinity")
		},
	}, {
		ID: "affinity/unsorted-values", Level: extended, Source: "kubernetes#66480", RealNodes: 2,
		About:   about(healthyPodsStay),
		Promise: "An affinity whose values are not in sorted order restarts no pod.",
		Run: func(t *test) {
			nodes := t.CreateNodes(2, objects.Label(zone, "b"))
			ds := t.CreateDaemonSet(objects.Requiring(objects.Term(zone, in, "c", "a", "b")))
			t.WaitForPodCount(2, "nodes that have had a pod", func() podList { return firstPodPerNode(ds.PodsEverSeen(), nodes) })
			t.WaitForSubjectCacheSync()
			t.ExpectNotDeleted(ds.PodsEverSeen()...)
			expectPodCountAfterResync(t, 2, "pods ever created", ds.PodsEverSeen)
		},
	}, {
		ID: "affinity/kept-pod-holds-no-rollout-up", Level: core, Source: "RollingUpdateDaemonSet.maxUnavailable", RealNodes: 2,
		About:   about(eligibleNodesOnly),
		Promise: "Whether or not a pod was kept on a node outside the required affinity, a rollout updates the other nodes, and not that one.",
		Run: func(t *test) {
			ds, nodes, _ := setUpReadyPodsOnGPUNodes(t, 2, needsGPU)
			ds.WaitForAvailablePods(nodes...)
			t.UpdateNode(nodes[0], objects.Unlabel(role))
			t.ResyncUntilStable()
			ds.UpdateTemplate("v2")
			t.WaitForPodCount(1, "Ready pod of the new template", func() podList { return ds.Pods().OfTemplate("v2").On(nodes[1]).Ready() })
			t.ResyncUntilStable()
			t.ExpectPodCount(1, "pod of the new template ever created", ds.PodsEverSeen().OfTemplate("v2"))
		},
	}}
}

// firstPodPerNode returns the oldest pod of each node that has any.
func firstPodPerNode(pods podList, nodes []string) podList {
	var first podList
	for _, node := range nodes {
		if onNode := pods.On(node); len(onNode) > 0 {
			first = append(first, onNode[0])
		}
	}
	return first
}
