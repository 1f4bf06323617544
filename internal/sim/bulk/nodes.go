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
	"github.com/rollcall/rollcall/internal/oracle/history"
)

// Node builds one for the site's fleet, whose pods turn Ready with a single report.
func (s *Site) Node(name string, options ...objects.NodeOption) *corev1.Node {
	node := objects.Node(name, s.Name, s.Name, objects.Brisk())
	for _, option := range options {
		option(node)
	}
	if s.Guest {
		objects.Guard(s.Topology...)(node)
	}
	return node
}

// Arrange makes the site's nodes exactly these, with as few writes as that takes.
func (r *Driver) Arrange(ctx context.Context, nodes []*corev1.Node) error {
	r.Site.mu.Lock()
	surplus := maps.Clone(r.nodes)
	r.Site.mu.Unlock()
	for _, node := range nodes {
		if have := surplus[node.Name]; have != nil && equality.Semantic.DeepEqual(have.Status.Allocatable, node.Status.Allocatable) {
			delete(surplus, node.Name)
		}
	}
	if err := Each(ctx, slices.Collect(maps.Keys(surplus)), r.RemoveNode); err != nil {
		return err
	}
	return Each(ctx, nodes, r.PutNode)
}

// swapNode returns the state that it replaces. node is nil for one that is to go.
func (s *Site) swapNode(name string, node *corev1.Node) (before *corev1.Node) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.nodes == nil {
		s.nodes = map[string]*corev1.Node{}
	}
	before = s.nodes[name]
	delete(s.nodes, name)
	if node != nil {
		s.nodes[name] = node
	}
	return before
}

// PutNode creates a node, or gives it these labels, annotations and taints. The node must not be changed afterwards.
func (r *Driver) PutNode(ctx context.Context, node *corev1.Node) (err error) {
	before, api := r.swapNode(node.Name, node), r.Client.CoreV1().RESTClient()
	request := api.Post().Resource("nodes").Body(node)
	if before != nil {
		if maps.Equal(before.Labels, node.Labels) && maps.Equal(before.Annotations, node.Annotations) && slices.Equal(before.Spec.Taints, node.Spec.Taints) {
			return nil
		}
		patch, err := objects.MergePatch(&corev1.Node{ObjectMeta: before.ObjectMeta, Spec: before.Spec}, &corev1.Node{ObjectMeta: node.ObjectMeta, Spec: node.Spec})
		if err != nil {
			return err
		}
		request = api.Patch(types.MergePatchType).Resource("nodes").Name(node.Name).Body(patch)
	}
	r.record(history.Event{Change: &history.Change{Node: node}})
	if err := request.Do(ctx).Error(); err != nil {
		return fmt.Errorf("writing the node %s: %w", node.Name, err)
	}
	return nil
}

// RemoveNode deletes one.
func (r *Driver) RemoveNode(ctx context.Context, name string) error {
	r.record(history.Event{Change: &history.Change{Node: r.swapNode(name, nil), Gone: true}})
	if err := r.Client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}); err != nil {
		return fmt.Errorf("deleting the node %s: %w", name, err)
	}
	return nil
}

// Heartbeat reports a node's status, with nothing new in it but the time.
func (r *Driver) Heartbeat(ctx context.Context, name string, at time.Time) error {
	r.Narrate(history.Stimulus{Text: "sends a heartbeat of " + name})
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","lastHeartbeatTime":%q}]}}`, at.UTC().Format(time.RFC3339))
	_, err := r.Client.CoreV1().Nodes().PatchStatus(ctx, name, patch)
	return err
}
