package bulk

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sys/lists"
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
		if have := surplus[node.Name]; have != nil && len(have.Finalizers) == 0 && equality.Semantic.DeepEqual(have.Status.Allocatable, node.Status.Allocatable) {
			delete(surplus, node.Name)
		}
	}
	if err := ForEach(ctx, slices.Collect(maps.Keys(surplus)), d.DeleteNode); err != nil {
		return err
	}
	if err := d.seedNodes(ctx, nodes); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return ForEach(ctx, nodes, d.ApplyNode)
}

// seedNodes creates those of the nodes that don't exist yet, without the API server. They get the managedFields that it would give the first,
// so that a subject has as much to decode.
func (d *Driver) seedNodes(ctx context.Context, nodes []*corev1.Node) error {
	d.nodesMu.Lock()
	missing := lists.Filter(nodes, func(node *corev1.Node) bool { return d.nodes[node.Name] == nil })
	d.nodesMu.Unlock()
	hasDaemonSets := false
	d.WithCensus(func(c *census.Census) { hasDaemonSets = len(c.DaemonSets) > 0 })
	// The nodes are recorded only once they exist, and a pod must not come before its node in the history.
	if d.Seed == nil || len(missing) == 0 || hasDaemonSets {
		return nil
	}
	admitted, err := d.Client.CoreV1().Nodes().Create(ctx, missing[0], metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if err != nil {
		return fmt.Errorf("writing the node %s: %w", missing[0].Name, err)
	}
	err = d.Seed(ctx, lists.Map(missing, func(node *corev1.Node) runtime.Object {
		seeded := *node
		seeded.ManagedFields = admitted.ManagedFields
		return &seeded
	}))
	if err != nil {
		return err
	}
	for _, node := range missing {
		d.swapNode(node.Name, node)
		d.record(history.Event{Change: &history.Change{Node: node}})
	}
	return nil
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
		if sameMetadata && slices.Equal(before.Finalizers, node.Finalizers) && slices.Equal(before.Spec.Taints, node.Spec.Taints) {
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

// BeginNodeDeletion is ApplyNode, after which the node has a deletion timestamp and a finalizer until DeleteNode. On an existing cluster
// it has neither, since a finalizer would outlive a run that is killed.
func (d *Driver) BeginNodeDeletion(ctx context.Context, node *corev1.Node) error {
	if d.Existing {
		return d.ApplyNode(ctx, node)
	}
	held := objects.Changed(node, func(node *corev1.Node) { node.Finalizers = []string{"rollcall.test/termination"} })
	if err := d.ApplyNode(ctx, held); err != nil {
		return err
	}
	return explainDeletion(node.Name, d.Client.CoreV1().Nodes().Delete(ctx, node.Name, metav1.DeleteOptions{}))
}

// DeleteNode removes a simulated node.
func (d *Driver) DeleteNode(ctx context.Context, name string) error {
	node := d.swapNode(name, nil)
	d.record(history.Event{Change: &history.Change{Node: node, Gone: true}})
	if len(node.Finalizers) > 0 {
		_, err := d.Client.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
		return explainDeletion(name, err)
	}
	return explainDeletion(name, d.Client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}))
}

func explainDeletion(node string, err error) error {
	if err != nil {
		return fmt.Errorf("deleting the node %s: %w", node, err)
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

// SendStatusReport is a heartbeat that changes an annotation too, as the reports of real nodes mostly change something. It changes nothing
// that a DaemonSet depends on, and isn't recorded.
func (d *Driver) SendStatusReport(ctx context.Context, name string, at time.Time) error {
	const format = `{"metadata":{"annotations":{"rollcall.test/reported":"%d"}},"status":{"conditions":[{"type":"Ready","lastHeartbeatTime":%q}]}}`
	patch := fmt.Appendf(nil, format, at.UnixNano(), at.UTC().Format(time.RFC3339))
	return d.Client.CoreV1().RESTClient().Patch(types.StrategicMergePatchType).Resource("nodes").Name(name).SubResource("status").Body(patch).Do(ctx).Error()
}
