package daemonset

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func TestNodeOf(t *testing.T) {
	named := func(names ...string) corev1.NodeSelectorTerm {
		field := corev1.NodeSelectorRequirement{Key: "metadata.name", Operator: corev1.NodeSelectorOpIn, Values: names}
		return corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{field}}
	}
	for name, c := range map[string]struct {
		nodeName string
		terms    []corev1.NodeSelectorTerm
		want     string
	}{
		"bound":                  {"a", []corev1.NodeSelectorTerm{named("b")}, "a"},
		"pinned":                 {"", []corev1.NodeSelectorTerm{named("a")}, "a"},
		"pinned by every term":   {"", []corev1.NodeSelectorTerm{named("a"), named("a")}, "a"},
		"terms for two nodes":    {"", []corev1.NodeSelectorTerm{named("a"), named("b")}, ""},
		"one term for two nodes": {"", []corev1.NodeSelectorTerm{named("a", "b")}, ""},
		"no terms":               {"", nil, ""},
	} {
		affinity := &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: c.terms}}
		pod := &corev1.Pod{Spec: corev1.PodSpec{NodeName: c.nodeName, Affinity: &corev1.Affinity{NodeAffinity: affinity}}}
		NewWithT(t).Expect(NodeOf(pod)).To(Equal(c.want), name)
	}
}

func TestTheStatesOfAPod(t *testing.T) {
	type state struct{ live, finished, ready, unschedulable bool }
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue}
	unready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse}
	unschedulable := corev1.PodCondition{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable}
	for name, c := range map[string]struct {
		phase     corev1.PodPhase
		condition corev1.PodCondition
		deleted   *metav1.Time
		want      state
	}{
		"unschedulable": {corev1.PodPending, unschedulable, nil, state{live: true, unschedulable: true}},
		"not Ready":     {corev1.PodRunning, unready, nil, state{live: true}},
		"Ready":         {corev1.PodRunning, ready, nil, state{live: true, ready: true}},
		"terminating":   {corev1.PodRunning, ready, &metav1.Time{}, state{ready: true}},
		"succeeded":     {corev1.PodSucceeded, unready, nil, state{finished: true}},
		"failed":        {corev1.PodFailed, unready, nil, state{finished: true}},
	} {
		pod := &corev1.Pod{Status: corev1.PodStatus{Phase: c.phase, Conditions: []corev1.PodCondition{c.condition}}}
		pod.DeletionTimestamp = c.deleted
		NewWithT(t).Expect(state{Live(pod), Finished(pod), Ready(pod), Unschedulable(pod)}).To(Equal(c.want), name)
	}
}

func TestTemplateIn(t *testing.T) {
	const labels = `"labels":{"rollcall.test/template":"v2"}`
	for data, want := range map[string]string{
		`{"spec":{"template":{"metadata":{` + labels + `}}}}`:                                             "v2",
		`{"spec":{"template":{"metadata":{` + labels + `,"annotations":{"` + RestartedAt + `":"now"}}}}}`: "v2-restarted",
		`{}`: "no template",
		`{`:  "unreadable",
	} {
		NewWithT(t).Expect(TemplateIn(&appsv1.ControllerRevision{Data: runtime.RawExtension{Raw: []byte(data)}})).To(Equal(want))
	}
}

func TestOnlyAControllerReferenceMakesAnOwner(t *testing.T) {
	g, pod := NewWithT(t), &corev1.Pod{}
	pod.OwnerReferences = []metav1.OwnerReference{{UID: "other"}}
	g.Expect(OwnerOf(pod)).To(BeEmpty())
	pod.OwnerReferences = append(pod.OwnerReferences, metav1.OwnerReference{UID: "d", Controller: new(true)})
	g.Expect(OwnerOf(pod)).To(BeEquivalentTo("d"))
}

func TestRequiredPodTermsHasAffinityFirst(t *testing.T) {
	byZone, byHost := []corev1.PodAffinityTerm{{TopologyKey: "zone"}}, []corev1.PodAffinityTerm{{TopologyKey: "host"}}
	spec := &corev1.PodSpec{Affinity: &corev1.Affinity{
		PodAffinity:     &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: byZone},
		PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: byHost},
	}}
	NewWithT(t).Expect(RequiredPodTerms(spec)).To(HaveExactElements(BeIdenticalTo(&byZone[0]), BeIdenticalTo(&byHost[0])))
}

func TestSumLeavesItsArgumentsUnchanged(t *testing.T) {
	g, requests := NewWithT(t), corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("600m")}
	sum := SumResources(requests, nil, requests)
	g.Expect(sum.Cpu().String()).To(Equal("1200m"))
	g.Expect(requests.Cpu().String()).To(Equal("600m"))
}
