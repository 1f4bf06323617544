package harness

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
)

func TestCapabilitiesUsedBy(t *testing.T) {
	rolling := func(maxUnavailable, maxSurge string) appsv1.DaemonSetUpdateStrategy {
		return appsv1.DaemonSetUpdateStrategy{Type: appsv1.RollingUpdateDaemonSetStrategyType, RollingUpdate: &appsv1.RollingUpdateDaemonSet{
			MaxUnavailable: new(intstr.Parse(maxUnavailable)), MaxSurge: new(intstr.Parse(maxSurge)),
		}}
	}
	for name, c := range map[string]struct {
		strategy        appsv1.DaemonSetUpdateStrategy
		minReadySeconds int32
		want            []workload.Capability
	}{
		"no strategy":               {},
		"the default budget":        {strategy: rolling("1", "0")},
		"another budget":            {rolling("25%", "0"), 0, []workload.Capability{workload.Budget}},
		"surge and minReadySeconds": {rolling("0", "1"), 3, []workload.Capability{workload.Surge, workload.MinReady}},
		"OnDelete":                  {appsv1.DaemonSetUpdateStrategy{Type: "OnDelete"}, 0, []workload.Capability{workload.OnDelete}},
	} {
		ds := &appsv1.DaemonSet{Spec: appsv1.DaemonSetSpec{UpdateStrategy: c.strategy, MinReadySeconds: c.minReadySeconds}}
		NewWithT(t).Expect(capabilitiesUsedBy(ds)).To(Equal(c.want), name)
	}
}
