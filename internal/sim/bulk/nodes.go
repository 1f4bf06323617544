package bulk

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

// NewNode returns a simulated node, not yet created. Its pods become Ready in a single status update.
func (c *Cluster) NewNode(name string, options ...objects.NodeOption) *corev1.Node {
	node := objects.Node(name, c.Name, c.Name, append([]objects.NodeOption{objects.SkipContainerCreating()}, options...)...)
	if c.Existing {
		objects.Isolate(c.TopologyKeys...)(node)
	}
	return node
}

// SetNodes makes the given nodes the cluster's only simulated nodes, with as few writes as possible.
func (d *Driver) SetNodes(ctx context.Context, nodes []*corev1.Node) error {
	d.nodesMu.Lock()
	surplus := maps.Clone(d.nodes)
	d.nodesMu.Unlock()
	for _, node := range nodes {
		if have := surplus[node.Name]; have != nil && equality.Semantic.DeepEqual(have.Status.Allocatable, node.Status.Allocatable) {
			delete(surplus, node.Name)
		}
	}
	if err := ForEach(ctx, slices.Collect(maps.Keys(surplus)), d.DeleteNode); err != nil {
		return err
	}
	return ForEach(ctx, nodes, d.ApplyNode)
}

// swapNode stores the desired state of a node, or forgets the node if that is nil. It returns the previous state.
func (c *Cluster) swapNode(name string, node *corev1.Node) (before *corev1.Node) {
	c.nodesMu.Lock()
	defer c.nodesMu.Unlock()
	before = c.nodes[name]
	delete(c.nodes, name)
	if node != nil {
		c.nodes[name] = node
	}
	return before
}

// ApplyNode creates a node, or updates its labels, annotations and taints. The caller must not modify the node afterwards.
func (d *Driver) ApplyNode(ctx context.Context, node *corev1.Node) error {
	before := d.swapNode(node.Name, node)
	api := d.Client.CoreV1().RESTClient()
	request := api.Post().Resource("nodes").Body(node)
	if before != nil {
		sameMetadata := maps.Equal(before.Labels, node.Labels) && maps.Equal(before.Annotations, node.Annotations)
		if sameMetadata && slices.Equal(before.Spec.Taints, node.Spec.Taints) {
			return nil
		}
		withoutStatus := func(n *corev1.Node) *corev1.Node { return &corev1.Node{ObjectMeta: n.ObjectMeta, Spec: n.Spec} }
		patch, err := workload.MergePatch(withoutStatus(before), withoutStatus(node))
		if err != nil {
			return err
		}
		request = api.Patch(types.MergePatchType).Resource("nodes").Name(node.Name).Body(patch)
	}
	d.record(history.Event{Change: &history.Change{Node: node}})
	if err := request.Do(ctx).Error(); err != nil {
		return fmt.Errorf("writing the node %s: %w", node.Name, err)
	}
	return nil
}

// DeleteNode deletes a simulated node.
func (d *Driver) DeleteNode(ctx context.Context, name string) error {
	d.record(history.Event{Change: &history.Change{Node: d.swapNode(name, nil), Gone: true}})
	if err := d.Client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}); err != nil {
		return fmt.Errorf("deleting the node %s: %w", name, err)
	}
	return nil
}

// SendHeartbeat updates nothing in a node's status but the heartbeat time.
func (d *Driver) SendHeartbeat(ctx context.Context, name string, at time.Time) error {
	d.RecordStimulus(history.Stimulus{Text: "sends a heartbeat of " + name})
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","lastHeartbeatTime":%q}]}}`, at.UTC().Format(time.RFC3339))
	_, err := d.Client.CoreV1().Nodes().PatchStatus(ctx, name, patch)
	return err
}
