package existing

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
)

func TestDisturbancesOfADeployment(t *testing.T) {
	const tier, zone = "example.com/tier", corev1.LabelTopologyZone
	tolerateAll := []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	spread := func(when corev1.UnsatisfiableConstraintAction, keys ...string) (spec corev1.PodSpec) {
		for _, key := range keys {
			constraint := corev1.TopologySpreadConstraint{TopologyKey: key, WhenUnsatisfiable: when}
			spec.TopologySpreadConstraints = append(spec.TopologySpreadConstraints, constraint)
		}
		return spec
	}
	for name, c := range map[string]struct {
		spec corev1.PodSpec
		// tier is the label of the simulated nodes, and effect a part of the one expected disturbance.
		tier, effect string
	}{
		"no toleration":       {corev1.PodSpec{}, "db", ""},
		"tolerates all":       {corev1.PodSpec{Tolerations: tolerateAll}, "db", "tolerate the taint"},
		"selects other nodes": {corev1.PodSpec{Tolerations: tolerateAll, NodeSelector: map[string]string{tier: "web"}}, "db", ""},
		"selects a spec's label": {corev1.PodSpec{Tolerations: tolerateAll, NodeSelector: map[string]string{"rollcall.test/a": "b"}},
			"db", "tolerate"},
		"new domain":               {spread(corev1.DoNotSchedule, tier), "db", "empty domain"},
		"existing domain":          {spread(corev1.DoNotSchedule, tier), "web", ""},
		"preferred spread":         {spread(corev1.ScheduleAnyway, tier), "db", ""},
		"nodes lack the other key": {spread(corev1.DoNotSchedule, tier, zone), "db", ""},
		"autoscaler": {corev1.PodSpec{Containers: []corev1.Container{{Image: "example.com/karpenter/controller:1"}}}, "db",
			"autoscaler"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			cluster := &inventory{byUID: map[types.UID]workload{}}
			cluster.add(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{tier: "web", zone: "a"}}})
			deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "b"}}
			deployment.Spec.Template.Spec = c.spec
			cluster.add(deployment)
			found := cluster.disturbances(Footprint{Shapes: []objects.NodeOption{objects.Label(tier, c.tier)}}.nodes())
			if c.effect == "" {
				g.Expect(found).To(BeEmpty())
			} else {
				g.Expect(found).To(HaveExactElements(HaveField("String()", And(ContainSubstring(c.effect), HaveSuffix(": Deployment a/b")))))
			}
		})
	}
}

func TestOnlyTheFeaturesOfARunAddPermissions(t *testing.T) {
	for _, c := range []struct {
		footprint Footprint
		consent   Consent
		resource  string
		want      bool
	}{
		{Footprint{}, Consent{}, "deployments.apps", true},
		{Footprint{}, Consent{Disturbance: true}, "deployments.apps", false},
		{Footprint{}, Consent{}, "pods/binding", false},
		{Footprint{Benchmarks: true}, Consent{}, "pods/binding", true},
		{Footprint{Benchmarks: true}, Consent{}, "clusterroles.", false},
		{Footprint{Shards: true}, Consent{}, "clusterroles.", true},
		{Footprint{Workload: true}, Consent{}, "priorityclasses.", true},
	} {
		got := false
		for _, p := range requiredPermissions(c.footprint, c.consent) {
			got = got || strings.HasPrefix(p.resource, c.resource)
		}
		NewWithT(t).Expect(got).To(Equal(c.want), "%+v", c)
	}
}
