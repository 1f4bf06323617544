package harness

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/objects"
	"github.com/rollcall/rollcall/internal/script"
)

// Node adds a Ready node to the spec's pool and returns its name.
func (t *T) Node(options ...objects.NodeOption) string {
	t.nodes++
	name := fmt.Sprintf("%s-node-%d", t.job.Namespace, t.nodes)
	t.AddNode(name, options...)
	return name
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
	t.createNode(node)
}

func (t *T) createNode(node *corev1.Node) *corev1.Node {
	ctx, cancel := t.request()
	defer cancel()
	node.Labels[specLabel] = t.job.Namespace
	created, err := t.client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	t.wrote(created, err, "creating "+node.Name)
	return created
}

// AllNodes names every node that the spec has, the sentinel's included.
func (t *T) AllNodes() []string {
	var names []string
	for _, change := range t.mirror.latest {
		if change.Node != nil && !change.Gone {
			names = append(names, change.Node.Name)
		}
	}
	return names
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
	after := before.DeepCopy()
	for _, option := range options {
		option(after)
	}
	t.narrate("changes %s: %s", name, strings.Join(differences(before, after), ", "))
	ctx, cancel := t.request()
	defer cancel()
	patched, err := t.client.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, mergePatch(t, before, after), metav1.PatchOptions{})
	t.wrote(patched, err, "changing "+name)
}

// DeleteNode removes a node. Its pods stay, since pod GC doesn't run.
func (t *T) DeleteNode(name string) {
	uid := t.node(name).UID
	t.narrate("deletes %s", name)
	ctx, cancel := t.request()
	defer cancel()
	t.must(t.client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}), "deleting "+name)
	t.Ensure("the removal of "+name, func() bool { return t.mirror.last(uid).Gone })
}

// mergePatch is how a spec writes: it can't conflict with the subject's or a kubelet's writes to other fields.
// A stimulus that changes nothing would let a spec pass for no reason, so it is an error.
func mergePatch[O metav1.Object](t *T, before, after O) []byte {
	from, err := json.Marshal(before)
	t.must(err, "encoding "+before.GetName())
	to, err := json.Marshal(after)
	t.must(err, "encoding "+before.GetName())
	patch, err := jsonpatch.CreateMergePatch(from, to)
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
