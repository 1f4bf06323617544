package workload

import (
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"
)

func TestAMappingLosesOnlyWhatTheWorkloadLacks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := func(name string) int32 { return rapid.Int32Range(1, 1000).Draw(t, name) }
		ds := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: map[string]string{"own": "x"}}}
		ds.Spec.Template.Labels, ds.Spec.MinReadySeconds = map[string]string{"k": "v"}, n("minReadySeconds")
		ds.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{MaxUnavailable: new(intstr.FromString("5%")), MaxSurge: new(intstr.FromInt32(n("maxSurge")))}
		ds.Status.NumberReady, ds.Status.NumberMisscheduled = n("ready"), n("misscheduled")
		m, want := Mapping{Kind: Kind{"g", "v1", "K", "ks"}, Moved: map[Field]Path{}, Base: []byte(`{"spec": {"extra": 1}}`)}, ds.DeepCopy()
		for i, f := range slices.Concat(SpecFields(), StatusFields()) {
			if rapid.Bool().Draw(t, "moved") {
				m.Moved[f] = Path(fmt.Sprintf("%s.f%d", rapid.SampledFrom([]string{"spec", "spec.a.b", "status"}).Draw(t, "parent"), i))
			}
		}
		if rapid.Bool().Draw(t, "lacking") {
			m.Moved[Misscheduled], m.Moved[MinReadySeconds], want.Status.NumberMisscheduled, want.Spec.MinReadySeconds = "", "", 0, 0
		}
		object, err := m.Encode(ds)
		if err != nil {
			t.Fatal(err)
		}
		ready, _, _ := unstructured.NestedInt64(object.Object, m.Path(Ready).keys()...)
		extra, _, _ := unstructured.NestedInt64(object.Object, "spec", "extra")
		if got, err := m.Decode(object); err != nil || !equality.Semantic.DeepEqual(got, want) || int32(ready) != ds.Status.NumberReady || extra != 1 {
			t.Fatalf("%v gave %v, %v", object, got, err)
		}
	})
}

func TestDaemonSetsAreTheSameIfTheWorkloadLacksWhatDiffers(t *testing.T) {
	before := &appsv1.DaemonSet{}
	before.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{MaxUnavailable: new(intstr.FromInt32(1))}
	after := before.DeepCopy()
	after.Spec.UpdateStrategy.RollingUpdate.MaxSurge = new(intstr.FromInt32(0))
	m := AppsV1()
	if m.Equivalent(before, after) {
		t.Error("apps/v1 has maxSurge")
	}
	m.Moved = map[Field]Path{MaxSurge: ""}
	if !m.Equivalent(before, after) {
		t.Error("this workload has no maxSurge")
	}
}
