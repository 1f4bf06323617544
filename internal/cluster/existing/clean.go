package existing

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
)

// Clean removes the objects of runs that no longer renew their lease. It returns the names of the removed and the live runs.
func (c *Cluster) Clean(ctx context.Context) (removed, alive []string, err error) {
	runs, err := c.listRuns(ctx)
	if err != nil || len(runs) == 0 {
		return nil, nil, err
	}
	names := slices.Sorted(maps.Keys(runs))
	expired, err := c.expiredLeases(ctx, names)
	if err != nil {
		return nil, nil, err
	}
	for _, run := range names {
		version, dead := expired[run]
		if dead {
			dead, err = c.removeUnlessRenewed(ctx, run, version, runs[run])
		}
		switch {
		case err != nil:
			return removed, alive, err
		case dead:
			removed = append(removed, run)
		default:
			alive = append(alive, run)
		}
	}
	return removed, alive, nil
}

// listRuns returns the runs that have objects on the cluster, with the consent that each was started with.
func (c *Cluster) listRuns(ctx context.Context) (map[string]Consent, error) {
	allRuns := metav1.ListOptions{LabelSelector: objects.FleetLabel}
	namespaces, err := c.client.CoreV1().Namespaces().List(ctx, allRuns)
	if err != nil {
		return nil, err
	}
	nodes, err := c.client.CoreV1().Nodes().List(ctx, allRuns)
	if err != nil {
		return nil, err
	}
	found := map[string]Consent{}
	for i := range nodes.Items {
		found[nodes.Items[i].Labels[objects.FleetLabel]] = Consent{}
	}
	for _, namespace := range namespaces.Items {
		run := namespace.Labels[objects.FleetLabel]
		found[run] = Consent{ForeignPods: found[run].ForeignPods || namespace.Annotations[consentAnnotation] == "true"}
	}
	return found, nil
}

// expiredLeases watches until each run has renewed its lease, or for leaseTimeout. It returns the runs that haven't,
// with the resourceVersions of their leases, or "" for a run that has no lease.
func (c *Cluster) expiredLeases(ctx context.Context, runs []string) (map[string]string, error) {
	leases := c.client.CoordinationV1().Leases("")
	options := metav1.ListOptions{LabelSelector: objects.FleetLabel, FieldSelector: "metadata.name=" + leaseName}
	list, err := leases.List(ctx, options)
	if err != nil {
		return nil, err
	}
	unrenewed := map[string]string{}
	for _, run := range runs {
		unrenewed[run] = ""
	}
	for _, lease := range list.Items {
		if slices.Contains(runs, lease.Namespace) {
			unrenewed[lease.Namespace] = lease.ResourceVersion
		}
	}
	options.ResourceVersion = list.ResourceVersion
	renewals, err := leases.Watch(ctx, options)
	if err != nil {
		return nil, err
	}
	defer renewals.Stop()
	for timeout := time.After(leaseTimeout); len(unrenewed) > 0; {
		select {
		case <-timeout:
			return unrenewed, nil
		case event := <-renewals.ResultChan():
			lease, ok := event.Object.(*coordinationv1.Lease)
			if !ok {
				return nil, cmp.Or(context.Cause(ctx), errors.New("can't tell live runs from dead ones: the watch of leases ended"))
			}
			if event.Type != watch.Deleted {
				delete(unrenewed, lease.Namespace)
			}
		}
	}
	return unrenewed, nil
}

// removeUnlessRenewed deletes a run's lease and then its other objects, unless the lease was renewed since the given resourceVersion.
func (c *Cluster) removeUnlessRenewed(ctx context.Context, run, version string, consent Consent) (removed bool, _ error) {
	err := c.client.CoordinationV1().Leases(run).Delete(ctx, leaseName, *metav1.NewRVDeletionPrecondition(version))
	if err == nil || apierrors.IsNotFound(err) {
		return true, c.remove(ctx, run, consent, nil)
	} else if apierrors.IsConflict(err) {
		return false, nil
	}
	return false, err
}
