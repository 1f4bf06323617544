package suites

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// Each of these specs gives the subject one event in silence, since any other could wake it and hide the bug.
func resync() []spec {
	return []spec{{
		ID: "resync/runs-after-capacity-freed", Level: core, Ground: updatePage + "#some-nodes-run-out-of-resources", Phase: harness.Quiet, Timers: backOff,
		Promise: "A pod that doesn't fit runs once an unrelated pod on its node is deleted, with no other event to help.",
		Run: func(t *test) {
			nodes := t.Nodes(3)
			filler := t.Fill(nodes[0])
			ds := waitingForRoom(t, "daemon", nodes)
			t.Silence()
			t.Delete(filler)
			ds.AwaitReady(nodes...)
		},
	}, {
		ID: "resync/all-run-after-filler-finishes", Level: extended, Ground: "kubernetes#49488", Phase: harness.Quiet, Timers: backOff,
		Promise: "When the pod that fills a node finishes and is not deleted, every DaemonSet that waits for that node runs there.",
		Run: func(t *test) {
			nodes := t.Nodes(2)
			filler := t.Fill(nodes[0])
			first, second := waitingForRoom(t, "first", nodes), waitingForRoom(t, "second", nodes)
			t.Silence()
			t.Make(filler, script.Succeed)
			first.AwaitReady(nodes...)
			second.AwaitReady(nodes...)
		},
	}, {
		ID: "resync/node-added", Level: core, Ground: daemonSetPage, Phase: harness.Quiet,
		Promise: "A node that joins gets its pod, with no other event to help.",
		Run: func(t *test) {
			first := t.Node()
			ds := t.DaemonSet()
			ds.AwaitAvailable(first)
			t.Silence()
			awaitCreated(t, ds, t.Node())
		},
	}, {
		ID: "resync/label-added", Level: core, Ground: daemonSetPage, Phase: harness.Quiet,
		Promise: "A node that comes to match the nodeSelector gets its pod, with no other event to help.",
		Run: func(t *test) {
			node := t.Node()
			ds := t.DaemonSet(objects.Selecting(role, "gpu"))
			t.Silence()
			t.ExpectPods(0, "pods before the node matches", ds.Ever())
			t.Change(node, objects.Label(role, "gpu"))
			awaitCreated(t, ds, node)
		},
	}, {
		ID: "resync/label-removed", Level: core, Ground: daemonSetPage, Phase: harness.Quiet,
		Promise: "A node that stops matching the nodeSelector loses its pod, with no other event to help.",
		Run: func(t *test) {
			node := t.Node(objects.Label(role, "gpu"))
			ds := t.DaemonSet(objects.Selecting(role, "gpu"))
			ds.AwaitAvailable(node)
			t.Silence()
			t.Change(node, objects.Unlabel(role))
			ds.AwaitReady()
		},
	}, {
		ID: "resync/label-returns-beside-finished-pod", Level: extended, Ground: "kubernetes#118716", Phase: harness.Quiet, Timers: backOff,
		Promise: "A node that matches the nodeSelector again gets a pod, with no other event to help, though a finalizer keeps its finished one.",
		Run: func(t *test) {
			node := t.Node(objects.Label(role, "gpu"))
			ds := t.DaemonSet(objects.Selecting(role, "gpu"))
			old := ds.AwaitAvailable(node)[0]
			t.Hold(old)
			t.Change(node, objects.Unlabel(role))
			t.Settle()
			t.AwaitPods(0, "live pods on the node that no longer matches", func() harness.Pods { return ds.Pods().Live() })
			t.Ensure("the end of the old pod", func() bool { return daemonset.Finished(t.Latest(old)) })
			t.Silence()
			t.Change(node, objects.Label(role, "gpu"))
			awaitCreated(t, ds, node)
		},
	}, {
		ID: "resync/taint-removed", Level: core, Ground: taintsPage, Phase: harness.Quiet,
		Promise: "A node gets its pod when its untolerated taint is removed, with no other event to help.",
		Run: func(t *test) {
			node := t.Node(objects.Taint(dedicated, noSchedule))
			ds := t.DaemonSet()
			t.Silence()
			t.ExpectPods(0, "pods while the node is tainted", ds.Ever())
			t.Change(node, objects.Untaint(dedicated))
			awaitCreated(t, ds, node)
		},
	}, {
		ID: "resync/pod-removed", Level: core, Ground: daemonSetPage + "#bare-pods", Phase: harness.Quiet,
		Promise: "A pod whose object is removed at once is replaced, with no other event to help.",
		Run: func(t *test) {
			node := t.Node()
			ds := t.DaemonSet(objects.Lingering())
			pod := ds.AwaitAvailable(node)[0]
			// With the deletion already under way, the removal is one event, and the only one.
			t.Delete(pod)
			t.Silence()
			t.DeleteWithin(pod, 0)
			awaitCreated(t, ds, node)
		},
	}, {
		ID: "resync/pod-failed", Level: core, Ground: daemonSetPage + "#bare-pods", Phase: harness.Quiet, Timers: backOff,
		Promise: "A pod that turns Failed is replaced, with no other event to help.",
		Run: func(t *test) {
			node := t.Node()
			ds := t.DaemonSet()
			pod := ds.AwaitAvailable(node)[0]
			t.Silence()
			t.Make(pod, script.Fail)
			awaitCreated(t, ds, node)
		},
	}, {
		ID: "resync/no-execute-taint-added", Level: extended, Ground: taintsPage, Phase: harness.Quiet, Needs: harness.NoNodeControllers,
		Promise: "A node that gets an untolerated NoExecute taint loses its pod, with no other event to help.",
		Run: func(t *test) {
			node := t.Node()
			ds := t.DaemonSet()
			ds.AwaitAvailable(node)
			t.Silence()
			t.Change(node, objects.Taint(dedicated, noExecute))
			ds.AwaitReady()
		},
	}}
}

// awaitCreated asks only for the subject's own part, since the scheduler may rightly pause.
func awaitCreated(t *test, ds *harness.DaemonSet, node string) {
	t.AwaitPods(1, "live pod for "+node, func() harness.Pods { return ds.Pods().On(node).Live() })
}

// waitingForRoom creates a DaemonSet that runs on every node but the first, which is full. The subject may leave
// that node's pod to the scheduler, or hold it back itself.
func waitingForRoom(t *test, name string, nodes []string) *harness.DaemonSet {
	ds := t.DaemonSet(objects.Name(name), objects.App(name), objects.Requesting(resource.MustParse("100m")))
	t.AwaitPods(len(nodes)-1, "Ready pods on the nodes that have room", func() harness.Pods { return ds.Pods().On(nodes[1:]...).Ready() })
	t.Settle()
	for _, pod := range ds.Pods().On(nodes[0]) {
		if pod.Status.Phase == corev1.PodRunning {
			t.Errorf("a pod runs on %s, which should be full", nodes[0])
		}
	}
	return ds
}
