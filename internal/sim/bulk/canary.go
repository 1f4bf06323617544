package bulk

import (
	"cmp"
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/sim/fleet"
)

// Plain is a DaemonSet for all nodes, yet to be adopted.
func Plain(name string, options ...objects.SetOption) *appsv1.DaemonSet {
	anywhere := objects.Spec(func(spec *corev1.PodSpec) { spec.NodeSelector = nil })
	return objects.DaemonSet(name, "", append([]objects.SetOption{anywhere, objects.Requesting(resource.MustParse("100m"))}, options...)...)
}

// BoundByFleet keeps the real scheduler away from a DaemonSet's pods.
func BoundByFleet() objects.SetOption {
	return objects.Spec(func(spec *corev1.PodSpec) { spec.SchedulerName = fleet.Scheduler })
}

// LongestWait is the largest minReadySeconds.
func LongestWait(sets []*appsv1.DaemonSet) (longest time.Duration) {
	for _, ds := range sets {
		longest = max(longest, time.Duration(ds.Spec.MinReadySeconds)*time.Second)
	}
	return longest
}

// Canary has the subject and the fleet prove that they have seen all nodes so far: a DaemonSet's pod turns Ready on
// one that comes last. Both go again, unless the error is ErrStalled.
func (r *Driver) Canary(ctx context.Context, patience time.Duration, options ...objects.SetOption) error {
	r.canaries++
	pool := r.Name + "-canary"
	node := r.Node(fmt.Sprintf("%s-0-canary-%d", r.Name, r.canaries), objects.Label(objects.PoolLabel, pool))
	ds := r.Adopt(Plain(fmt.Sprintf("rollcall-canary-%d", r.canaries)), append(options, objects.Selecting(objects.PoolLabel, pool))...)
	if err := cmp.Or(r.PutNode(ctx, node), r.PutSet(ctx, ds)); err != nil {
		return err
	}
	if _, err := r.Await(ctx, patience, func(c *census.Census) int { return 1 - c.Sets[ds.Name].Up }); err != nil {
		return err
	}
	return cmp.Or(r.RemoveSets(ctx, ds.Name), r.RemoveNode(ctx, node.Name))
}
