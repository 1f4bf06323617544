package suites

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

func revisions() []spec {
	return []spec{{
		ID: "revisions/one-per-template", Level: core, Ground: rollbackPage + "#understanding-daemonset-revisions",
		Requires: requires(keepsHistory),
		Promise:  "Each template is stored in a ControllerRevision with the next number; one that returns keeps its revision and gets the next number.",
		Run: func(t *test) {
			ds := t.DaemonSet()
			awaitRevisions(t, ds, "v1=1")
			ds.Roll("v2")
			awaitRevisions(t, ds, "v1=1", "v2=2")
			t.Settle()
			ds.RollBack("v1")
			awaitRevisions(t, ds, "v2=2", "v1=3")
		},
	}, {
		ID: "revisions/pods-carry-their-hash", Level: extended, Ground: "kubernetes#45924", Kubelets: 1,
		Requires: requires(keepsHistory),
		Promise:  "A pod has the controller-revision-hash label of the revision that it was made from.",
		Run: func(t *test) {
			const label = appsv1.DefaultDaemonSetUniqueLabelKey
			node := t.Node()
			ds := t.DaemonSet()
			old := ds.AwaitReady(node)[0]
			ds.Roll("v2")
			updated := ds.AwaitReady(node)[0]
			t.Await("two revisions", func() error { return countRevisions(ds, 2) })
			hashes := map[string]string{}
			for _, revision := range ds.Revisions() {
				hashes[daemonset.TemplateIn(revision)] = revision.Labels[label]
			}
			t.Expect(old.Labels).To(gomega.HaveKeyWithValue(label, hashes["v1"]), "the old pod lacks its revision's hash")
			t.Expect(updated.Labels).To(gomega.HaveKeyWithValue(label, hashes["v2"]), "the new pod lacks its revision's hash")
			t.Expect(hashes["v1"]).NotTo(gomega.Equal(hashes["v2"]), "two templates have the same hash")
		},
	}, {
		// The API doesn't say which ones stay. revisions/kubectl-rollout-undo needs the newest.
		ID: "revisions/history-limit", Level: core, Ground: "DaemonSetSpec.revisionHistoryLimit",
		Requires: requires(keepsHistory),
		Promise:  "No more old revisions are kept than revisionHistoryLimit, and no fewer.",
		Run: func(t *test) {
			ds := rollThrough(t, t.DaemonSet(), "v2", "v3", "v4")
			ds.Update("revisionHistoryLimit to 1", objects.HistoryLimit(1))
			pruned := func() error {
				if got := listRevisions(ds); len(got) != 2 || got[1] != "v4=4" {
					return fmt.Errorf("the revisions are %v", got)
				}
				return nil
			}
			t.Await("the present revision and one old one", pruned)
			t.Settle()
			t.Await("the present revision and one old one to stay", pruned)
		},
	}, {
		ID: "revisions/kept-while-in-use", Level: extended, Ground: "kubernetes#45924", Kubelets: 1,
		Requires: requires(keepsHistory, onDelete),
		Promise:  "A revision that a running pod was made from is kept, whatever the limit.",
		Run: func(t *test) {
			node := t.Node()
			ds := t.DaemonSet(objects.OnDelete())
			ds.AwaitReady(node)
			rollThrough(t, ds, "v2", "v3").Update("revisionHistoryLimit to 0", objects.HistoryLimit(0))
			awaitRevisions(t, ds, "v1=1", "v3=3")
			t.Settle()
			awaitRevisions(t, ds, "v1=1", "v3=3")
		},
	}, {
		ID: "revisions/kept-for-lingering-finished-pod", Level: extended, Ground: "kubernetes#118716", Kubelets: 1,
		Requires: requires(keepsHistory, onDelete),
		Promise:  "A revision is kept as long as the object of a finished pod that was made from it lingers.",
		Run: func(t *test) {
			node := t.Node()
			ds := t.DaemonSet(objects.OnDelete())
			pod := ds.AwaitReady(node)[0]
			rollThrough(t, ds, "v2", "v3")
			lingerFinished(t, pod, corev1.PodSucceeded)
			t.CatchUp()
			ds.Update("revisionHistoryLimit to 0", objects.HistoryLimit(0))
			awaitRevisions(t, ds, "v1=1", "v3=3")
		},
	}, {
		ID: "revisions/hash-collision", Level: extended, Ground: "kubernetes#66476", Kubelets: 1,
		Requires: requires(keepsHistory),
		Promise:  "When the name of a template's revision is taken by other content, it is stored under another, and the rollout goes ahead.",
		Run: func(t *test) {
			node := t.Node(objects.Taint(dedicated, noSchedule))
			ds := rollThrough(t, t.DaemonSet(), "v2")
			t.CatchUp()
			ds.RollBack("v1")
			awaitRevisions(t, ds, "v2=2", "v1=3")
			t.Change(node, objects.Untaint(dedicated))
			ds.AwaitAvailable(node)
			needed := revisionOf(ds, "v2")
			t.DeleteRevision(needed)
			t.PlantRevision(&appsv1.ControllerRevision{ObjectMeta: metav1.ObjectMeta{Name: needed.Name}, Data: revisionOf(ds, "v1").Data, Revision: 1})
			t.Settle()
			ds.RollBack("v2")
			ds.AwaitReady(node)
			awaitRevisions(t, ds, "v1=3", "v2=4")
		},
	}, {
		ID: "revisions/duplicate-restarts-nothing", Level: extended, Ground: "kubernetes#45924", Kubelets: 1,
		Requires: requires(keepsHistory),
		About:    about(healthyPodsStay),
		Promise:  "A second revision with the present template, under another name and hash, restarts no pod.",
		Run: func(t *test) {
			node := t.Node()
			ds := t.DaemonSet()
			pods := ds.AwaitAvailable(node)
			awaitRevisions(t, ds, "v1=1")
			plantCopy(t, revisionOf(ds, "v1"), 2)
			t.Settle()
			t.ExpectUntouched(pods...)
		},
	}, {
		ID: "revisions/rollback-to-duplicate", Level: observed, Ground: "kubernetes#111280", Behaviours: []string{"rolls-back", "keeps-newer-pods"},
		Requires: requires(keepsHistory),
		Promise:  "Going back to a template that two revisions hold either replaces the pods or leaves them, and the next template replaces them.",
		Run: func(t *test) {
			node := t.Node()
			ds := t.DaemonSet()
			ds.AwaitAvailable(node)
			ds.Roll("v2")
			ds.AwaitAvailable(node)
			awaitRevisions(t, ds, "v1=1", "v2=2")
			plantCopy(t, revisionOf(ds, "v1"), 1)
			t.Settle()
			ds.RollBack("v1")
			t.Settle()
			t.Choose(len(ds.Pods().Of("v2").Live()) == 0, "rolls-back", "keeps-newer-pods")
			ds.Roll("v3")
			ds.AwaitReady(node)
		},
	}}
}

// rollThrough has the subject see each template, so that it skips none.
func rollThrough(t *test, ds *harness.DaemonSet, templates ...string) *harness.DaemonSet {
	for i, template := range templates {
		t.Await("a revision for each template", func() error { return countRevisions(ds, i+1) })
		t.CatchUp()
		ds.Roll(template)
	}
	t.Await("a revision for each template", func() error { return countRevisions(ds, len(templates)+1) })
	return ds
}

func countRevisions(ds *harness.DaemonSet, want int) error {
	if got := listRevisions(ds); len(got) != want {
		return fmt.Errorf("the revisions are %v", got)
	}
	return nil
}

// awaitRevisions takes each revision as "template=number", in the order of the numbers.
func awaitRevisions(t *test, ds *harness.DaemonSet, want ...string) {
	t.Await(fmt.Sprintf("the revisions %v", want), func() error {
		if got := listRevisions(ds); !slices.Equal(got, want) {
			return fmt.Errorf("they are %v", got)
		}
		return nil
	})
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

// revisionOf is for a revision that has been awaited.
func revisionOf(ds *harness.DaemonSet, template string) *appsv1.ControllerRevision {
	all := ds.Revisions()
	return all[slices.IndexFunc(all, func(r *appsv1.ControllerRevision) bool { return daemonset.TemplateIn(r) == template })]
}

func plantCopy(t *test, of *appsv1.ControllerRevision, number int64) {
	const hash = "copy"
	meta := metav1.ObjectMeta{Name: "daemon-" + hash, Labels: maps.Clone(of.Labels), Annotations: of.Annotations, OwnerReferences: of.OwnerReferences}
	metav1.SetMetaDataLabel(&meta, appsv1.DefaultDaemonSetUniqueLabelKey, hash)
	t.PlantRevision(&appsv1.ControllerRevision{ObjectMeta: meta, Data: of.Data, Revision: number})
}
