package daemonset

import (
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Budget is how many nodes a rollout may leave without an available pod, and how many it may give a second pod.
type Budget struct{ Unavailable, Surge int }

// BudgetOf resolves a DaemonSet's budget for a number of nodes. Percentages round up. OnDelete has no budget.
func BudgetOf(ds *appsv1.DaemonSet, nodes int) Budget {
	strategy := ds.Spec.UpdateStrategy
	if strategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
		return Budget{}
	}
	var budget Budget
	if rolling := strategy.RollingUpdate; rolling != nil {
		// The only errors are for a field that is left out, which counts as 0, and a value that the API server rejects.
		budget.Unavailable, _ = intstr.GetScaledValueFromIntOrPercent(rolling.MaxUnavailable, nodes, true)
		budget.Surge, _ = intstr.GetScaledValueFromIntOrPercent(rolling.MaxSurge, nodes, true)
	}
	if budget == (Budget{}) {
		budget.Unavailable = 1
	}
	return budget
}

// Surges reports whether a DaemonSet's rollouts start a new pod beside the old one.
func Surges(ds *appsv1.DaemonSet) bool { return BudgetOf(ds, 1).Surge > 0 }
