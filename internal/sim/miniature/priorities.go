package miniature

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
)

// builtInClass reports whether every cluster has the priority class. No other may have that prefix.
func builtInClass(name string) bool { return strings.HasPrefix(name, "system-") }

// givePriorities writes into each template the priority that the API server would give its pods, as far as the
// user's classes tell.
func givePriorities(sets []*appsv1.DaemonSet, classes map[string]*schedulingv1.PriorityClass) {
	var fallback *schedulingv1.PriorityClass
	for _, name := range slices.Sorted(maps.Keys(classes)) {
		if class := classes[name]; class.GlobalDefault && (fallback == nil || class.Value < fallback.Value) {
			fallback = class
		}
	}
	for _, ds := range sets {
		spec := &ds.Spec.Template.Spec
		class := classes[spec.PriorityClassName]
		if spec.PriorityClassName == "" {
			class = fallback
		}
		if class != nil && !builtInClass(class.Name) {
			spec.PriorityClassName, spec.Priority, spec.PreemptionPolicy = class.Name, new(class.Value), class.PreemptionPolicy
		}
	}
}

// unknownPriorities has a note for each DaemonSet whose priority class the user hasn't handed over.
func unknownPriorities(sets []*appsv1.DaemonSet) (notes []string) {
	for _, ds := range sets {
		if spec := &ds.Spec.Template.Spec; spec.PriorityClassName != "" && spec.Priority == nil && !builtInClass(spec.PriorityClassName) {
			notes = append(notes, fmt.Sprintf("some pods stay Pending, and %s competes with priority 0; add the PriorityClass %.80q to --workload for its real one", ds.Name, spec.PriorityClassName))
		}
	}
	return notes
}
