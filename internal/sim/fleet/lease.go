package fleet

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/applyconfigurations/coordination/v1"
	meta "k8s.io/client-go/applyconfigurations/meta/v1"
)

const leaseSeconds = 40

// renewLease stamps the lease with the node's own clock. The node owns it, so it is collected with the node.
func (f *Fleet) renewLease(ctx context.Context, name string) (again time.Duration, err error) {
	k, err := f.kubeletOf(name)
	if k == nil {
		return 0, err
	}
	lease := coordination.Lease(name, corev1.NamespaceNodeLease).
		WithLabels(map[string]string{f.options.Label: f.options.Name}).
		WithOwnerReferences(meta.OwnerReference().WithAPIVersion("v1").WithKind("Node").WithName(name).WithUID(k.node.UID)).
		WithSpec(coordination.LeaseSpec().
			WithHolderIdentity(name).
			WithLeaseDurationSeconds(leaseSeconds).
			WithRenewTime(metav1.NewMicroTime(k.clock(time.Now()))))
	_, err = f.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Apply(ctx, lease, metav1.ApplyOptions{FieldManager: "rollcall-fleet", Force: true})
	return f.options.LeaseEvery, err
}
