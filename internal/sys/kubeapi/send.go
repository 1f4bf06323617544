package kubeapi

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// protobufPrefix begins the protobuf form of every object.
const protobufPrefix = "k8s\x00"

// PodWriter writes to the subresources of pods, for a caller that does so by the thousand and needs no answer. It skips the work of
// client-go's request builder, and retries nothing.
type PodWriter struct {
	base      url.URL
	transport http.RoundTripper
}

// NewPodWriter returns a PodWriter with the server and the credentials of a client.
func NewPodWriter(client kubernetes.Interface) *PodWriter {
	api := client.CoreV1().RESTClient().(*rest.RESTClient)
	return &PodWriter{*api.Get().URL(), api.Client.Transport}
}

// Message is an object of the core API group.
type Message interface{ Marshal() ([]byte, error) }

// Send sends an object of the given kind to a subresource of a pod.
func (w *PodWriter) Send(ctx context.Context, method string, pod *metav1.ObjectMeta, subresource, kind string, object Message) error {
	raw, err := object.Marshal()
	if err != nil {
		return err
	}
	envelope := runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: "v1", Kind: kind}, Raw: raw}
	body := append(make([]byte, 0, len(protobufPrefix)+envelope.Size()), protobufPrefix...)
	if _, err := envelope.MarshalTo(body[len(body):cap(body)]); err != nil {
		return err
	}
	address := w.base
	address.Path += "/namespaces/" + pod.Namespace + "/pods/" + pod.Name + "/" + subresource
	request := http.Request{
		Method: method, URL: &address, Body: io.NopCloser(bytes.NewReader(body[:cap(body)])), ContentLength: int64(cap(body)),
		Header: http.Header{"Content-Type": {runtime.ContentTypeProtobuf}, "Accept": {runtime.ContentTypeProtobuf}, "User-Agent": {"rollcall"}},
	}
	response, err := w.transport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 == 2 {
		_, err = io.Copy(io.Discard, response.Body)
		return err
	}
	text, _ := io.ReadAll(response.Body) // The code says enough, if the rest is lost.
	if status, err := runtime.Decode(scheme.Codecs.UniversalDeserializer(), text); err == nil {
		return apierrors.FromObject(status)
	}
	retryAfter, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	return apierrors.NewGenericServerResponse(response.StatusCode, method, schema.GroupResource{Resource: "pods"}, pod.Name, string(text), retryAfter, true)
}
