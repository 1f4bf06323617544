package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// This file reaches the fields of a workload that apps/v1 doesn't have, for the user's own scenarios.

// Edited is the result of Client.Edit.
type Edited struct {
	// DaemonSet is nil if the patch would have changed nothing.
	DaemonSet *appsv1.DaemonSet
	// Unmapped is true if something has changed whose meaning apps/v1 doesn't define.
	Unmapped bool
}

// Edit applies a JSON merge patch to a workload in its own shape. amend may make further changes to after, which go into the same write.
func (c Client) Edit(ctx context.Context, name string, patch []byte, amend func(before, after *appsv1.DaemonSet)) (Edited, error) {
	stored, err := c.resource.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return Edited{}, err
	}
	wanted, err := c.mapping.edit(stored, patch, amend)
	if err != nil || equality.Semantic.DeepEqual(stored, wanted) {
		return Edited{}, err
	}
	difference, err := MergePatch(stored, wanted)
	if err != nil {
		return Edited{}, err
	}
	options := metav1.PatchOptions{FieldValidation: metav1.FieldValidationStrict}
	patched, err := c.decode(c.resource.Patch(ctx, name, types.MergePatchType, difference, options))
	return Edited{patched, !equality.Semantic.DeepEqual(c.mapping.unmapped(stored), c.mapping.unmapped(wanted))}, err
}

func (m Mapping) edit(stored *unstructured.Unstructured, patch []byte, amend func(before, after *appsv1.DaemonSet)) (*unstructured.Unstructured, error) {
	wanted, err := withPatch(stored, patch)
	if err != nil {
		return nil, err
	}
	before, beforeErr := m.Decode(stored.DeepCopy())
	after, afterErr := m.Decode(wanted.DeepCopy())
	if err := cmp.Or(beforeErr, afterErr); err != nil {
		return nil, err
	}
	amended := after.DeepCopy()
	amend(before, amended)
	amendment, err := m.mergePatch(after, amended)
	if errors.Is(err, errNoChange) {
		return wanted, nil
	} else if err != nil {
		return nil, err
	}
	return withPatch(wanted, amendment)
}

func withPatch(object *unstructured.Unstructured, patch []byte) (*unstructured.Unstructured, error) {
	text, err := object.MarshalJSON()
	if err == nil {
		text, err = jsonpatch.MergePatch(text, patch)
	}
	if err != nil {
		return nil, err
	}
	patched := &unstructured.Unstructured{}
	return patched, patched.UnmarshalJSON(text)
}

// unmapped returns a workload without the fields that the mapping knows, and without the objects that held only those.
func (m Mapping) unmapped(object *unstructured.Unstructured) *unstructured.Unstructured {
	rest := object.DeepCopy()
	for _, f := range allFields {
		keys := m.Path(f).keys()
		unstructured.RemoveNestedField(rest.Object, keys...)
		for n := len(keys) - 1; n > 0; n-- {
			if parent, found, _ := unstructured.NestedMap(rest.Object, keys[:n]...); found && len(parent) == 0 {
				unstructured.RemoveNestedField(rest.Object, keys[:n]...)
			}
		}
	}
	return rest
}

// ValueAt returns the value at a path of a workload as text, or "" if there is none.
func (c Client) ValueAt(ctx context.Context, name string, path Path) (string, error) {
	stored, err := c.resource.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	if value, _, _ := unstructured.NestedFieldNoCopy(stored.Object, path.keys()...); value != nil {
		return strings.TrimSpace(fmt.Sprint(value)), nil
	}
	return "", nil
}
