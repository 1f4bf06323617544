package kubeapi

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
)

// WatchSlimPods watches pods without the fields that neither a scheduler nor a simulated kubelet reads, such as environment variables and
// managedFields. It leaves them out before decoding, so they cost neither time nor memory. In a flood, an event may come 20 ms late.
// The namespace "" means all.
func WatchSlimPods(ctx context.Context, client kubernetes.Interface, namespace string, options metav1.ListOptions, reader Reader) (watch.Interface, error) {
	options.Watch = true
	ctx, stop := context.WithCancel(ctx)
	stream, err := client.CoreV1().RESTClient().Get().Namespace(namespace).Resource("pods").VersionedParams(&options, scheme.ParameterCodec).
		SetHeader("Accept", runtime.ContentTypeProtobuf).Stream(ctx)
	if err != nil {
		stop()
		if utilnet.IsProbableEOF(err) { // As in client-go, a connection that breaks only ends the watch.
			return watch.NewEmptyWatch(), nil
		}
		return nil, err
	}
	decoder := &slimPodDecoder{stream: stream, stop: stop, bound: slimBoundPod}
	if reader == Observer {
		decoder.bound = observedBoundPod
	}
	return watch.NewStreamWatcher(decoder, decoder), nil
}

// fieldFilter has, by the field numbers of a protobuf message, the filter for each field that is not kept whole. A nil filter drops the field.
type fieldFilter map[protowire.Number]fieldFilter

// The numbers are those of k8s.io/api/core/v1/generated.proto, which never change.
const (
	podSpecField, nodeNameField = 2, 10
	// A WatchEvent has its type and its object in the fields 1 and 2. The object is in two envelopes.
	eventTypeField, eventObjectField, rawExtensionField, unknownRawField = 1, 2, 1, 2
)

var (
	// A probe is kept without its handler. Dropped are command, args, env, volumeMounts, livenessProbe, lifecycle, terminationMessagePath,
	// imagePullPolicy, securityContext, envFrom, terminationMessagePolicy and startupProbe.
	slimContainer = fieldFilter{11: {1: nil}, 3: nil, 4: nil, 7: nil, 9: nil, 10: nil, 12: nil, 13: nil, 14: nil, 15: nil, 19: nil, 20: nil, 22: nil}
	// Dropped are managedFields, and of the spec securityContext. A pod that is bound loses its tolerations too.
	slimPod      = fieldFilter{1: {17: nil}, podSpecField: {2: slimContainer, 20: slimContainer, 14: nil}}
	slimBoundPod = fieldFilter{1: {17: nil}, podSpecField: {2: slimContainer, 20: slimContainer, 14: nil, 22: nil}}
	// Also dropped are ownerReferences, containerStatuses and initContainerStatuses.
	observedBoundPod = fieldFilter{1: {13: nil, 17: nil}, podSpecField: slimBoundPod[podSpecField], 3: {8: nil, 10: nil}}
)

// Reader says who reads the pods of a watch.
type Reader int

// A Kubelet writes pods back. An Observer doesn't, and needs neither their owners nor the states of their containers.
const (
	Kubelet Reader = iota
	Observer
)

var errMalformed = errors.New("a watch event is not valid protobuf")

// appendTo appends to out what the filter keeps of a message.
func (f fieldFilter) appendTo(out, message []byte) (_ []byte, err error) {
	for len(message) > 0 {
		number, _, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil, errMalformed
		}
		field := message[:size]
		message = message[size:]
		switch inner, filtered := f[number]; {
		case !filtered:
			out = append(out, field...)
		case inner != nil:
			// The length isn't known yet, so it gets four bytes. A varint may be padded.
			out = append(protowire.AppendTag(out, number, protowire.BytesType), 0, 0, 0, 0)
			start := len(out)
			if out, err = inner.appendTo(out, bytesField(field, number)); err != nil {
				return nil, err
			}
			n := len(out) - start
			out[start-4], out[start-3], out[start-2], out[start-1] = byte(n)|0x80, byte(n>>7)|0x80, byte(n>>14)|0x80, byte(n>>21)
		}
	}
	return out, nil
}

// bytesField returns the content of a message's field, without copying it. It returns nil if there is no such field.
func bytesField(message []byte, wanted protowire.Number) []byte {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			break
		}
		if number == wanted && kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(message)
			content, _ := protowire.ConsumeBytes(message[tagSize:])
			return content
		}
		message = message[size:]
	}
	return nil
}

// slimPodDecoder implements watch.Decoder and watch.Reporter. It reuses its buffers for each event.
type slimPodDecoder struct {
	stream io.ReadCloser
	stop   context.CancelFunc
	// bound is the filter for a pod that has a node.
	bound fieldFilter
	frame bytes.Buffer
	slim  []byte
	pacer pacer
}

func (d *slimPodDecoder) Decode() (watch.EventType, runtime.Object, error) {
	var length [4]byte
	var err error
	d.pacer.read(func() { _, err = io.ReadFull(d.stream, length[:]) })
	if err == nil {
		d.frame.Reset()
		_, err = io.CopyN(&d.frame, d.stream, int64(binary.BigEndian.Uint32(length[:])))
	}
	if err != nil {
		return "", nil, io.EOF // However the stream has ended, the caller starts another watch.
	}
	event := d.frame.Bytes()
	envelope, wrapped := bytes.CutPrefix(bytesField(bytesField(event, eventObjectField), rawExtensionField), []byte(protobufPrefix))
	if !wrapped {
		return "", nil, errMalformed
	}
	eventType, object := watch.EventType(bytesField(event, eventTypeField)), bytesField(envelope, unknownRawField)
	if eventType == watch.Error {
		status := &metav1.Status{}
		return eventType, status, status.Unmarshal(object)
	}
	filter := slimPod
	if len(bytesField(bytesField(object, podSpecField), nodeNameField)) > 0 {
		filter = d.bound
	}
	if d.slim, err = filter.appendTo(d.slim[:0], object); err != nil {
		return "", nil, err
	}
	pod := &corev1.Pod{}
	return eventType, pod, pod.Unmarshal(d.slim)
}

func (d *slimPodDecoder) Close() {
	d.stop()
	d.stream.Close()
}

func (*slimPodDecoder) AsObject(err error) runtime.Object {
	return &metav1.Status{Status: metav1.StatusFailure, Reason: metav1.StatusReasonInternalError, Message: err.Error()}
}
