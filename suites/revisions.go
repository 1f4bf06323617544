package suites

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollcall/rollcall/internal/daemon"
	"github.com/rollcall/rollcall/internal/objects"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

func revisions() []spec {
	return []spec{{
		ID: "revisions/one-per-template", Level: core, Ground: rollbackPage,
		Promise: "Each template is stored in a ControllerRevision with the next number; one that returns keeps its revision and gets the next number.",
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
		ID: "revisions/pods-carry-their-hash", Level: core, Ground: "https://kubernetes.io/docs/reference/labels-annotations-taints/#controller-revision-hash", Kubelets: 1,
		Promise: "A pod has the controller-revision-hash label of the revision that it was made from.",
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
				hashes[templateIn(revision)] = revision.Labels[label]
			}
			t.Expect(old.Labels).To(gomega.HaveKeyWithValue(label, hashes["v1"]), "the old pod lacks its revision's hash")
			t.Expect(updated.Labels).To(gomega.HaveKeyWithValue(label, hashes["v2"]), "the new pod lacks its revision's hash")
			t.Expect(hashes["v1"]).NotTo(gomega.Equal(hashes["v2"]), "two templates have the same hash")
		},
	}, {
		ID: "revisions/history-limit", Level: core, Ground: "DaemonSetSpec.revisionHistoryLimit",
		Promise: "Old revisions past revisionHistoryLimit are deleted, oldest first.",
		Run: func(t *test) {
			ds := rollThrough(t, t.DaemonSet(), "v2", "v3", "v4")
			ds.Update("revisionHistoryLimit to 1", objects.HistoryLimit(1))
			awaitRevisions(t, ds, "v3=3", "v4=4")
			t.Settle()
			awaitRevisions(t, ds, "v3=3", "v4=4")
		},
	}, {
		ID: "revisions/kept-while-in-use", Level: extended, Ground: rollbackPage, Kubelets: 1,
		Promise: "A revision that a running pod was made from is kept, whatever the limit.",
		Run: func(t *test) {
			node := t.Node()
			ds := t.DaemonSet(objects.OnDelete())
			ds.AwaitReady(node)
			rollThrough(t, ds, "v2", "v3").Update("revisionHistoryLimit to 0", objects.HistoryLimit(0))
			awaitRevisions(t, ds, "v1=1", "v3=3")
			t.Settle()
			awaitRevisions(t, ds, "v1=1", "v3=3")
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
		list = append(list, fmt.Sprintf("%s=%d", templateIn(revision), revision.Revision))
	}
	return list
}

// templateIn reads a revision's data as kubectl rollout does: as a patch of the DaemonSet.
func templateIn(revision *appsv1.ControllerRevision) string {
	var patch appsv1.DaemonSet
	if err := json.Unmarshal(revision.Data.Raw, &patch); err != nil {
		return "unreadable"
	}
	return cmp.Or(daemon.CurrentTemplate(&patch), "no template")
}
