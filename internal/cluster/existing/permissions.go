package existing

import (
	"context"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/sys/usage"
)

// right is some verbs on a resource, in every namespace: a run makes its own namespaces.
type right struct{ group, resource, subresource, verbs string }

var (
	runRights = []right{
		{"", "namespaces", "", "create list watch delete"},
		{"", "serviceaccounts", "", "create"},
		{"", "nodes", "", "create get list watch patch delete deletecollection"},
		{"", "pods", "", "create get list watch patch delete deletecollection"},
		{"", "pods", "status", "update"},
		{"", "pods", "eviction", "create"},
		{"", "events", "", "list"}, // They tell a pod that admission refused from one that the subject never sent.
		{"apps", "daemonsets", "", "create get list watch patch delete deletecollection"},
		{"apps", "daemonsets", "status", "patch"},
		{"apps", "controllerrevisions", "", "create list watch delete"},
		// The admission plug-in OwnerReferencesPermissionEnforcement asks for delete on a lease that passes to a new
		// node of the same name, and for update on the finalizers of a DaemonSet that a planted pod names as its owner.
		{"coordination.k8s.io", "leases", "", "create list watch patch delete deletecollection"},
		{"apps", "daemonsets", "finalizers", "update"},
	}
	// surveyRights are for finding what a run would disturb.
	surveyRights = []right{
		{"", "services", "", "list"},
		{"", "replicationcontrollers", "", "list"},
		{"apps", "deployments", "", "list"},
		{"apps", "replicasets", "", "list"},
		{"apps", "statefulsets", "", "list"},
		{"batch", "jobs", "", "list"},
		{"batch", "cronjobs", "", "list"},
	}
	benchRights = []right{
		{"", "pods", "binding", "create"},
		{"", "pods", "status", "patch"},
		{"", "nodes", "status", "patch"},
		{"apps", "controllerrevisions", "", "deletecollection"},
	}
	workloadRights = []right{{"scheduling.k8s.io", "priorityclasses", "", "get create list deletecollection"}}
	shardRights    = []right{
		{"", "pods", "log", "get"},
		{rbacv1.GroupName, "clusterroles", "", "create list deletecollection"},
		{rbacv1.GroupName, "clusterrolebindings", "", "create list deletecollection"},
	}
)

// checkRights names, in one error, all that the user lacks for the run.
func (c *Cluster) checkRights(ctx context.Context, footprint Footprint, consent Consent) error {
	var missing []string
	for _, group := range []struct {
		needed bool
		rights []right
	}{
		{true, runRights}, {!consent.Disturbance, surveyRights},
		{footprint.Benchmarks, benchRights}, {footprint.Workload, workloadRights}, {footprint.Shards, shardRights},
	} {
		if !group.needed {
			continue
		}
		for _, r := range group.rights {
			denied, err := c.denied(ctx, r)
			if err != nil {
				return fmt.Errorf("asking the cluster what this user may do: %w", err)
			}
			if len(denied) > 0 {
				name := strings.TrimSuffix(strings.TrimSuffix(r.resource+"."+r.group, ".")+"/"+r.subresource, "/")
				missing = append(missing, fmt.Sprintf("%s (%s)", name, strings.Join(denied, ", ")))
			}
		}
	}
	if !consent.Disturbance {
		allowed, err := c.allowed(ctx, authorizationv1.ResourceAttributes{Verb: "get", Resource: "configmaps", Namespace: metav1.NamespaceSystem, Name: autoscalerStatus})
		if err != nil {
			return fmt.Errorf("asking the cluster what this user may do: %w", err)
		}
		if !allowed {
			missing = append(missing, fmt.Sprintf("configmaps (get) for %s/%s", metav1.NamespaceSystem, autoscalerStatus))
		}
	}
	if len(missing) > 0 {
		return usage.Errorf("the kubeconfig's user lacks permissions that a run needs in all namespaces: %s; grant them with a ClusterRole", strings.Join(missing, ", "))
	}
	return nil
}

func (c *Cluster) denied(ctx context.Context, r right) (verbs []string, _ error) {
	for verb := range strings.FieldsSeq(r.verbs) {
		allowed, err := c.allowed(ctx, authorizationv1.ResourceAttributes{Group: r.group, Resource: r.resource, Subresource: r.subresource, Verb: verb})
		if err != nil {
			return nil, err
		}
		if !allowed {
			verbs = append(verbs, verb)
		}
	}
	return verbs, nil
}

func (c *Cluster) allowed(ctx context.Context, request authorizationv1.ResourceAttributes) (bool, error) {
	review, err := c.client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &request},
	}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}
