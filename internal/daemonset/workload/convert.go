package workload

import (
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/rollcall/rollcall/internal/sys/usage"
)

// Encode converts a DaemonSet to the subject's workload. Fields that the workload lacks are dropped.
func (m Mapping) Encode(ds *appsv1.DaemonSet) (*unstructured.Unstructured, error) {
	from, err := kruntime.DefaultUnstructuredConverter.ToUnstructured(ds)
	if err != nil {
		return nil, err
	}
	to := &unstructured.Unstructured{Object: map[string]any{}}
	if len(m.Base) > 0 {
		if err := kjson.Unmarshal(m.Base, &to.Object); err != nil {
			return nil, err
		}
	}
	labels, annotations := to.GetLabels(), to.GetAnnotations()
	to.Object["metadata"] = from["metadata"]
	to.SetLabels(merged(labels, ds.Labels))
	to.SetAnnotations(merged(annotations, ds.Annotations))
	to.SetGroupVersionKind(m.Kind.GVK())
	for _, f := range allFields {
		value, found, _ := unstructured.NestedFieldNoCopy(from, f.DefaultPath().keys()...)
		if !found || value == nil || !m.Has(f) {
			continue
		}
		if err := unstructured.SetNestedField(to.Object, value, m.Path(f).keys()...); err != nil {
			return nil, usage.Errorf("setting %s: %w", m.Path(f), err)
		}
	}
	return to, nil
}

// Decode converts the subject's workload to a DaemonSet.
func (m Mapping) Decode(object *unstructured.Unstructured) (*appsv1.DaemonSet, error) {
	to := &unstructured.Unstructured{Object: map[string]any{"metadata": object.Object["metadata"]}}
	to.SetManagedFields(nil)
	for _, f := range allFields {
		if value, found, _ := unstructured.NestedFieldNoCopy(object.Object, m.Path(f).keys()...); found && m.Has(f) {
			if err := unstructured.SetNestedField(to.Object, value, f.DefaultPath().keys()...); err != nil {
				return nil, err
			}
		}
	}
	ds := &appsv1.DaemonSet{}
	if err := kruntime.DefaultUnstructuredConverter.FromUnstructured(to.Object, ds); err != nil {
		return nil, usage.Errorf("a field of %v has another type than in apps/v1: %w", m.Kind, err)
	}
	return ds, nil
}

func merged(base, overrides map[string]string) map[string]string {
	if base == nil {
		return overrides
	}
	maps.Copy(base, overrides)
	return base
}
