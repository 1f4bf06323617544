package suites

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/timeline"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

func taints() []spec {
	return []spec{{
		ID: "taints/untolerated-keeps-pods-off", Level: core, Source: taintsPage, RealNodes: 3,
		About:   about(eligibleNodesOnly),
		Promise: "An untolerated NoSchedule or NoExecute taint keeps a new pod off a node; PreferNoSchedule doesn't.",
		Run: func(t *test) {
			t.CreateNode(objects.Taint(dedicated, noSchedule))
			t.CreateNode(objects.Taint(dedicated, noExecute))
			preferNoSchedule := t.CreateNode(objects.Taint(dedicated, corev1.TaintEffectPreferNoSchedule))
			expectPodsOnlyOn(t, t.CreateDaemonSet(), preferNoSchedule)
		},
	}, {
		ID: "taints/toleration-must-match", Level: core, Source: taintsPage, RealNodes: 3,
		About:   about(eligibleNodesOnly),
		Promise: "A toleration admits a pod only to nodes whose taint has its key, value and effect.",
		Run: func(t *test) {
			matching := t.CreateNode(objects.TaintValue(dedicated, "logs", noSchedule))
			t.CreateNode(objects.TaintValue(dedicated, "gpu", noSchedule))
			t.CreateNode(objects.TaintValue(dedicated, "logs", noExecute))
			ds := t.CreateDaemonSet(objects.Tolerating(corev1.Toleration{Key: dedicated, Value: "logs", Effect: noSchedule}))
			expectPodsOnlyOn(t, ds, matching)
		},
	}, {
		// The feature gate TaintTolerationComparisonOperators, from 1.35 on, decides whether the API server accepts Gt and Lt.
		ID: "taints/numeric-toleration", Level: observed, Source: "Toleration.operator", Behaviours: []string{"equal-only", "compares"}, RealNodes: 3,
		About:   about(eligibleNodesOnly),
		Promise: "A toleration of a number admits a pod only where the taint is equal to it or, if Gt and Lt are accepted, above or below it.",
		Run: func(t *test) {
			// As text, 1000 would sort before 950.
			above := t.CreateNode(objects.TaintValue(dedicated, "1000", noSchedule))
			equal := t.CreateNode(objects.TaintValue(dedicated, "950", noSchedule))
			below := t.CreateNode(objects.TaintValue(dedicated, "96", noSchedule))
			tolerating := func(operator corev1.TolerationOperator) objects.DaemonSetOption {
				return toleratingNumbers(operator, noSchedule)
			}
			expectPodsOnlyOn(t, t.CreateDaemonSet(tolerating(corev1.TolerationOpEqual)), equal)
			if !t.AcceptsDaemonSet(tolerating(corev1.TolerationOpGt)) {
				t.RecordBehaviour("equal-only")
				return
			}
			expectPodsOnlyOn(t, t.CreateDaemonSet(objects.Name("above"), objects.App("above"), tolerating(corev1.TolerationOpGt)), above)
			expectPodsOnlyOn(t, t.CreateDaemonSet(objects.Name("below"), objects.App("below"), tolerating(corev1.TolerationOpLt)), below)
			t.RecordBehaviour("compares")
		},
	}, {
		ID: "taints/no-schedule-keeps-running-pod", Level: core, Source: taintsPage, RealNodes: 1,
		Promise: "A NoSchedule taint that is added later leaves the node's pod running.",
		Run: func(t *test) {
			_, nodes, pods := setUpReadyPods(t, 1)
			t.UpdateNode(nodes[0], objects.Taint(dedicated, noSchedule))
			expectPodsSurviveResync(t, pods...)
		},
	}, {
		// The page promises the eviction, but a controller could leave it to taint eviction, which is off here.
		ID: "taints/no-execute-removes-pod", Level: extended, Source: taintsPage, RealNodes: 2, Needs: harness.NoNodeControllers,
		Promise: "An untolerated NoExecute taint that is added later removes the node's pod.",
		Run: func(t *test) {
			ds, nodes, _ := setUpReadyPods(t, 2)
			t.UpdateNode(nodes[0], objects.Taint(dedicated, noExecute))
			ds.WaitForReadyPods(nodes[1])
		},
	}, {
		ID: "taints/automatic-tolerations", Level: core, Source: daemonSetPage + "#taints-and-tolerations",
		RealNodes: 2, Needs: harness.NoNodeControllers,
		Promise: "Daemon pods run on nodes under pressure, and tolerate not-ready and unreachable for NoExecute with no time limit.",
		Run: func(t *test) {
			underPressure := t.CreateNode(objects.Taint(corev1.TaintNodeDiskPressure, noSchedule),
				objects.Taint(corev1.TaintNodeMemoryPressure, noSchedule), objects.Taint(corev1.TaintNodePIDPressure, noSchedule))
			notReady := t.CreateNode(objects.Taint(corev1.TaintNodeNotReady, noExecute), objects.Taint(corev1.TaintNodeUnreachable, noExecute))
			pod := t.CreateDaemonSet().WaitForReadyPods(underPressure, notReady)[1]
			// Admission adds tolerations of five minutes to a pod that doesn't tolerate these two taints already.
			for _, toleration := range pod.Spec.Tolerations {
				automatic := toleration.Key == corev1.TaintNodeNotReady || toleration.Key == corev1.TaintNodeUnreachable
				if automatic && toleration.TolerationSeconds != nil {
					t.Failf("%s tolerates %s for only %d s", timeline.Pod(pod), toleration.Key, *toleration.TolerationSeconds)
				}
			}
		},
	}, {
		ID: "taints/network-unavailable-needs-host-network", Level: core, Source: daemonSetPage + "#taints-and-tolerations",
		RealNodes: 1, Needs: harness.NoNodeControllers,
		About:   about(eligibleNodesOnly),
		Promise: "A node whose network is unavailable gets the pods that use the host's network, and no others.",
		Run: func(t *test) {
			node := t.CreateNode(objects.Taint(corev1.TaintNodeNetworkUnavailable, noSchedule))
			plain := t.CreateDaemonSet()
			hostNetwork := objects.Spec(func(spec *corev1.PodSpec) { spec.HostNetwork = true })
			t.CreateDaemonSet(objects.Name("cni"), objects.App("cni"), hostNetwork).WaitForReadyPods(node)
			waitForNoLivePods(t, plain)
			expectPodCountAfterResync(t, 0, "pods that need the pod network", plain.PodsEverSeen)
		},
	}, {
		// The page on taints lists no automatic toleration for this taint's NoSchedule effect. The DaemonSet page
		// says that such a node can get a pod, so the spec isn't core.
		ID: "taints/unreachable-node", Level: extended, Source: taintsPage + "#taint-nodes-by-condition", Needs: harness.NoNodeControllers,
		About:   about(eligibleNodesOnly),
		Promise: "An unreachable node, which has that taint with both effects, keeps the pod that it has and gets no new one.",
		Run: func(t *test) {
			existing := t.CreateNode()
			t.CreateNode(objects.Unreachable())
			ds := t.CreateDaemonSet()
			pods := ds.WaitForReadyPods(existing)
			t.UpdateNode(existing, objects.Unreachable())
			expectPodsSurviveResync(t, pods...)
			t.ExpectPodCount(1, "pod ever created", ds.PodsEverSeen())
		},
	}, {
		ID: "taints/timed-unreachable-toleration", Level: observed, Source: "kubernetes#92960", Behaviours: []string{"overwrites", "keeps"}, RealNodes: 1,
		Promise: "A pod whose template tolerates an unreachable node for 30 seconds does so either for that long, or without a limit.",
		Run: func(t *test) {
			timed := corev1.Toleration{Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists, Effect: noExecute, TolerationSeconds: new(int64(30))}
			_, _, pods := setUpReadyPods(t, 1, objects.Tolerating(timed))
			tolerations := pods[0].Spec.Tolerations
			first := slices.IndexFunc(tolerations, func(other corev1.Toleration) bool { return other.MatchToleration(&timed) }) // Taint eviction goes by it.
			if first < 0 || *cmp.Or(tolerations[first].TolerationSeconds, timed.TolerationSeconds) != 30 {
				t.Failf("expected %s to tolerate an unreachable node for 30 s or without a limit, but it does neither", timeline.Pod(pods[0]))
			}
			t.RecordBehaviour(ifElse(tolerations[first].TolerationSeconds == nil, "overwrites", "keeps"))
		},
	}, {
		ID: "taints/toleration-seconds", Level: core, Source: "Toleration.tolerationSeconds", RealNodes: 1,
		About:   about(healthyPodsStay),
		Promise: "A pod that tolerates a NoExecute taint for an hour is not removed when the taint is added.",
		Run: func(t *test) {
			forAnHour := tolerateDedicated
			forAnHour.Effect, forAnHour.TolerationSeconds = noExecute, new(int64(3600))
			_, nodes, pods := setUpReadyPods(t, 1, objects.Tolerating(forAnHour))
			t.UpdateNode(nodes[0], objects.Taint(dedicated, noExecute))
			expectPodsSurviveResync(t, pods...)
		},
	}}
}
