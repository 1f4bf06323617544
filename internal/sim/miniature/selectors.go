package miniature

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rollcall/rollcall/internal/daemonset"
)

// A simulated node has a generated name. These labels hold the name and the host name of the user's node that it is modelled on.
const (
	originalNameLabel = "rollcall.test/given-name"
	originalHostLabel = "rollcall.test/given-host"
)

// rewriteNodeNameRules makes the DaemonSets that select nodes by name or host name select by labels, and adds those labels to the shapes,
// so that each DaemonSet selects the same nodes as in the user's cluster. It returns a note for each DaemonSet that it changed.
func rewriteNodeNameRules(daemonSets []*appsv1.DaemonSet, shapes []Shape) (notes []string) {
	named := map[[2]string]bool{}
	for _, ds := range daemonSets {
		changed := false
		selectByLabels(&ds.Spec.Template.Spec, func(label, name string) string {
			named[[2]string{label, name}] = true
			changed = true
			return labelValue(name)
		})
		if changed {
			notes = append(notes, ds.Name+" selects nodes by name; here it selects them by a label that holds the name")
		}
	}
	for i := range shapes {
		for label, name := range map[string]string{originalNameLabel: shapes[i].Name, originalHostLabel: shapes[i].Hostname} {
			if named[[2]string{label, name}] {
				shapes[i].Labels = labels.Merge(shapes[i].Labels, labels.Set{label: labelValue(name)})
			}
		}
	}
	return notes
}

// selectByLabels replaces each node name or host name in a pod's required rules with a label. valueOf supplies the label's value.
func selectByLabels(spec *corev1.PodSpec, valueOf func(label, name string) string) {
	if host, has := spec.NodeSelector[corev1.LabelHostname]; has {
		delete(spec.NodeSelector, corev1.LabelHostname)
		spec.NodeSelector[originalHostLabel] = valueOf(originalHostLabel, host)
	}
	if spec.NodeName != "" {
		spec.NodeSelector = labels.Merge(spec.NodeSelector, labels.Set{originalNameLabel: valueOf(originalNameLabel, spec.NodeName)})
		spec.NodeName = ""
	}
	relabelled := func(r corev1.NodeSelectorRequirement, label string) corev1.NodeSelectorRequirement {
		r.Key = label
		for i, name := range r.Values {
			r.Values[i] = valueOf(label, name)
		}
		return r
	}
	listsNames := func(r corev1.NodeSelectorRequirement, key string) bool {
		return r.Key == key && (r.Operator == corev1.NodeSelectorOpIn || r.Operator == corev1.NodeSelectorOpNotIn)
	}
	listsNodeNames := func(r corev1.NodeSelectorRequirement) bool { return listsNames(r, metav1.ObjectNameField) }
	terms := daemonset.RequiredNodeTerms(spec)
	for i := range terms {
		term := &terms[i]
		for j, r := range term.MatchExpressions {
			if listsNames(r, corev1.LabelHostname) {
				term.MatchExpressions[j] = relabelled(r, originalHostLabel)
			}
		}
		for _, r := range term.MatchFields {
			if listsNodeNames(r) {
				term.MatchExpressions = append(term.MatchExpressions, relabelled(r, originalNameLabel))
			}
		}
		term.MatchFields = slices.DeleteFunc(term.MatchFields, listsNodeNames)
	}
}

// labelValue returns a node's name, or a checksum of the name if it is not a valid label value.
func labelValue(name string) string {
	if len(validation.IsValidLabelValue(name)) == 0 {
		return name
	}
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(name)))
}

// originalNamespaceLabel holds the namespace that a pod has in the user's cluster.
const originalNamespaceLabel = "rollcall.test/given-namespace"

// rewriteNamespaceRules makes required pod affinity, anti-affinity and topology spread match the same pods as in the user's cluster,
// although all DaemonSets move into one namespace. namespaces holds the original namespace of each DaemonSet, by name.
// It changes a rule only where that makes a difference, and returns a note for each DaemonSet that it changed.
func rewriteNamespaceRules(daemonSets []*appsv1.DaemonSet, namespaces map[string]string) (notes []string) {
	// restrict limits a selector to the pods of some namespaces, and reports whether that was necessary.
	restrict := func(selector *metav1.LabelSelector, allowed []string) bool {
		parsed, err := metav1.LabelSelectorAsSelector(selector)
		matchesOutside := func(other *appsv1.DaemonSet) bool {
			return parsed.Matches(labels.Set(other.Spec.Template.Labels)) && !slices.Contains(allowed, namespaces[other.Name])
		}
		if err != nil || !slices.ContainsFunc(daemonSets, matchesOutside) {
			return false // The API server will reject a selector that can't be parsed.
		}
		requirement := metav1.LabelSelectorRequirement{Key: originalNamespaceLabel, Operator: metav1.LabelSelectorOpIn, Values: allowed}
		if len(allowed) == 0 {
			requirement.Values = []string{"no.namespace"} // The operator needs a value.
		}
		selector.MatchExpressions = append(selector.MatchExpressions, requirement)
		return true
	}
	for _, ds := range daemonSets {
		changed := false
		spec := &ds.Spec.Template.Spec
		for _, term := range daemonset.RequiredPodTerms(spec) {
			all := slices.Compact(slices.Sorted(maps.Values(namespaces)))
			restricted := restrict(term.LabelSelector, namespacesOf(term, namespaces[ds.Name], all))
			changed = changed || restricted || len(term.Namespaces) > 0 || term.NamespaceSelector != nil
			term.Namespaces, term.NamespaceSelector = nil, nil
		}
		for _, rule := range spec.TopologySpreadConstraints {
			// In a topology spread constraint, an empty selector matches no pod.
			if rule.WhenUnsatisfiable == corev1.DoNotSchedule && rule.LabelSelector.Size() > 0 {
				restricted := restrict(rule.LabelSelector, []string{namespaces[ds.Name]})
				changed = changed || restricted
			}
		}
		if changed {
			notes = append(notes, ds.Name+" has rules that depend on namespaces; here they use a label that holds each pod's namespace")
		}
	}
	if len(notes) > 0 {
		for _, ds := range daemonSets {
			metav1.SetMetaDataLabel(&ds.Spec.Template.ObjectMeta, originalNamespaceLabel, namespaces[ds.Name])
		}
	}
	return notes
}

// namespacesOf filters all down to the namespaces that a term applies to. The only known label of a namespace is its name, so a
// requirement on any other label counts as met.
func namespacesOf(term *corev1.PodAffinityTerm, podNamespace string, all []string) []string {
	if len(term.Namespaces) == 0 && term.NamespaceSelector == nil {
		return []string{podNamespace}
	}
	selector, err := metav1.LabelSelectorAsSelector(term.NamespaceSelector)
	if err != nil {
		selector = labels.Nothing()
	}
	requirements, selects := selector.Requirements()
	return slices.DeleteFunc(all, func(namespace string) bool {
		unmet := func(r labels.Requirement) bool {
			return r.Key() == corev1.LabelMetadataName && !r.Matches(labels.Set{corev1.LabelMetadataName: namespace})
		}
		return !slices.Contains(term.Namespaces, namespace) && (!selects || slices.ContainsFunc(requirements, unmet))
	})
}
