package autoscaler

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/sys/lists"
)

// podNamed returns a pod that is what the words of its name say.
func podNamed(name string) *corev1.Pod {
	pod := objects.Pod(name, "node")
	for word := range strings.SplitSeq(name, "-") {
		switch word {
		case "daemon":
			pod.Labels = map[string]string{census.DaemonSetLabel: name}
		case "critical":
			pod.Spec.PriorityClassName = "system-node-critical"
		case "tolerant":
			pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		case "true", "false":
			pod.Annotations = map[string]string{evictionAnnotation: word}
		case "finished":
			pod.Status.Phase = corev1.PodSucceeded
		}
	}
	return pod
}

func TestWhatEachAutoscalerEvictsAndAwaits(t *testing.T) {
	for _, c := range []struct {
		by   Autoscaler
		pods string
		want []string
	}{
		{ClusterAutoscaler, "daemon finished-job", nil},
		{ClusterAutoscaler, "daemon daemon-true", []string{"[daemon-true] []"}},
		{ClusterAutoscaler, "web daemon tolerant-daemon daemon-false", []string{"[web daemon tolerant-daemon] [web]"}},
		{Karpenter, "tolerant-daemon tolerant-web", nil},
		{Karpenter, "critical-daemon critical-dns daemon web", []string{
			"[web] [web]", "[daemon] [daemon]", "[critical-dns] [critical-dns]", "[critical-daemon] [critical-daemon]",
		}},
	} {
		var got []string
		for _, step := range c.by.Drain(lists.Map(strings.Fields(c.pods), podNamed)) {
			if len(step.Evict)+len(step.Await) > 0 {
				got = append(got, fmt.Sprint(lists.Map(step.Evict, (*corev1.Pod).GetName), lists.Map(step.Await, (*corev1.Pod).GetName)))
			}
		}
		NewWithT(t).Expect(got).To(Equal(c.want), "%s with %s", c.by, c.pods)
	}
}

func TestOnlyClusterAutoscalerCapsTheGracePeriod(t *testing.T) {
	pod := podNamed("web")
	pod.Spec.TerminationGracePeriodSeconds = new(int64(3600))
	for by, want := range map[Autoscaler]int64{ClusterAutoscaler: 600, Karpenter: 3600} {
		NewWithT(t).Expect(*by.Drain([]*corev1.Pod{pod})[0].Evict[0].Spec.TerminationGracePeriodSeconds).To(Equal(want))
	}
}
