package tap

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes/scheme"
)

// PodMutation is what admission adds to a new pod.
type PodMutation struct {
	Labels, NodeSelector map[string]string
	Sidecars             []corev1.Container
	SchedulingGates      []corev1.PodSchedulingGate
}

// applyTo rewrites the pod in a request that creates one. The pod goes on as JSON, which is also valid in a server-side apply.
func (m *PodMutation) applyTo(r *http.Request) error {
	pod := &corev1.Pod{}
	kind := corev1.SchemeGroupVersion.WithKind("Pod")
	if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(peekBody(r), &kind, pod); err != nil {
		return err
	}
	pod.SetGroupVersionKind(kind)
	pod.Labels = labels.Merge(pod.Labels, m.Labels)
	pod.Spec.NodeSelector = labels.Merge(pod.Spec.NodeSelector, m.NodeSelector)
	pod.Spec.Containers = append(pod.Spec.Containers, m.Sidecars...)
	pod.Spec.SchedulingGates = append(pod.Spec.SchedulingGates, m.SchedulingGates...)
	body, err := json.Marshal(pod)
	if err != nil {
		return err
	}
	if !isApply(r) {
		r.Header.Set("Content-Type", "application/json")
	}
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return nil
}
