package harness

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/results"
)

// NodePool returns the value of objects.PoolLabel that the spec's nodes have and its DaemonSets select.
func (t *T) NodePool() string { return t.assignment.Namespace }

// CreateNode adds a Ready node to the spec's pool and returns its name. It uses a real node if the spec has an unused
// one and the options set no script, and otherwise a simulated node.
func (t *T) CreateNode(options ...objects.NodeOption) string {
	t.owned.nodeCount++
	name := fmt.Sprintf("%s-node-%d", t.NodePool(), t.owned.nodeCount)
	_, scripted := objects.Node(name, "", "", options...).Annotations[script.Annotation]
	if scripted || len(t.owned.unusedNodes) == 0 {
		t.CreateNamedNode(name, options...)
		return name
	}
	name, t.owned.unusedNodes = t.owned.unusedNodes[0], t.owned.unusedNodes[1:]
	t.recordNodeKind(results.Kubelets)
	before, after := t.claimRealNode(name, slices.Insert(slices.Clip(options), 0, objects.Label(objects.PoolLabel, t.NodePool()))...)
	delete(after.Labels, objects.SpecLabel)
	delete(after.Labels, objects.PoolLabel)
	t.Logf("is given %s", strings.Join(append([]string{name}, describeNodeChanges(before, after)...), ", "))
	return name
}

// CreateNodes calls CreateNode n times, and returns the names.
func (t *T) CreateNodes(n int, options ...objects.NodeOption) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = t.CreateNode(options...)
	}
	return names
}

// CreateNamedNode adds a simulated Ready node with the given name, such as that of a node that the spec has deleted.
func (t *T) CreateNamedNode(name string, options ...objects.NodeOption) {
	plain := objects.Node(name, t.assignment.Fleet, t.NodePool())
	node := objects.Node(name, t.assignment.Fleet, t.NodePool(), options...)
	t.checkStoppedKubelet(node)
	t.Logf("adds %s", strings.Join(append([]string{name}, describeNodeChanges(plain, node)...), ", "))
	t.recordNodeKind(results.Fleet)
	t.registerNode(node)
}

// recordNodeKind notes in the result whether the spec ran on simulated nodes, real nodes or both.
func (t *T) recordNodeKind(kind results.Nodes) {
	if t.verdict.Nodes != "" && t.verdict.Nodes != kind {
		kind = results.Mixed
	}
	t.verdict.Nodes = kind
}

// claimRealNode labels a leased node for the spec's watch, and applies the options in the same write. The coordinator restores it later.
func (t *T) claimRealNode(name string, options ...objects.NodeOption) (before, after *corev1.Node) {
	before, err := t.client.CoreV1().Nodes().Get(t.requestContext(), name, metav1.GetOptions{})
	t.must(err, "reading "+name)
	delete(before.Labels, objects.SpecLabel)
	after = objects.Changed(before, append(options, objects.Label(objects.SpecLabel, t.assignment.Namespace))...)
	t.patchNode(before, after)
	return before, after
}

func (t *T) registerNode(node *corev1.Node) *corev1.Node {
	node.Labels[objects.SpecLabel] = t.assignment.Namespace
	if t.assignment.ExistingCluster {
		objects.Isolate()(node)
	}
	created, err := t.client.CoreV1().Nodes().Create(t.requestContext(), node, metav1.CreateOptions{})
	t.waitForOwnWrite(created, err, "creating "+node.Name)
	if len(created.Spec.Taints) > len(node.Spec.Taints) {
		// Admission has added the not-ready taint, and the controller that would remove it may be slow or off.
		return t.patchNode(created, objects.Changed(created, func(n *corev1.Node) { n.Spec.Taints = node.Spec.Taints }))
	}
	return created
}

// NodesByName returns the spec's nodes, without the sentinel's. They are shared with the cache, and must not be modified.
func (t *T) NodesByName() map[string]*corev1.Node {
	nodes := map[string]*corev1.Node{}
	for _, change := range t.cache.latest {
		if change.Node != nil && !change.Gone && !t.sentinel.owns(change.Node) {
			nodes[change.Node.Name] = change.Node
		}
	}
	return nodes
}

func (t *T) mustGetNode(name string) *corev1.Node {
	node := t.NodesByName()[name]
	if node == nil {
		t.Abortf("%s doesn't exist", name)
	}
	return node
}

// UpdateNode applies the options to a node in a single write.
func (t *T) UpdateNode(name string, options ...objects.NodeOption) {
	before := t.mustGetNode(name)
	after := objects.Changed(before, options...)
	if after.Annotations[script.Annotation] != "" && slices.Contains(t.assignment.RealNodes, name) {
		t.Abortf("%s has a real kubelet, which follows no script", name)
	}
	t.checkStoppedKubelet(after)
	t.Logf("changes %s: %s", name, strings.Join(describeNodeChanges(before, after), ", "))
	t.patchNode(before, after)
}

// checkStoppedKubelet aborts a spec that stops a kubelet and may run on an existing cluster, which would soon taint the node.
func (t *T) checkStoppedKubelet(node *corev1.Node) {
	if kubelet, _, _ := script.Read[script.Node](node.Annotations); kubelet.KubeletStopped { // The options write valid scripts.
		t.mustNeed(NoNodeControllers, OwnCluster, Tap, SubjectProcess)
	}
}

// SetNodeReadyCondition sets a simulated node's Ready condition as its kubelet would, with no taint. The spec must need NoNodeControllers.
func (t *T) SetNodeReadyCondition(name string, status corev1.ConditionStatus, message string) {
	t.mustNeed(NoNodeControllers)
	t.Logf("has %s report Ready=%s: %s", name, status, message)
	before := t.mustGetNode(name)
	after := before.DeepCopy()
	after.Status.Conditions[0].Status, after.Status.Conditions[0].Message = status, message
	t.patchNode(before, after, "status")
}

func (t *T) patchNode(before, after *corev1.Node, subresource ...string) *corev1.Node {
	patched, err := t.client.CoreV1().Nodes().
		Patch(t.requestContext(), before.Name, types.MergePatchType, t.mergePatch(before, after), metav1.PatchOptions{}, subresource...)
	t.must(err, "changing "+before.Name)
	t.owned.nodeWrites[history.VersionOf(patched)] = true
	t.waitForOwnWrite(patched, nil, "changing "+before.Name)
	return patched
}

// DeleteNode deletes a simulated node, and returns once it is terminating or removed. Its pods stay, since pod GC doesn't run.
func (t *T) DeleteNode(name string) {
	node := t.mustGetNode(name)
	if slices.Contains(t.assignment.RealNodes, name) {
		t.Abortf("%s is a real node, which a spec may not delete", name)
	}
	t.owned.deleted[node.UID] = true
	t.Logf("deletes %s", name)
	t.must(t.client.CoreV1().Nodes().Delete(t.requestContext(), name, metav1.DeleteOptions{}), "deleting "+name)
	t.WaitForCluster("the deletion of "+name, func() bool { return t.cache.hasSeenDeletion(node.UID) })
}

// CreateRuntimeClass returns the name of a new RuntimeClass that schedules pods on nodes with a label. The spec must need ClusterObjects.
func (t *T) CreateRuntimeClass(key, value string) string {
	t.mustNeed(ClusterObjects)
	t.Logf("creates a RuntimeClass for nodes with %s=%s", key, value)
	meta := metav1.ObjectMeta{Name: t.assignment.Namespace}
	t.setFleetLabel(&meta)
	class, err := t.client.NodeV1().RuntimeClasses().Create(t.requestContext(), &nodev1.RuntimeClass{
		ObjectMeta: meta,
		Handler:    "runc",
		Scheduling: &nodev1.Scheduling{NodeSelector: map[string]string{key: value}},
	}, metav1.CreateOptions{})
	t.must(err, "creating a RuntimeClass")
	return class.Name
}

// mergePatch returns the patch from before to after. Specs write by patch, so that they can't conflict with writes to
// other fields. An empty patch aborts the spec, which would otherwise pass without testing anything.
func (t *T) mergePatch(before, after metav1.Object) []byte {
	patch, err := workload.MergePatch(before, after)
	t.must(err, "making a patch for "+before.GetName())
	if string(patch) == "{}" {
		t.Abortf("the spec's change to %s changes nothing", before.GetName())
	}
	return patch
}

// describeNodeChanges lists the labels, taints and script that a node has lost, and then those that it has gained.
func describeNodeChanges(before, after *corev1.Node) []string {
	old, current := describeNode(before), describeNode(after)
	lost := lists.Map(lists.Without(old, current...), func(trait string) string { return "without " + trait })
	gained := lists.Map(lists.Without(current, old...), func(trait string) string { return "with " + trait })
	return append(lost, gained...)
}

func describeNode(node *corev1.Node) []string {
	traits := lists.Map(slices.Sorted(maps.Keys(node.Labels)), func(key string) string { return "label " + key + "=" + node.Labels[key] })
	for _, taint := range node.Spec.Taints {
		traits = append(traits, "taint "+taint.ToString())
	}
	if nodeScript, ok := node.Annotations[script.Annotation]; ok {
		traits = append(traits, "kubelet "+nodeScript)
	}
	return traits
}
