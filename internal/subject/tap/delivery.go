package tap

import (
	"compress/gzip"
	"context"
	"io"
	"mime"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/rollcall/rollcall/internal/oracle/history"
)

// TrackDelivery makes the taps of all copies decode the events of later watches of pods and DaemonSets, which AwaitDelivery needs.
// A benchmark does without, since it takes CPU.
func (t *Tap) TrackDelivery() { t.tracksDelivery.Store(true) }

// AwaitDelivery waits until the subject has been sent the pods or DaemonSets up to a version, and reports whether that was before ctx was done.
// One of its watches must have come that far, and so must each that has no namespace and no selector. The others may never get such an event.
func (t *Tap) AwaitDelivery(ctx context.Context, resource history.Resource, version history.Version) bool {
	return t.await(ctx, func() (reached bool) {
		for w := range t.watchStateLocked(resource).open {
			if w.delivered >= version {
				reached = true
			} else if w.unfiltered {
				return false
			}
		}
		return reached
	})
}

// trackDelivery keeps a watch's delivered version current, if that is wanted for its resource, until stop is called.
func (t *Tap) trackDelivery(w *watchWriter, resource history.Resource) (stop func()) {
	if !t.tracksDelivery.Load() || resource != history.Pods && resource != history.DaemonSets {
		return func() {}
	}
	tee := &eventTee{ResponseWriter: w.ResponseWriter}
	tee.onEvent = func(version history.Version) { t.update(func() { w.delivered = max(w.delivered, version) }) }
	w.ResponseWriter = tee
	return tee.close
}

// eventTee decodes the events of a watch once they have been written to the subject.
type eventTee struct {
	http.ResponseWriter
	onEvent func(history.Version)
	// written leads to the decoder. It is nil until the first write, before which the encoding isn't known.
	written *io.PipeWriter
}

func (e *eventTee) Unwrap() http.ResponseWriter { return e.ResponseWriter }

func (e *eventTee) Write(events []byte) (int, error) {
	if e.written == nil {
		reader, writer := io.Pipe()
		e.written = writer
		header := e.Header().Clone()
		go func() { reader.CloseWithError(decodeVersions(reader, header, e.onEvent)) }()
	}
	n, err := e.ResponseWriter.Write(events)
	_, _ = e.written.Write(events[:n]) // What can't be decoded still reaches the subject, and AwaitDelivery times out.
	return n, err
}

func (e *eventTee) close() {
	if e.written != nil {
		_ = e.written.Close() // It never fails.
	}
}

// decodeVersions calls onEvent with the version of each event in the body of a watch, and returns the error that ends it.
func decodeVersions(body io.Reader, header http.Header, onEvent func(history.Version)) error {
	mediaType, parameters, err := mime.ParseMediaType(header.Get("Content-Type"))
	if err != nil {
		return err
	}
	_, serializer, framer, err := runtime.NewClientNegotiator(scheme.Codecs.WithoutConversion(), corev1.SchemeGroupVersion).StreamDecoder(mediaType, parameters)
	if err != nil {
		return err
	}
	if header.Get("Content-Encoding") == "gzip" { // From 1.37, a streaming list is compressed.
		if body, err = gzip.NewReader(body); err != nil {
			return err
		}
	}
	events := streaming.NewDecoder(framer.NewFrameReader(io.NopCloser(body)), serializer)
	for {
		var event metav1.WatchEvent
		if _, _, err := events.Decode(nil, &event); err != nil {
			return err
		}
		var object metav1.PartialObjectMetadata
		if _, decode := newDecoder(event.Object.Raw); decode(&object) == nil {
			onEvent(history.VersionOf(&object))
		}
	}
}
