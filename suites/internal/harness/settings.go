package harness

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
)

// Setting reports whether a user's DaemonSet has a setting. The values of Spec.Concerns are the functions below.
type Setting func(*appsv1.DaemonSet) bool

// RollingUpdate is any strategy but OnDelete.
func RollingUpdate(ds *appsv1.DaemonSet) bool {
	return ds.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType
}

// MaxUnavailable is a rolling update without surge.
func MaxUnavailable(ds *appsv1.DaemonSet) bool { return RollingUpdate(ds) && !daemonset.Surges(ds) }

// LongName is a name that leaves no room for the dash and the hash of a revision.
func LongName(ds *appsv1.DaemonSet) bool {
	return len(ds.Name)+11 > validation.DNS1123SubdomainMaxLength
}

// NodeSelection is a nodeSelector, or a required node affinity.
func NodeSelection(ds *appsv1.DaemonSet) bool {
	return len(ds.Spec.Template.Spec.NodeSelector)+len(daemonset.RequiredNodeTerms(&ds.Spec.Template.Spec)) > 0
}

// HeedsTaints is the lack of a toleration for every NoSchedule taint.
func HeedsTaints(ds *appsv1.DaemonSet) bool {
	anyTaint := &corev1.Taint{Key: "rollcall.test/any", Effect: corev1.TaintEffectNoSchedule}
	return !daemonset.Tolerates(&corev1.Pod{Spec: ds.Spec.Template.Spec}, anyTaint)
}

// Settings returns all that a DaemonSet must have for the spec to be about it.
func (s *Spec) Settings() []Setting {
	byCapability := map[workload.Capability]Setting{
		workload.Surge:    daemonset.Surges,
		workload.Budget:   MaxUnavailable,
		workload.OnDelete: func(ds *appsv1.DaemonSet) bool { return !RollingUpdate(ds) },
		workload.MinReady: func(ds *appsv1.DaemonSet) bool { return ds.Spec.MinReadySeconds > 0 },
	}
	settings := slices.Clone(s.Concerns)
	for _, capability := range s.Requires {
		if setting := byCapability[capability]; setting != nil {
			settings = append(settings, setting)
		}
	}
	return settings
}
