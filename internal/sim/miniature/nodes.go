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

// nodeListLimit is enough for 5,000 real nodes in YAML.
var nodeListLimit = yamlfile.Limit{YAML: 128 << 20, JSON: 1 << 30}

const maxListedNodes = 100_000

// Shape holds the parts of a node that matter to a DaemonSet. Its JSON form is the input of Checksum, and must not change.
type Shape struct {
	// Name and Hostname are the node's name and its host name label, by which a DaemonSet may select it.
	Name, Hostname string `json:"-"`
	// Transient has the taints of passing conditions, which ApplyTo leaves out. Down is true if the node isn't Ready.
	Transient []corev1.Taint `json:"-"`
	Down      bool           `json:"-"`

	Labels      map[string]string
	Taints      []corev1.Taint
	Allocatable corev1.ResourceList `json:"Room"`
}

// ApplyTo gives a simulated node the shape's labels, taints and allocatable resources. The node keeps its host name and rollcall's labels.
func (s Shape) ApplyTo(node *corev1.Node) {
	maps.Copy(node.Labels, s.Labels)
	// The deprecated labels mirror the stable ones, as they do on a real node.
	node.Labels["beta.kubernetes.io/os"] = node.Labels[corev1.LabelOSStable]
	node.Labels["beta.kubernetes.io/arch"] = node.Labels[corev1.LabelArchStable]
	node.Spec.Taints = slices.Concat(s.Taints, node.Spec.Taints)
	node.Status.Allocatable = maps.Clone(node.Status.Allocatable)
	maps.Copy(node.Status.Allocatable, s.Allocatable)
	node.Status.Capacity = node.Status.Allocatable
}

// readNodes parses the output of kubectl get nodes with -o yaml or -o json. It prints a note on skipped objects to out.
func readNodes(path string, stdin io.Reader, out io.Writer) ([]Shape, error) {
	var shapes []Shape
	skipped := kindCounts{}
	tooMany := usage.Errorf("%s has more than the limit of 100,000 nodes", displayName(path))
	quota := &yamlfile.Quota{Kind: "Node", Max: maxListedNodes, Err: tooMany}
	err := eachObject(&yamlfile.Reader{Limit: nodeListLimit, Quota: quota}, path, stdin, func(object yamlfile.Object) error {
		if object.Kind != "Node" {
			skipped[object.Kind]++
			return object.CheckKind("Node")
		}
		if len(shapes) == maxListedNodes {
			return tooMany
		}
		var node corev1.Node
		if _, err := object.Decode(&node); err != nil {
			return err
		}
		if madeByRun(node.ObjectMeta) {
			skipped["Node of a rollcall run"]++
			return nil
		}
		shape := shapeOf(&node)
		shapes = append(shapes, shape)
		return shape.validate(object)
	})
	switch {
	case err != nil:
		return nil, err
	case len(shapes) == 0:
		return nil, usage.Errorf("%s has no Node%s; make it with kubectl get nodes -o yaml, or -o json", displayName(path), skipped.describe(", only "))
	case len(skipped) > 0:
		progress.Note(out, "%s: skipped%s", displayName(path), skipped.describe(" "))
	}
	return shapes, nil
}

// shapeOf returns the shape of a node. It keeps the taints of transient conditions, such as being cordoned or not ready, apart.
func shapeOf(node *corev1.Node) Shape {
	shape := Shape{Name: node.Name, Hostname: node.Labels[corev1.LabelHostname], Labels: node.Labels, Allocatable: node.Status.Allocatable}
	if len(shape.Allocatable) == 0 {
		shape.Allocatable = node.Status.Capacity
	}
	maps.DeleteFunc(shape.Labels, func(key, _ string) bool {
		return key == corev1.LabelHostname || strings.HasPrefix(key, "rollcall.test/")
	})
	for _, taint := range node.Spec.Taints {
		taint.TimeAdded = nil
		if !strings.HasPrefix(taint.Key, "node.kubernetes.io/") {
			shape.Taints = append(shape.Taints, taint)
		} else {
			shape.Transient = append(shape.Transient, taint)
		}
	}
	shape.Down = slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
	}) || slices.ContainsFunc(shape.Transient, func(t corev1.Taint) bool {
		return t.Key == corev1.TaintNodeUnreachable || t.Key == corev1.TaintNodeNotReady
	})
	return shape
}

func (s Shape) validate(object yamlfile.Object) error {
	valid := func(key, value string) bool {
		return len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) == 0
	}
	for _, key := range slices.Sorted(maps.Keys(s.Labels)) {
		if !valid(key, s.Labels[key]) {
			return object.Get("metadata", "labels", key).Errorf("%.80q=%.80q is not a valid label", key, s.Labels[key])
		}
	}
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	for _, taint := range s.Taints {
		if !valid(taint.Key, taint.Value) || !slices.Contains(effects, taint.Effect) {
			return object.Get("spec", "taints").Errorf("%.80q is not a valid taint; its effect must be one of %v", taint.ToString(), effects)
		}
	}
	return nil
}
