package suites

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// documentedByAPI reports whether a source names a type or field that the API's reference describes.
func documentedByAPI(source string) bool {
	kind, field, _ := strings.Cut(source, ".")
	return map[string]map[string]string{
		"DaemonSetSpec":          appsv1.DaemonSetSpec{}.SwaggerDoc(),
		"DaemonSetStatus":        appsv1.DaemonSetStatus{}.SwaggerDoc(),
		"RollingUpdateDaemonSet": appsv1.RollingUpdateDaemonSet{}.SwaggerDoc(),
		"NodeSelectorTerm":       corev1.NodeSelectorTerm{}.SwaggerDoc(),
		"Toleration":             corev1.Toleration{}.SwaggerDoc(),
	}[kind][field] != ""
}

func TestCoreSpecsCiteTheDocumentationOrTheAPI(t *testing.T) {
	pages := []string{daemonSetPage, updatePage, rollbackPage, affinityPage, taintsPage, ownersPage, gcPage, podsPage}
	for _, s := range catalogue() {
		page, _, _ := strings.Cut(s.Source, "#")
		if s.Level == core && !slices.Contains(pages, page) && !documentedByAPI(s.Source) {
			t.Errorf("%s is core, but %s is neither a page that describes DaemonSets nor a field of the API", s.ID, s.Source)
		}
	}
}

func TestWhatTheDocumentationDoesNotPromiseIsNotCore(t *testing.T) {
	unpromised := map[string]string{
		"taints/unreachable-node":              "the DaemonSet page says that an unreachable node can get a pod",
		"taints/no-execute-removes-pod":        "no page says that the DaemonSet controller is the one that evicts",
		"resync/no-execute-taint-added":        "no page says that the DaemonSet controller is the one that evicts",
		"status/keeps-others-conditions":       "the API doesn't say who may write conditions",
		"lifecycle/failed-pod-replaced":        "no page says that the Failed pod is deleted",
		"rollout/percentage-rounds-up":         "maxUnavailable is only an upper bound",
		"rollout/budget-raised-in-mid-rollout": "maxUnavailable is only an upper bound",
	}
	for _, s := range catalogue() {
		why := unpromised[s.ID]
		if strings.HasPrefix(s.ID, "skew/") && slices.Contains(s.Requires, minReadySeconds) {
			why = "the page on rolling updates disclaims minReadySeconds under clock skew"
		}
		if s.Level == core && why != "" {
			t.Errorf("%s is core, but %s", s.ID, why)
		}
	}
}
