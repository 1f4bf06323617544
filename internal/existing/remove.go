package existing

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/pager"

	"github.com/rollcall/rollcall/internal/daemon"
	"github.com/rollcall/rollcall/internal/fleet"
)

const removalLimit = 5 * time.Minute

var (
	atOnce       = metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}
	noFinalizers = []byte(`{"metadata":{"finalizers":null}}`)
)

// remove goes over a run's objects again and again, since controllers are still reacting, until it finds none.
func (c *Cluster) remove(ctx context.Context, run string) error {
	var left []string
	var failure error
	err := wait.PollUntilContextTimeout(ctx, time.Second, removalLimit, true, func(ctx context.Context) (bool, error) {
		left, failure = c.sweep(ctx, run)
		if errors.As(failure, new(*apierrors.StatusError)) && !apierrors.IsForbidden(failure) && !apierrors.IsUnauthorized(failure) {
			return false, nil // The cluster is there, and only busy.
		}
		return len(left) == 0, failure
	})
	if err != nil {
		return fmt.Errorf("removing the objects of %s (%d were left, such as %v): %w", run, len(left), left[:min(len(left), 3)], errors.Join(failure, err))
	}
	return nil
}

// sweep deletes what there is, and names it. The run's own namespace goes last, so that a sweep which is cut
// short leaves something for rollcall clean to find the run by.
func (c *Cluster) sweep(ctx context.Context, run string) (found []string, _ error) {
	core, apps, own := c.client.CoreV1(), c.client.AppsV1(), metav1.ListOptions{LabelSelector: fleet.Label + "=" + run}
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

	// No kubelet will ever let go of these. The pods that the cluster's own DaemonSets made for fleet nodes exist
	// only because of the run, so they go too.
	pods := pager.New(func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
		return core.Pods("").List(ctx, o)
	})
	err = pods.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		pod := item.(*corev1.Pod)
		ours := pod.Labels[fleet.Label] == run
		if ours && len(pod.Finalizers) > 0 {
			_, err := core.Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, noFinalizers, metav1.PatchOptions{})
			errs = append(errs, err)
		}
		if ours || strings.HasPrefix(daemon.NodeOf(pod), run+"-") {
			errs = append(errs, core.Pods(pod.Namespace).Delete(ctx, pod.Name, atOnce))
			found = append(found, "pod "+pod.Namespace+"/"+pod.Name)
		}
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
