package autoscaler

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/sys/lists"
)

const (
	clusterAutoscalerTaint = "ToBeDeletedByClusterAutoscaler"
	karpenterTaint         = "karpenter.sh/disrupted"
	// evictionAnnotation, on a daemon pod, tells Cluster Autoscaler always or never to evict it.
	evictionAnnotation = "cluster-autoscaler.kubernetes.io/enable-ds-eviction"
	// maxGraceSeconds is Cluster Autoscaler's cap on a grace period.
	maxGraceSeconds = 600
)

// Step is a part of a node's drain: some pods are evicted, and then some are waited for.
type Step struct{ Evict, Await []*corev1.Pod }

// Drain returns the steps by which the autoscaler drains a node that has those pods. It deletes the node right after the last.
func (a Autoscaler) Drain(pods []*corev1.Pod) []Step {
	pods = slices.DeleteFunc(slices.Clone(pods), isIgnored)
	if a == Karpenter {
		return drainInTiers(pods)
	}
	others := slices.DeleteFunc(slices.Clone(pods), isDaemon)
	evicted := lists.Filter(pods, func(pod *corev1.Pod) bool {
		if choice := pod.Annotations[evictionAnnotation]; isDaemon(pod) && choice != "" {
			return choice == "true"
		}
		return len(others) > 0
	})
	return []Step{{Evict: lists.Map(evicted, withCappedGrace), Await: others}}
}

func withCappedGrace(pod *corev1.Pod) *corev1.Pod {
	if grace := pod.Spec.TerminationGracePeriodSeconds; grace != nil && *grace > maxGraceSeconds {
		pod = pod.DeepCopy()
		pod.Spec.TerminationGracePeriodSeconds = new(int64(maxGraceSeconds))
	}
	return pod
}

// drainInTiers is Karpenter's order: ordinary pods, ordinary daemons, critical pods, critical daemons. A pod that tolerates the taint
// would only come back, so it stays.
func drainInTiers(pods []*corev1.Pod) []Step {
	tiers := make([]Step, 4)
	for _, pod := range pods {
		if daemonset.Tolerates(pod, &corev1.Taint{Key: karpenterTaint, Effect: corev1.TaintEffectNoSchedule}) {
			continue
		}
		tier := 0
		if class := pod.Spec.PriorityClassName; class == "system-node-critical" || class == "system-cluster-critical" {
			tier += 2
		}
		if isDaemon(pod) {
			tier++
		}
		tiers[tier].Evict = append(tiers[tier].Evict, pod)
		tiers[tier].Await = tiers[tier].Evict
	}
	return tiers
}
