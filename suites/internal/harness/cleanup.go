package harness

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sys/logfile"
	"github.com/rollcall/rollcall/internal/sys/secret"
	"github.com/rollcall/rollcall/results"
)

// cleanUp deletes the spec's objects. Under --debug, a spec that didn't pass keeps them and dumps them to a file.
func (t *T) cleanUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, timeouts.Cluster)
	defer cancel()
	if t.assignment.Debug && t.verdict.Outcome != results.Pass {
		return t.dumpObjects(ctx)
	}
	return t.deleteObjects(ctx)
}

// deleteObjects removes the spec's objects at once. The namespace controller would do so seconds later, in another spec's quiet period.
func (t *T) deleteObjects(ctx context.Context) error {
	core, daemonSets, namespace := t.client.CoreV1(), t.workloads.Raw(), t.assignment.Namespace
	force := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}
	err := core.Nodes().DeleteCollection(ctx, force, metav1.ListOptions{LabelSelector: objects.FleetLabel + "," + objects.SpecLabel + "=" + namespace})
	if t.assignment.LeaveObjects {
		return err
	}
	errs := []error{err}
	// With their DaemonSet gone first, the garbage collector would read and delete each pod too. But a real node would get a new pod.
	if len(t.assignment.RealNodes) == 0 {
		errs = append(errs, core.Pods(namespace).DeleteCollection(ctx, force, metav1.ListOptions{}))
	}
	errs = append(errs, daemonSets.DeleteCollection(ctx, force, metav1.ListOptions{}))
	errs = append(errs, core.Pods(namespace).DeleteCollection(ctx, force, metav1.ListOptions{}))
	removeFinalizers := []byte(`{"metadata":{"finalizers":null}}`)
	for _, change := range t.cache.latest {
		if change.Gone || len(change.Object().GetFinalizers()) == 0 {
			continue
		}
		var err error
		if change.Pod != nil {
			_, err = core.Pods(namespace).Patch(ctx, change.Pod.Name, types.MergePatchType, removeFinalizers, metav1.PatchOptions{})
		} else if change.DaemonSet != nil {
			_, err = daemonSets.Patch(ctx, change.DaemonSet.Name, types.MergePatchType, removeFinalizers, metav1.PatchOptions{})
		}
		errs = append(errs, err)
	}
	if t.assignment.ExistingCluster { // On a cluster that rollcall started, leaving the empty namespace is cheaper than deleting it.
		errs = append(errs, core.Namespaces().Delete(ctx, namespace, metav1.DeleteOptions{}))
	}
	return errors.Join(slices.DeleteFunc(errs, apierrors.IsNotFound)...)
}

// dumpObjects writes the spec's objects to a YAML file, since they stay on the cluster only until the run ends.
func (t *T) dumpObjects(ctx context.Context) error {
	var text []byte
	for _, resource := range []history.Resource{history.DaemonSets, history.Revisions, history.Pods, history.Nodes} {
		items, _, err := list(ctx, t.cache.sources[resource])
		if err != nil {
			return err
		}
		for _, object := range slices.DeleteFunc(items, t.sentinel.owns) {
			typed := object.(kruntime.Object)
			if kinds, _, err := scheme.Scheme.ObjectKinds(typed); err == nil {
				typed.GetObjectKind().SetGroupVersionKind(kinds[0])
			}
			object.SetManagedFields(nil)
			document, err := yaml.Marshal(secret.Masked(object))
			if err != nil {
				return err
			}
			text = slices.Concat(text, []byte("---\n"), document)
		}
	}
	return logfile.Save(t.assignment.ObjectsFile, text)
}
