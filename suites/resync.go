package suites

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// resync lists the specs that send the subject a single event during a quiet period. Any other event could wake the
// subject and hide a missed wake-up.
func resync() []spec {
	return []spec{{
		ID: "resync/runs-after-capacity-freed", Level: core, Source: updatePage + "#some-nodes-run-out-of-resources",
		Phase: harness.Quiet, ExtraTimeout: backOffDelay,
		Promise: "A pod that doesn't fit runs once an unrelated pod on its node is deleted, with no other event to help.",
		Run: func(t *test) {
			nodes := t.CreateNodes(3)
			filler := fillNode(t, nodes[0])
			ds := createPendingOnFirstNode(t, "daemon", nodes)
			t.BeginQuietPeriod()
			t.DeletePod(filler, defaultGracePeriod)
			ds.WaitForReadyPods(nodes...)
		},
	}, {
		ID: "resync/all-run-after-filler-finishes", Level: extended, Source: "kubernetes#49488", Phase: harness.Quiet, ExtraTimeout: backOffDelay,
		Promise: "When the pod that fills a node finishes and is not deleted, every DaemonSet that waits for that node runs there.",
		Run: func(t *test) {
			nodes := t.CreateNodes(2)
			filler := fillNode(t, nodes[0])
			first, second := createPendingOnFirstNode(t, "first", nodes), createPendingOnFirstNode(t, "second", nodes)
			t.BeginQuietPeriod()
			t.SetPodState(filler, script.Succeed)
			first.WaitForReadyPods(nodes...)
			second.WaitForReadyPods(nodes...)
		},
	}, {
		ID: "resync/node-added", Level: core, Source: daemonSetPage, Phase: harness.Quiet,
		Promise: "A node that joins gets its pod, with no other event to help.",
		Run: func(t *test) {
			ds, _, _ := setUpAvailablePods(t, 1)
			t.BeginQuietPeriod()
			waitForPodCreated(t, ds, t.CreateNode())
		},
	}, {
		ID: "resync/label-added", Level: core, Source: daemonSetPage, Phase: harness.Quiet,
		Promise: "A node that comes to match the nodeSelector gets its pod, with no other event to help.",
		Run: func(t *test) {
			node := t.CreateNode()
			ds := t.CreateDaemonSet(selectGPU)
			t.BeginQuietPeriod()
			t.ExpectPodCount(0, "pods before the node matches", ds.PodsEverSeen())
			t.UpdateNode(node, gpuLabel)
			waitForPodCreated(t, ds, node)
		},
	}, {
		ID: "resync/label-removed", Level: core, Source: daemonSetPage, Phase: harness.Quiet,
		Promise: "A node that stops matching the nodeSelector loses its pod, with no other event to help.",
		Run: func(t *test) {
			ds, nodes, _ := setUpReadyPodsOnGPUNodes(t, 1, selectGPU)
			ds.WaitForAvailablePods(nodes...)
			t.BeginQuietPeriod()
			t.UpdateNode(nodes[0], objects.Unlabel(role))
			waitForNoLivePods(t, ds)
		},
	}, {
		ID: "resync/label-returns-beside-finished-pod", Level: extended, Source: "kubernetes#118716", Phase: harness.Quiet, ExtraTimeout: backOffDelay,
		Concerns: concerns(harness.NodeSelection),
		Promise:  "A node that matches the nodeSelector again gets a pod, with no other event to help, though a finalizer keeps its finished one.",
		Run: func(t *test) {
			node := t.CreateNode(gpuLabel)
			ds := t.CreateDaemonSet(selectGPU)
			old := ds.WaitForAvailablePods(node)[0]
			addFinalizer(t, old)
			t.UpdateNode(node, objects.Unlabel(role))
			t.ResyncUntilStable()
			waitForNoLivePods(t, ds)
			t.WaitForCluster("the end of the old pod", func() bool { return daemonset.Finished(t.LatestPod(old)) })
			t.BeginQuietPeriod()
			t.UpdateNode(node, gpuLabel)
			waitForPodCreated(t, ds, node)
		},
	}, {
		ID: "resync/taint-removed", Level: core, Source: taintsPage, Phase: harness.Quiet,
		Promise: "A node gets its pod when its untolerated taint is removed, with no other event to help.",
		Run: func(t *test) {
			node := t.CreateNode(objects.Taint(dedicated, noSchedule))
			ds := t.CreateDaemonSet()
			t.BeginQuietPeriod()
			t.ExpectPodCount(0, "pods while the node is tainted", ds.PodsEverSeen())
			t.UpdateNode(node, objects.Untaint(dedicated))
			waitForPodCreated(t, ds, node)
		},
	}, {
		ID: "resync/pod-removed", Level: core, Source: daemonSetPage + "#bare-pods", Phase: harness.Quiet,
		Promise: "A pod whose object is removed at once is replaced, with no other event to help.",
		Run: func(t *test) {
			node := t.CreateNode(objects.IgnorePods()) // A pod that its kubelet has ended may be replaced before it is removed.
			ds := t.CreateDaemonSet()
			pod := waitForAnyPod(t, "a pod", ds.Pods)[0]
			// A deletion updates the pod before it removes it, and the update could wake the subject. Losing the last finalizer is one event.
			addFinalizer(t, pod)
			t.DeletePod(pod, noGracePeriod)
			t.BeginQuietPeriod()
			removeFinalizer(t, pod)
			waitForPodCreated(t, ds, node)
		},
	}, {
		ID: "resync/pod-failed", Level: core, Source: daemonSetPage + "#bare-pods", Phase: harness.Quiet, ExtraTimeout: backOffDelay,
		Promise: "A pod that turns Failed is replaced, with no other event to help.",
		Run: func(t *test) {
			ds, nodes, pods := setUpAvailablePods(t, 1)
			t.BeginQuietPeriod()
			t.SetPodState(pods[0], script.Fail)
			waitForPodCreated(t, ds, nodes[0])
		},
	}, {
		ID: "resync/no-execute-taint-added", Level: extended, Source: taintsPage, Phase: harness.Quiet, Needs: harness.NoNodeControllers,
		Promise: "A node that gets an untolerated NoExecute taint loses its pod, with no other event to help.",
		Run: func(t *test) {
			ds, nodes, _ := setUpAvailablePods(t, 1)
			t.BeginQuietPeriod()
			t.UpdateNode(nodes[0], objects.Taint(dedicated, noExecute))
			waitForNoLivePods(t, ds)
		},
	}}
}

// fillNode runs an unrelated pod that requests all of a simulated node's CPU.
func fillNode(t *test, node string) *corev1.Pod {
	pod := objects.Pod("filler", node)
	pod.Spec.Containers[0].Resources.Requests = allCPUOf(t, node)
	pod = t.CreatePod(pod)
	t.WaitForCluster("a running filler on "+node, func() bool { return daemonset.Ready(t.LatestPod(pod)) })
	return pod
}

func allCPUOf(t *test, node string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: *t.NodesByName()[node].Status.Allocatable.Cpu()}
}

// createPendingOnFirstNode creates a DaemonSet that runs on every node but the first, which is full. The subject may
// either create that node's pod and leave it Pending, or hold it back.
func createPendingOnFirstNode(t *test, name string, nodes []string) *harness.DaemonSet {
	ds := t.CreateDaemonSet(objects.Name(name), objects.App(name), objects.Requesting(resource.MustParse("100m")))
	t.WaitForPodCount(len(nodes)-1, "Ready pods on the other nodes", func() podList { return ds.Pods().On(nodes[1:]...).Ready() })
	t.ResyncUntilStable()
	if len(ds.Pods().On(nodes[0]).Running()) > 0 {
		t.Abortf("a pod runs on %s, which should be full", nodes[0])
	}
	return ds
}
