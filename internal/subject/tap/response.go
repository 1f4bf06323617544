package tap

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sys/kubeapi"
	"github.com/rollcall/rollcall/internal/sys/lists"
)

// callKey is the key of a request's call in its context. A request for a non-resource URL has a function that takes the status instead.
type (
	callKey   struct{}
	statusKey struct{}
)

// recordResponse runs before the subject sees a response, so the record never lags behind what the subject knows.
func recordResponse(response *http.Response) error {
	if record, ok := response.Request.Context().Value(statusKey{}).(func(int)); ok {
		record(response.StatusCode)
	}
	c, ok := response.Request.Context().Value(callKey{}).(*call)
	if !ok {
		return nil
	}
	switch {
	case response.StatusCode == http.StatusSwitchingProtocols:
	case c.request.Verb == history.Watch:
		response.Body = kubeapi.ReadAhead(response.Body)
	case c.request.Verb.Writes():
		body := bytes.NewBuffer(make([]byte, 0, max(0, response.ContentLength)+bytes.MinRead))
		_, err := body.ReadFrom(response.Body)
		response.Body.Close()
		if err != nil {
			return err
		}
		recordResponseBody(&c.request, body.Bytes())
		response.Body = io.NopCloser(body)
	}
	c.finish(response.StatusCode)
	return nil
}

var protobufMagic = []byte("k8s\x00")

// decodable is an API type that can be decoded from protobuf as well as from JSON. Every kind has its metadata in protobuf field
// 1 and every list its items in field 2, so the PartialObjectMetadata types decode them all.
type decodable interface{ Unmarshal([]byte) error }

// newDecoder returns the kind of the object in a JSON or protobuf body, and a function that decodes the object.
func newDecoder(body []byte) (kind string, decode func(decodable) error) {
	var envelope runtime.Unknown
	if raw, ok := bytes.CutPrefix(body, protobufMagic); ok {
		err := envelope.Unmarshal(raw)
		return envelope.Kind, func(into decodable) error { return errors.Join(err, into.Unmarshal(envelope.Raw)) }
	}
	var meta metav1.TypeMeta
	_ = json.Unmarshal(body, &meta) // What isn't JSON has no kind, and fails to decode.
	return meta.Kind, func(into decodable) error { return json.Unmarshal(body, into) }
}

// recordResponseBody copies the identity of the response's object into the request. A body that can't be decoded adds nothing.
func recordResponseBody(request *history.Request, body []byte) {
	kind, decode := newDecoder(body)
	if kind == "Status" {
		var status metav1.Status
		if err := decode(&status); err == nil {
			request.Rejection = status.Message
			request.UID = cmp.Or(status.Details, &metav1.StatusDetails{}).UID
			return
		}
	}
	if request.Verb == history.DeleteCollection {
		var list metav1.PartialObjectMetadataList
		if err := decode(&list); err == nil {
			request.Items = lists.Map(list.Items, func(item metav1.PartialObjectMetadata) types.UID { return item.UID })
		}
		return
	}
	var object metav1.PartialObjectMetadata
	if err := decode(&object); err != nil {
		return
	}
	request.UID, request.Version = object.UID, history.VersionOf(&object)
	request.Name = cmp.Or(request.Name, object.Name)
	hasLeader := metav1.HasAnnotation(object.ObjectMeta, resourcelock.LeaderElectionRecordAnnotationKey)
	request.LeaderLock = hasLeader && (kind == "ConfigMap" || kind == "Endpoints")
	request.Owners = lists.Map(object.OwnerReferences, func(owner metav1.OwnerReference) types.UID { return owner.UID })
}

// bufferPool saves the proxy an allocation of 32 KiB per request.
type bufferPool struct{ pool sync.Pool }

func (b *bufferPool) Get() []byte {
	if buffer, ok := b.pool.Get().(*[]byte); ok {
		return *buffer
	}
	return make([]byte, 32<<10)
}

func (b *bufferPool) Put(buffer []byte) { b.pool.Put(&buffer) }
