package existing

import (
	"context"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/sys/usage"
)

// permission is a list of verbs on RESOURCE[.GROUP][/SUBRESOURCE], in every namespace, since a run creates its own.
type permission struct{ resource, verbs string }

func requiredPermissions(footprint Footprint, consent Consent) []permission {
	all := []permission{
		{"namespaces", "create list watch delete"},
		{"serviceaccounts", "create"},
		{"nodes", "create get list watch patch delete deletecollection"},
		{"pods", "create get list watch patch delete deletecollection"},
		{"pods/status", "update"},
		{"pods/eviction", "create"},
		{"events", "list"}, // Events distinguish a pod that admission rejected from one that the subject never sent.
		{"daemonsets.apps", "create get list watch patch delete deletecollection"},
		{"daemonsets.apps/status", "patch"},
		{"controllerrevisions.apps", "create list watch delete"},
		// The admission plug-in OwnerReferencesPermissionEnforcement asks for delete on a lease that passes to a new
		// node of the same name, and for update on the finalizers of a DaemonSet that a spec's own pod names as its owner.
		{"leases.coordination.k8s.io", "create list watch patch delete deletecollection"},
		{"daemonsets.apps/finalizers", "update"},
	}
	if !consent.Disturbance { // The inventory lists these to find what the run would disturb.
		for _, resource := range []string{
			"services", "replicationcontrollers", "deployments.apps", "replicasets.apps", "statefulsets.apps", "jobs.batch", "cronjobs.batch",
		} {
			all = append(all, permission{resource, "list"})
		}
	}
	if footprint.Benchmarks {
		all = append(all, []permission{
			{"pods/binding", "create"},
			{"pods/status", "patch"},
			{"nodes/status", "patch"},
			{"controllerrevisions.apps", "deletecollection"},
		}...)
	}
	if footprint.Workload {
		all = append(all, permission{"priorityclasses.scheduling.k8s.io", "get create list deletecollection"})
	}
	if footprint.Shards {
		all = append(all, []permission{
			{"pods/log", "get"},
			{"clusterroles.rbac.authorization.k8s.io", "create list deletecollection"},
			{"clusterrolebindings.rbac.authorization.k8s.io", "create list deletecollection"},
		}...)
	}
	return all
}

// checkPermissions returns one usage error that lists every permission that the user lacks for the run.
func (c *Cluster) checkPermissions(ctx context.Context, footprint Footprint, consent Consent) error {
	var missing []string
	for _, p := range requiredPermissions(footprint, consent) {
		denied, err := c.deniedVerbs(ctx, p, "", "")
		if err != nil {
			return err
		}
		if len(denied) > 0 {
			missing = append(missing, fmt.Sprintf("%s (%s)", p.resource, strings.Join(denied, ", ")))
		}
	}
	if !consent.Disturbance {
		denied, err := c.deniedVerbs(ctx, permission{"configmaps", "get"}, metav1.NamespaceSystem, autoscalerConfigMap)
		if err != nil {
			return err
		}
		if len(denied) > 0 {
			missing = append(missing, fmt.Sprintf("configmaps (get) for %s/%s", metav1.NamespaceSystem, autoscalerConfigMap))
		}
	}
	if len(missing) > 0 {
		return usage.Errorf("the kubeconfig's user lacks permissions that a run needs in all namespaces: %s; grant them with a ClusterRole",
			strings.Join(missing, ", "))
	}
	return nil
}

// deniedVerbs returns the verbs of a permission that the user lacks. An empty namespace or name means all.
func (c *Cluster) deniedVerbs(ctx context.Context, p permission, namespace, name string) (denied []string, _ error) {
	qualified, subresource, _ := strings.Cut(p.resource, "/")
	resource, group, _ := strings.Cut(qualified, ".")
	for verb := range strings.FieldsSeq(p.verbs) {
		review := &authorizationv1.SelfSubjectAccessReview{}
		review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
			Verb: verb, Group: group, Resource: resource, Subresource: subresource, Namespace: namespace, Name: name,
		}
		review, err := c.client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		if err != nil {
			return nil, fmt.Errorf("asking the cluster what this user may do: %w", err)
		}
		if !review.Status.Allowed {
			denied = append(denied, verb)
		}
	}
	return denied, nil
}
