package harness

import (
	"errors"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"

	"github.com/rollcall/rollcall/internal/cluster/admission"
	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
)

// Guest reports whether the cluster is someone else's, whose admission control may refuse or change what is written.
// On rollcall's own clusters, any policy or webhook is the subject's, and so are its effects.
func (t *T) Guest() bool { return t.job.Guest }

// skipIfRefused skips the spec if err is the refusal of one of its writes by someone else's cluster.
func (t *T) skipIfRefused(err error) {
	if refusal := admission.RefusalIn(err); refusal != nil && t.job.Guest {
		t.Skipf("%v", refusal)
	}
}

// skipIfObstructed is called before the subject is blamed. It skips the spec if the admission control of someone
// else's cluster has been in the subject's way.
func (t *T) skipIfObstructed() {
	if !t.job.Guest {
		return
	}
	sets, refused := slices.Clone(t.sets), []string{}
	if t.sentinel.set != nil {
		sets = append(sets, t.sentinel.set)
	}
	for _, set := range sets {
		if set.refusedOnPurpose {
			refused = append(refused, set.Name)
		}
	}
	ctx, cancel := t.request()
	defer cancel()
	err := admission.Reported(ctx, t.client, t.job.Namespace, refused...)
	var refusal *admission.Refusal
	if errors.As(err, &refusal) {
		t.Skipf("%v", refusal)
	}
	t.must(err, "looking for the cause of a failure")
	// A controller needn't write Events, and the user needn't be allowed to read them.
	for _, set := range sets {
		if !set.refusedOnPurpose && !set.Gone() {
			set.skipIfObstructed()
		}
	}
}

// skipIfObstructed tries only the writes that the subject has not brought off. A policy may refuse the user what it
// allows the subject.
func (d *DaemonSet) skipIfObstructed() {
	template := daemonset.CurrentTemplate(d.Object())
	pods := d.Ever().Of(template)
	switch {
	case len(pods) == 0:
		d.TrialPod()
		stored := slices.ContainsFunc(d.Revisions(), func(r *appsv1.ControllerRevision) bool { return daemonset.TemplateIn(r) == template })
		if !stored && d.t.job.Workload.Can(workload.ControllerRevisions) {
			d.tryRevision()
		}
	case len(pods.where(daemonset.Unschedulable)) > 0:
		pod, err := d.tryPod()
		if err == nil && !maps.Equal(pod.Spec.NodeSelector, d.Object().Spec.Template.Spec.NodeSelector) {
			d.t.Skipf("the cluster's admission control gives pods the nodeSelector %v, which the run's nodes don't match", pod.Spec.NodeSelector)
		}
	}
}

// tryRevision ends the spec if the API server would refuse a revision of the DaemonSet.
func (d *DaemonSet) tryRevision() {
	ctx, cancel := d.t.request()
	defer cancel()
	revision := &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{Name: "trial", Labels: d.Object().Spec.Template.Labels, OwnerReferences: []metav1.OwnerReference{d.asOwner()}},
		Data:       kruntime.RawExtension{Raw: []byte("{}")},
	}
	_, err := d.t.client.AppsV1().ControllerRevisions(d.t.job.Namespace).Create(ctx, revision, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	d.t.must(err, "trying a revision")
}

func (d *DaemonSet) asOwner() metav1.OwnerReference {
	apiVersion, kind := d.t.job.Workload.Kind.GVK().ToAPIVersionAndKind()
	return metav1.OwnerReference{APIVersion: apiVersion, Kind: kind, Name: d.Name, UID: d.uid, Controller: new(true)}
}

func (d *DaemonSet) tryPod() (*corev1.Pod, error) {
	ctx, cancel := d.t.request()
	defer cancel()
	return admission.TryPod(ctx, d.t.client, d.t.job.Namespace, &d.Object().Spec.Template, d.asOwner())
}

// TrialPod is what the API server would make of the DaemonSet's template. The spec ends if that is refused.
func (d *DaemonSet) TrialPod() *corev1.Pod {
	pod, err := d.tryPod()
	d.t.must(err, "trying a pod")
	return pod
}

// RequireRefusal skips the spec unless admission refuses the DaemonSet's pods, which are described as such.
// That refusal then excuses nothing that the subject does.
func (d *DaemonSet) RequireRefusal(such string) {
	d.refusedOnPurpose = true
	_, err := d.tryPod()
	if admission.RefusalIn(err) == nil {
		d.t.must(err, "trying a pod")
		d.t.Skipf("it needs admission to refuse %s, and this cluster accepts them", such)
	}
}
