package suites

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/timeline"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

const (
	noSchedule = corev1.TaintEffectNoSchedule
	noExecute  = corev1.TaintEffectNoExecute
)

func taints() []spec {
	return []spec{{
		ID: "taints/untolerated-keeps-pods-off", Level: core, Ground: taintsPage, Kubelets: 3,
		About:   about(eligibleNodesOnly),
		Promise: "An untolerated NoSchedule or NoExecute taint keeps a new pod off a node; PreferNoSchedule doesn't.",
		Run: func(t *test) {
			t.Node(objects.Taint(dedicated, noSchedule))
			t.Node(objects.Taint(dedicated, noExecute))
			discouraged := t.Node(objects.Taint(dedicated, corev1.TaintEffectPreferNoSchedule))
			t.DaemonSet().ExpectOnly(discouraged)
		},
	}, {
		ID: "taints/toleration-must-match", Level: core, Ground: taintsPage, Kubelets: 3,
		About:   about(eligibleNodesOnly),
		Promise: "A toleration admits a pod only to nodes whose taint has its key, value and effect.",
		Run: func(t *test) {
			matching := t.Node(objects.TaintValue(dedicated, "logs", noSchedule))
			t.Node(objects.TaintValue(dedicated, "gpu", noSchedule))
			t.Node(objects.TaintValue(dedicated, "logs", noExecute))
			t.DaemonSet(objects.Tolerating(corev1.Toleration{Key: dedicated, Value: "logs", Effect: noSchedule})).ExpectOnly(matching)
		},
	}, {
		ID: "taints/no-schedule-keeps-running-pod", Level: core, Ground: taintsPage, Kubelets: 1,
		Promise: "A NoSchedule taint that is added later leaves the node's pod running.",
		Run: func(t *test) {
			node := t.Node()
			pods := t.DaemonSet().AwaitReady(node)
			t.Change(node, objects.Taint(dedicated, noSchedule))
			t.Settle()
			t.ExpectUntouched(pods...)
		},
	}, {
		// The page promises the eviction, but a controller could leave it to taint eviction, which is off here.
		ID: "taints/no-execute-removes-pod", Level: extended, Ground: taintsPage, Kubelets: 2, Needs: harness.NoNodeControllers,
		Promise: "An untolerated NoExecute taint that is added later removes the node's pod.",
		Run: func(t *test) {
			nodes := t.Nodes(2)
			ds := t.DaemonSet()
			ds.AwaitReady(nodes...)
			t.Change(nodes[0], objects.Taint(dedicated, noExecute))
			ds.AwaitReady(nodes[1])
		},
	}, {
		ID: "taints/automatic-tolerations", Level: core, Ground: daemonSetPage + "#taints-and-tolerations", Kubelets: 2, Needs: harness.NoNodeControllers,
		Promise: "Daemon pods run on nodes under pressure, and tolerate not-ready and unreachable for NoExecute with no time limit.",
		Run: func(t *test) {
			pressed := t.Node(objects.Taint(corev1.TaintNodeDiskPressure, noSchedule),
				objects.Taint(corev1.TaintNodeMemoryPressure, noSchedule), objects.Taint(corev1.TaintNodePIDPressure, noSchedule))
			troubled := t.Node(objects.Taint(corev1.TaintNodeNotReady, noExecute), objects.Taint(corev1.TaintNodeUnreachable, noExecute))
			pod := t.DaemonSet().AwaitReady(pressed, troubled)[1]
			// Admission gives five minutes to a pod that doesn't tolerate these two itself.
			for _, toleration := range pod.Spec.Tolerations {
				automatic := toleration.Key == corev1.TaintNodeNotReady || toleration.Key == corev1.TaintNodeUnreachable
				if automatic && toleration.TolerationSeconds != nil {
					t.Failf("%s tolerates %s for only %d s", timeline.Pod(pod), toleration.Key, *toleration.TolerationSeconds)
				}
			}
		},
	}, {
		ID: "taints/network-unavailable-needs-host-network", Level: core, Ground: daemonSetPage + "#taints-and-tolerations", Kubelets: 1, Needs: harness.NoNodeControllers,
		About:   about(eligibleNodesOnly),
		Promise: "A node whose network is unavailable gets the pods that use the host's network, and no others.",
		Run: func(t *test) {
			node := t.Node(objects.Taint(corev1.TaintNodeNetworkUnavailable, noSchedule))
			plain := t.DaemonSet()
			t.DaemonSet(objects.Name("cni"), objects.App("cni"), objects.Spec(func(spec *corev1.PodSpec) { spec.HostNetwork = true })).AwaitReady(node)
			plain.ExpectOnly()
		},
	}, {
		// The page on taints lists no automatic toleration for this taint's NoSchedule effect. The DaemonSet page
		// says that such a node can get a pod, so the spec isn't core.
		ID: "taints/unreachable-node", Level: extended, Ground: taintsPage + "#taint-nodes-by-condition", Needs: harness.NoNodeControllers,
		About:   about(eligibleNodesOnly),
		Promise: "An unreachable node, which has that taint with both effects, keeps the pod that it has and gets no new one.",
		Run: func(t *test) {
			served := t.Node()
			t.Node(objects.Unreachable())
			ds := t.DaemonSet()
			pods := ds.AwaitReady(served)
			t.Change(served, objects.Unreachable())
			t.Settle()
			t.ExpectUntouched(pods...)
			t.ExpectPods(1, "pod ever created", ds.Ever())
		},
	}, {
		ID: "taints/toleration-seconds", Level: core, Ground: "Toleration.tolerationSeconds", Kubelets: 1,
		About:   about(healthyPodsStay),
		Promise: "A pod that tolerates a NoExecute taint for an hour is not removed when the taint is added.",
		Run: func(t *test) {
			node := t.Node()
			forAnHour := corev1.Toleration{Key: dedicated, Operator: corev1.TolerationOpExists, Effect: noExecute, TolerationSeconds: new(int64(3600))}
			pods := t.DaemonSet(objects.Tolerating(forAnHour)).AwaitReady(node)
			t.Change(node, objects.Taint(dedicated, noExecute))
			t.Settle()
			t.ExpectUntouched(pods...)
		},
	}}
}
