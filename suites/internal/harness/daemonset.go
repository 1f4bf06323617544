package harness

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
)

// DaemonSet is a handle on a DaemonSet that the spec has created.
type DaemonSet struct {
	Name      string
	t         *T
	namespace string
	uid       types.UID
	// templates holds each template that the DaemonSet has had, by name.
	templates map[string]corev1.PodTemplateSpec
	// expectsRejection is true if the spec wants admission to reject the DaemonSet's pods.
	expectsRejection bool
}

// CreateDaemonSet creates a DaemonSet. By default it is named "daemon", and runs template "v1" on the spec's node pool. The name gets
// the pool's as a prefix, which reports leave out. So a subject that confuses namespaces fails only the specs that are about that.
func (t *T) CreateDaemonSet(options ...objects.DaemonSetOption) *DaemonSet {
	object := objects.DaemonSet("daemon", t.NodePool(), options...)
	where := t.place(&object.ObjectMeta)
	t.Logf("creates DaemonSet %.40s with template %s%s", object.Name, daemonset.CurrentTemplate(object), where)
	if unique := t.NodePool() + "-" + object.Name; len(unique) <= validation.DNS1123LabelMaxLength {
		object.Name = unique
	}
	ds := t.createDaemonSet(object)
	t.owned.daemonSets = append(t.owned.daemonSets, ds)
	return ds
}

// AcceptsDaemonSet reports whether the API server takes a DaemonSet with the options as valid, and its pods too. It creates nothing.
// It is for a field or a value that depends on a feature gate.
func (t *T) AcceptsDaemonSet(options ...objects.DaemonSetOption) bool {
	object := objects.DaemonSet("dry-run", t.NodePool(), options...)
	t.prepareForWrite(object)
	_, err := t.workloadsIn(t.assignment.Namespace).Create(t.requestContext(), object, metav1.DryRunAll)
	ownKind := !t.assignment.Workload.Native()
	if err == nil && ownKind { // Its schema may allow more than a pod's does.
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: object.Name}, Spec: object.Spec.Template.Spec}
		_, err = t.podsIn(t.assignment.Namespace).Create(t.requestContext(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	}
	// A webhook chooses the status code of its denial, and Kruise's is 500.
	denied := err != nil && strings.Contains(err.Error(), "denied the request")
	if apierrors.IsInvalid(err) || ownKind && (denied || workload.IsRejected(err)) {
		return false
	}
	t.failIfSubjectRejected(err)
	t.must(err, "trying a DaemonSet")
	return true
}

func (t *T) createDaemonSet(object *appsv1.DaemonSet) *DaemonSet {
	t.place(&object.ObjectMeta)
	t.prepareForWrite(object)
	created, err := t.workloadsIn(object.Namespace).Create(t.requestContext(), object)
	t.failIfSubjectRejected(err)
	t.waitForOwnWrite(created, err, "creating a DaemonSet")
	templates := map[string]corev1.PodTemplateSpec{daemonset.CurrentTemplate(created): created.Spec.Template}
	return &DaemonSet{Name: created.Name, t: t, namespace: created.Namespace, uid: created.UID, templates: templates}
}

// prepareForWrite labels a DaemonSet and its pods as the run's, and checks that the spec requires the capabilities that
// the DaemonSet uses. On an existing cluster it adds a toleration for the taint that keeps other pods off the fleet.
func (t *T) prepareForWrite(ds *appsv1.DaemonSet) {
	t.setFleetLabel(&ds.ObjectMeta)
	t.setFleetLabel(&ds.Spec.Template.ObjectMeta)
	toleration := corev1.Toleration{Key: objects.FleetLabel, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}
	podSpec := &ds.Spec.Template.Spec
	if t.assignment.ExistingCluster && !slices.Contains(podSpec.Tolerations, toleration) {
		podSpec.Tolerations = append(slices.Clip(podSpec.Tolerations), toleration)
	}
	t.mustRequire(capabilitiesUsedBy(ds)...)
}

// failIfSubjectRejected fails the spec if err shows that the subject's webhook is down, or that its schema or webhook
// rejects a DaemonSet that apps/v1 accepts.
func (t *T) failIfSubjectRejected(err error) {
	t.skipIfRejected(err)
	if !t.assignment.ExistingCluster && apierrors.IsInternalError(err) && strings.Contains(err.Error(), "failed calling webhook") {
		t.failStalledf("the subject's webhook doesn't answer: %v", err)
	}
	if !t.assignment.Workload.Native() && workload.IsRejected(err) {
		t.Failf("expected the workload to be accepted, as it is in apps/v1, but: %v", err)
	}
}

// Object returns the last state that was seen of the DaemonSet. It is shared with the cache, and must not be modified.
func (d *DaemonSet) Object() *appsv1.DaemonSet { return d.t.cache.get(d.uid).DaemonSet }

func (d *DaemonSet) counts() daemonset.Counts { return daemonset.CountsOf(&d.Object().Status) }

// UpdateTemplate applies the options to the current template and gives the result a new name, which starts a rollout.
func (d *DaemonSet) UpdateTemplate(name string, options ...objects.DaemonSetOption) {
	d.t.Logf("gives %s the new template %s", d.Name, name)
	d.patch(append(slices.Clip(options), objects.Template(name))...)
}

// RollBackTo restores a template that the DaemonSet has had.
func (d *DaemonSet) RollBackTo(template string) {
	d.t.Logf("takes %s back to template %s", d.Name, template)
	d.patch(func(ds *appsv1.DaemonSet) { ds.Spec.Template = d.templates[template] })
}

// Update changes fields outside the template. what describes the change in the timeline, as in "maxUnavailable to 2".
func (d *DaemonSet) Update(what string, options ...objects.DaemonSetOption) {
	d.t.Logf("changes %s of %s", what, d.Name)
	d.patch(options...)
}

// UpdateStatus writes to the status, as a client other than the subject. what describes the change in the timeline.
func (d *DaemonSet) UpdateStatus(what string, mutate func(*appsv1.DaemonSetStatus)) {
	d.t.Logf("writes %s into the status of %s", what, d.Name)
	d.sendPatch([]objects.DaemonSetOption{func(ds *appsv1.DaemonSet) { mutate(&ds.Status) }}, "status")
}

// triggerResync makes a harmless change for the subject to sync, which raises the generation if the workload has a revisionHistoryLimit.
func (d *DaemonSet) triggerResync() {
	if limit := d.Object().Spec.RevisionHistoryLimit; limit != nil {
		d.patch(objects.HistoryLimit(*limit + 1))
		return
	}
	d.patch(func(ds *appsv1.DaemonSet) {
		metav1.SetMetaDataAnnotation(&ds.ObjectMeta, "rollcall.test/poked", ds.ResourceVersion)
	})
}

// patch applies the options and remembers the template. The invariants tell revisions apart by the template's name, so
// it aborts the spec if one name stands for two templates.
func (d *DaemonSet) patch(options ...objects.DaemonSetOption) {
	patched := d.sendPatch(options)
	name := daemonset.CurrentTemplate(patched)
	if known, ok := d.templates[name]; ok && !equality.Semantic.DeepEqual(known, patched.Spec.Template) {
		d.t.Abortf("the spec gave the name %s to two different templates", name)
	}
	d.templates[name] = patched.Spec.Template
}

func (d *DaemonSet) sendPatch(options []objects.DaemonSetOption, subresource ...string) *appsv1.DaemonSet {
	after := objects.Apply(d.Object().DeepCopy(), options...)
	d.t.prepareForWrite(after)
	patched, err := d.t.workloadsIn(d.namespace).Patch(d.t.requestContext(), d.Object(), after, subresource...)
	d.t.failIfSubjectRejected(err)
	d.t.waitForOwnWrite(patched, err, "changing a DaemonSet")
	return patched
}

// Delete deletes the DaemonSet, and returns once it is terminating or removed.
func (d *DaemonSet) Delete(propagation metav1.DeletionPropagation) {
	d.t.Logf("deletes DaemonSet %s (%s)", d.Name, propagation)
	d.t.owned.deleted[d.uid] = true
	err := d.t.workloadsIn(d.namespace).Raw().Delete(d.t.requestContext(), d.Name, metav1.DeleteOptions{PropagationPolicy: &propagation})
	if !apierrors.IsNotFound(err) || !d.t.cache.hasSeenDeletion(d.uid) { // An earlier deletion may just have completed.
		d.t.must(err, "deleting a DaemonSet")
	}
	d.t.WaitForCluster("the deletion of "+d.Name, func() bool { return d.t.cache.hasSeenDeletion(d.uid) })
}

// Pods returns the pods that the DaemonSet controls, including terminating and finished pods.
func (d *DaemonSet) Pods() Pods { return d.t.Pods().where(d.owns) }

// PodsEverSeen returns the pods that the DaemonSet controls, together with its pods that have been removed.
func (d *DaemonSet) PodsEverSeen() Pods { return d.t.cache.pods(true).where(d.owns) }

func (d *DaemonSet) owns(pod *corev1.Pod) bool { return d.controls(pod) }

// controls reports whether the DaemonSet is an object's controller. An owner reference can't reach into another namespace.
func (d *DaemonSet) controls(object metav1.Object) bool {
	return daemonset.OwnerOf(object) == d.uid && object.GetNamespace() == d.namespace
}

// ControllerRef returns an owner reference that names the DaemonSet as an object's controller.
func (d *DaemonSet) ControllerRef() metav1.OwnerReference {
	apiVersion, kind := d.t.assignment.Workload.Kind.GVK().ToAPIVersionAndKind()
	return metav1.OwnerReference{APIVersion: apiVersion, Kind: kind, Name: d.Name, UID: d.uid, Controller: new(true)}
}
