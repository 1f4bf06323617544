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
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/results"
)

// Node adds a Ready node to the spec's pool and returns its name.
func (t *T) Node(options ...objects.NodeOption) string {
	t.nodes++
	name := t.NodeName(t.nodes)
	if _, scripted := objects.Node(name, "", "", options...).Annotations[script.Annotation]; scripted || len(t.spare) == 0 {
		t.AddNode(name, options...)
		return name
	}
	name, t.spare = t.spare[0], t.spare[1:]
	t.ranOn(results.Kubelets)
	before, after := t.enlist(name, append([]objects.NodeOption{objects.Label(objects.PoolLabel, t.job.Namespace)}, options...)...)
	delete(after.Labels, specLabel)
	delete(after.Labels, objects.PoolLabel)
	t.narrate("is given %s", strings.Join(append([]string{name}, differences(before, after)...), ", "))
	return name
}

func (t *T) ranOn(nodes results.Nodes) {
	if t.result.Nodes != "" && t.result.Nodes != nodes {
		nodes = results.Mixed
	}
	t.result.Nodes = nodes
}

// enlist brings a leased node into the spec's watch, in one write with the options. The coordinator restores it.
func (t *T) enlist(name string, options ...objects.NodeOption) (before, after *corev1.Node) {
	ctx, cancel := t.request()
	defer cancel()
	before, err := t.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	t.must(err, "reading "+name)
	delete(before.Labels, specLabel)
	after = objects.Changed(before, append(options, objects.Label(specLabel, t.job.Namespace))...)
	t.patchNode(before, after)
	return before, after
}

// Nodes adds several nodes that are alike.
func (t *T) Nodes(n int, options ...objects.NodeOption) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = t.Node(options...)
	}
	return names
}

// AddNode registers a node under the name of one that the spec has deleted.
func (t *T) AddNode(name string, options ...objects.NodeOption) {
	node := objects.Node(name, t.job.Fleet, t.job.Namespace, options...)
	t.narrate("adds %s", strings.Join(append([]string{name}, differences(objects.Node(name, t.job.Fleet, t.job.Namespace), node)...), ", "))
	t.ranOn(results.Fleet)
	t.createNode(node)
}

func (t *T) createNode(node *corev1.Node) *corev1.Node {
	ctx, cancel := t.request()
	defer cancel()
	node.Labels[specLabel] = t.job.Namespace
	if t.job.Guest {
		objects.Guard()(node)
	}
	created, err := t.client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	t.wrote(created, err, "creating "+node.Name)
	if len(created.Spec.Taints) > len(node.Spec.Taints) {
		// Admission has marked it as not ready, and the controller that would clear that may be slow or off.
		return t.patchNode(created, objects.Changed(created, func(n *corev1.Node) { n.Spec.Taints = node.Spec.Taints }))
	}
	return created
}

func (t *T) node(name string) *corev1.Node {
	for _, change := range t.mirror.latest {
		if change.Node != nil && !change.Gone && change.Node.Name == name {
			return change.Node
		}
	}
	t.Errorf("%s doesn't exist", name)
	return nil
}

// Change alters a node in one write.
func (t *T) Change(name string, options ...objects.NodeOption) {
	before := t.node(name)
	after := objects.Changed(before, options...)
	if after.Annotations[script.Annotation] != "" && slices.Contains(t.job.Kubelets, name) {
		t.Errorf("%s has a real kubelet, which follows no script", name)
	}
	t.narrate("changes %s: %s", name, strings.Join(differences(before, after), ", "))
	t.patchNode(before, after)
}

func (t *T) patchNode(before, after *corev1.Node, subresource ...string) *corev1.Node {
	ctx, cancel := t.request()
	defer cancel()
	patched, err := t.client.CoreV1().Nodes().Patch(ctx, before.Name, types.MergePatchType, mergePatch(t, before, after), metav1.PatchOptions{}, subresource...)
	t.must(err, "changing "+before.Name)
	t.ownWrites[history.VersionOf(patched)] = true
	t.wrote(patched, nil, "changing "+before.Name)
	return patched
}

// Report gives a fleet node's Ready condition another status, as its kubelet would. No taint follows.
func (t *T) Report(name string, ready corev1.ConditionStatus, message string) {
	t.needs(NoNodeControllers)
	t.narrate("has %s report Ready=%s: %s", name, ready, message)
	before := t.node(name)
	after := before.DeepCopy()
	after.Status.Conditions[0].Status, after.Status.Conditions[0].Message = ready, message
	t.patchNode(before, after, "status")
}

// RuntimeClass creates one whose pods need a node label, and returns its name.
func (t *T) RuntimeClass(key, value string) string {
	t.needs(ClusterObjects)
	t.narrate("creates a RuntimeClass for nodes with %s=%s", key, value)
	ctx, cancel := t.request()
	defer cancel()
	class, err := t.client.NodeV1().RuntimeClasses().Create(ctx, &nodev1.RuntimeClass{
		ObjectMeta: metav1.ObjectMeta{Name: t.job.Namespace}, Handler: "runc", Scheduling: &nodev1.Scheduling{NodeSelector: map[string]string{key: value}},
	}, metav1.CreateOptions{})
	t.must(err, "creating a RuntimeClass")
	return class.Name
}

// noteMeddling watches for what a cluster's own tools do to nodes that they don't know. The spec's expectations
// no longer hold after that, so its outcome is an error.
func (t *T) noteMeddling(change, replaced *history.Change) {
	node := change.Node
	switch {
	case t.meddling != "" || replaced == nil:
	case change.Gone && node.Name != t.deleting:
		t.meddling = "someone else deleted " + node.Name
	case !change.Gone && !t.ownWrites[history.VersionOf(node)]:
		for _, taint := range node.Spec.Taints {
			if !slices.ContainsFunc(replaced.Node.Spec.Taints, func(had corev1.Taint) bool { return had.MatchTaint(&taint) }) {
				t.meddling = fmt.Sprintf("someone else put the taint %s on %s", taint.ToString(), node.Name)
			}
		}
	}
}

// DeleteNode removes a node. Its pods stay, since pod GC doesn't run.
func (t *T) DeleteNode(name string) {
	uid := t.node(name).UID
	if slices.Contains(t.job.Kubelets, name) {
		t.Errorf("%s is a real node, which a spec may not delete", name)
	}
	t.deleting = name
	defer func() { t.deleting = "" }()
	t.narrate("deletes %s", name)
	ctx, cancel := t.request()
	defer cancel()
	t.must(t.client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}), "deleting "+name)
	t.Ensure("the removal of "+name, func() bool { return t.mirror.last(uid).Gone })
}

// mergePatch is how a spec writes: it can't conflict with the subject's or a kubelet's writes to other fields.
// A stimulus that changes nothing would let a spec pass for no reason, so it is an error.
func mergePatch[O metav1.Object](t *T, before, after O) []byte {
	patch, err := objects.MergePatch(before, after)
	t.must(err, "making a patch for "+before.GetName())
	if string(patch) == "{}" {
		t.Errorf("the spec's change to %s changes nothing", before.GetName())
	}
	return patch
}

// differences words what a spec did to a node.
func differences(before, after *corev1.Node) []string {
	traits := func(node *corev1.Node) []string {
		var found []string
		for _, key := range slices.Sorted(maps.Keys(node.Labels)) {
			found = append(found, "label "+key+"="+node.Labels[key])
		}
		for _, taint := range node.Spec.Taints {
			found = append(found, "taint "+taint.ToString())
		}
		if plan, has := node.Annotations[script.Annotation]; has {
			found = append(found, "kubelet "+plan)
		}
		return found
	}
	had, has := traits(before), traits(after)
	var words []string
	for _, trait := range had {
		if !slices.Contains(has, trait) {
			words = append(words, "without "+trait)
		}
	}
	for _, trait := range has {
		if !slices.Contains(had, trait) {
			words = append(words, "with "+trait)
		}
	}
	return words
}
