package suites

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/oracle/timeline"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

func lifecycle() []spec {
	return []spec{{
		ID: "lifecycle/deleted-pod-replaced", Level: core, Source: daemonSetPage + "#bare-pods", RealNodes: 3,
		Promise: "A pod that is deleted is replaced, and the others are left alone.",
		Run: func(t *test) {
			ds, _, pods := setUpReadyPods(t, 3)
			t.DeletePod(pods[0], defaultGracePeriod)
			t.DeletePod(pods[1], noGracePeriod)
			ds.WaitForReplacement(pods[0])
			ds.WaitForReplacement(pods[1])
			t.ExpectNotDeleted(pods[2])
		},
	}, {
		// The DaemonSet page promises only the replacement, which resync/pod-failed checks at core level.
		ID: "lifecycle/failed-pod-replaced", Level: extended, Source: "kubernetes#40330", ExtraTimeout: backOffDelay,
		Promise: "A pod that turns Failed is deleted and replaced.",
		Run:     func(t *test) { expectFinishedPodReplaced(t, script.Fail) },
	}, {
		ID: "lifecycle/succeeded-pod-replaced", Level: extended, Source: "kubernetes#117073", ExtraTimeout: backOffDelay,
		Promise: "A pod that turns Succeeded, as in a graceful node shutdown, is deleted and replaced.",
		Run:     func(t *test) { expectFinishedPodReplaced(t, script.Succeed) },
	}, {
		ID: "lifecycle/terminal-deleting-pod-replaced", Level: extended, Source: "kubernetes#118716", ExtraTimeout: backOffDelay, RealNodes: 3,
		Promise: "A Succeeded or Failed pod that is being deleted is replaced, though a finalizer keeps its object.",
		Run: func(t *test) {
			ds, _, pods := setUpReadyPods(t, 3)
			deleteWithFinalizer(t, pods[0], corev1.PodSucceeded)
			deleteWithFinalizer(t, pods[1], corev1.PodFailed)
			ds.WaitForReplacement(pods[0])
			ds.WaitForReplacement(pods[1])
		},
	}, {
		ID: "lifecycle/terminating-pod-blocks-replacement", Level: extended, Source: "kubernetes#51279", RealNodes: 1,
		About:   about(onePodPerNode),
		Promise: "A pod that is being deleted but still runs is replaced only once it has stopped.",
		Run: func(t *test) {
			ds, _, pods := setUpReadyPods(t, 1, objects.Lingering())
			old := pods[0]
			t.DeletePod(old, defaultGracePeriod)
			t.ResyncUntilStable()
			t.ExpectPodCount(0, "replacements while the old pod runs", ds.PodsEverSeen().Except(old))
			t.LetPodsTerminate(old)
			ds.WaitForReplacement(old)
		},
	}, {
		ID: "lifecycle/lingering-pod-is-no-duplicate", Level: extended, Source: "kubernetes#118716", ExtraTimeout: backOffDelay, RealNodes: 1,
		About:   about(healthyPodsStay),
		Promise: "A finished pod that a finalizer keeps doesn't get its replacement deleted, and its removal brings no further pod.",
		Run: func(t *test) {
			ds, _, pods := setUpReadyPods(t, 1)
			old := pods[0]
			deleteWithFinalizer(t, old, corev1.PodSucceeded)
			replacement := ds.WaitForReplacement(old)
			t.ResyncUntilStable()
			removeFinalizer(t, old)
			t.WaitForPodsRemoved(old)
			expectPodsSurviveResync(t, replacement)
			t.ExpectPodCount(2, "pods ever created", ds.PodsEverSeen())
		},
	}, {
		ID: "lifecycle/crashing-pod-left-alone", Level: core, Source: podsPage, RealNodes: 2,
		Promise: "A pod whose container crashes or is not Ready is left to its kubelet.",
		Run: func(t *test) {
			ds, _, pods := setUpReadyPods(t, 2)
			t.SetPodState(pods[0], script.Crash)
			t.SetPodState(pods[1], script.NeverReady)
			expectPodsSurviveResync(t, pods...)
			t.ExpectPodCount(2, "pods ever created", ds.PodsEverSeen())
		},
	}, {
		ID: "lifecycle/resized-pod-stays", Level: extended, Source: resizePage, Needs: harness.OwnCluster,
		About:   about(healthyPodsStay),
		Promise: "A pod that is resized in place is not replaced, though it then differs from its template.",
		Run: func(t *test) {
			_, _, pods := setUpReadyPods(t, 1, objects.Requesting(resource.MustParse("100m")))
			t.ResizePod(pods[0], resource.MustParse("200m"))
			expectPodsSurviveResync(t, pods...)
		},
	}, {
		ID: "lifecycle/preempted-pod-returns", Level: extended, Source: preemptionPage, Needs: harness.OwnCluster, ExtraTimeout: backOffDelay,
		Promise: "A pod that the scheduler preempts is replaced, and its node is served again once there is room.",
		Run: func(t *test) {
			ds, nodes, pods := setUpReadyPods(t, 1, objects.Requesting(resource.MustParse("100m")))
			urgent := objects.PinnedPod("urgent", nodes[0])
			urgent.Spec.PriorityClassName = criticalPriority
			urgent.Spec.Containers[0].Resources.Requests = allCPUOf(t, nodes[0])
			urgent = t.CreatePod(urgent)
			t.WaitForCluster("the preemption of "+timeline.Pod(pods[0]), func() bool { return t.IsRemoved(pods[0]) })
			t.WaitForSubjectCacheSync()
			t.DeletePod(urgent, noGracePeriod)
			ds.WaitForReplacement(pods[0])
		},
	}, {
		ID: "lifecycle/excluded-nodes-emptied-in-turn", Level: extended, Source: "kubernetes#78974", RealNodes: 2,
		Promise: "A node that stops matching the nodeSelector loses its pod while that of another such node is still terminating.",
		Run: func(t *test) {
			ds, nodes, _ := setUpReadyPodsOnGPUNodes(t, 2, selectGPU, objects.Lingering())
			for i, node := range nodes {
				t.WaitForSubjectCacheSync()
				t.UpdateNode(node, objects.Unlabel(role))
				t.WaitForPodCount(i+1, "deleted pods", deletedPodsOf(ds))
			}
		},
	}, {
		ID: "lifecycle/deletion-keeps-grace-period", Level: core, Source: podsPage, RealNodes: 1,
		Promise: "A pod that the controller deletes gets the full grace period in its spec.",
		Run: func(t *test) {
			ds, _, pods := setUpReadyPods(t, 1, objects.Lingering())
			ds.UpdateTemplate("v2")
			t.WaitForPodCount(1, "deleted pod", deletedPodsOf(ds))
			t.ResyncUntilStable()
			expectFullGracePeriod(t, pods[0])
		},
	}, {
		ID: "lifecycle/failing-pod-backs-off", Level: extended, Source: "kubernetes#65309", ExtraTimeout: 2 * backOffDelay,
		Promise: "When every pod on a node fails, replacements slow down but go on.",
		Run:     func(t *test) { expectReplacementBackOff(t, script.Fail) },
	}, {
		ID: "lifecycle/failing-pod-backs-off-with-surge", Level: advisory, Source: "kubernetes#124388", ExtraTimeout: 2 * backOffDelay,
		Requires: requires(maxSurge),
		Promise:  "Replacements for a pod that keeps failing slow down with maxSurge too.",
		Run:      func(t *test) { expectReplacementBackOff(t, script.Fail, objects.MaxSurge("1")) },
	}, {
		ID: "lifecycle/succeeding-pod-backs-off", Level: advisory, Source: "kubernetes#122912", ExtraTimeout: 2 * backOffDelay,
		Promise: "Replacements for a pod that keeps turning Succeeded slow down as those for a failing one do.",
		Run:     func(t *test) { expectReplacementBackOff(t, script.Succeed) },
	}, {
		ID: "lifecycle/node-shutting-down", Level: observed, Source: "kubernetes#122912", Behaviours: []string{"recreates", "waits"},
		Needs: harness.NoNodeControllers, ExtraTimeout: backOffDelay,
		Promise: "A pod that its node's shutdown has ended is replaced, either at once or when the node is Ready again.",
		Run: func(t *test) {
			ds, nodes, pods := setUpReadyPods(t, 1)
			t.SetNodeReadyCondition(nodes[0], corev1.ConditionFalse, "node is shutting down")
			t.WaitForSubjectCacheSync()
			t.SetPodState(pods[0], script.Fail)
			err := t.TryWaitFor(backOffDelay, func() error { return ds.Pods().Live().CheckCount(1) })
			t.RecordBehaviour(ifElse(err == nil, "recreates", "waits"))
			t.SetNodeReadyCondition(nodes[0], corev1.ConditionTrue, "kubelet is posting ready status")
			ds.WaitForReplacement(pods[0])
		},
	}}
}

func expectFinishedPodReplaced(t *test, state script.Behaviour) {
	ds, _, pods := setUpReadyPods(t, 3)
	t.SetPodState(pods[0], state)
	ds.WaitForReplacement(pods[0])
	t.WaitForPodCount(0, "finished pods left", func() podList { return ds.Pods().Except(ds.Pods().Live()...) })
	t.ExpectNotDeleted(pods[1:]...)
}

// deleteWithFinalizer deletes a pod and waits until it has finished in the given phase. A finalizer keeps its object.
func deleteWithFinalizer(t *test, pod *corev1.Pod, phase corev1.PodPhase) {
	addFinalizer(t, pod)
	if phase == corev1.PodFailed {
		ignoreSIGTERM := script.Pod{Stop: metav1.Duration{Duration: time.Hour}} // The pod is killed when its grace period ends.
		t.UpdatePodMetadata(pod, "has SIGTERM ignored by", func(meta *metav1.ObjectMeta) { script.Write(meta, ignoreSIGTERM) })
		t.DeletePod(pod, time.Second)
	} else {
		t.DeletePod(pod, defaultGracePeriod)
	}
	finished := func() bool { return t.LatestPod(pod).Status.Phase == phase || t.IsRemoved(pod) }
	t.WaitForCluster(fmt.Sprintf("the phase %s for %s", phase, timeline.Pod(pod)), finished)
	if t.IsRemoved(pod) {
		t.Failf("expected the spec's finalizer to keep %s, but it was taken off", timeline.Pod(pod))
	}
}

func expectFullGracePeriod(t *test, pods ...*corev1.Pod) {
	for _, pod := range pods {
		got, want := t.LatestPod(pod).DeletionGracePeriodSeconds, *pod.Spec.TerminationGracePeriodSeconds
		if t.IsRemoved(pod) || got == nil || *got != want {
			t.Failf("expected %s to get its %d s of grace, but that was cut short", timeline.Pod(pod), want)
		}
	}
}

// expectReplacementBackOff finishes one pod after another, until the subject has seen a finished pod and is stable without
// having replaced it. It doesn't time the subject, since a busy machine would distort that.
func expectReplacementBackOff(t *test, state script.Behaviour, options ...objects.DaemonSetOption) {
	const attempts = 12 // A back-off that starts at 5 ms and doubles has passed ten seconds by then.
	node := t.CreateNode()
	ds := t.CreateDaemonSet(append(options, objects.NeverReady())...)
	live := func() podList { return ds.Pods().On(node).Live() }
	for range attempts {
		pod := t.WaitForPodCount(1, "live pod", live)[0]
		t.SetPodState(pod, state)
		if t.HappensSoon(func() bool { return len(live()) == 1 }) {
			continue
		}
		t.WaitUntilStable() // A forced resync could reset the back-off: upstream tracks it per generation.
		if len(live()) == 0 {
			t.WaitForPodCount(1, "replacement after the back-off", live)
			return
		}
	}
	t.Failf("expected a back-off before a replacement, but each of %d pods in a row on %s was replaced at once", attempts, node)
}
