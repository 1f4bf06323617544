package suites

import (
	"maps"

	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// isolation lists the specs that give the subject something to confuse with a DaemonSet's own objects: the same name, labels, owner
// reference or hash, in another namespace or of another DaemonSet.
func isolation() []spec {
	return []spec{{
		ID: "isolation/namesake-in-other-namespace", Level: core, Source: daemonSetPage, SecondNamespace: true, RealNodes: 2,
		About:   about(healthyPodsStay),
		Promise: "DaemonSets with the same name, selector and template in two namespaces each get their pods, and are updated and deleted apart.",
		Run: func(t *test) {
			ds, nodes, pods := setUpAvailablePods(t, 1)
			namesake := t.CreateDaemonSet(objects.InNamespace(t.SecondNamespace()))
			namesake.WaitForAvailablePods(nodes...)
			rollOutAndWait(namesake, "v2", nodes)
			namesake.Delete(metav1.DeletePropagationBackground)
			ds.WaitForAvailablePods(nodes[0], t.CreateNode())
			expectPodsSurviveResync(t, pods...)
		},
	}, {
		ID: "isolation/namesake-keeps-its-revisions", Level: core, Source: "DaemonSetSpec.revisionHistoryLimit", SecondNamespace: true,
		Requires: requires(controllerRevisions),
		Promise:  "DaemonSets with the same name and templates in two namespaces number and prune their revisions apart.",
		Run: func(t *test) {
			expectSeparateRevisions(t, objects.InNamespace(t.SecondNamespace()))
		},
	}, {
		ID: "isolation/same-template-own-revisions", Level: core, Source: "DaemonSetSpec.revisionHistoryLimit",
		Requires: requires(controllerRevisions),
		Promise:  "Two DaemonSets in one namespace with the same selector and templates number and prune their revisions apart.",
		Run:      func(t *test) { expectSeparateRevisions(t, objects.Name("second")) },
	}, {
		ID: "isolation/pod-names-owner-in-other-namespace", Level: extended, Source: "kubernetes#134654", SecondNamespace: true,
		About:   about(statusMatchesPods),
		Promise: "A pod in another namespace doesn't stand in for a node's daemon pod, though it has the DaemonSet's labels and owner reference.",
		Run: func(t *test) {
			expectNoStandIn(t, func(_ *harness.DaemonSet, pod *corev1.Pod) { pod.Namespace = t.SecondNamespace() })
		},
	}, {
		ID: "isolation/orphan-pod-in-other-namespace", Level: core, Source: ownersPage, SecondNamespace: true,
		About:   about(ownObjectsOnly, statusMatchesPods),
		Promise: "A pod without an owner in another namespace is neither adopted nor counted, though it matches the selector.",
		Run: func(t *test) {
			expectNoStandIn(t, func(_ *harness.DaemonSet, pod *corev1.Pod) {
				pod.Namespace, pod.OwnerReferences = t.SecondNamespace(), nil
			})
		},
	}, {
		ID: "isolation/owner-only-looks-alike", Level: core, Source: ownersPage,
		About:   about(ownObjectsOnly, statusMatchesPods),
		Promise: "A pod isn't the DaemonSet's if its controller only has the same name, or if it names the DaemonSet as an owner but not as its controller.",
		Run: func(t *test) {
			ownedBy := func(change func(owner *metav1.OwnerReference)) func(*harness.DaemonSet, *corev1.Pod) {
				return func(ds *harness.DaemonSet, pod *corev1.Pod) {
					owner := ds.ControllerRef()
					change(&owner)
					pod.OwnerReferences = []metav1.OwnerReference{owner}
				}
			}
			expectNoStandIn(t,
				ownedBy(func(owner *metav1.OwnerReference) { owner.UID += "-earlier" }),
				ownedBy(func(owner *metav1.OwnerReference) {
					owner.APIVersion, owner.Kind, owner.UID = "apps/v1", "ReplicaSet", owner.UID+"-other"
				}),
				func(ds *harness.DaemonSet, pod *corev1.Pod) {
					plain := ds.ControllerRef()
					plain.Controller = nil
					pod.OwnerReferences = []metav1.OwnerReference{plain, controllerRefTo(t.NodesByName()[pod.Spec.NodeName])}
				})
		},
	}, {
		ID: "isolation/look-alike-hides-no-node", Level: extended, Source: ownersPage, Phase: harness.Quiet,
		About:   about(ownObjectsOnly, statusMatchesPods),
		Promise: "A node that loses its taint gets a pod with no other event to help, though it has the pod of a ReplicaSet with the DaemonSet's name.",
		Run: func(t *test) {
			tainted := t.CreateNode(objects.Taint(dedicated, noSchedule), objects.IgnorePods())
			ds := t.CreateDaemonSet()
			pod, owner := objects.Pod("look-alike", tainted), ds.ControllerRef()
			owner.APIVersion, owner.Kind, owner.UID = "apps/v1", "ReplicaSet", owner.UID+"-other"
			pod.Labels, pod.OwnerReferences = selectedLabels(t), []metav1.OwnerReference{owner, objects.UnknownOwner(t.NodePool())}
			t.CreatePod(pod)
			t.BeginQuietPeriod()
			t.UpdateNode(tainted, objects.Untaint(dedicated))
			waitForPodCreated(t, ds, tainted)
		},
	}, {
		ID: "isolation/orphan-revision-in-other-namespace", Level: extended, Source: "kubernetes#101250", SecondNamespace: true,
		Requires: requires(controllerRevisions),
		Promise:  "A revision without an owner in another namespace is neither adopted nor counted, though it matches the selector.",
		Run: func(t *test) {
			expectRevisionElsewhereIgnored(t, func(*harness.DaemonSet) []metav1.OwnerReference { return nil })
		},
	}, {
		ID: "isolation/revision-names-owner-in-other-namespace", Level: core, Source: ownersPage, SecondNamespace: true,
		Requires: requires(controllerRevisions),
		Promise:  "A revision in another namespace isn't part of the history, though it has the DaemonSet's labels and owner reference.",
		Run: func(t *test) {
			expectRevisionElsewhereIgnored(t, func(ds *harness.DaemonSet) []metav1.OwnerReference {
				return []metav1.OwnerReference{ds.ControllerRef(), objects.UnknownOwner(t.NodePool())}
			})
		},
	}, {
		ID: "isolation/stalled-rollout-holds-no-other-up", Level: core, Source: "RollingUpdateDaemonSet.maxUnavailable", RealNodes: 2,
		Promise: "A stalled rollout uses none of the budget of another DaemonSet on the same nodes, even if one's name begins with the other's.",
		Run: func(t *test) {
			stalled, nodes, _ := setUpAvailablePods(t, 2, objects.Name("daemon-extra"), objects.App("extra"))
			ds := t.CreateDaemonSet()
			ds.WaitForAvailablePods(nodes...)
			stalled.UpdateTemplate("v2", objects.NeverReady())
			waitForRunningPods(t, stalled, "v2")
			rollOutAndWait(ds, "v2", nodes)
			expectPodCountAfterResync(t, 1, "deleted pod of the stalled DaemonSet", deletedPodsOf(stalled))
		},
	}, {
		ID: "isolation/terminating-namespace", Level: extended, Source: namespacesPage, SecondNamespace: true, Needs: harness.OwnCluster,
		Promise: "New nodes get a DaemonSet's pods while those of its namesake are refused, since that one's namespace is being deleted.",
		Run: func(t *test) {
			ds, nodes, _ := setUpReadyPods(t, 1)
			t.CreateDaemonSet(objects.InNamespace(t.SecondNamespace())).WaitForReadyPods(nodes...)
			t.DeleteSecondNamespace()
			for range 2 {
				t.WaitForSubjectCacheSync()
				nodes = append(nodes, t.CreateNode())
				ds.WaitForReadyPods(nodes...)
			}
		},
	}}
}

// expectNoStandIn puts copies of a daemon pod, each changed by one of the functions, on a tainted node. It then removes the taint, and
// fails the spec unless the node gets a pod of its own and the copies stay. The invariants see to other writes to them.
func expectNoStandIn(t *test, changes ...func(*harness.DaemonSet, *corev1.Pod)) {
	tainted := t.CreateNode(objects.Taint(dedicated, noSchedule))
	ds, nodes, pods := setUpReadyPods(t, 1)
	var lookAlikes podList
	for _, change := range changes {
		pod := t.DuplicateOf(pods[0])
		pod.Spec.NodeName = tainted
		change(ds, pod)
		if len(pod.OwnerReferences) > 0 {
			pod.OwnerReferences = append(pod.OwnerReferences, objects.UnknownOwner(t.NodePool()))
		}
		lookAlikes = append(lookAlikes, t.CreatePod(pod))
	}
	t.WaitForSubjectCacheSync()
	t.UpdateNode(tainted, objects.Untaint(dedicated))
	t.ResyncUntilStable()
	ds.WaitForReadyPods(nodes[0], tainted)
	t.ExpectNotDeleted(lookAlikes...)
}

// expectSeparateRevisions takes two DaemonSets, which differ only by the option, through the same templates.
func expectSeparateRevisions(t *test, other objects.DaemonSetOption) {
	ds := updateThroughTemplates(t, t.CreateDaemonSet(), "v2")
	kept := ds.Revisions()
	second := t.CreateDaemonSet(other, objects.HistoryLimit(0))
	waitForRevisions(t, second, "v1=1")
	second.UpdateTemplate("v2")
	waitForRevisions(t, second, "v2=2")
	t.ResyncUntilStable()
	t.Expect(ds.Revisions()).To(gomega.Equal(kept), "the revisions of the first DaemonSet have changed")
}

// expectRevisionElsewhereIgnored copies a DaemonSet's revision into the second namespace, with a higher number and the given owners.
func expectRevisionElsewhereIgnored(t *test, owners func(*harness.DaemonSet) []metav1.OwnerReference) {
	ds := t.CreateDaemonSet()
	waitForRevisions(t, ds, "v1=1")
	own := revisionOf(ds, "v1")
	meta := metav1.ObjectMeta{Name: own.Name + "-copy", Namespace: t.SecondNamespace(), Labels: maps.Clone(own.Labels), OwnerReferences: owners(ds)}
	elsewhere := t.CreateRevision(&appsv1.ControllerRevision{ObjectMeta: meta, Data: own.Data, Revision: 7})
	t.WaitForSubjectCacheSync()
	ds.UpdateTemplate("v2")
	waitForRevisions(t, ds, "v1=1", "v2=2")
	t.ResyncUntilStable()
	if t.IsRemoved(elsewhere) || t.LatestRevision(elsewhere).ResourceVersion != elsewhere.ResourceVersion {
		t.Failf("expected the revision in the other namespace to be left alone, but it was changed or deleted")
	}
}
