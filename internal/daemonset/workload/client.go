package workload

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/dynamic"
)

// Client reads and writes the workloads of one namespace as DaemonSets.
type Client struct {
	mapping  Mapping
	resource dynamic.ResourceInterface
}

// Client returns a Client for a namespace. The mapping's Kind must have its Resource set.
func (m Mapping) Client(client dynamic.Interface, namespace string) Client {
	return Client{m, client.Resource(m.Kind.GVR()).Namespace(namespace)}
}

func (c Client) decode(object *unstructured.Unstructured, err error) (*appsv1.DaemonSet, error) {
	if err != nil {
		return nil, err
	}
	return c.mapping.Decode(object)
}

// Create creates a workload, with apps/v1's defaults spelled out, since another kind needn't share them. A field that the API server
// would drop is an error.
func (c Client) Create(ctx context.Context, ds *appsv1.DaemonSet, dryRun ...string) (*appsv1.DaemonSet, error) {
	ds = ds.DeepCopy()
	if ds.Spec.UpdateStrategy == (appsv1.DaemonSetUpdateStrategy{}) {
		ds.Spec.UpdateStrategy.Type = appsv1.RollingUpdateDaemonSetStrategyType
		ds.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{MaxUnavailable: new(intstr.FromInt32(1))}
	}
	ds.Spec.RevisionHistoryLimit = cmp.Or(ds.Spec.RevisionHistoryLimit, new(int32(10)))
	object, err := c.mapping.Encode(ds)
	if err != nil {
		return nil, err
	}
	delete(object.Object, "status")
	return c.decode(c.resource.Create(ctx, object, metav1.CreateOptions{DryRun: dryRun, FieldValidation: metav1.FieldValidationStrict}))
}

// IsRejected reports whether an error says that the API server rejected an object for its content.
func IsRejected(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err)
}

var errNoChange = errors.New("the patch would change nothing")

// MergePatch returns the JSON merge patch that turns before into after.
func MergePatch(before, after metav1.Object) ([]byte, error) {
	from, fromErr := json.Marshal(before)
	to, toErr := json.Marshal(after)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return nil, err
	}
	return jsonpatch.CreateMergePatch(from, to)
}

// mergePatch returns the merge patch between two states of a workload, or errNoChange.
func (m Mapping) mergePatch(before, after *appsv1.DaemonSet) ([]byte, error) {
	from, fromErr := m.Encode(before)
	to, toErr := m.Encode(after)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return nil, err
	}
	patch, err := MergePatch(from, to)
	if err == nil && string(patch) == "{}" {
		return nil, errNoChange
	}
	return patch, err
}

// Equivalent reports whether two DaemonSets differ at most in fields that the workload lacks.
func (m Mapping) Equivalent(a, b *appsv1.DaemonSet) bool {
	_, err := m.mergePatch(a, b)
	return errors.Is(err, errNoChange)
}

// Patch sends only the difference between two states, so it can't conflict with the subject's writes to other fields.
func (c Client) Patch(ctx context.Context, before, after *appsv1.DaemonSet, subresource ...string) (*appsv1.DaemonSet, error) {
	patch, err := c.mapping.mergePatch(before, after)
	if err != nil {
		return nil, err
	}
	return c.decode(c.resource.Patch(ctx, before.Name, types.MergePatchType, patch, metav1.PatchOptions{}, subresource...))
}

// Raw returns the client for the workloads in their own shape.
func (c Client) Raw() dynamic.ResourceInterface { return c.resource }
