package existing

import (
	"context"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemon"
	"github.com/rollcall/rollcall/internal/fleet"
	"github.com/rollcall/rollcall/internal/objects"
	"github.com/rollcall/rollcall/internal/usage"
)

// right is some verbs on a resource, in every namespace: a run makes its own namespaces.
type right struct{ group, resource, subresource, verbs string }

var rights = []right{
	{"", "namespaces", "", "create list watch delete"},
	{"", "serviceaccounts", "", "create"},
	{"", "nodes", "", "create get list watch patch delete deletecollection"},
	{"", "pods", "", "create get list watch patch delete deletecollection"},
	{"", "pods", "status", "update"},
	{"", "pods", "eviction", "create"},
	{"apps", "daemonsets", "", "create get list watch patch delete deletecollection"},
	{"apps", "daemonsets", "status", "patch"},
	{"apps", "controllerrevisions", "", "create list watch delete"},
	{"coordination.k8s.io", "leases", "", "create list watch patch deletecollection"},
}

// CheckRights names all that the user lacks. It stores nothing on the cluster.
func (c *Cluster) CheckRights(ctx context.Context) error { return c.check(ctx, rights) }

// CheckBenchRights does so for what benchmarks need besides.
func (c *Cluster) CheckBenchRights(ctx context.Context, workload, shards bool) error {
	needed := []right{{"", "pods", "binding", "create"}, {"", "pods", "status", "patch"}, {"", "nodes", "status", "patch"}, {"apps", "controllerrevisions", "", "deletecollection"}}
	if workload {
		needed = append(needed, right{"scheduling.k8s.io", "priorityclasses", "", "get create list deletecollection"})
	}
	if shards {
		needed = append(needed, right{"", "pods", "log", "get"},
			right{rbacv1.GroupName, "clusterroles", "", "create list deletecollection"}, right{rbacv1.GroupName, "clusterrolebindings", "", "create list deletecollection"})
	}
	return c.check(ctx, needed)
}

func (c *Cluster) check(ctx context.Context, rights []right) error {
	var missing []string
	for _, r := range rights {
		var denied []string
		for verb := range strings.FieldsSeq(r.verbs) {
			review, err := c.client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
				Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
					Group: r.group, Resource: r.resource, Subresource: r.subresource, Verb: verb,
				}},
			}, metav1.CreateOptions{})
			if err != nil {
				return fmt.Errorf("asking the cluster what this user may do: %w", err)
			}
			if !review.Status.Allowed {
				denied = append(denied, verb)
			}
		}
		if len(denied) > 0 {
			name := strings.TrimSuffix(strings.TrimSuffix(r.resource+"."+r.group, ".")+"/"+r.subresource, "/")
			missing = append(missing, fmt.Sprintf("%s (%s)", name, strings.Join(denied, ", ")))
		}
	}
	if len(missing) > 0 {
		return usage.Errorf("the kubeconfig's user lacks permissions that a run needs in all namespaces: %s; grant them with a ClusterRole", strings.Join(missing, ", "))
	}
	return nil
}

// Intruders names the cluster's own DaemonSets that would get pods on fleet nodes despite their taint.
func (c *Cluster) Intruders(ctx context.Context) ([]string, error) {
	sets, err := c.client.AppsV1().DaemonSets("").List(ctx, metav1.ListOptions{LabelSelector: "!" + fleet.Label})
	if err != nil {
		return nil, fmt.Errorf("listing the cluster's DaemonSets: %w", err)
	}
	node := objects.Node("fleet-node", "fleet", "pool", objects.Guard())
	var names []string
	for i := range sets.Items {
		if fit, _ := daemon.FitOf(&sets.Items[i].Spec.Template.Spec, node); fit == daemon.Eligible {
			names = append(names, sets.Items[i].Namespace+"/"+sets.Items[i].Name)
		}
	}
	slices.Sort(names)
	return names, nil
}
