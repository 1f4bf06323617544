// Package autoscaler removes simulated nodes in the way that Cluster Autoscaler or Karpenter does.
package autoscaler

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sys/lists"
)

// Autoscaler names a way to remove nodes.
type Autoscaler string

// The autoscalers, each with its default settings.
const (
	ClusterAutoscaler Autoscaler = "cluster-autoscaler"
	Karpenter         Autoscaler = "karpenter"
)

// delayAfterTaint is how long Cluster Autoscaler waits between marking a node and draining it.
const delayAfterTaint = 5 * time.Second

// Marked returns a copy of a node as it is once the autoscaler has chosen it.
func (a Autoscaler) Marked(node *corev1.Node) *corev1.Node {
	if a == Karpenter {
		return objects.Changed(node, objects.Untaint(karpenterTaint), objects.Taint(karpenterTaint, corev1.TaintEffectNoSchedule))
	}
	return objects.Changed(node, objects.Untaint(clusterAutoscalerTaint), objects.Untaint(corev1.TaintNodeUnschedulable),
		objects.Taint(clusterAutoscalerTaint, corev1.TaintEffectNoSchedule), objects.Cordon())
}

// Mark begins the removal of nodes, and returns when they may be drained.
func (a Autoscaler) Mark(ctx context.Context, d *bulk.Driver, nodes []*corev1.Node) error {
	if a == Karpenter {
		return bulk.ForEach(ctx, lists.Map(nodes, a.Marked), d.BeginNodeDeletion)
	}
	if err := bulk.ForEach(ctx, lists.Map(nodes, a.Marked), d.ApplyNode); err != nil {
		return err
	}
	select {
	case <-time.After(delayAfterTaint):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Remove drains marked nodes, all at once, and deletes each when the autoscaler would. pods is what Driver.BoundPods has for them.
// The pods that remain are left to pod GC.
func (a Autoscaler) Remove(ctx context.Context, d *bulk.Driver, nodes []string, pods map[string][]*corev1.Pod) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, node := range nodes {
		group.Go(func() error {
			for _, step := range a.Drain(pods[node]) {
				if err := step.take(ctx, d); err != nil {
					return err
				}
			}
			return d.DeleteNode(ctx, node)
		})
	}
	return group.Wait()
}

func (s Step) take(ctx context.Context, d *bulk.Driver) error {
	if err := bulk.ForEach(ctx, s.Evict, d.EvictPod); err != nil {
		return err
	}
	for _, pod := range s.Await {
		if err := d.AwaitGone(ctx, pod.UID); err != nil {
			return err
		}
	}
	return nil
}

func isDaemon(pod *corev1.Pod) bool {
	return pod.Labels[census.DaemonSetLabel] != "" || pod.Labels[objects.OwnerKindLabel] == "DaemonSet"
}

// isIgnored reports whether a drain passes a pod over, since it has finished or is a static pod.
func isIgnored(pod *corev1.Pod) bool {
	return daemonset.Finished(pod) || pod.Labels[objects.OwnerKindLabel] == "Node"
}
