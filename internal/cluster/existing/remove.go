package existing

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/sys/progress"
)

const removalLimit = 5 * time.Minute

var (
	atOnce       = metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}
	noFinalizers = []byte(`{"metadata":{"finalizers":null}}`)
)

// removal is that of one run's objects.
type removal struct {
	*Cluster
	run     string
	consent Consent
	// stranded names the pods of others that the last sweep left on the run's nodes.
	stranded []string
}

// remove goes over a run's objects again and again, since controllers are still reacting, until it finds none.
func (c *Cluster) remove(ctx context.Context, run string, consent Consent, out io.Writer) error {
	r := &removal{Cluster: c, run: run, consent: consent}
	var left []string
	var failure error
	err := wait.PollUntilContextTimeout(ctx, time.Second, removalLimit, true, func(ctx context.Context) (bool, error) {
		left, failure = r.sweep(ctx)
		if errors.As(failure, new(*apierrors.StatusError)) && !apierrors.IsForbidden(failure) && !apierrors.IsUnauthorized(failure) {
			return false, nil // The cluster is there, and only busy.
		}
		return len(left) == 0, failure
	})
	if err != nil {
		return fmt.Errorf("removing the objects of %s (%d were left, such as %v): %w", run, len(left), left[:min(len(left), 3)], errors.Join(failure, err))
	}
	if len(r.stranded) > 0 {
		progress.Note(out, "%s", disturbance{effect: "these pods of others were on the run's nodes, and are left to the cluster's pod garbage collector", objects: r.stranded})
	}
	return nil
}

// sweep deletes what there is, and names it. The run's own namespace goes last, so that a sweep which is cut
// short leaves something for rollcall clean to find the run by.
func (r *removal) sweep(ctx context.Context) (found []string, _ error) {
	c, run := r.Cluster, r.run
	core, apps, own := c.client.CoreV1(), c.client.AppsV1(), metav1.ListOptions{LabelSelector: objects.FleetLabel + "=" + run}
	errs := []error{
		core.Nodes().DeleteCollection(ctx, atOnce, own),
		c.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).DeleteCollection(ctx, atOnce, own),
	}
	for _, err := range []error{
		c.client.SchedulingV1().PriorityClasses().DeleteCollection(ctx, atOnce, own),
		c.client.RbacV1().ClusterRoleBindings().DeleteCollection(ctx, atOnce, own),
		c.client.RbacV1().ClusterRoles().DeleteCollection(ctx, atOnce, own),
	} {
		if !apierrors.IsForbidden(err) { // A benchmark makes these only for a user who may remove them.
			errs = append(errs, err)
		}
	}
	joined := func() error { return errors.Join(slices.DeleteFunc(errs, apierrors.IsNotFound)...) }

	sets, err := apps.DaemonSets("").List(ctx, own)
	if err != nil {
		return nil, err
	}
	for _, ds := range sets.Items {
		_, err := apps.DaemonSets(ds.Namespace).Patch(ctx, ds.Name, types.MergePatchType, noFinalizers, metav1.PatchOptions{})
		errs = append(errs, err, apps.DaemonSets(ds.Namespace).Delete(ctx, ds.Name, atOnce))
		found = append(found, "DaemonSet "+ds.Namespace+"/"+ds.Name)
	}

	r.stranded = nil
	err = paged(core.Pods("").List).EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		pod := item.(*corev1.Pod)
		name, owner := pod.Namespace+"/"+pod.Name, metav1.GetControllerOfNoCopy(pod)
		// By its UID, since a StatefulSet gives the same name to the pod's successor on a real node.
		options := *metav1.NewPreconditionDeleteOptions(string(pod.UID))
		switch {
		case pod.Labels[objects.FleetLabel] == run:
			if len(pod.Finalizers) > 0 {
				_, err := core.Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, noFinalizers, metav1.PatchOptions{})
				errs = append(errs, err)
			}
			options, found = atOnce, append(found, "pod "+name)
		case !strings.HasPrefix(daemonset.NodeOf(pod), run+"-"):
			return nil
		case !r.consent.coversForeignPods() || pod.DeletionTimestamp != nil && len(pod.Finalizers) > 0:
			r.stranded = append(r.stranded, name)
			return nil
		case owner != nil && owner.Kind == "DaemonSet": // It exists only because of the run's node, and never started.
			options.GracePeriodSeconds, found = atOnce.GracePeriodSeconds, append(found, "pod "+name)
		default: // An ordinary deletion, so that its controller replaces it.
			r.stranded = append(r.stranded, name)
		}
		errs = append(errs, core.Pods(pod.Namespace).Delete(ctx, pod.Name, options))
		return nil
	})
	if err != nil {
		return found, err
	}

	namespaces, err := core.Namespaces().List(ctx, own)
	if err != nil {
		return found, err
	}
	last := len(found) == 0 && len(namespaces.Items) == 1
	for _, namespace := range namespaces.Items {
		if namespace.DeletionTimestamp == nil && (namespace.Name != run || last) {
			errs = append(errs, core.Namespaces().Delete(ctx, namespace.Name, metav1.DeleteOptions{}))
		}
		found = append(found, "namespace "+namespace.Name)
	}
	return found, joined()
}
