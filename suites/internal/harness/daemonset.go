package harness

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

// DaemonSet is one that the spec made.
type DaemonSet struct {
	Name string
	t    *T
	uid  types.UID
	// templates holds each template that the DaemonSet has had, by name.
	templates map[string]corev1.PodTemplateSpec
	// refusedOnPurpose is true if the spec wants admission to refuse its pods.
	refusedOnPurpose bool
}

// DaemonSet creates one called "daemon" that runs template "v1" on the spec's pool.
func (t *T) DaemonSet(options ...objects.SetOption) *DaemonSet {
	object := objects.DaemonSet("daemon", t.job.Namespace, options...)
	t.narrate("creates DaemonSet %.40s with template %s", object.Name, daemonset.CurrentTemplate(object))
	set := t.createDaemonSet(object)
	t.sets = append(t.sets, set)
	return set
}

func (t *T) createDaemonSet(object *appsv1.DaemonSet) *DaemonSet {
	ctx, cancel := t.request()
	defer cancel()
	t.mark(object)
	t.usesWhatItSets(object)
	created, err := t.workloads.Create(ctx, object)
	t.accepted(err)
	t.wrote(created, err, "creating a DaemonSet")
	templates := map[string]corev1.PodTemplateSpec{daemonset.CurrentTemplate(created): created.Spec.Template}
	return &DaemonSet{Name: created.Name, t: t, uid: created.UID, templates: templates}
}

// mark labels a DaemonSet and its pods as the run's, and lets them past the taint that guards a guest's nodes.
func (t *T) mark(ds *appsv1.DaemonSet) {
	metav1.SetMetaDataLabel(&ds.ObjectMeta, objects.FleetLabel, t.job.Fleet)
	metav1.SetMetaDataLabel(&ds.Spec.Template.ObjectMeta, objects.FleetLabel, t.job.Fleet)
	pass := corev1.Toleration{Key: objects.FleetLabel, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}
	if spec := &ds.Spec.Template.Spec; t.job.Guest && !slices.Contains(spec.Tolerations, pass) {
		spec.Tolerations = append(slices.Clip(spec.Tolerations), pass)
	}
}

// Object is the DaemonSet as last seen. It must not be changed.
func (d *DaemonSet) Object() *appsv1.DaemonSet { return d.t.mirror.last(d.uid).DaemonSet }

// Gone reports whether the object has been removed.
func (d *DaemonSet) Gone() bool { return d.t.mirror.last(d.uid).Gone }

// Counts is the counters in its status.
func (d *DaemonSet) Counts() daemonset.Counts { return daemonset.CountsOf(&d.Object().Status) }

// Roll gives the DaemonSet a new template: the present one with the options applied, under a new name.
func (d *DaemonSet) Roll(template string, options ...objects.SetOption) {
	d.t.narrate("gives %s the new template %s", d.Name, template)
	d.patch(append(slices.Clip(options), objects.Template(template))...)
}

// RollBack restores a template that the DaemonSet has had.
func (d *DaemonSet) RollBack(template string) {
	d.t.narrate("takes %s back to template %s", d.Name, template)
	d.patch(func(ds *appsv1.DaemonSet) { ds.Spec.Template = d.templates[template] })
}

// Update changes something other than the template.
func (d *DaemonSet) Update(what string, options ...objects.SetOption) {
	d.t.narrate("changes %s of %s", what, d.Name)
	d.patch(options...)
}

// poke asks nothing of the subject but a new look. It raises the generation if the workload has a field for that.
func (d *DaemonSet) poke() {
	if limit := d.Object().Spec.RevisionHistoryLimit; limit != nil {
		d.patch(objects.HistoryLimit(*limit + 1))
		return
	}
	d.patch(func(ds *appsv1.DaemonSet) {
		metav1.SetMetaDataAnnotation(&ds.ObjectMeta, "rollcall.test/poked", ds.ResourceVersion)
	})
}

func (d *DaemonSet) patch(options ...objects.SetOption) {
	patched := d.send(options)
	// The invariants tell revisions apart by name, so a name must stand for one template.
	name := daemonset.CurrentTemplate(patched)
	if known, has := d.templates[name]; has && !equality.Semantic.DeepEqual(known, patched.Spec.Template) {
		d.t.Errorf("the spec gave the name %s to two different templates", name)
	}
	d.templates[name] = patched.Spec.Template
}

func (d *DaemonSet) send(options []objects.SetOption, subresource ...string) *appsv1.DaemonSet {
	after := d.Object().DeepCopy()
	for _, option := range options {
		option(after)
	}
	d.t.mark(after)
	ctx, cancel := d.t.request()
	defer cancel()
	d.t.usesWhatItSets(after)
	patched, err := d.t.workloads.Patch(ctx, d.Object(), after, subresource...)
	d.t.accepted(err)
	d.t.wrote(patched, err, "changing a DaemonSet")
	return patched
}

// WriteStatus changes the status, as someone other than the subject.
func (d *DaemonSet) WriteStatus(what string, change func(*appsv1.DaemonSetStatus)) {
	d.t.narrate("writes %s into the status of %s", what, d.Name)
	d.send([]objects.SetOption{func(ds *appsv1.DaemonSet) { change(&ds.Status) }}, "status")
}

// Delete begins the DaemonSet's deletion.
func (d *DaemonSet) Delete(propagation metav1.DeletionPropagation) {
	d.t.narrate("deletes DaemonSet %s (%s)", d.Name, propagation)
	d.t.deleted[d.uid] = true
	ctx, cancel := d.t.request()
	defer cancel()
	err := d.t.workloads.Raw().Delete(ctx, d.Name, metav1.DeleteOptions{PropagationPolicy: &propagation})
	if !apierrors.IsNotFound(err) || !d.t.mirror.showsDeleted(d.uid) { // An earlier deletion may just have come to its end.
		d.t.must(err, "deleting a DaemonSet")
	}
	d.t.Ensure("the deletion of "+d.Name, func() bool { return d.t.mirror.showsDeleted(d.uid) })
}

// Pods is the pods that the DaemonSet controls, terminating and finished ones included.
func (d *DaemonSet) Pods() Pods { return d.t.Pods().where(d.owns) }

// Ever is Pods together with those that are gone, in the order of their creation.
func (d *DaemonSet) Ever() Pods { return d.t.pods(true).where(d.owns) }

func (d *DaemonSet) owns(pod *corev1.Pod) bool { return daemonset.OwnerOf(pod) == d.uid }

// PodOn returns a node's one live pod, and fails the spec if it has none or several.
func (d *DaemonSet) PodOn(node string) *corev1.Pod {
	live := d.Pods().On(node).Live()
	if len(live) != 1 {
		d.t.Failf("expected one live pod on %s, but %v", node, d.Pods().On(node).state())
	}
	return live[0]
}

// Revisions is the ControllerRevisions that the DaemonSet controls.
func (d *DaemonSet) Revisions() []*appsv1.ControllerRevision {
	return slices.DeleteFunc(d.t.Revisions(), func(r *appsv1.ControllerRevision) bool { return daemonset.OwnerOf(r) != d.uid })
}

// Revisions is every ControllerRevision in the spec's namespace, except the sentinel's.
func (t *T) Revisions() []*appsv1.ControllerRevision {
	var revisions []*appsv1.ControllerRevision
	for _, change := range t.mirror.latest {
		if change.Revision != nil && !change.Gone && !t.ofSentinel(change.Revision) {
			revisions = append(revisions, change.Revision)
		}
	}
	return revisions
}

// PlantRevision creates a ControllerRevision of the spec's own.
func (t *T) PlantRevision(revision *appsv1.ControllerRevision) *appsv1.ControllerRevision {
	t.stimulate(history.Stimulus{Text: "creates revision " + revision.Name, Creates: revision.Name})
	metav1.SetMetaDataLabel(&revision.ObjectMeta, objects.FleetLabel, t.job.Fleet)
	ctx, cancel := t.request()
	defer cancel()
	created, err := t.client.AppsV1().ControllerRevisions(t.job.Namespace).Create(ctx, revision, metav1.CreateOptions{})
	t.wrote(created, err, "creating a revision")
	return created
}

// DeleteRevision removes a ControllerRevision.
func (t *T) DeleteRevision(revision *appsv1.ControllerRevision) {
	t.narrate("deletes revision %s", revision.Name)
	ctx, cancel := t.request()
	defer cancel()
	t.must(t.client.AppsV1().ControllerRevisions(t.job.Namespace).Delete(ctx, revision.Name, metav1.DeleteOptions{}), "deleting a revision")
	t.Ensure("the deletion of revision "+revision.Name, func() bool { return t.mirror.showsDeleted(revision.UID) })
}
