package suites

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// featureGates lists the specs for which rollcall sets a feature gate.
func featureGates() []spec {
	const consistency = "StaleControllerConsistencyDaemonSet"
	comparisons := harness.Gate{Name: "TaintTolerationComparisonOperators", Enabled: true, ControlPlane: true}
	return []spec{{
		ID: "taints/greater-and-less-than", Level: extended, Source: "Toleration.operator", Gate: comparisons, Needs: harness.SubjectProcess,
		About:   about(eligibleNodesOnly),
		Promise: "A toleration with Gt or Lt admits a pod only where the taint is a number above or below its own.",
		Run: func(t *test) {
			taintedWith := func(value string) string { return t.CreateNode(objects.TaintValue(dedicated, value, noSchedule)) }
			above, below := taintedWith("1000"), taintedWith("96") // As text, they would sort the other way round.
			taintedWith("950")
			taintedWith("high")
			expectPodsOnlyOn(t, t.CreateDaemonSet(toleratingNumbers(corev1.TolerationOpGt, noSchedule)), above)
			second := t.CreateDaemonSet(objects.Name("second"), objects.App("second"), toleratingNumbers(corev1.TolerationOpLt, noSchedule))
			expectPodsOnlyOn(t, second, below)
		},
	}, {
		ID: "taints/no-execute-value-falls", Level: extended, Source: "Toleration.operator", Gate: comparisons, Needs: harness.SubjectProcess,
		Promise: "A pod that tolerates a NoExecute taint by Gt stays while the taint's value is greater, also on a node that takes no new pod, and then goes.",
		Run: func(t *test) {
			node := t.CreateNode(objects.TaintValue(dedicated, "1000", noExecute))
			ds := t.CreateDaemonSet(toleratingNumbers(corev1.TolerationOpGt, noExecute))
			pods := ds.WaitForReadyPods(node)
			t.UpdateNode(node, objects.Taint(role, noSchedule))
			expectPodsSurviveResync(t, pods...)
			t.UpdateNode(node, objects.Untaint(dedicated), objects.TaintValue(dedicated, "950", noExecute))
			waitForNoLivePods(t, ds)
		},
	}, {
		ID: "faults/other-pod-is-not-own-create", Level: extended, Source: "kubernetes#134937",
		Gate: harness.Gate{Name: consistency, Enabled: true}, Needs: harness.SubjectProcess, Phase: harness.Disruptive, ExtraTimeout: retryDelay,
		About:   about(onePodPerNode),
		Promise: "A controller that waits to see the pod that it created doesn't mistake another new pod for it, and so create it again.",
		Run: func(t *test) {
			tainted := t.CreateNode(objects.Taint(dedicated, noSchedule))
			ds, nodes, pods := setUpAvailablePods(t, 1)
			t.InjectWriteFaults(tap.WriteFault{Kind: tap.Throttle, Resource: history.Pods, Verb: history.Create})
			joined := t.CreateNode()
			t.WaitForFaultHits(1)
			other := t.DuplicateOf(pods[0])
			other.Spec.NodeName = tainted
			t.CreatePod(other)
			t.WaitForDelivery(history.Pods)
			t.ControlWatches(tap.DelayEvents, history.Pods)
			t.ClearWriteFaults()
			t.StartOverIfRetriesRanOut()
			onJoined := func() podList { return ds.PodsEverSeen().On(joined) }
			waitForAnyPod(t, "a pod for the new node", onJoined)
			t.ForceResync()
			t.ExpectPodCount(1, "pod for the new node", onJoined())
			t.ControlWatches(tap.ResumeEvents, history.Pods)
			ds.WaitForReadyPods(nodes[0], joined, tainted)
		},
	}, {
		ID: "faults/pod-watch-delayed-without-consistency", Level: extended, Source: "kubernetes#134937",
		Gate: harness.Gate{Name: consistency}, Needs: harness.SubjectProcess, Phase: harness.Disruptive,
		About:   about(onePodPerNode),
		Promise: "A controller whose check for a stale cache is turned off still doesn't create the pods again that it has not yet seen.",
		Run:     expectUnseenPodsNotCreatedAgain,
	}}
}

// toleratingNumbers compares the value of a taint with 950.
func toleratingNumbers(operator corev1.TolerationOperator, effect corev1.TaintEffect) objects.DaemonSetOption {
	return objects.Tolerating(corev1.Toleration{Key: dedicated, Operator: operator, Value: "950", Effect: effect})
}
