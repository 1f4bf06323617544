package daemonset

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

func TestTaintEvictionDelay(t *testing.T) {
	const never = -time.Second
	node := &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{
		{Key: "a", Effect: corev1.TaintEffectNoExecute}, {Key: "b", Effect: corev1.TaintEffectNoExecute}, {Key: "c", Effect: corev1.TaintEffectNoSchedule},
	}}}
	tolerating := func(key string, seconds *int64) corev1.Toleration {
		return corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, TolerationSeconds: seconds}
	}
	for want, tolerations := range map[time.Duration][]corev1.Toleration{
		0:               {tolerating("a", nil)},
		never:           {tolerating("a", nil), tolerating("b", nil)},
		5 * time.Second: {tolerating("a", new(int64(9))), tolerating("b", new(int64(5)))},
		9 * time.Second: {tolerating("a", new(int64(9))), tolerating("", nil)},
	} {
		delay, evicted := TaintEvictionDelay(&corev1.Pod{Spec: corev1.PodSpec{Tolerations: tolerations}}, node)
		if !evicted {
			delay = never
		}
		NewWithT(t).Expect(delay).To(Equal(want))
	}
}
