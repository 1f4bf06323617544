package miniature

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rollcall/rollcall/internal/daemonset"
)

// givenNamespaceLabel carries the namespace that a pod has in the user's cluster.
const givenNamespaceLabel = "rollcall.test/given-namespace"

// keepNamespacesApart makes the required rules of pod affinity, anti-affinity and topology spread match the same pods
// as in the user's cluster, though all DaemonSets move into one namespace. given has their namespaces by name. It
// changes nothing where that makes no difference, and returns a note for each DaemonSet whose rules it changed.
func keepNamespacesApart(sets []*appsv1.DaemonSet, given map[string]string) (notes []string) {
	namespaceOf, all := map[string]string{}, map[string]bool{}
	for _, ds := range sets {
		namespace := given[ds.Name]
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			namespace = metav1.NamespaceDefault
		}
		namespaceOf[ds.Name], all[namespace] = namespace, true
	}
	for _, ds := range sets {
		changed := false
		// narrow keeps a selector to the pods of some namespaces.
		narrow := func(selector *metav1.LabelSelector, namespaces []string) {
			matches, err := metav1.LabelSelectorAsSelector(selector)
			if err != nil || !slices.ContainsFunc(sets, func(other *appsv1.DaemonSet) bool {
				return matches.Matches(labels.Set(other.Spec.Template.Labels)) && !slices.Contains(namespaces, namespaceOf[other.Name])
			}) {
				return // The API server refuses a selector that can't be parsed.
			}
			if len(namespaces) == 0 {
				namespaces = []string{"no.namespace"} // The operator needs a value.
			}
			selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: givenNamespaceLabel, Operator: metav1.LabelSelectorOpIn, Values: namespaces})
			changed = true
		}
		spec := &ds.Spec.Template.Spec
		for _, term := range daemonset.RequiredPodTerms(spec) {
			narrow(term.LabelSelector, namespacesOf(term, namespaceOf[ds.Name], slices.Sorted(maps.Keys(all))))
			changed = changed || len(term.Namespaces) > 0 || term.NamespaceSelector != nil
			term.Namespaces, term.NamespaceSelector = nil, nil
		}
		for _, rule := range spec.TopologySpreadConstraints {
			// To the scheduler, an empty selector of this kind counts no pod.
			if rule.WhenUnsatisfiable == corev1.DoNotSchedule && rule.LabelSelector.Size() > 0 {
				narrow(rule.LabelSelector, []string{namespaceOf[ds.Name]})
			}
		}
		if changed {
			notes = append(notes, ds.Name+" has rules about the pods of certain namespaces, and here goes by a label that has each pod's")
		}
	}
	if len(notes) > 0 {
		for _, ds := range sets {
			metav1.SetMetaDataLabel(&ds.Spec.Template.ObjectMeta, givenNamespaceLabel, namespaceOf[ds.Name])
		}
	}
	return notes
}

// namespacesOf returns those of all that a term applies to. Of a namespace's labels only its name is known, so a
// requirement on another counts as met.
func namespacesOf(term *corev1.PodAffinityTerm, own string, all []string) []string {
	if len(term.Namespaces) == 0 && term.NamespaceSelector == nil {
		return []string{own}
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
