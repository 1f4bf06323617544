package tap

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/rollcall/rollcall/internal/oracle/history"
)

// Disturbance is what a fault does to the subject's view of a whole resource. As with a real API server, events
// keep their order, and none is lost unless the subject is told to list again.
type Disturbance string

// The disturbances.
const (
	// Delay holds events back, until Resume, Cut or Expire.
	Delay  Disturbance = "delays"
	Resume Disturbance = "resumes"
	// Cut closes the watches. The subject can take each up where it was.
	Cut Disturbance = "closes"
	// Expire closes them too, and refuses as too old any watch from before Version.
	Expire Disturbance = "expires"
	// Rewind gives a list that accepts any age the state at Version, and delays the watches, until Resume.
	Rewind Disturbance = "rewinds"
)

// StreamFault is a disturbance of one resource.
type StreamFault struct {
	Disturbance Disturbance
	Resource    history.Resource
	Version     history.Version
}

// streams is the watches of one resource.
type streams struct {
	open map[*stream]struct{}
	// delayed is closed when a delay ends. It is nil if there is none.
	delayed                  chan struct{}
	expiredBefore, rewoundTo history.Version
	// disturbances counts them.
	disturbances int
}

func (t *Tap) watchStateLocked(resource history.Resource) *streams {
	if t.watches[resource] == nil {
		t.watches[resource] = &streams{open: map[*stream]struct{}{}}
	}
	return t.watches[resource]
}

// Disturb returns how many watches the fault met.
func (t *Tap) Disturb(fault StreamFault) int {
	t.faultsMu.Lock()
	defer t.faultsMu.Unlock()
	s := t.watchStateLocked(fault.Resource)
	s.disturbances++
	switch fault.Disturbance {
	case Rewind, Delay:
		s.rewoundTo = fault.Version
		if s.delayed == nil {
			s.delayed = make(chan struct{})
		}
		return len(s.open)
	case Expire, Cut:
		s.expiredBefore = max(s.expiredBefore, fault.Version)
		for stream := range s.open {
			stream.cut()
		}
	case Resume:
	}
	s.resume()
	return len(s.open)
}

func (s *streams) resume() {
	if s.delayed != nil {
		close(s.delayed)
	}
	s.delayed, s.rewoundTo = nil, 0
}

// Suspend makes new requests wait until Heal, as a load balancer does while it has no API server.
func (t *Tap) Suspend() {
	t.faultsMu.Lock()
	defer t.faultsMu.Unlock()
	if t.requestGate == nil {
		t.requestGate = make(chan struct{})
	}
}

// Heal ends every delay, and a suspension.
func (t *Tap) Heal() {
	t.faultsMu.Lock()
	defer t.faultsMu.Unlock()
	for _, s := range t.watches {
		s.resume()
	}
	if t.requestGate != nil {
		close(t.requestGate)
		t.requestGate = nil
	}
}

// awaitGate waits until a gate is open, and reports whether the request is still wanted.
func (t *Tap) awaitGate(ctx context.Context, gate *chan struct{}) bool {
	t.faultsMu.Lock()
	shut := *gate
	t.faultsMu.Unlock()
	if shut != nil {
		select {
		case <-shut:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// stream is one watch on its way to the subject.
type stream struct {
	http.ResponseWriter
	cut  context.CancelFunc
	open func() bool
	// initial is set while the watch stands in for a list, which a rewind doesn't hold back. spared reports whether
	// that rewind is still the last disturbance.
	initial *initialEventsScanner
	spared  func() bool
}

func (s *stream) Unwrap() http.ResponseWriter { return s.ResponseWriter }

func (s *stream) Write(events []byte) (int, error) {
	free := 0
	if s.initial != nil && s.spared() {
		free = s.initial.consume(events, s.Header().Get("Content-Type"))
	}
	if free > 0 {
		if n, err := s.ResponseWriter.Write(events[:free]); err != nil || free == len(events) {
			return n, err
		}
		if err := http.NewResponseController(s.ResponseWriter).Flush(); err != nil {
			return free, err
		}
	}
	if !s.open() {
		return free, net.ErrClosed
	}
	n, err := s.ResponseWriter.Write(events[free:])
	return free + n, err
}

func (t *Tap) serveWatch(w http.ResponseWriter, r *http.Request, c *call) {
	query := r.URL.Query()
	from, _ := strconv.ParseUint(query.Get("resourceVersion"), 10, 64)
	ctx, cut := context.WithCancel(r.Context())
	defer cut()
	t.faultsMu.Lock()
	s := t.watchStateLocked(c.request.Resource)
	// A watch that begins with the present state stands in for a list, which is never older than what was asked for.
	lists := from == 0 || query.Get("sendInitialEvents") == "true"
	expired := !lists && history.Version(from) < s.expiredBefore
	own := &stream{ResponseWriter: w, cut: cut, open: func() bool { return t.awaitGate(ctx, &s.delayed) }}
	if rewind := s.disturbances; lists && s.rewoundTo > 0 {
		r.Header.Set("Accept-Encoding", "identity")
		own.initial, own.spared = &initialEventsScanner{}, func() bool {
			t.faultsMu.Lock()
			defer t.faultsMu.Unlock()
			return s.disturbances == rewind
		}
	}
	s.open[own] = struct{}{}
	t.faultsMu.Unlock()
	defer func() {
		t.faultsMu.Lock()
		defer t.faultsMu.Unlock()
		delete(s.open, own)
	}()

	if expired {
		c.request.Fault = string(Expire)
		c.finish(http.StatusOK)
		tooOld := statusOf(apierrors.NewResourceExpired(fmt.Sprintf("too old resource version: %d", from)))
		writeJSON(w, http.StatusOK, &metav1.WatchEvent{Type: string(watch.Error), Object: kruntime.RawExtension{Object: tooOld}})
		return
	}
	// Without a server in its context, the proxy ends a broken stream in good order, as an API server does at a
	// watch's time limit.
	t.proxy.ServeHTTP(own, r.WithContext(context.WithValue(ctx, http.ServerContextKey, nil)))
}

func (t *Tap) serveList(w http.ResponseWriter, r *http.Request, c *call) {
	t.faultsMu.Lock()
	version := t.watchStateLocked(c.request.Resource).rewoundTo
	t.faultsMu.Unlock()
	if query := r.URL.Query(); version > 0 && query.Get("resourceVersion") == "0" {
		c.request.Fault = string(Rewind)
		query.Set("resourceVersion", strconv.FormatUint(uint64(version), 10))
		query.Set("resourceVersionMatch", string(metav1.ResourceVersionMatchExact))
		r.URL.RawQuery = query.Encode()
	}
	t.proxy.ServeHTTP(w, r)
}
