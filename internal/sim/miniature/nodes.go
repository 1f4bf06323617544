package miniature

import (
	"io"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/sys/yamlfile"
)

// nodeListLimit holds 5,000 real nodes in YAML.
var nodeListLimit = yamlfile.Limit{YAML: 128 << 20, JSON: 1 << 30}

const maxListedNodes = 100_000

// Shape is what a node has that matters to a DaemonSet.
type Shape struct {
	// Name and Hostname are the node's name and its host name label, by which a DaemonSet may pick it.
	Name, Hostname string `json:"-"`

	Labels map[string]string
	Taints []corev1.Taint
	Room   corev1.ResourceList
}

// On gives a fleet node the shape. Its own name stays its host name, and rollcall's labels stay.
func (s Shape) On(node *corev1.Node) {
	for key, value := range s.Labels {
		node.Labels[key] = value
	}
	// The old names follow the new ones, as they do on a real node.
	node.Labels["beta.kubernetes.io/os"], node.Labels["beta.kubernetes.io/arch"] = node.Labels[corev1.LabelOSStable], node.Labels[corev1.LabelArchStable]
	node.Spec.Taints = slices.Concat(s.Taints, node.Spec.Taints)
	node.Status.Allocatable = maps.Clone(node.Status.Allocatable)
	maps.Copy(node.Status.Allocatable, s.Room)
	node.Status.Capacity = node.Status.Allocatable
}

// ReadNodes reads what kubectl get nodes prints with -o yaml or -o json. Its note goes to out.
func ReadNodes(path string, stdin io.Reader, out io.Writer) ([]Shape, error) {
	var shapes []Shape
	others := map[string]int{}
	quota := &yamlfile.Quota{Kind: "Node", Most: maxListedNodes, Exceeded: usage.Errorf("%s has more than the limit of 100,000 nodes", title(path))}
	err := each(&yamlfile.Reader{Limit: nodeListLimit, Quota: quota}, path, stdin, func(object yamlfile.Object) error {
		if object.Kind != "Node" {
			others[object.Kind]++
			return object.CheckKind("Node")
		}
		if len(shapes) == maxListedNodes {
			return quota.Exceeded
		}
		var node corev1.Node
		if _, err := object.Decode(&node); err != nil {
			return err
		}
		shape := shapeOf(&node)
		shapes = append(shapes, shape)
		return shape.check(object)
	})
	switch {
	case err != nil:
		return nil, err
	case len(shapes) == 0:
		return nil, usage.Errorf("%s has no Node%s; make it with kubectl get nodes -o yaml, or -o json", title(path), counted(others, ", only "))
	case len(others) > 0:
		progress.Note(out, "%s: passed over%s", title(path), counted(others, " "))
	}
	return shapes, nil
}

// shapeOf leaves out the taints of a node's passing conditions, such as being cordoned or not ready.
func shapeOf(node *corev1.Node) Shape {
	shape := Shape{Name: node.Name, Hostname: node.Labels[corev1.LabelHostname], Labels: node.Labels, Room: node.Status.Allocatable}
	if len(shape.Room) == 0 {
		shape.Room = node.Status.Capacity
	}
	maps.DeleteFunc(shape.Labels, func(key, _ string) bool {
		return key == corev1.LabelHostname || strings.HasPrefix(key, "rollcall.test/")
	})
	for _, taint := range node.Spec.Taints {
		taint.TimeAdded = nil
		if !strings.HasPrefix(taint.Key, "node.kubernetes.io/") {
			shape.Taints = append(shape.Taints, taint)
		}
	}
	return shape
}

func (s Shape) check(at yamlfile.Object) error {
	valid := func(key, value string) bool {
		return len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) == 0
	}
	for _, key := range slices.Sorted(maps.Keys(s.Labels)) {
		if !valid(key, s.Labels[key]) {
			return at.Get("metadata", "labels", key).Errorf("%.80q=%.80q is not a valid label", key, s.Labels[key])
		}
	}
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	for _, taint := range s.Taints {
		if !valid(taint.Key, taint.Value) || !slices.Contains(effects, taint.Effect) {
			return at.Get("spec", "taints").Errorf("%.80q is not a valid taint; its effect must be one of %v", taint.ToString(), effects)
		}
	}
	return nil
}
