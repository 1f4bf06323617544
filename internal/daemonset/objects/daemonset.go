// Package objects builds the DaemonSets, nodes and pods that specs use.
package objects

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/script"
)

const (
	// PoolLabel puts a node into the pool that one spec's workloads select.
	PoolLabel = "rollcall.test/pool"
	// SpecLabel has, on each node of a spec, the name of that spec's namespace.
	SpecLabel = "rollcall.test/spec"
	// OwnerKindLabel is on a copy of one of the user's pods that belongs to a DaemonSet or, as a static pod, to a Node. It has that kind.
	OwnerKindLabel = "rollcall.test/owner-kind"
	// CrowdLabel marks the pods that are only there for the subject to cache. rollcall watches none of them.
	CrowdLabel = "rollcall.test/crowd"
	// CrowdPrefix begins the names of those pods.
	CrowdPrefix = "rollcall-crowd-"
	// AppLabel is what a DaemonSet selects its pods by.
	AppLabel = "app"
)

// DaemonSetOption changes a DaemonSet.
type DaemonSetOption func(*appsv1.DaemonSet)

// DaemonSet builds a DaemonSet that runs the template "v1" on the nodes of a pool.
func DaemonSet(name, pool string, options ...DaemonSetOption) *appsv1.DaemonSet {
	ds := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: name}}
	ds.Spec.Template.Spec = podSpec()
	ds.Spec.Template.Spec.NodeSelector = map[string]string{PoolLabel: pool}
	// Up to 1.24, a DaemonSet adopts matching revisions from any namespace, so no two specs may share a selector.
	ds.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{PoolLabel: pool}}
	ds.Spec.Template.Labels = map[string]string{PoolLabel: pool}
	return Apply(ds, slices.Concat([]DaemonSetOption{App(name), Template("v1")}, options)...)
}

// Apply applies options to a DaemonSet or a node in place, and returns it.
func Apply[T any, Option ~func(*T)](object *T, options ...Option) *T {
	for _, option := range options {
		option(object)
	}
	return object
}

func podSpec() corev1.PodSpec {
	return corev1.PodSpec{
		AutomountServiceAccountToken: new(false),
		Containers: []corev1.Container{{
			Name: "agent", Image: script.AgentImage, ImagePullPolicy: corev1.PullNever,
			Env: []corev1.EnvVar{fieldRefEnv("POD_NAMESPACE", "metadata.namespace"), fieldRefEnv("POD_NAME", "metadata.name")},
			ReadinessProbe: &corev1.Probe{
				ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromInt32(script.AgentPort)}},
				PeriodSeconds: 1, TimeoutSeconds: 30, FailureThreshold: 1,
			},
		}},
	}
}

func fieldRefEnv(name, path string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}}
}

// Name renames the DaemonSet, and leaves its selector alone.
func Name(name string) DaemonSetOption { return func(ds *appsv1.DaemonSet) { ds.Name = name } }

// InNamespace puts the DaemonSet into a namespace.
func InNamespace(namespace string) DaemonSetOption {
	return func(ds *appsv1.DaemonSet) { ds.Namespace = namespace }
}

// App sets the label that the DaemonSet selects its pods by.
func App(value string) DaemonSetOption {
	return func(ds *appsv1.DaemonSet) {
		ds.Spec.Selector.MatchLabels[AppLabel] = value
		metav1.SetMetaDataLabel(&ds.Spec.Template.ObjectMeta, AppLabel, value)
	}
}

// Template names the pod template. The name goes into the container too, so the pod's spec differs as well.
func Template(name string) DaemonSetOption {
	return func(ds *appsv1.DaemonSet) {
		metav1.SetMetaDataLabel(&ds.Spec.Template.ObjectMeta, daemonset.TemplateLabel, name)
		ds.Spec.Template.Spec.Containers[0].Args = []string{name}
	}
}

// Pods gives the DaemonSet's pods a script, in place of any that they had.
func Pods(podScript script.Pod) DaemonSetOption {
	return func(ds *appsv1.DaemonSet) { script.Write(&ds.Spec.Template.ObjectMeta, podScript) }
}

// NeverReady makes pods that run and don't turn Ready until their own script is changed.
func NeverReady() DaemonSetOption { return Pods(script.Pod{Behaviour: script.NeverReady}) }

// Healthy makes pods that turn Ready and stop at once.
func Healthy() DaemonSetOption { return Pods(script.Pod{}) }

// Lingering makes pods that keep running after deletion, until their own script is changed.
func Lingering() DaemonSetOption {
	const lingerDuration = time.Hour // This is longer than any spec.
	return func(ds *appsv1.DaemonSet) {
		Pods(script.Pod{Stop: metav1.Duration{Duration: lingerDuration}})(ds)
		ds.Spec.Template.Spec.TerminationGracePeriodSeconds = new(int64(2 * lingerDuration.Seconds()))
	}
}

// Spec changes the template's pod spec in a way that has no option of its own.
func Spec(change func(*corev1.PodSpec)) DaemonSetOption {
	return func(ds *appsv1.DaemonSet) { change(&ds.Spec.Template.Spec) }
}

// Selecting adds a label to the nodeSelector.
func Selecting(key, value string) DaemonSetOption {
	return Spec(func(spec *corev1.PodSpec) { spec.NodeSelector[key] = value })
}

// Requiring sets the required node affinity.
func Requiring(terms ...corev1.NodeSelectorTerm) DaemonSetOption {
	return Spec(func(spec *corev1.PodSpec) { spec.Affinity = Required(terms...) })
}

// Required builds an affinity that has only the given required node selector terms.
func Required(terms ...corev1.NodeSelectorTerm) *corev1.Affinity {
	selector := &corev1.NodeSelector{NodeSelectorTerms: terms}
	return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: selector}}
}

// Term builds a node selector term with one requirement on a label.
func Term(key string, operator corev1.NodeSelectorOperator, values ...string) corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: operator, Values: values}}}
}

// Tolerating sets the template's tolerations.
func Tolerating(tolerations ...corev1.Toleration) DaemonSetOption {
	return Spec(func(spec *corev1.PodSpec) { spec.Tolerations = tolerations })
}

// Requesting sets each pod's CPU request.
func Requesting(cpu resource.Quantity) DaemonSetOption {
	return Spec(func(spec *corev1.PodSpec) {
		spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: cpu}
	})
}

// OnDelete sets the update strategy to OnDelete.
func OnDelete() DaemonSetOption {
	return func(ds *appsv1.DaemonSet) {
		ds.Spec.UpdateStrategy = appsv1.DaemonSetUpdateStrategy{Type: appsv1.OnDeleteDaemonSetStrategyType}
	}
}

// MaxUnavailable sets a rolling update without surge. The budget is a number or a percentage.
func MaxUnavailable(budget string) DaemonSetOption { return rolling(budget, "0") }

// MaxSurge sets a rolling update with surge. The budget is a number or a percentage.
func MaxSurge(budget string) DaemonSetOption { return rolling("0", budget) }

func rolling(unavailable, surge string) DaemonSetOption {
	return func(ds *appsv1.DaemonSet) {
		budgets := &appsv1.RollingUpdateDaemonSet{MaxUnavailable: new(intstr.Parse(unavailable)), MaxSurge: new(intstr.Parse(surge))}
		ds.Spec.UpdateStrategy = appsv1.DaemonSetUpdateStrategy{Type: appsv1.RollingUpdateDaemonSetStrategyType, RollingUpdate: budgets}
	}
}

// MinReady sets minReadySeconds.
func MinReady(wait time.Duration) DaemonSetOption {
	return func(ds *appsv1.DaemonSet) { ds.Spec.MinReadySeconds = int32(wait.Seconds()) }
}

// HistoryLimit sets revisionHistoryLimit.
func HistoryLimit(limit int32) DaemonSetOption {
	return func(ds *appsv1.DaemonSet) { ds.Spec.RevisionHistoryLimit = &limit }
}

// Pod builds a pod that is bound to a node and has no owner.
func Pod(name, node string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: podSpec()}
	pod.Spec.NodeName = node
	return pod
}

// PinnedPod builds a pod that has no owner, and that only the scheduler can bind to its node.
func PinnedPod(name, node string) *corev1.Pod {
	pod := Pod(name, "")
	byName := corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}
	pod.Spec.Affinity = Required(corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{byName}})
	return pod
}

// UnknownOwner returns a reference to an owner of a kind that doesn't exist. The garbage collector can't look it up, and so leaves
// an object that has it alone, even if the object's other owners are missing.
func UnknownOwner(uid string) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "rollcall.test/v1", Kind: "Unknown", Name: "unknown", UID: types.UID(uid)}
}
