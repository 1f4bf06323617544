package kubeapi_test

import (
	"bytes"
	"io"
	"net/http"
	"testing"
	"testing/iotest"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/sys/kubeapi"
	"github.com/rollcall/rollcall/internal/testenv/testcluster"
)

func TestCheapWritesAndWatchesAgreeWithClientGo(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	config, client := testcluster.Start(t)
	config.NextProtos = []string{"http/1.1"}
	tlsConfig, err := rest.TLSConfigFor(config)
	g.Expect(err).NotTo(HaveOccurred())
	config.Wrap(func(reads http.RoundTripper) http.RoundTripper {
		return &kubeapi.WriteTransport{TLS: tlsConfig, Reads: reads}
	})
	cheap := kubernetes.NewForConfigOrDie(config)
	writer := kubeapi.NewPodWriter(cheap)
	g.Expect(cheap.CoreV1().Namespaces().Create(ctx, objects.Namespace("test", "test"), metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	_, err = cheap.CoreV1().ServiceAccounts("test").Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, metav1.CreateOptions{})
	g.Expect(err).To(Or(Succeed(), MatchError(apierrors.IsAlreadyExists, "it exists")))
	watcher, err := kubeapi.WatchSlimPods(ctx, cheap, "test", metav1.ListOptions{ResourceVersion: "0"}, kubeapi.Observer)
	g.Expect(err).NotTo(HaveOccurred())
	defer watcher.Stop()

	created, err := client.CoreV1().Pods("test").Create(ctx, objects.PinnedPod("pod", "node"), metav1.CreateOptions{})
	g.Expect(err).NotTo(HaveOccurred())
	var event watch.Event
	g.Eventually(watcher.ResultChan(), "1m").Should(Receive(&event))
	want := created.DeepCopy()
	want.ManagedFields, want.Spec.SecurityContext = nil, nil
	want.Spec.Containers[0] = corev1.Container{Name: "agent", Image: want.Spec.Containers[0].Image, ReadinessProbe: want.Spec.Containers[0].ReadinessProbe}
	want.Spec.Containers[0].ReadinessProbe.ProbeHandler = corev1.ProbeHandler{}
	g.Expect(event).To(Equal(watch.Event{Type: watch.Added, Object: want}))

	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: "pod"}, Target: corev1.ObjectReference{Name: "node"}}
	g.Expect(writer.Send(ctx, http.MethodPost, &created.ObjectMeta, "binding", "Binding", binding)).To(Succeed())
	g.Eventually(watcher.ResultChan(), "1m").Should(Receive(HaveField("Object", HaveField("Spec.NodeName", "node"))))
	g.Expect(writer.Send(ctx, http.MethodPut, &created.ObjectMeta, "status", "Pod", created)).To(MatchError(apierrors.IsConflict, "a conflict"))
	missing := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "test", Name: "missing"}}
	g.Expect(writer.Send(ctx, http.MethodPut, &missing.ObjectMeta, "status", "Pod", missing)).To(MatchError(apierrors.IsNotFound, "not found"))
}

func TestReadingAheadChangesNoByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sent := bytes.Repeat(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"), rapid.IntRange(0, 5000).Draw(t, "times"))
		stream := kubeapi.ReadAhead(io.NopCloser(io.MultiReader(iotest.HalfReader(bytes.NewReader(sent)), iotest.ErrReader(io.ErrUnexpectedEOF))))
		defer stream.Close()
		got, err := io.ReadAll(stream)
		NewWithT(t).Expect(err).To(MatchError(io.ErrUnexpectedEOF))
		NewWithT(t).Expect(bytes.Equal(got, sent)).To(BeTrue())
	})
}
