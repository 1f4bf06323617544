package suites

import (
	"fmt"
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
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

func status() []spec {
	const source = "DaemonSetStatus"
	return []spec{{
		ID: "status/counts-nodes-and-pods", Level: core, Source: source, RealNodes: 3,
		About:   about(statusMatchesPods),
		Promise: "The counters tell how many nodes want a pod, have one, and have one that is Ready and available.",
		Run: func(t *test) {
			t.CreateNodes(2)
			t.CreateNode(objects.DefaultBehaviour(script.NeverReady))
			t.CreateNode(objects.Taint(dedicated, noSchedule))
			ds := t.CreateDaemonSet()
			ds.WaitForStatus(daemonset.Counts{Desired: 3, Current: 3, Updated: 3, Ready: 2, Available: 2, Unavailable: 1})
		},
	}, {
		ID: "status/counts-updated-pods", Level: core, Source: source, RealNodes: 2,
		Requires: requires(onDelete, workload.Reports(workload.Updated)),
		About:    about(statusMatchesPods),
		Promise:  "updatedNumberScheduled counts the nodes whose pod has the current template.",
		Run: func(t *test) {
			ds, _, pods := setUpAvailablePods(t, 2, objects.OnDelete())
			ds.UpdateTemplate("v2")
			ds.WaitForStatus(daemonset.Counts{Desired: 2, Current: 2, Updated: 0, Ready: 2, Available: 2})
			t.DeletePod(pods[0], defaultGracePeriod)
			ds.WaitForStatus(daemonset.Counts{Desired: 2, Current: 2, Updated: 1, Ready: 2, Available: 2})
		},
	}, {
		ID: "status/ready-is-not-yet-available", Level: core, Source: source, RealNodes: 1,
		Requires: requires(minReadySeconds),
		About:    about(statusMatchesPods),
		Promise:  "A pod that has been Ready for less than minReadySeconds counts as ready, and not as available.",
		Run: func(t *test) {
			t.CreateNode()
			ds := t.CreateDaemonSet(objects.MinReady(time.Hour))
			ds.WaitForStatus(daemonset.Counts{Desired: 1, Current: 1, Updated: 1, Ready: 1, Unavailable: 1})
		},
	}, {
		ID: "status/observed-generation", Level: core, Source: source,
		Requires: requires(workload.Reports(workload.ObservedGeneration)),
		Promise:  "observedGeneration follows each change of the spec, even when no counter changes.",
		Run: func(t *test) {
			ds := t.CreateDaemonSet()
			ds.WaitForObservedGeneration()
			ds.UpdateTemplate("v2")
			ds.WaitForObservedGeneration()
			ds.UpdateTemplate("v3")
			ds.WaitForObservedGeneration()
		},
	}, {
		ID: "status/reported-when-creates-refused", Level: extended, Source: "kubernetes#113787",
		Checks:  []workload.Field{workload.Desired, workload.Unavailable},
		About:   about(statusMatchesPods),
		Promise: "The status tells how many pods are wanted and missing, even when every create is rejected.",
		Run: func(t *test) {
			t.CreateNodes(3)
			ds := t.CreateDaemonSet(objects.Spec(func(spec *corev1.PodSpec) { spec.ServiceAccountName = "missing" }))
			ds.SkipUnlessPodsRejected("pods whose service account is missing")
			ds.WaitForStatus(daemonset.Counts{Desired: 3, Unavailable: 3})
		},
	}, {
		ID: "status/keeps-others-conditions", Level: extended, Source: apiConventions + "#typical-status-properties", RealNodes: 1,
		Requires: requires(workload.Reports(workload.Conditions)),
		Promise:  "A condition that someone else put into the status survives the controller's own status writes.",
		Run: func(t *test) {
			ds, nodes, _ := setUpAvailablePods(t, 1)
			const foreign appsv1.DaemonSetConditionType = "Audited"
			ds.UpdateStatus("a condition", func(status *appsv1.DaemonSetStatus) {
				status.Conditions = append(status.Conditions, appsv1.DaemonSetCondition{Type: foreign, Status: corev1.ConditionTrue})
			})
			ds.WaitForAvailablePods(nodes[0], t.CreateNode())
			if !slices.ContainsFunc(ds.Object().Status.Conditions, func(c appsv1.DaemonSetCondition) bool { return c.Type == foreign }) {
				t.Failf("expected the condition %s to stay in the status, but it is gone", foreign)
			}
		},
	}, {
		ID: "status/no-writes-when-nothing-changed", Level: extended, Source: "kubernetes#26931", RealNodes: 1, Needs: harness.Tap,
		Promise: "Events that change no counter cause no write to the DaemonSet, its pods or its revisions.",
		Run: func(t *test) {
			ds, nodes, pods := setUpAvailablePods(t, 1)
			t.ResyncUntilStable()
			t.WaitForSubjectCacheSync() // The subject may repeat its last status write, from a cache that lacks it.
			since := time.Now()
			t.UpdateNode(nodes[0], objects.Label(zone, "a"))
			t.UpdatePodMetadata(pods[0], "annotates", func(m *metav1.ObjectMeta) { metav1.SetMetaDataAnnotation(m, "rollcall.test/note", "seen") })
			t.WaitForSubjectCacheSync()
			for _, event := range t.History() {
				if r := event.Request; r != nil && r.Verb.Writes() && event.At.After(since) && targetsDaemonSet(r, ds, pods[0]) {
					t.Failf("expected no write, but the subject sent a %s for %s/%s", r.Verb, r.Resource, r.Name)
				}
			}
		},
	}, {
		ID: "status/each-change-written-once", Level: advisory, Source: "kubernetes#26931", Needs: harness.Tap,
		Promise: "A status write that has succeeded is not sent again.",
		Run: func(t *test) {
			const changes = 4
			ds, _, pods := setUpAvailablePods(t, 1)
			for i := range changes {
				t.SetPodState(pods[0], []script.Behaviour{script.NeverReady, script.Ready}[i%2])
				ds.WaitForStatusField(workload.Ready, int32(i%2))
			}
			t.WaitForSubjectCacheSync()
			writes, repeated := lists.Filter(ds.Writes(), func(r *history.Request) bool { return r.Resource == history.DaemonSets }), 0
			for i, r := range writes[1:] {
				if r.Applied() && writes[i].Applied() && r.Version == writes[i].Version { // A write that changes nothing gets no new version.
					repeated++
				}
			}
			if repeated >= changes { // A stale cache can cause a repeat now and then.
				t.Failf("expected each status to be written once, but %d of %d writes repeated the one before", repeated, len(writes))
			}
		},
	}, {
		ID: "status/wrong-counter-corrected", Level: advisory, Source: source, RealNodes: 1,
		Checks:  counters,
		Promise: "A counter that someone else has overwritten is put right at the next sync, though no other counter has changed.",
		Run: func(t *test) {
			ds, _, pods := setUpAvailablePods(t, 1)
			for i, field := range lists.Filter(counters, t.CanCheck) {
				ds.UpdateStatus("a wrong "+string(field), func(s *appsv1.DaemonSetStatus) { *counterIn(s, field) = 7 })
				t.UpdatePodMetadata(pods[0], "annotates", func(m *metav1.ObjectMeta) { metav1.SetMetaDataAnnotation(m, "rollcall.test/note", fmt.Sprint(i)) })
				ds.WaitForStatus(daemonset.Counts{Desired: 1, Current: 1, Updated: 1, Ready: 1, Available: 1})
			}
		},
	}, {
		ID: "status/follows-readiness", Level: core, Source: source, Phase: harness.Quiet,
		Promise: "numberReady follows a pod that turns unready, with no other event to help.",
		Run: func(t *test) {
			ds, _, pods := setUpAvailablePods(t, 2)
			t.BeginQuietPeriod()
			t.SetPodState(pods[0], script.NeverReady)
			ds.WaitForStatusField(workload.Ready, 1)
		},
	}, {
		ID: "status/follows-taint-added", Level: extended, Source: "kubernetes#132477", Phase: harness.Quiet,
		Concerns: concerns(harness.HeedsTaints),
		Checks:   []workload.Field{workload.Misscheduled, workload.Desired},
		Promise:  "A node that has a pod and gets a NoSchedule taint counts as misscheduled and not as desired, with no other event to help.",
		Run: func(t *test) {
			ds, nodes, _ := setUpAvailablePods(t, 3)
			t.BeginQuietPeriod()
			t.UpdateNode(nodes[0], objects.Taint(dedicated, noSchedule))
			ds.WaitForStatusField(workload.Misscheduled, 1)
			ds.WaitForStatusField(workload.Desired, 2)
		},
	}, {
		ID: "status/follows-taint-removed", Level: extended, Source: "kubernetes#132477", Phase: harness.Quiet,
		Concerns: concerns(harness.HeedsTaints),
		Checks:   []workload.Field{workload.Misscheduled, workload.Desired},
		Promise:  "The node counts as desired again, and not as misscheduled, when the taint is removed, with no other event to help.",
		Run: func(t *test) {
			ds, nodes, _ := setUpAvailablePods(t, 3)
			t.UpdateNode(nodes[0], objects.Taint(dedicated, noSchedule))
			t.ResyncUntilStable()
			ds.WaitForStatusField(workload.Misscheduled, 1)
			ds.WaitForStatusField(workload.Desired, 2)
			t.BeginQuietPeriod()
			t.UpdateNode(nodes[0], objects.Untaint(dedicated))
			ds.WaitForStatusField(workload.Misscheduled, 0)
			ds.WaitForStatusField(workload.Desired, 3)
		},
	}, {
		ID: "status/follows-node-deleted", Level: advisory, Source: source, Phase: harness.Quiet, Needs: harness.NoNodeControllers,
		Requires: requires(workload.Reports(workload.Desired)),
		Promise:  "desiredNumberScheduled drops when a node is deleted, without waiting for pod GC.",
		Run: func(t *test) {
			ds, nodes, _ := setUpAvailablePods(t, 2)
			t.BeginQuietPeriod()
			t.DeleteNode(nodes[0])
			ds.WaitForStatusField(workload.Desired, 1)
		},
	}, {
		ID: "status/updated-count-beside-old-pod", Level: observed, Source: "kubernetes#122527",
		Behaviours: []string{"counts-old-pod", "counts-new-pod"}, ExtraTimeout: minReadyDelay, RealNodes: 1,
		Requires: requires(maxSurge, minReadySeconds, workload.Reports(workload.Updated)),
		Promise:  "A node with an old pod and its successor counts as updated or not, and as updated once the old pod is gone.",
		Run: func(t *test) {
			const n = 6 // A subject that counts either pod at random is unlikely to count all nodes alike.
			ds, started := startStalledSurge(t, t.CreateNodes(n), "100%", n, distinctCreationTimes())
			t.RecordBehaviour(ifElse(ds.Object().Status.UpdatedNumberScheduled == 0, "counts-old-pod", "counts-new-pod"))
			// Otherwise the old pod's deletion would depend on a timer, which surge/staggered-successors shows can get lost.
			ds.Update("minReadySeconds to 0", objects.MinReady(0))
			for _, pod := range started {
				t.SetPodState(pod, script.Ready)
			}
			t.WaitForPodCount(n, "pods", ds.Pods)
			ds.WaitForStatusField(workload.Updated, n)
		},
	}}
}

var counters = []workload.Field{
	workload.Desired, workload.Current, workload.Updated, workload.Ready, workload.Available, workload.Unavailable, workload.Misscheduled,
}

func counterIn(s *appsv1.DaemonSetStatus, field workload.Field) *int32 {
	return map[workload.Field]*int32{
		workload.Desired: &s.DesiredNumberScheduled, workload.Current: &s.CurrentNumberScheduled, workload.Updated: &s.UpdatedNumberScheduled,
		workload.Ready: &s.NumberReady, workload.Available: &s.NumberAvailable, workload.Unavailable: &s.NumberUnavailable,
		workload.Misscheduled: &s.NumberMisscheduled,
	}[field]
}

// targetsDaemonSet reports whether a request is for the DaemonSet, its pod or one of its revisions.
func targetsDaemonSet(r *history.Request, ds *harness.DaemonSet, pod *corev1.Pod) bool {
	return r.Resource == history.DaemonSets && r.Name == ds.Name || r.Resource == history.Pods && r.Name == pod.Name ||
		slices.ContainsFunc(ds.Revisions(), func(revision *appsv1.ControllerRevision) bool { return revision.UID == r.UID })
}
