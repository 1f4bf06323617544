package tap

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
)

func TestAPodIsMutatedInEveryEncoding(t *testing.T) {
	pod := &corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"a": "1"}}}
	binary, err := runtime.Encode(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), pod)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	const applyType = "application/apply-patch+yaml"
	for _, c := range []struct{ method, contentType, body, wantType string }{
		{http.MethodPost, runtime.ContentTypeProtobuf, string(binary), runtime.ContentTypeJSON},
		{http.MethodPost, runtime.ContentTypeJSON, `{"metadata": {"labels": {"a": "1"}}}`, runtime.ContentTypeJSON},
		{http.MethodPatch, applyType, "apiVersion: v1\nkind: Pod\nmetadata: {labels: {a: '1'}}", applyType},
	} {
		g, r := NewWithT(t), httptest.NewRequestWithContext(t.Context(), c.method, "/", bytes.NewBufferString(c.body))
		r.Header.Set("Content-Type", c.contentType)
		g.Expect((&PodMutation{Labels: map[string]string{"b": "2"}}).applyTo(r)).To(Succeed())
		var sent corev1.Pod
		g.Expect(json.Unmarshal(peekBody(r), &sent)).To(Succeed())
		g.Expect(sent.TypeMeta).To(Equal(pod.TypeMeta))
		g.Expect(sent.Labels).To(Equal(map[string]string{"a": "1", "b": "2"}))
		g.Expect(r.Header.Get("Content-Type")).To(Equal(c.wantType))
		g.Expect(r.ContentLength).To(BeEquivalentTo(len(peekBody(r))))
	}
}
