package miniature

import (
	"crypto/sha256"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
)

// A fleet node has a name of its own. These labels carry the name and the host name of the user's node that it stands for.
const (
	givenNameLabel = "rollcall.test/given-name"
	givenHostLabel = "rollcall.test/given-host"
)

// keepNamedNodes rewrites the DaemonSets that pick or avoid nodes by name or host name, and labels those nodes, so
// that each DaemonSet wants the same nodes as in the user's cluster. It returns a note for each that it changed.
func keepNamedNodes(sets []*appsv1.DaemonSet, shapes []Shape) (notes []string) {
	named := map[[2]string]bool{}
	for _, ds := range sets {
		changed := false
		selectByLabels(&ds.Spec.Template.Spec, func(label, name string) string {
			named[[2]string{label, name}], changed = true, true
			return labelValue(name)
		})
		if changed {
			notes = append(notes, ds.Name+" names nodes, and here goes by a label that has their names")
		}
	}
	for i := range shapes {
		for label, name := range map[string]string{givenNameLabel: shapes[i].Name, givenHostLabel: shapes[i].Hostname} {
			if named[[2]string{label, name}] {
				shapes[i].Labels = labels.Merge(shapes[i].Labels, labels.Set{label: labelValue(name)})
			}
		}
	}
	return notes
}

// selectByLabels replaces each name or host name that a pod requires by a label, whose value it gets from valueOf.
func selectByLabels(spec *corev1.PodSpec, valueOf func(label, name string) string) {
	if host, has := spec.NodeSelector[corev1.LabelHostname]; has {
		delete(spec.NodeSelector, corev1.LabelHostname)
		spec.NodeSelector[givenHostLabel] = valueOf(givenHostLabel, host)
	}
	if spec.NodeName != "" {
		spec.NodeSelector, spec.NodeName = labels.Merge(spec.NodeSelector, labels.Set{givenNameLabel: valueOf(givenNameLabel, spec.NodeName)}), ""
	}
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil || spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return
	}
	relabelled := func(r corev1.NodeSelectorRequirement, label string) corev1.NodeSelectorRequirement {
		r.Key = label
		for i, name := range r.Values {
			r.Values[i] = valueOf(label, name)
		}
		return r
	}
	lists := func(r corev1.NodeSelectorRequirement, key string) bool {
		return r.Key == key && (r.Operator == corev1.NodeSelectorOpIn || r.Operator == corev1.NodeSelectorOpNotIn)
	}
	terms := spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	for i := range terms {
		term := &terms[i]
		for j, r := range term.MatchExpressions {
			if lists(r, corev1.LabelHostname) {
				term.MatchExpressions[j] = relabelled(r, givenHostLabel)
			}
		}
		for _, r := range term.MatchFields {
			if lists(r, metav1.ObjectNameField) {
				term.MatchExpressions = append(term.MatchExpressions, relabelled(r, givenNameLabel))
			}
		}
		term.MatchFields = slices.DeleteFunc(term.MatchFields, func(r corev1.NodeSelectorRequirement) bool { return lists(r, metav1.ObjectNameField) })
	}
}

// labelValue is a node's name, or its checksum if the name is too long for a label.
func labelValue(name string) string {
	if len(validation.IsValidLabelValue(name)) == 0 {
		return name
	}
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(name)))
}
