package tap

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/rollcall/rollcall/internal/oracle/history"
)

// WatchFaultKind is what a fault does to the subject's lists and watches of a resource. As with a real API server, events keep their
// order, and none is lost unless the subject is told to list again.
type WatchFaultKind string

// The kinds of watch fault. Each has a case in Tap.InjectWatchFault.
const (
	// DelayEvents holds events back, until ResumeEvents, CloseWatches or ExpireWatches.
	DelayEvents WatchFaultKind = "delays"
	// ResumeEvents delivers the events that were held back.
	ResumeEvents WatchFaultKind = "resumes"
	// CloseWatches closes the watches. The subject can restart each from the last version that it saw.
	CloseWatches WatchFaultKind = "closes"
	// ExpireWatches closes the watches, and answers any new watch from before Version with 410 Gone.
	ExpireWatches WatchFaultKind = "expires"
	// StaleLists answers lists with resourceVersion=0 with the state at Version, and delays events, until ResumeEvents.
	StaleLists WatchFaultKind = "rewinds"
)

// WatchFault affects the lists and watches of one resource, in all namespaces.
type WatchFault struct {
	Kind     WatchFaultKind
	Resource history.Resource
	Version  history.Version
}

// watchState is the open watches of one resource, and the faults that are in effect for it.
type watchState struct {
	open map[*watchWriter]context.CancelFunc
	// delayed holds back events.
	delayed                     bool
	expiredBefore, staleVersion history.Version
	lists                       listTimes
}

func (t *Tap) watchStateLocked(resource history.Resource) *watchState {
	if t.watches[resource] == nil {
		t.watches[resource] = &watchState{open: map[*watchWriter]context.CancelFunc{}}
	}
	return t.watches[resource]
}

// InjectWatchFault applies a fault, and returns how many watches of its resource were open.
func (t *Tap) InjectWatchFault(fault WatchFault) int {
	t.faultsMu.Lock()
	defer t.faultsMu.Unlock()
	s := t.watchStateLocked(fault.Resource)
	for writer := range s.open {
		writer.initial.Store(nil)
	}
	switch fault.Kind {
	case StaleLists, DelayEvents:
		s.staleVersion = fault.Version
		s.delayed = true
	case ExpireWatches, CloseWatches:
		s.expiredBefore = max(s.expiredBefore, fault.Version)
		for _, cancel := range s.open {
			cancel()
		}
		s.resume()
	case ResumeEvents:
		s.resume()
	}
	t.changed.Broadcast()
	return len(s.open)
}

func (s *watchState) resume() {
	s.delayed = false
	s.staleVersion = 0
}

// HoldRequests makes new requests wait until ResumeAll, as a load balancer does while it has no API server.
func (t *Tap) HoldRequests() { t.update(func() { t.holdRequests = true }) }

// ResumeAll releases all delayed events and held requests, and ends stale lists. It leaves write faults in place.
func (t *Tap) ResumeAll() {
	t.update(func() {
		for _, s := range t.watches {
			s.resume()
		}
		t.holdRequests = false
	})
}

// watchWriter writes the events of one watch to the subject, and blocks while they are delayed.
type watchWriter struct {
	http.ResponseWriter
	// awaitDelivery blocks while events are delayed. It returns false if the watch has been closed.
	awaitDelivery func() bool
	// initial is set for a streaming list that began during StaleLists, until the next fault. Its initial events are not delayed.
	initial atomic.Pointer[initialEventsScanner]
	// unfiltered is true if the subject asked for every object of the resource.
	unfiltered bool
	// delivered is the version up to which the subject has been sent the events, if the tap tracks that. faultsMu guards it.
	delivered history.Version
}

func (w *watchWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *watchWriter) Write(events []byte) (int, error) {
	undelayed := 0
	if initial := w.initial.Load(); initial != nil {
		undelayed = initial.consume(events, w.Header().Get("Content-Type"))
	}
	if undelayed > 0 {
		if n, err := w.ResponseWriter.Write(events[:undelayed]); err != nil || undelayed == len(events) {
			return n, err
		}
		if err := http.NewResponseController(w.ResponseWriter).Flush(); err != nil {
			return undelayed, err
		}
	}
	if !w.awaitDelivery() {
		return undelayed, net.ErrClosed
	}
	n, err := w.ResponseWriter.Write(events[undelayed:])
	return undelayed + n, err
}

// serveWatch takes the query as the subject sent it, without the view's selectors.
func (t *Tap) serveWatch(w http.ResponseWriter, r *http.Request, c *call, query url.Values) {
	from, _ := strconv.ParseUint(query.Get("resourceVersion"), 10, 64)
	// A watch that begins with the current state acts as a list, which is never older than what was asked for.
	isList := from == 0 || query.Get("sendInitialEvents") == "true"
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	t.faultsMu.Lock()
	s := t.watchStateLocked(c.request.Resource)
	expired := !isList && history.Version(from) < s.expiredBefore
	writer := &watchWriter{ResponseWriter: w, awaitDelivery: func() bool { return t.await(ctx, func() bool { return !s.delayed }) }}
	if isList && s.staleVersion > 0 {
		r.Header.Set("Accept-Encoding", "identity")
		writer.initial.Store(&initialEventsScanner{})
	}
	writer.unfiltered = c.request.Namespace+c.request.Name+query.Get("labelSelector")+query.Get("fieldSelector") == ""
	if !isList {
		writer.delivered = history.Version(from)
	}
	s.open[writer] = cancel
	t.changed.Broadcast()
	t.faultsMu.Unlock()
	defer t.update(func() { delete(s.open, writer) })
	defer t.trackDelivery(writer, c.request.Resource)()

	if expired {
		c.request.Fault = string(ExpireWatches)
		c.finish(http.StatusOK)
		tooOld := statusOf(apierrors.NewResourceExpired(fmt.Sprintf("too old resource version: %d", from)))
		writeJSON(w, http.StatusOK, &metav1.WatchEvent{Type: string(watch.Error), Object: kruntime.RawExtension{Object: tooOld}})
		return
	}
	// Without a server in its context, the proxy ends a broken stream cleanly, as an API server does when a watch times out.
	t.proxy.ServeHTTP(writer, r.WithContext(context.WithValue(ctx, http.ServerContextKey, nil)))
}

func (t *Tap) serveList(w http.ResponseWriter, r *http.Request, c *call) {
	t.faultsMu.Lock()
	version := t.watchStateLocked(c.request.Resource).staleVersion
	t.faultsMu.Unlock()
	query := r.URL.Query()
	if version > 0 && query.Get("resourceVersion") == "0" && query.Get("continue") == "" { // A further page has the version of the first.
		c.request.Fault = string(StaleLists)
		query.Set("resourceVersion", strconv.FormatUint(uint64(version), 10))
		query.Set("resourceVersionMatch", string(metav1.ResourceVersionMatchExact))
		r.URL.RawQuery = query.Encode()
	}
	t.proxy.ServeHTTP(w, r)
}

// initialEventsScanner finds the end of a streaming list in a watch, which is the end of its initial-events-end bookmark.
type initialEventsScanner struct {
	// frame is the bytes of the current event so far.
	frame []byte
	ended bool
}

// consume takes the next bytes of the watch, and returns how many of them belong to the list.
func (e *initialEventsScanner) consume(data []byte, contentType string) int {
	const lengthPrefix = 4
	protobuf := strings.Contains(contentType, "protobuf")
	for i, b := range data {
		if e.ended {
			return i
		}
		e.frame = append(e.frame, b)
		complete := b == '\n'
		if protobuf {
			complete = len(e.frame) >= lengthPrefix && len(e.frame) == lengthPrefix+int(binary.BigEndian.Uint32(e.frame))
		}
		if complete {
			e.ended = bytes.Contains(e.frame, []byte(metav1.InitialEventsAnnotationKey))
			e.frame = e.frame[:0]
		}
	}
	return len(data)
}
