package launch

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/subject/profile"
)

const deployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: manager, namespace: system}
spec:
  template:
    metadata: {labels: {app: manager}}
    spec:
      nodeSelector: {pool: system}
      containers:
      - {name: proxy, image: proxy}
      - {name: manager, image: "registry.invalid/manager:v1", args: [--old], livenessProbe: {}}
---
`

const namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: system}}\n"

func podOf(t *testing.T, image, manifest string) (*corev1.Pod, []profile.Object, error) {
	g, dir := NewWithT(t), t.TempDir()
	path := filepath.Join(dir, "profile.yaml")
	g.Expect(os.WriteFile(path, []byte("name: a\nmanifests: [objects.yaml]\nimage: "+image), 0o644)).To(Succeed())
	g.Expect(os.WriteFile(filepath.Join(dir, "objects.yaml"), []byte(manifest), 0o644)).To(Succeed())
	p, err := profile.Load(path, nil)
	g.Expect(err).NotTo(HaveOccurred())
	objects, err := p.RenderManifests(nil)
	g.Expect(err).NotTo(HaveOccurred())
	return extractPod(p, objects)
}

func TestThePodIsThatOfTheWorkloadWithTheImageWhateverItsRegistryAndTag(t *testing.T) {
	g := NewWithT(t)
	pod, rest, err := podOf(t, "manager:dev", deployment+namespace)
	g.Expect(rest, err).To(HaveExactElements(HaveField("GetKind()", "Namespace")))
	g.Expect(pod.ObjectMeta).To(And(HaveField("Namespace", "system"), HaveField("Labels", HaveKey("app"))))

	adaptPodSpec(&pod.Spec, "control-plane", []string{"new"})
	g.Expect(pod.Spec).To(And(HaveField("NodeName", "control-plane"), HaveField("NodeSelector", BeEmpty())))
	g.Expect(pod.Spec.RestartPolicy).To(Equal(corev1.RestartPolicyNever))
	g.Expect(pod.Spec.Containers).To(HaveExactElements(
		And(HaveField("Image", PodImage), HaveField("Command", ConsistOf("new")), HaveField("Args", BeEmpty()), HaveField("LivenessProbe", BeNil())),
		HaveField("Image", "proxy"),
	))
}

func TestAnImageRunsAloneOnlyIfTheManifestsHaveNoWorkload(t *testing.T) {
	g := NewWithT(t)
	pod, _, err := podOf(t, "manager:dev", namespace)
	g.Expect(pod, err).To(And(HaveField("Namespace", "default"), HaveField("Spec.Containers", HaveLen(1))))
	_, _, err = podOf(t, "other:dev", deployment+namespace)
	g.Expect(err).To(MatchError(ContainSubstring("objects.yaml:2: no container of this Deployment")))
}
