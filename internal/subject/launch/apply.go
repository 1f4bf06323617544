package launch

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/rollcall/rollcall/internal/subject/profile"
)

const crdTimeout = time.Minute

// applyPriority puts dependencies first, and webhooks last, since they may reject every request until the subject runs.
// A kind that is not listed has priority 0.
var applyPriority = map[string]int{
	"CustomResourceDefinition":       -2,
	"Namespace":                      -1,
	"MutatingWebhookConfiguration":   1,
	"ValidatingWebhookConfiguration": 1,
}

// DiscoverRESTMapper returns a RESTMapper for the resources that the API server serves now. It is not refreshed.
func DiscoverRESTMapper(config *rest.Config) (meta.RESTMapper, error) {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	groups, err := restmapper.GetAPIGroupResources(client)
	return restmapper.NewDiscoveryRESTMapper(groups), err
}

func apply(ctx context.Context, options InstallOptions, objects []profile.Object) error {
	slices.SortStableFunc(objects, func(a, b profile.Object) int { return applyPriority[a.GetKind()] - applyPriority[b.GetKind()] })
	crds := slices.DeleteFunc(slices.Clone(objects), func(o profile.Object) bool { return o.GetKind() != "CustomResourceDefinition" })
	if len(crds) > 0 {
		if err := applyEach(ctx, options.AdminConfig, crds); err != nil {
			return err
		}
		if err := awaitServed(ctx, options.AdminConfig, crds); err != nil {
			return err
		}
		if options.AfterCRDs != nil {
			if err := options.AfterCRDs(ctx); err != nil {
				return err
			}
		}
	}
	return applyEach(ctx, options.AdminConfig, objects[len(crds):])
}

func applyEach(ctx context.Context, config *rest.Config, objects []profile.Object) error {
	if len(objects) == 0 {
		return nil
	}
	mapper, err := DiscoverRESTMapper(config)
	if err != nil {
		return err
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	for _, object := range objects {
		kind := object.GroupVersionKind()
		mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
		if err != nil {
			return object.Position.Errorf("the cluster doesn't serve %s %s", object.GetAPIVersion(), kind.Kind)
		}
		namespace := ""
		if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
			namespace = cmp.Or(object.GetNamespace(), metav1.NamespaceDefault)
		}
		object.SetNamespace(namespace)
		resource := client.Resource(mapping.Resource).Namespace(namespace)
		_, err = resource.Apply(ctx, object.GetName(), object.Unstructured, metav1.ApplyOptions{FieldManager: "rollcall", Force: true})
		if errors.As(err, new(*apierrors.StatusError)) {
			return object.Position.Errorf("the API server rejects this %s: %v", kind.Kind, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func awaitServed(ctx context.Context, config *rest.Config, crds []profile.Object) error {
	var missing profile.Object
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, crdTimeout, true, func(context.Context) (bool, error) {
		mapper, err := DiscoverRESTMapper(config)
		if err != nil {
			return false, err
		}
		for _, missing = range crds {
			group, _, _ := unstructured.NestedString(missing.Object, "spec", "group")
			kind, _, _ := unstructured.NestedString(missing.Object, "spec", "names", "kind")
			if _, err := mapper.RESTMapping(schema.GroupKind{Group: group, Kind: kind}); meta.IsNoMatchError(err) {
				return false, nil
			}
		}
		return true, nil
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		return missing.Position.Errorf("the API server accepted this CRD, but didn't serve it within %v", crdTimeout)
	}
	return err
}
