package workload

import (
	"cmp"
	"context"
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

// Client needs a mapping whose kind has been located.
func (m Mapping) Client(client dynamic.Interface, namespace string) Client {
	return Client{m, client.Resource(m.Kind.GVR()).Namespace(namespace)}
}

func (c Client) decoded(object *unstructured.Unstructured, err error) (*appsv1.DaemonSet, error) {
	if err != nil {
		return nil, err
	}
	return c.mapping.Decode(object)
}

// Create spells out apps/v1's defaults, which another workload needn't share. A field that the API server would
// drop is an error.
func (c Client) Create(ctx context.Context, ds *appsv1.DaemonSet, dryRun ...string) (*appsv1.DaemonSet, error) {
	ds = ds.DeepCopy()
	if ds.Spec.UpdateStrategy == (appsv1.DaemonSetUpdateStrategy{}) {
		ds.Spec.UpdateStrategy = appsv1.DaemonSetUpdateStrategy{
			Type:          appsv1.RollingUpdateDaemonSetStrategyType,
			RollingUpdate: &appsv1.RollingUpdateDaemonSet{MaxUnavailable: new(intstr.FromInt32(1))},
		}
	}
	ds.Spec.RevisionHistoryLimit = cmp.Or(ds.Spec.RevisionHistoryLimit, new(int32(10)))
	object, err := c.mapping.Encode(ds)
	if err != nil {
		return nil, err
	}
	delete(object.Object, "status")
	return c.decoded(c.resource.Create(ctx, object, metav1.CreateOptions{DryRun: dryRun, FieldValidation: metav1.FieldValidationStrict}))
}

// Refused reports whether the API server turned down an object for what it holds.
func Refused(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err)
}

// ErrNoChange is the error of a patch that would change nothing.
var ErrNoChange = errors.New("the change changes nothing")

// difference is the merge patch between two states of a workload, or ErrNoChange.
func (m Mapping) difference(before, after *appsv1.DaemonSet) ([]byte, error) {
	var texts [2][]byte
	for i, ds := range []*appsv1.DaemonSet{before, after} {
		object, err := m.Encode(ds)
		if err == nil {
			texts[i], err = object.MarshalJSON()
		}
		if err != nil {
			return nil, err
		}
	}
	patch, err := jsonpatch.CreateMergePatch(texts[0], texts[1])
	if err == nil && string(patch) == "{}" {
		return nil, ErrNoChange
	}
	return patch, err
}

// Same reports whether two DaemonSets differ at most in fields that the workload lacks.
func (m Mapping) Same(a, b *appsv1.DaemonSet) bool {
	_, err := m.difference(a, b)
	return errors.Is(err, ErrNoChange)
}

// Patch sends only the difference, so it can't conflict with the subject's writes to other fields.
func (c Client) Patch(ctx context.Context, before, after *appsv1.DaemonSet, subresource ...string) (*appsv1.DaemonSet, error) {
	patch, err := c.mapping.difference(before, after)
	if err != nil {
		return nil, err
	}
	return c.decoded(c.resource.Patch(ctx, before.Name, types.MergePatchType, patch, metav1.PatchOptions{}, subresource...))
}

// Raw is the workloads as they are.
func (c Client) Raw() dynamic.ResourceInterface { return c.resource }
