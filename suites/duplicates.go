package suites

import (
	"fmt"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// duplicates lists the specs in which a node has more pods than it should.
func duplicates() []spec {
	return []spec{{
		ID: "lifecycle/duplicate-removed", Level: core, Source: "DaemonSetSpec.template", RealNodes: 1,
		Promise: "Of two pods on one node, one is deleted and the other stays.",
		Run:     func(t *test) { expectDuplicateRemoved(t) },
	}, {
		ID: "surge/duplicate-removed-outside-rollout", Level: extended, Source: "RollingUpdateDaemonSet.maxSurge", RealNodes: 1,
		Requires: requires(maxSurge),
		Promise:  "With surge too, one of two pods of the current template on one node is deleted, and the other stays.",
		Run:      func(t *test) { expectDuplicateRemoved(t, objects.MaxSurge("1")) },
	}, {
		ID: "lifecycle/duplicate-of-other-template", Level: core, Source: "DaemonSetSpec.template", RealNodes: 2,
		Requires: requires(onDelete),
		Promise:  "Of two pods of different templates on one node, neither of them Ready, one is deleted and the other stays.",
		Run: func(t *test) {
			node := t.CreateNode()
			ds := t.CreateDaemonSet(objects.OnDelete(), objects.NeverReady())
			waitForRunningPods(t, ds, "v1")
			ds.UpdateTemplate("v2")
			t.ResyncUntilStable()
			t.CreateNode()
			newer := waitForRunningPods(t, ds, "v2")[0]
			twin := t.DuplicateOf(newer)
			twin.Annotations, twin.Spec.NodeName, twin.Spec.Affinity = newer.Annotations, node, nil
			t.CreatePod(twin)
			waitForAnyPod(t, "a deleted pod", deletedPodsOf(ds))
			expectPodCountAfterResync(t, 1, "deleted pod", deletedPodsOf(ds))
		},
	}, {
		ID: "resync/duplicate-added", Level: extended, Source: "DaemonSetSpec.template", Phase: harness.Quiet,
		Promise: "A node that gets a second pod is left with one, with no other event to help.",
		Run: func(t *test) {
			ds, nodes, pods := setUpAvailablePods(t, 1)
			t.UpdateNode(nodes[0], objects.IgnorePods()) // The kubelet's updates of the new pod would wake the subject.
			t.BeginQuietPeriod()
			t.CreatePod(t.DuplicateOf(pods[0]))
			t.WaitForPodCount(1, "deleted pod", deletedPodsOf(ds))
		},
	}, {
		ID: "lifecycle/which-duplicate-stays", Level: observed, Source: "DaemonSetSpec.template",
		Behaviours: []string{"the-oldest", "another"}, ExtraTimeout: minReadyDelay,
		Requires: requires(minReadySeconds),
		Promise:  "Of a node's pod and its younger duplicates, exactly one stays: the oldest, or another.",
		Run: func(t *test) {
			ds, nodes, pods := setUpAvailablePods(t, 4, distinctCreationTimes()) // A subject that chooses at random is unlikely to be right on all.
			var twins podList
			for _, prefix := range []string{"a", "z", "b", "y"} { // Their names sort before and after the first pod's.
				for i, pod := range pods {
					twin := t.DuplicateOf(pod)
					twin.Name = fmt.Sprint(prefix, "-twin-", i)
					twins = append(twins, twin)
				}
			}
			for _, twin := range twins {
				t.CreatePod(twin)
			}
			t.WaitForPodCount(len(nodes), "live pods", func() podList { return ds.Pods().Live() })
			t.RecordBehaviour(ifElse(len(ds.Pods().Live().Except(pods...)) == 0, "the-oldest", "another"))
		},
	}, {
		ID: "lifecycle/running-pod-outlasts-unscheduled-duplicate", Level: advisory, Source: "DaemonSetSpec.template",
		Requires: requires(adoption, onDelete),
		Promise:  "Of two pods for one node, the one that runs stays, though the one that isn't scheduled is older.",
		Run: func(t *test) {
			var running podList
			for i, node := range t.CreateNodes(4) { // A subject that chooses at random is unlikely to be right on all.
				older, younger := objects.PinnedPod(fmt.Sprint("older-", i), node), objects.Pod(fmt.Sprint("younger-", i), node)
				older.Spec.SchedulerName = "nobody"
				older.Labels, younger.Labels = selectedLabels(t), selectedLabels(t)
				t.CreatePod(older)
				running = append(running, t.CreatePod(younger))
			}
			t.WaitForCluster("the start of the pods", func() bool { return len(t.Pods().Ready()) == len(running) })
			t.WaitForSubjectCacheSync()
			ds := t.CreateDaemonSet(objects.OnDelete())
			t.WaitForPodCount(len(running), "deleted pods", deletedPodsOf(ds))
			expectPodsSurviveResync(t, running...)
		},
	}, {
		ID: "surge/duplicates-removed", Level: extended, Source: "RollingUpdateDaemonSet.maxSurge",
		Requires: requires(maxSurge),
		Promise:  "A node in the middle of a surge is left with one old and one new pod when either gets a duplicate.",
		Run: func(t *test) {
			ds, _ := startStalledSurge(t, t.CreateNodes(1), "1", 1)
			for _, pod := range ds.Pods() {
				twin := t.DuplicateOf(pod)
				twin.Annotations = pod.Annotations // The twin of the new pod doesn't turn Ready either.
				t.CreatePod(twin)
				template := daemonset.TemplateOf(pod)
				t.WaitForPodCount(1, "live pod of template "+template, func() podList { return ds.Pods().OfTemplate(template).Live() })
			}
			expectPodCountAfterResync(t, 4, "pods ever on the node", ds.PodsEverSeen)
		},
	}}
}

func expectDuplicateRemoved(t *test, options ...objects.DaemonSetOption) {
	ds, _, pods := setUpReadyPods(t, 1, options...)
	t.CreatePod(t.DuplicateOf(pods[0]))
	t.WaitForPodCount(1, "pod left on the node", ds.Pods)
	t.ResyncUntilStable()
	t.ExpectPodCount(1, "live pod", ds.Pods().Live())
	t.ExpectPodCount(2, "pods ever on the node", ds.PodsEverSeen())
}
