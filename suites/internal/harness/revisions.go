package harness

import (
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sys/lists"
)

// Revisions returns the ControllerRevisions that the DaemonSet controls.
func (d *DaemonSet) Revisions() []*appsv1.ControllerRevision {
	return lists.Filter(d.t.Revisions(), func(r *appsv1.ControllerRevision) bool { return d.controls(r) })
}

// Revisions returns every ControllerRevision in the spec's namespaces, except the sentinel's.
func (t *T) Revisions() []*appsv1.ControllerRevision {
	live := lists.Filter(t.cache.latest, func(c *history.Change) bool { return c.Revision != nil && !c.Gone && !t.sentinel.owns(c.Revision) })
	return lists.Map(live, func(c *history.Change) *appsv1.ControllerRevision { return c.Revision })
}

// LatestRevision returns the last state that was seen of a ControllerRevision, even if it has been removed.
func (t *T) LatestRevision(revision *appsv1.ControllerRevision) *appsv1.ControllerRevision {
	return t.cache.get(revision.UID).Revision
}

// CreateRevision creates a ControllerRevision. The invariants don't blame the subject for it.
func (t *T) CreateRevision(revision *appsv1.ControllerRevision) *appsv1.ControllerRevision {
	where := t.place(&revision.ObjectMeta)
	t.recordStimulus(history.Stimulus{Text: "creates revision " + revision.Name + where, Creates: revision.Name})
	created, err := t.client.AppsV1().ControllerRevisions(revision.Namespace).Create(t.requestContext(), revision, metav1.CreateOptions{})
	t.waitForOwnWrite(created, err, "creating a revision")
	return created
}

// UpdateRevisionMetadata changes a ControllerRevision's metadata. In the timeline, action precedes its name. The spec must need OwnCluster.
func (t *T) UpdateRevisionMetadata(revision *appsv1.ControllerRevision, action string, mutate func(*metav1.ObjectMeta)) {
	t.mustNeed(OwnCluster, Tap, SubjectProcess)
	t.Logf("%s revision %s", action, revision.Name)
	// A patch would sort the keys of the data, which is immutable.
	after := t.LatestRevision(revision).DeepCopy()
	after.ResourceVersion = ""
	mutate(&after.ObjectMeta)
	updated, err := t.client.AppsV1().ControllerRevisions(revision.Namespace).Update(t.requestContext(), after, metav1.UpdateOptions{})
	t.waitForOwnWrite(updated, err, "changing a revision")
}

// DeleteRevision deletes a ControllerRevision.
func (t *T) DeleteRevision(revision *appsv1.ControllerRevision) {
	t.Logf("deletes revision %s", revision.Name)
	err := t.client.AppsV1().ControllerRevisions(revision.Namespace).Delete(t.requestContext(), revision.Name, metav1.DeleteOptions{})
	t.must(err, "deleting a revision")
	t.WaitForCluster("the deletion of revision "+revision.Name, func() bool { return t.cache.hasSeenDeletion(revision.UID) })
}
