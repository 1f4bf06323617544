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

var anyRun = metav1.ListOptions{LabelSelector: objects.FleetLabel}

// Clean removes what dead runs left, and returns their names and those of the runs that are alive.
func (c *Cluster) Clean(ctx context.Context) (removed, alive []string, err error) {
	runs, err := c.runs(ctx)
	if err != nil || len(runs) == 0 {
		return nil, nil, err
	}
	silent, err := c.silent(ctx, slices.Collect(maps.Keys(runs)))
	if err != nil {
		return nil, nil, err
	}
	for _, run := range slices.Sorted(maps.Keys(runs)) {
		version, dead := silent[run]
		if dead {
			dead, err = c.revoke(ctx, run, version)
		}
		if dead {
			err = c.remove(ctx, run, runs[run], nil)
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

// runs returns those that have objects on the cluster, with the consent that each was started with.
func (c *Cluster) runs(ctx context.Context) (map[string]Consent, error) {
	namespaces, err := c.client.CoreV1().Namespaces().List(ctx, anyRun)
	if err != nil {
		return nil, err
	}
	nodes, err := c.client.CoreV1().Nodes().List(ctx, anyRun)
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

// silent watches until each run has renewed its lease, or for silenceLimit. It returns the runs that haven't, with
// the resourceVersions of their leases, or "" for a run that has none.
func (c *Cluster) silent(ctx context.Context, runs []string) (map[string]string, error) {
	leases, options := c.client.CoordinationV1().Leases(""), anyRun
	options.FieldSelector = "metadata.name=" + leaseName
	now, err := leases.List(ctx, options)
	if err != nil {
		return nil, err
	}
	silent := map[string]string{}
	for _, run := range runs {
		silent[run] = ""
	}
	for _, lease := range now.Items {
		if slices.Contains(runs, lease.Namespace) {
			silent[lease.Namespace] = lease.ResourceVersion
		}
	}
	options.ResourceVersion = now.ResourceVersion
	renewals, err := leases.Watch(ctx, options)
	if err != nil {
		return nil, err
	}
	defer renewals.Stop()
	for limit := time.After(silenceLimit); len(silent) > 0; {
		select {
		case <-limit:
			return silent, nil
		case event := <-renewals.ResultChan():
			lease, ok := event.Object.(*coordinationv1.Lease)
			if !ok {
				return nil, cmp.Or(context.Cause(ctx), errors.New("can't tell live runs from dead ones: the watch of leases ended"))
			}
			if event.Type != watch.Deleted {
				delete(silent, lease.Namespace)
			}
		}
	}
	return silent, nil
}

// revoke deletes a run's lease, unless the run has come back and renewed it since that version.
func (c *Cluster) revoke(ctx context.Context, run, version string) (revoked bool, _ error) {
	err := c.client.CoordinationV1().Leases(run).Delete(ctx, leaseName, *metav1.NewRVDeletionPrecondition(version))
	switch {
	case err == nil || apierrors.IsNotFound(err):
		return true, nil
	case apierrors.IsConflict(err):
		return false, nil
	}
	return false, err
}
