package suites

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/oracle/timeline"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

func scaledown() []spec {
	// This is how the cluster autoscaler marks a node that it is about to remove.
	leaving := objects.TaintValue("ToBeDeletedByClusterAutoscaler", "1700000000", noSchedule)
	return []spec{{
		ID: "scaledown/evicted-pod-stays-gone", Level: core, Ground: taintsPage, Kubelets: 3,
		About:   about(eligibleNodesOnly),
		Promise: "A pod that is evicted from a node with an untolerated NoSchedule taint doesn't come back.",
		Run: func(t *test) {
			t.ExpectPods(0, "new pods for the tainted node", evictAfter(t, leaving))
		},
	}, {
		ID: "scaledown/wildcard-toleration", Level: observed, Ground: taintsPage, Behaviours: []string{"recreates", "stays-gone"}, Kubelets: 3,
		Promise: "A pod that tolerates everything and is evicted from a node that is being removed either comes back once, or not at all.",
		Run: func(t *test) {
			returned := evictAfter(t, leaving, objects.Tolerating(corev1.Toleration{Operator: corev1.TolerationOpExists}))
			if len(returned) == 0 {
				t.Observe("stays-gone")
				return
			}
			t.ExpectPods(1, "new pod for the tainted node", returned)
			t.ExpectUntouched(returned...)
			t.Observe("recreates")
		},
	}, {
		ID: "scaledown/cordon-alone-does-not-keep-pod-off", Level: core, Ground: daemonSetPage, Kubelets: 3,
		Promise: "A pod that is evicted from a node that is only cordoned comes back.",
		Run: func(t *test) {
			t.ExpectPods(1, "new pod for the cordoned node", evictAfter(t, objects.Cordon()))
		},
	}, {
		ID: "scaledown/many-nodes-at-once", Level: core, Ground: podsPage, Kubelets: 4,
		About:   about(eligibleNodesOnly),
		Promise: "Pods that are evicted from several leaving nodes together keep their grace period, none returns, and the status follows.",
		Run: func(t *test) {
			going, staying := t.Nodes(4), t.Nodes(2)
			ds := t.DaemonSet(objects.Lingering())
			pods := ds.AwaitAvailable(append(going, staying...)...)
			for _, node := range going {
				t.Change(node, leaving)
			}
			t.Settle()
			t.ExpectUntouched(pods...)
			evicted := pods.On(going...)
			for _, pod := range evicted {
				t.Evict(pod)
			}
			t.Settle()
			expectWholeGrace(t, evicted...)
			t.Release(evicted...)
			t.EnsureGone(evicted...)
			ensureSignalled(t, evicted)
			t.Settle()
			t.ExpectPods(0, "new pods", ds.Ever().Except(pods...))
			ds.AwaitStatus(daemonset.Counts{Desired: 2, Current: 2, Updated: 2, Ready: 2, Available: 2})
		},
	}, {
		ID: "scaledown/no-pending-pod-for-removed-node", Level: extended, Ground: "kubernetes#73401",
		Promise: "When the controller next looks, it deletes an unscheduled pod whose node is gone.",
		Run: func(t *test) {
			node, ds := unscheduledPod(t)
			t.DeleteNode(node)
			t.Settle()
			t.AwaitPods(0, "unscheduled pods", func() harness.Pods { return ds.Pods().Unbound() })
		},
	}, {
		ID: "scaledown/pending-pod-removed-unprompted", Level: advisory, Ground: "kubernetes#71349", Phase: harness.Quiet,
		Promise: "An unscheduled pod is deleted when its node goes, with no other event to help.",
		Run: func(t *test) {
			node, ds := unscheduledPod(t)
			t.Silence()
			t.DeleteNode(node)
			t.AwaitPods(0, "unscheduled pods", func() harness.Pods { return ds.Pods().Unbound() })
		},
	}, {
		ID: "scaledown/new-node-served-afterwards", Level: extended, Ground: "kubernetes#76060",
		Promise: "After a node and its pod are removed at about the same time, a new node gets its pod at once.",
		Run: func(t *test) {
			nodes := t.Nodes(2)
			ds := t.DaemonSet()
			pods := ds.AwaitReady(nodes...)
			t.DeleteNode(nodes[0])
			t.DeleteWithin(pods[0], 0)
			ds.AwaitReady(nodes[1], t.Node())
		},
	}}
}

// evictAfter marks one of three served nodes, evicts its pod once the subject knows of the mark, and returns the
// pods that were made for the node afterwards.
func evictAfter(t *test, mark objects.NodeOption, options ...objects.SetOption) harness.Pods {
	nodes := t.Nodes(3)
	ds := t.DaemonSet(options...)
	pods := ds.AwaitReady(nodes...)
	t.Change(nodes[0], mark)
	t.Settle()
	t.Evict(pods[0])
	t.EnsureGone(pods[0])
	t.Settle()
	t.ExpectUntouched(pods[1:]...)
	return ds.Ever().Except(pods...).On(nodes[0])
}

// ensureSignalled checks by the containers' own word that they got SIGTERM, and then ended by themselves.
func ensureSignalled(t *test, pods harness.Pods) {
	for _, pod := range pods {
		ended := t.Latest(pod).Status.ContainerStatuses[0].State.Terminated
		if ended == nil || ended.Message != script.Signalled || ended.ExitCode != 0 {
			t.Errorf("%s did not end by itself after SIGTERM: %v", timeline.Pod(pod), ended)
		}
	}
}

// unscheduledPod names a scheduler that doesn't exist, so it needs no full node, on which a pod needn't exist.
func unscheduledPod(t *test) (string, *harness.DaemonSet) {
	node := t.Node()
	ds := t.DaemonSet(objects.Spec(func(spec *corev1.PodSpec) { spec.SchedulerName = "nobody" }))
	t.AwaitPods(1, "pod for the node", func() harness.Pods { return ds.Pods().On(node) })
	return node, ds
}
