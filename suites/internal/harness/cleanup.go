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
	ofThisSpec := metav1.ListOptions{LabelSelector: objects.FleetLabel + "," + objects.SpecLabel + "=" + t.assignment.Namespace}
	errs := []error{t.client.CoreV1().Nodes().DeleteCollection(ctx, *metav1.NewDeleteOptions(0), ofThisSpec)}
	if !t.assignment.LeaveObjects {
		for _, namespace := range t.assignment.Namespaces() {
			errs = append(errs, t.emptyNamespace(ctx, namespace)...)
		}
	}
	for _, change := range t.cache.latest {
		if !change.Gone && len(change.Object().GetFinalizers()) > 0 {
			errs = append(errs, t.removeFinalizers(ctx, change))
		}
	}
	if t.assignment.ExistingCluster { // On a cluster that rollcall started, leaving an empty namespace is cheaper than deleting it.
		for _, namespace := range t.assignment.Namespaces() {
			errs = append(errs, t.client.CoreV1().Namespaces().Delete(ctx, namespace, metav1.DeleteOptions{}))
		}
	}
	return errors.Join(slices.DeleteFunc(errs, apierrors.IsNotFound)...)
}

func (t *T) emptyNamespace(ctx context.Context, namespace string) (errs []error) {
	force, all := *metav1.NewDeleteOptions(0), metav1.ListOptions{}
	// With their DaemonSet gone first, the garbage collector would read and delete each pod too. But a real node would get a new pod.
	if len(t.assignment.RealNodes) == 0 {
		errs = append(errs, t.podsIn(namespace).DeleteCollection(ctx, force, all))
	}
	errs = append(errs, t.workloadsIn(namespace).Raw().DeleteCollection(ctx, force, all))
	return append(errs, t.podsIn(namespace).DeleteCollection(ctx, force, all))
}

func (t *T) removeFinalizers(ctx context.Context, change *history.Change) (err error) {
	name, namespace, patch := change.Object().GetName(), change.Object().GetNamespace(), []byte(`{"metadata":{"finalizers":null}}`)
	switch {
	case change.Node != nil:
		_, err = t.client.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	case change.Pod != nil:
		_, err = t.podsIn(namespace).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	case change.DaemonSet != nil:
		_, err = t.workloadsIn(namespace).Raw().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}

// dumpObjects writes the spec's objects to a YAML file, since they stay on the cluster only until the run ends.
func (t *T) dumpObjects(ctx context.Context) error {
	var text []byte
	for _, resource := range []history.Resource{history.DaemonSets, history.Revisions, history.Pods, history.Nodes} {
		items, err := t.cache.list(ctx, resource)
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
