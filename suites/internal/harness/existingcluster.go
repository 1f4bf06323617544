package harness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"

	"github.com/rollcall/rollcall/internal/cluster/admission"
	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sys/lists"
)

// OnExistingCluster reports whether the spec runs on an existing cluster, whose admission control may reject or mutate
// writes. On a cluster that rollcall started, the subject is responsible for every policy and webhook.
func (t *T) OnExistingCluster() bool { return t.assignment.ExistingCluster }

// skipIfRejected skips the spec if err shows that an existing cluster's admission control rejected the spec's write.
func (t *T) skipIfRejected(err error) {
	if rejection := admission.AsRejection(err); rejection != nil && t.assignment.ExistingCluster {
		t.skipf("%v", rejection)
	}
}

// skipIfAdmissionBlocksSubject skips the spec if an existing cluster's admission control has kept the subject from
// doing its work. It is called before the subject is blamed.
func (t *T) skipIfAdmissionBlocksSubject() {
	if !t.assignment.ExistingCluster {
		return
	}
	daemonSets := slices.Clone(t.owned.daemonSets)
	if t.sentinel.ds != nil {
		daemonSets = append(daemonSets, t.sentinel.ds)
	}
	meantToBeRejected := lists.Filter(daemonSets, func(ds *DaemonSet) bool { return ds.expectsRejection })
	ignored := lists.Map(meantToBeRejected, func(ds *DaemonSet) string { return ds.Name })
	err := admission.CheckEvents(t.requestContext(), t.client, t.assignment.Namespace, ignored...)
	if rejection, ok := errors.AsType[*admission.Rejection](err); ok {
		t.skipf("%v", rejection)
	}
	t.must(err, "looking for the cause of a failure")
	// A controller need not write Events, and the user may not be allowed to read them.
	for _, ds := range daemonSets {
		if !ds.expectsRejection && !t.IsRemoved(ds.Object()) {
			ds.skipIfDryRunsFail()
		}
	}
}

// skipIfDryRunsFail skips the spec if admission rejects the DaemonSet's pod or revision, or makes the pod unschedulable.
// It tries only the writes that the subject has not completed, since a policy may deny the user what it allows the subject.
func (d *DaemonSet) skipIfDryRunsFail() {
	template := daemonset.CurrentTemplate(d.Object())
	pods := d.PodsEverSeen().OfTemplate(template)
	switch {
	case len(pods) == 0:
		d.DryRunPod()
		stored := slices.ContainsFunc(d.Revisions(), func(r *appsv1.ControllerRevision) bool { return daemonset.TemplateIn(r) == template })
		if !stored && d.t.assignment.Workload.HasCapability(workload.ControllerRevisions) {
			d.dryRunRevision()
		}
	case len(pods.where(daemonset.Unschedulable)) > 0:
		pod, err := d.dryRunPod()
		if err == nil && !maps.Equal(pod.Spec.NodeSelector, d.Object().Spec.Template.Spec.NodeSelector) {
			d.t.skipf("the cluster's admission control gives pods the nodeSelector %v, which the run's nodes don't match", pod.Spec.NodeSelector)
		}
	}
}

// dryRunRevision ends the spec if the API server would reject a ControllerRevision of the DaemonSet.
func (d *DaemonSet) dryRunRevision() {
	revision := &appsv1.ControllerRevision{Data: kruntime.RawExtension{Raw: []byte("{}")}, ObjectMeta: metav1.ObjectMeta{
		Name: "trial", Labels: d.Object().Spec.Template.Labels, OwnerReferences: []metav1.OwnerReference{d.ControllerRef()},
	}}
	dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	_, err := d.t.client.AppsV1().ControllerRevisions(d.namespace).Create(d.t.requestContext(), revision, dryRun)
	d.t.must(err, "creating a revision as a dry run")
}

func (d *DaemonSet) dryRunPod() (*corev1.Pod, error) {
	return admission.DryRunPod(d.t.requestContext(), d.t.client, d.namespace, &d.Object().Spec.Template, d.ControllerRef())
}

// DryRunPod returns the pod that the API server would store for the DaemonSet's template, after defaulting and
// admission. It ends the spec if the pod is rejected.
func (d *DaemonSet) DryRunPod() *corev1.Pod {
	pod, err := d.dryRunPod()
	d.t.must(err, "creating a pod as a dry run")
	return pod
}

// SkipUnlessPodsRejected skips the spec unless admission rejects the DaemonSet's pods, which what describes. From then
// on the rejection no longer excuses a failure of the subject.
func (d *DaemonSet) SkipUnlessPodsRejected(what string) {
	d.expectsRejection = true
	_, err := d.dryRunPod()
	if admission.AsRejection(err) == nil {
		d.t.must(err, "creating a pod as a dry run")
		d.t.skipf("it needs admission to reject %s, and this cluster accepts them", what)
	}
}

// foreignNodeChange describes a deletion of a node, or a new taint, that isn't the spec's own write. A cluster's own
// tools may do either to nodes that they don't know. It returns "" for any other change.
func (o *ownedObjects) foreignNodeChange(before, after *history.Change) string {
	node := after.Node
	switch {
	case node == nil || before == nil:
	case after.Gone && !o.deleted[node.UID]:
		return "someone else deleted " + node.Name
	case !after.Gone && !o.nodeWrites[history.VersionOf(node)]:
		for _, taint := range slices.Backward(node.Spec.Taints) {
			if !slices.ContainsFunc(before.Node.Spec.Taints, func(old corev1.Taint) bool { return old.MatchTaint(&taint) }) {
				return fmt.Sprintf("someone else put the taint %s on %s", taint.ToString(), node.Name)
			}
		}
	}
	return ""
}

// detectForeignDeletion records interference if another client of an existing cluster has deleted the spec's namespace or a DaemonSet.
func (t *T) detectForeignDeletion(ctx context.Context) error {
	if !t.assignment.ExistingCluster || t.verdict.interference != "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeouts.Cluster)
	defer cancel()
	var err error
	for _, namespace := range t.assignment.Namespaces() {
		err = errors.Join(err, objects.ConfirmNamespace(ctx, t.client, namespace))
	}
	if errors.Is(err, objects.ErrLost) {
		t.verdict.interference = "someone else deleted the spec's namespace"
		return nil
	}
	for _, change := range t.cache.latest {
		if ds := change.DaemonSet; ds != nil && t.cache.hasSeenDeletion(ds.UID) && !t.owned.deleted[ds.UID] {
			t.verdict.interference = "someone else deleted the DaemonSet " + ds.Name
		}
	}
	return err
}
