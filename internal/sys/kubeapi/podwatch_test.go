package kubeapi

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"
)

func TestFilteringAPodKeepsAllElse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, text := NewWithT(t), rapid.StringN(0, 300, -1)
		want := corev1.Pod{Spec: corev1.PodSpec{NodeName: text.Draw(t, "node")}, Status: corev1.PodStatus{Message: text.Draw(t, "message")}}
		for _, image := range rapid.SliceOf(text).Draw(t, "images") {
			want.Spec.Containers = append(want.Spec.Containers, corev1.Container{Image: image})
		}
		whole := want.DeepCopy()
		for i := range whole.Spec.Containers {
			whole.Spec.Containers[i].Env = []corev1.EnvVar{{Value: text.Draw(t, "variable")}}
		}
		encoded, err := whole.Marshal()
		g.Expect(err).NotTo(HaveOccurred())
		slim, err := slimPod.appendTo(nil, encoded)
		g.Expect(err).NotTo(HaveOccurred())
		var got corev1.Pod
		g.Expect(got.Unmarshal(slim)).To(Succeed())
		g.Expect(got).To(Equal(want))
		g.Expect(slimPod.appendTo(nil, encoded[:len(encoded)-1])).Error().To(MatchError(errMalformed))
	})
}
