package bulk

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/sys/lists"
)

// This file does the work of pod GC and of taint eviction, which are off in the clusters that rollcall starts. Their deletions are then
// in the history as rollcall's own.

// Pod GC looks for the pods of missing nodes once in each period, and deletes them if the node is still missing after the quarantine.
const podGCPeriod, podGCQuarantine = 20 * time.Second, 40 * time.Second

// PodGC deletes the pods of deleted nodes as late as kube-controller-manager does. The zero value has not looked yet.
type PodGC struct {
	due time.Time
	// missingSince has the time of the scan that first found each node missing.
	missingSince map[string]time.Time
}

// Scan does what is due. Call it every few seconds.
func (gc *PodGC) Scan(ctx context.Context, d *Driver) error {
	if gc.due.IsZero() {
		gc.due = time.Now()
	}
	if time.Now().Before(gc.due) {
		return nil
	}
	scan, missing := gc.due, map[string]time.Time{}
	expired := d.ExistingPods(func(p *census.Pod) bool {
		if !d.isOrphan(p) {
			return false
		}
		missing[p.Node] = cmp.Or(gc.missingSince[p.Node], scan)
		return scan.Sub(missing[p.Node]) >= podGCQuarantine
	})
	gc.due, gc.missingSince = scan.Add(podGCPeriod), missing
	return ForEach(ctx, expired, d.DeletePod)
}

// CollectOrphans deletes the pods of all deleted nodes now, and waits until they are gone.
func (d *Driver) CollectOrphans(ctx context.Context) error { return d.DeletePods(ctx, d.isOrphan) }

// isOrphan reports whether a pod is bound to a node that is gone. The caller must hold d.mu.
func (d *Driver) isOrphan(p *census.Pod) bool {
	return p.Spec.NodeName != "" && d.census.Nodes[p.Node] == nil
}

// TaintEviction is a pod that the NoExecute taints of its node evict after some time.
type TaintEviction struct {
	Pod   *corev1.Pod
	After time.Duration
}

// TaintEvictions returns the evictions that follow from tainting nodes just now.
func (d *Driver) TaintEvictions(ctx context.Context, nodes ...*corev1.Node) (evictions []TaintEviction, _ error) {
	pods, err := d.BoundPods(ctx, lists.Map(nodes, (*corev1.Node).GetName))
	for _, node := range nodes {
		for _, pod := range pods[node.Name] {
			if delay, evicted := daemonset.TaintEvictionDelay(pod, node); evicted && pod.DeletionTimestamp == nil {
				evictions = append(evictions, TaintEviction{pod, delay})
			}
		}
	}
	return evictions, err
}

// EvictWhenDue waits as long as the pod tolerates its node's taints, and evicts it.
func (d *Driver) EvictWhenDue(ctx context.Context, eviction TaintEviction) error {
	select {
	case <-time.After(eviction.After):
		return d.EvictPod(ctx, eviction.Pod)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
