package suites

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

func status() []spec {
	const ground = "DaemonSetStatus"
	return []spec{{
		ID: "status/counts-nodes-and-pods", Level: core, Ground: ground, Kubelets: 3,
		About:   about(statusMatchesPods),
		Promise: "The counters tell how many nodes want a pod, have one, and have one that is Ready and available.",
		Run: func(t *test) {
			t.Nodes(2)
			t.Node(objects.Dooming(script.NeverReady))
			t.Node(objects.Taint(dedicated, noSchedule))
			ds := t.DaemonSet()
			ds.AwaitStatus(daemonset.Counts{Desired: 3, Current: 3, Updated: 3, Ready: 2, Available: 2, Unavailable: 1})
		},
	}, {
		ID: "status/counts-updated-pods", Level: core, Ground: ground, Kubelets: 2,
		Requires: requires(onDelete, workload.Reports(workload.Updated)),
		About:    about(statusMatchesPods),
		Promise:  "updatedNumberScheduled counts the nodes whose pod has the present template.",
		Run: func(t *test) {
			nodes := t.Nodes(2)
			ds := t.DaemonSet(objects.OnDelete())
			pods := ds.AwaitAvailable(nodes...)
			ds.Roll("v2")
			ds.AwaitStatus(daemonset.Counts{Desired: 2, Current: 2, Updated: 0, Ready: 2, Available: 2})
			t.Delete(pods[0])
			ds.AwaitStatus(daemonset.Counts{Desired: 2, Current: 2, Updated: 1, Ready: 2, Available: 2})
		},
	}, {
		ID: "status/ready-is-not-yet-available", Level: core, Ground: ground, Kubelets: 1,
		Requires: requires(minReadiness),
		About:    about(statusMatchesPods),
		Promise:  "A pod that has been Ready for less than minReadySeconds counts as ready, and not as available.",
		Run: func(t *test) {
			t.Node()
			t.DaemonSet(objects.MinReady(time.Hour)).AwaitStatus(daemonset.Counts{Desired: 1, Current: 1, Updated: 1, Ready: 1, Unavailable: 1})
		},
	}, {
		ID: "status/observed-generation", Level: core, Ground: ground,
		Requires: requires(workload.Reports(workload.ObservedGeneration)),
		Promise:  "observedGeneration follows each change of the spec, even when no counter changes.",
		Run: func(t *test) {
			ds := t.DaemonSet()
			ds.AwaitObserved()
			ds.Roll("v2")
			ds.AwaitObserved()
			ds.Roll("v3")
			ds.AwaitObserved()
		},
	}, {
		ID: "status/reported-when-creates-refused", Level: extended, Ground: "kubernetes#113787",
		Requires: requires(workload.Reports(workload.Desired)),
		About:    about(statusMatchesPods),
		Promise:  "The status tells how many pods are wanted and missing, even when every create is refused.",
		Run: func(t *test) {
			t.Nodes(3)
			ds := t.DaemonSet(objects.Spec(func(spec *corev1.PodSpec) { spec.ServiceAccountName = "missing" }))
			ds.RequireRefusal("pods whose service account is missing")
			ds.AwaitStatus(daemonset.Counts{Desired: 3, Unavailable: 3})
		},
	}, {
		ID: "status/keeps-others-conditions", Level: extended, Ground: apiConventions + "#typical-status-properties", Kubelets: 1,
		Requires: requires(workload.Reports(workload.Conditions)),
		Promise:  "A condition that someone else put into the status survives the controller's own status writes.",
		Run: func(t *test) {
			first := t.Node()
			ds := t.DaemonSet()
			ds.AwaitAvailable(first)
			const theirs appsv1.DaemonSetConditionType = "Audited"
			ds.WriteStatus("a condition", func(status *appsv1.DaemonSetStatus) {
				status.Conditions = append(status.Conditions, appsv1.DaemonSetCondition{Type: theirs, Status: corev1.ConditionTrue})
			})
			ds.AwaitAvailable(first, t.Node())
			if !slices.ContainsFunc(ds.Object().Status.Conditions, func(c appsv1.DaemonSetCondition) bool { return c.Type == theirs }) {
				t.Failf("expected the condition %s to stay in the status, but it is gone", theirs)
			}
		},
	}, {
		ID: "status/no-writes-when-nothing-changed", Level: extended, Ground: "kubernetes#26931", Kubelets: 1, Needs: harness.Tap,
		Promise: "Events that change no counter cause no write to the DaemonSet, its pods or its revisions.",
		Run: func(t *test) {
			node := t.Node()
			ds := t.DaemonSet()
			pod := ds.AwaitAvailable(node)[0]
			t.Settle()
			t.CatchUp() // The subject's last status write may bring one more, from a view that lacks it.
			since := time.Now()
			t.Change(node, objects.Label(zone, "a"))
			t.Edit(pod, "annotates", func(meta *metav1.ObjectMeta) { metav1.SetMetaDataAnnotation(meta, "rollcall.test/note", "seen") })
			t.CatchUp()
			for _, event := range t.Events() {
				if r := event.Request; r != nil && r.Verb.Writes() && event.At.After(since) && concerns(r, ds, pod) {
					t.Failf("expected no write, but the subject sent a %s for %s/%s", r.Verb, r.Resource, r.Name)
				}
			}
		},
	}, {
		ID: "status/follows-readiness", Level: core, Ground: ground, Phase: harness.Quiet,
		Promise: "numberReady follows a pod that turns unready, with no other event to help.",
		Run: func(t *test) {
			nodes := t.Nodes(2)
			ds := t.DaemonSet()
			pods := ds.AwaitAvailable(nodes...)
			t.Silence()
			t.Make(pods[0], script.NeverReady)
			ds.AwaitCounter(workload.Ready, 1)
		},
	}, {
		ID: "status/follows-taint-added", Level: extended, Ground: "kubernetes#132477", Phase: harness.Quiet,
		Requires: requires(workload.Reports(workload.Misscheduled)),
		Promise:  "numberMisscheduled counts a served node that gets a NoSchedule taint, with no other event to help.",
		Run: func(t *test) {
			nodes := t.Nodes(3)
			ds := t.DaemonSet()
			ds.AwaitAvailable(nodes...)
			t.Silence()
			t.Change(nodes[0], objects.Taint(dedicated, noSchedule))
			ds.AwaitCounter(workload.Misscheduled, 1)
		},
	}, {
		ID: "status/follows-taint-removed", Level: extended, Ground: "kubernetes#132477", Phase: harness.Quiet,
		Requires: requires(workload.Reports(workload.Misscheduled)),
		Promise:  "numberMisscheduled returns to 0 when the taint is removed, with no other event to help.",
		Run: func(t *test) {
			nodes := t.Nodes(3)
			ds := t.DaemonSet()
			ds.AwaitAvailable(nodes...)
			t.Change(nodes[0], objects.Taint(dedicated, noSchedule))
			t.Settle()
			ds.AwaitCounter(workload.Misscheduled, 1)
			t.Silence()
			t.Change(nodes[0], objects.Untaint(dedicated))
			ds.AwaitCounter(workload.Misscheduled, 0)
		},
	}, {
		ID: "status/follows-node-deleted", Level: advisory, Ground: ground, Phase: harness.Quiet, Needs: harness.NoNodeControllers,
		Requires: requires(workload.Reports(workload.Desired)),
		Promise:  "desiredNumberScheduled drops when a node is deleted, without waiting for pod GC.",
		Run: func(t *test) {
			nodes := t.Nodes(2)
			ds := t.DaemonSet()
			ds.AwaitAvailable(nodes...)
			t.Silence()
			t.DeleteNode(nodes[0])
			ds.AwaitCounter(workload.Desired, 1)
		},
	}, {
		ID: "status/updated-count-beside-old-pod", Level: observed, Ground: "kubernetes#122527", Behaviours: []string{"counts-old-pod", "counts-new-pod"}, Timers: minReadyTimers, Kubelets: 1,
		Requires: requires(surging, minReadiness, workload.Reports(workload.Updated)),
		Promise:  "A node with an old pod and its successor counts as updated or not, and as updated once the old pod is gone.",
		Run: func(t *test) {
			ds, started := stallSurge(t, t.Nodes(1), "1", 1, distinctAges())
			t.Choose(ds.Counts().Updated == 0, "counts-old-pod", "counts-new-pod")
			// Otherwise the old pod's end would hang on a timer, and surge/staggered-successors shows how one gets lost.
			ds.Update("minReadySeconds to 0", objects.MinReady(0))
			t.Make(started[0], script.Ready)
			t.AwaitPods(1, "pod", ds.Pods)
			ds.AwaitCounter(workload.Updated, 1)
		},
	}}
}

// concerns reports whether a request is for the DaemonSet, its pod or one of its revisions.
func concerns(r *history.Request, ds *harness.DaemonSet, pod *corev1.Pod) bool {
	return r.Resource == history.DaemonSets && r.Name == ds.Name || r.Resource == history.Pods && r.Name == pod.Name ||
		slices.ContainsFunc(ds.Revisions(), func(revision *appsv1.ControllerRevision) bool { return revision.UID == r.UID })
}
