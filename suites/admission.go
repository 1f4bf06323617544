package suites

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// mutatingAdmission lists the specs in which a pod is no longer what the subject asked for. The tap plays the webhook.
func mutatingAdmission() []spec {
	return []spec{{
		ID: "admission/mutated-pod-stays", Level: extended, Source: admissionPage, Needs: harness.Tap,
		About:   about(healthyPodsStay),
		Promise: "A pod stays current though admission gives it a sidecar and labels, when it is created or later.",
		Run: func(t *test) {
			sidecar := corev1.Container{Name: "sidecar", Image: script.AgentImage}
			mutateNewPods(t, 1, tap.PodMutation{Labels: map[string]string{role: "meshed"}, Sidecars: []corev1.Container{sidecar}})
			node := t.CreateNode()
			ds := t.CreateDaemonSet()
			pod := waitForAnyPod(t, "a pod", ds.PodsEverSeen)[0]
			t.UpdatePodMetadata(pod, "adds its node's zone to", func(m *metav1.ObjectMeta) { m.Labels[corev1.LabelTopologyZone] = "a" })
			ds.WaitForReadyPods(node)
			expectPodsSurviveResync(t, pod)
		},
	}, {
		ID: "admission/node-selector-rules-node-out", Level: observed, Source: "kubernetes#61886", Behaviours: []string{"stops", "goes-on"},
		Concerns: concerns(harness.MaxUnavailable),
		Needs:    harness.Tap, ExtraTimeout: backOffDelay,
		About:   about(availabilityBudget),
		Promise: "A node that admission's node selector rules out either stops a rollout whose budget is one or doesn't, and it finishes once the node matches.",
		Run: func(t *test) {
			mutateNewPods(t, 0, tap.PodMutation{NodeSelector: map[string]string{role: "gpu"}})
			matching, ruledOut := t.CreateNode(gpuLabel), t.CreateNode()
			ds := t.CreateDaemonSet()
			t.WaitForPodCount(1, "Ready pod", func() podList { return ds.Pods().Ready() })
			t.WaitForSubjectCacheSync()
			ds.UpdateTemplate("v2")
			t.ResyncUntilStable()
			t.RecordBehaviour(ifElse(len(ds.Pods().On(matching).OfTemplate("v1").Live()) > 0, "stops", "goes-on"))
			t.UpdateNode(ruledOut, gpuLabel)
			ds.WaitForReadyPods(matching, ruledOut)
		},
	}, {
		ID: "admission/gated-pod-waits", Level: extended, Source: schedulingGatesPage, Needs: harness.Tap, RealNodes: 1,
		Promise: "A pod that has a scheduling gate is neither deleted nor doubled, and serves its node once the gate is removed.",
		Run: func(t *test) {
			mutateNewPods(t, 1, tap.PodMutation{SchedulingGates: []corev1.PodSchedulingGate{{Name: "rollcall.test/queue"}}})
			node := t.CreateNode()
			ds := t.CreateDaemonSet()
			pod := waitForAnyPod(t, "a pod", ds.PodsEverSeen)[0]
			if len(pod.Spec.SchedulingGates) == 0 {
				t.Unsupportedf("the API server has no scheduling gates; --kubernetes chooses a release")
			}
			expectPodsSurviveResync(t, pod)
			t.UpdatePod(pod, "removes the scheduling gate of", func(pod *corev1.Pod) { pod.Spec.SchedulingGates = nil })
			ds.WaitForAvailablePods(node)
			t.ExpectPodCount(1, "pod ever created", ds.PodsEverSeen())
		},
	}}
}

// mutateNewPods changes the subject's next n pods as they are created, or all if n is 0.
func mutateNewPods(t *test, n int, mutation tap.PodMutation) {
	t.InjectWriteFaults(tap.WriteFault{Kind: tap.Mutate, Resource: history.Pods, Verb: history.Create, Times: n, Mutation: &mutation})
}
