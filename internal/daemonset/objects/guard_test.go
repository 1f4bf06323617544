package objects

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestAGuardedNodeKeepsOnlyTheTopologyThatItsPodsNeed(t *testing.T) {
	const host, zone, disk, oldZone = corev1.LabelHostname, corev1.LabelTopologyZone, "topology.ebs.csi.aws.com/zone", corev1.LabelFailureDomainBetaZone
	byHost := []corev1.PodAffinityTerm{{TopologyKey: host}}
	for name, c := range map[string]struct {
		spec corev1.PodSpec
		kept []string
	}{
		"nothing":           {corev1.PodSpec{NodeSelector: map[string]string{"role": "a"}}, nil},
		"a selector":        {corev1.PodSpec{NodeSelector: map[string]string{disk: "a"}}, []string{disk}},
		"node affinity":     {corev1.PodSpec{Affinity: Required(Term(oldZone, corev1.NodeSelectorOpExists))}, []string{oldZone}},
		"pod affinity":      {corev1.PodSpec{Affinity: &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: byHost}}}, []string{host}},
		"pod anti-affinity": {corev1.PodSpec{Affinity: &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: byHost}}}, []string{host}},
		"spread constraints": {corev1.PodSpec{TopologySpreadConstraints: []corev1.TopologySpreadConstraint{
			{TopologyKey: zone, WhenUnsatisfiable: corev1.DoNotSchedule}, {TopologyKey: host, WhenUnsatisfiable: corev1.ScheduleAnyway},
		}}, []string{zone}},
	} {
		ds := &appsv1.DaemonSet{Spec: appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{Spec: c.spec}}}
		node := Node("n", "fleet", "pool", Label(zone, "a"), Label(disk, "a"), Label(oldZone, "a"), Label("role", "a"), Isolate(TopologyKeys([]*appsv1.DaemonSet{ds})...))
		var kept []string
		for _, key := range []string{host, zone, disk, oldZone} {
			if node.Labels[key] != "" {
				kept = append(kept, key)
			}
		}
		NewWithT(t).Expect(kept).To(Equal(c.kept), name)
		NewWithT(t).Expect(node.Labels).To(HaveKey("role"), name)
	}
}
