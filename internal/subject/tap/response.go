package tap

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/rollcall/rollcall/internal/oracle/history"
)

// callKey is the context key of a request's *call.
type callKey struct{}

// recordResponse completes the record of a request before the subject sees the response, so the record never lags behind what the
// subject knows.
func recordResponse(response *http.Response) error {
	c, ok := response.Request.Context().Value(callKey{}).(*call)
	if !ok {
		return nil
	}
	if c.request.Verb.Writes() && response.StatusCode != http.StatusSwitchingProtocols {
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		if err != nil {
			return err
		}
		response.Body = io.NopCloser(bytes.NewReader(body))
		recordResponseBody(&c.request, body)
	}
	c.finish(response.StatusCode)
	return nil
}

var protobufMagic = []byte("k8s\x00")

// decodable is an API type that can be decoded from protobuf as well as from JSON. Every kind has its metadata in protobuf field
// 1 and every list its items in field 2, so the PartialObjectMetadata types decode them all.
type decodable interface{ Unmarshal([]byte) error }

// newDecoder returns the kind of the object in a JSON or protobuf body, and a function that decodes the object and reports
// success.
func newDecoder(body []byte) (kind string, decode func(decodable) bool) {
	var envelope runtime.Unknown
	if raw, ok := bytes.CutPrefix(body, protobufMagic); ok {
		if err := envelope.Unmarshal(raw); err == nil {
			return envelope.Kind, func(into decodable) bool { return into.Unmarshal(envelope.Raw) == nil }
		}
	}
	var meta metav1.TypeMeta
	_ = json.Unmarshal(body, &meta) // What isn't JSON has no kind, and fails to decode.
	return meta.Kind, func(into decodable) bool { return json.Unmarshal(body, into) == nil }
}

// recordResponseBody copies the identity of the response's object into the request. A body that can't be decoded adds nothing.
func recordResponseBody(request *history.Request, body []byte) {
	kind, decode := newDecoder(body)
	switch {
	case kind == "Status":
		var status metav1.Status
		if ok := decode(&status); !ok {
			return
		}
		request.Refusal = status.Message
		if status.Details != nil {
			request.UID = status.Details.UID
		}
	case request.Verb == history.DeleteCollection:
		var list metav1.PartialObjectMetadataList
		if ok := decode(&list); !ok {
			return
		}
		for i := range list.Items {
			request.Items = append(request.Items, list.Items[i].UID)
		}
	default:
		var object metav1.PartialObjectMetadata
		if ok := decode(&object); !ok {
			return
		}
		request.UID, request.Version = object.UID, history.VersionOf(&object)
		request.Name = cmp.Or(request.Name, object.Name)
		hasLeader := metav1.HasAnnotation(object.ObjectMeta, resourcelock.LeaderElectionRecordAnnotationKey)
		request.LeaderLock = hasLeader && (kind == "ConfigMap" || kind == "Endpoints")
		for _, owner := range object.OwnerReferences {
			request.Owners = append(request.Owners, owner.UID)
		}
	}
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
