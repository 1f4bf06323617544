package suites

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

func revisions() []spec {
	return []spec{{
		ID: "revisions/one-per-template", Level: core, Source: rollbackPage + "#understanding-daemonset-revisions",
		Requires: requires(controllerRevisions),
		Promise:  "Each template is stored in a ControllerRevision with the next number; one that returns keeps its revision and gets the next number.",
		Run: func(t *test) {
			ds := t.CreateDaemonSet()
			waitForRevisions(t, ds, "v1=1")
			ds.UpdateTemplate("v2")
			waitForRevisions(t, ds, "v1=1", "v2=2")
			t.ResyncUntilStable()
			ds.RollBackTo("v1")
			waitForRevisions(t, ds, "v2=2", "v1=3")
		},
	}, {
		ID: "revisions/pods-carry-their-hash", Level: extended, Source: "kubernetes#45924", RealNodes: 1,
		Requires: requires(controllerRevisions),
		Promise:  "A pod has the controller-revision-hash label of the revision that it was made from.",
		Run: func(t *test) {
			const label = appsv1.DefaultDaemonSetUniqueLabelKey
			ds, nodes, pods := setUpReadyPods(t, 1)
			updated := rollOutAndWait(ds, "v2", nodes)[0]
			waitForRevisionCount(t, ds, 2)
			hashes := map[string]string{}
			for _, revision := range ds.Revisions() {
				hashes[daemonset.TemplateIn(revision)] = revision.Labels[label]
			}
			t.Expect(pods[0].Labels).To(gomega.HaveKeyWithValue(label, hashes["v1"]), "the old pod lacks its revision's hash")
			t.Expect(updated.Labels).To(gomega.HaveKeyWithValue(label, hashes["v2"]), "the new pod lacks its revision's hash")
			t.Expect(hashes["v1"]).NotTo(gomega.Equal(hashes["v2"]), "two templates have the same hash")
		},
	}, {
		// The API doesn't say which revisions are kept. revisions/kubectl-rollout-undo needs the newest.
		ID: "revisions/history-limit", Level: core, Source: "DaemonSetSpec.revisionHistoryLimit",
		Requires: requires(controllerRevisions),
		Promise:  "No more old revisions are kept than revisionHistoryLimit, and no fewer.",
		Run: func(t *test) {
			ds := updateThroughTemplates(t, t.CreateDaemonSet(), "v2", "v3", "v4")
			ds.Update("revisionHistoryLimit to 1", objects.HistoryLimit(1))
			pruned := func() error {
				got := listRevisions(ds)
				return checkRevisions(ds, len(got) == 2 && got[1] == "v4=4")
			}
			t.WaitFor("the current revision and one old one", pruned)
			t.ResyncUntilStable()
			t.WaitFor("the current revision and one old one to stay", pruned)
		},
	}, {
		ID: "revisions/kept-while-in-use", Level: extended, Source: "kubernetes#45924", RealNodes: 1,
		Requires: requires(controllerRevisions, onDelete),
		Promise:  "A revision that a running pod was made from is kept, whatever the limit.",
		Run: func(t *test) {
			ds, _, _ := setUpReadyPods(t, 1, objects.OnDelete())
			updateThroughTemplates(t, ds, "v2", "v3").Update("revisionHistoryLimit to 0", objects.HistoryLimit(0))
			waitForRevisions(t, ds, "v1=1", "v3=3")
			t.ResyncUntilStable()
			waitForRevisions(t, ds, "v1=1", "v3=3")
		},
	}, {
		ID: "revisions/kept-for-lingering-finished-pod", Level: extended, Source: "kubernetes#118716", RealNodes: 1,
		Requires: requires(controllerRevisions, onDelete),
		Promise:  "A revision is kept as long as the object of a finished pod that was made from it exists.",
		Run: func(t *test) {
			ds, _, pods := setUpReadyPods(t, 1, objects.OnDelete())
			updateThroughTemplates(t, ds, "v2", "v3")
			deleteWithFinalizer(t, pods[0], corev1.PodSucceeded)
			t.WaitForSubjectCacheSync()
			ds.Update("revisionHistoryLimit to 0", objects.HistoryLimit(0))
			waitForRevisions(t, ds, "v1=1", "v3=3")
		},
	}, {
		ID: "revisions/hash-collision", Level: extended, Source: "kubernetes#66476", RealNodes: 1,
		Requires: requires(controllerRevisions),
		Promise:  "When the name of a template's revision is taken by other content, it is stored under another, and the rollout goes ahead.",
		Run:      func(t *test) { expectRolloutDespiteCollisions(t, 1) },
	}, {
		ID: "revisions/duplicate-restarts-nothing", Level: extended, Source: "kubernetes#45924", RealNodes: 1,
		Requires: requires(controllerRevisions, onDelete),
		About:    about(healthyPodsStay),
		Promise:  "A second revision with the current template, under another name and hash, restarts no pod.",
		Run: func(t *test) {
			ds, _, pods := setUpAvailablePods(t, 1)
			waitForRevisions(t, ds, "v1=1")
			withRolloutHeld(t, ds, func() { createDuplicateRevision(t, revisionOf(ds, "v1"), 2) })
			expectPodsSurviveResync(t, pods...)
		},
	}, {
		ID: "revisions/rollback-to-duplicate", Level: observed, Source: "kubernetes#111280", Behaviours: []string{"rolls-back", "keeps-newer-pods"}, RealNodes: 1,
		Requires: requires(controllerRevisions, onDelete),
		Promise:  "Going back to a template that two revisions hold either replaces the pods or leaves them, and the next template replaces them.",
		Run: func(t *test) {
			ds, nodes, _ := setUpAvailablePods(t, 1)
			ds.UpdateTemplate("v2")
			ds.WaitForAvailablePods(nodes...)
			waitForRevisions(t, ds, "v1=1", "v2=2")
			createDuplicateRevision(t, revisionOf(ds, "v1"), 1)
			t.ResyncUntilStable()
			withRolloutHeld(t, ds, func() { ds.RollBackTo("v1") })
			t.ResyncUntilStable()
			t.RecordBehaviour(ifElse(len(ds.Pods().OfTemplate("v2").Live()) == 0, "rolls-back", "keeps-newer-pods"))
			rollOutAndWait(ds, "v3", nodes)
		},
	}}
}

// updateThroughTemplates gives a new DaemonSet each template in turn, and waits until each has its revision.
func updateThroughTemplates(t *test, ds *harness.DaemonSet, templates ...string) *harness.DaemonSet {
	for i, template := range templates {
		waitForRevisionCount(t, ds, i+1)
		t.WaitForSubjectCacheSync()
		ds.UpdateTemplate(template)
	}
	waitForRevisionCount(t, ds, len(templates)+1)
	return ds
}

func waitForRevisionCount(t *test, ds *harness.DaemonSet, want int) {
	t.WaitFor("a revision for each template", func() error { return checkRevisions(ds, len(ds.Revisions()) == want) })
}

// waitForRevisions waits for exactly the given revisions, each written as "template=number", in ascending order.
func waitForRevisions(t *test, ds *harness.DaemonSet, want ...string) {
	t.WaitFor(fmt.Sprintf("the revisions %v", want), func() error { return checkRevisions(ds, slices.Equal(listRevisions(ds), want)) })
}

// checkRevisions returns nil if ok is true, and otherwise an error that lists the DaemonSet's revisions.
func checkRevisions(ds *harness.DaemonSet, ok bool) error {
	return harness.ErrorUnless(ok, "the revisions are %v", listRevisions(ds))
}

func listRevisions(ds *harness.DaemonSet) []string {
	all := ds.Revisions()
	slices.SortStableFunc(all, func(a, b *appsv1.ControllerRevision) int { return cmp.Compare(a.Revision, b.Revision) })
	var list []string
	for _, revision := range all {
		list = append(list, fmt.Sprintf("%s=%d", daemonset.TemplateIn(revision), revision.Revision))
	}
	return list
}

// revisionOf returns the revision that stores a template. The spec must have waited for that revision.
func revisionOf(ds *harness.DaemonSet, template string) *appsv1.ControllerRevision {
	all := ds.Revisions()
	return all[slices.IndexFunc(all, func(r *appsv1.ControllerRevision) bool { return daemonset.TemplateIn(r) == template })]
}
