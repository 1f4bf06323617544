package tap

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/oracle/history"
)

// Recorder buffers the subject's requests by namespace, until they are drained.
type Recorder struct {
	mu    sync.Mutex
	calls map[string][]*call
	// lastWrite is when a write last began or was answered, not counting the writes that an idle controller sends.
	lastWrite time.Time
	// created has the objects that the subject has created, except for the resources that recordCreatorLocked skips.
	created map[types.UID]bool
}

// call is a request in flight. Only its handler touches request until answered is closed.
type call struct {
	recorder *Recorder
	began    time.Time
	request  history.Request
	answered chan struct{}
	observe  func(*history.Request)
}

// begin records a request. observe is called once it has its answer.
func (r *Recorder) begin(request history.Request, observe func(*history.Request)) *call {
	c := &call{recorder: r, began: time.Now(), request: request, answered: make(chan struct{}), observe: observe}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls[request.Namespace] = append(r.calls[request.Namespace], c)
	r.updateLastWriteLocked(&request)
	return c
}

func (r *Recorder) updateLastWriteLocked(request *history.Request) {
	if request.Verb.Writes() && request.Namespace != "" && !isRoutine(request.Resource) {
		r.lastWrite = time.Now()
	}
}

// isRoutine reports whether a controller may write to a resource whether or not it has work: events, and the locks of leader election.
func isRoutine(resource history.Resource) bool {
	name, _, _ := strings.Cut(string(resource), ".")
	return slices.Contains([]string{"leases", "events", "configmaps", "endpoints"}, name)
}

func (c *call) finish(code int) {
	if c.request.Code != 0 {
		return
	}
	c.request.Code, c.request.Answered = code, time.Now()
	c.observe(&c.request)
	c.recorder.mu.Lock()
	defer c.recorder.mu.Unlock()
	c.recorder.updateLastWriteLocked(&c.request)
	c.recorder.recordCreatorLocked(&c.request)
	close(c.answered)
}

// recordCreatorLocked remembers an object that the request created, or flags a request to an object that the subject didn't
// create. It skips the resources that a controller may write to regardless of who created the object.
func (r *Recorder) recordCreatorLocked(request *history.Request) {
	name, _, _ := strings.Cut(string(request.Resource), ".")
	switch {
	case !request.Applied() || isFollowed(request.Resource) || name == "events":
	case request.Effect() == history.Create:
		r.created[request.UID] = true
	case request.Verb == history.DeleteCollection:
		request.Foreign = slices.ContainsFunc(request.Items, func(uid types.UID) bool { return !r.created[uid] })
	default:
		request.Foreign = !r.created[request.UID]
	}
}

// Drain removes and returns the requests that have begun in a namespace, in that order. The namespace "" has the requests without
// one. It waits for their responses, so a write whose effect has been observed is always among them.
func (r *Recorder) Drain(ctx context.Context, namespace string) ([]history.Event, error) {
	r.mu.Lock()
	calls := r.calls[namespace]
	delete(r.calls, namespace)
	r.mu.Unlock()
	events := make([]history.Event, len(calls))
	for i, c := range calls {
		select {
		case <-c.answered:
			events[i] = history.Event{At: c.began, Request: &c.request}
		case <-ctx.Done():
			return events[:i], context.Cause(ctx)
		}
	}
	return events, nil
}

// DrainAll is Drain for every namespace, one after the other.
func (r *Recorder) DrainAll(ctx context.Context) (all []history.Event, _ error) {
	r.mu.Lock()
	namespaces := slices.Collect(maps.Keys(r.calls))
	r.mu.Unlock()
	for _, namespace := range namespaces {
		events, err := r.Drain(ctx, namespace)
		all = append(all, events...)
		if err != nil {
			return all, err
		}
	}
	return all, nil
}

// AwaitIdle waits until the subject has sent no writes for the idle period. If that takes longer than timeout, it gives up
// and returns nil. It fails only if ctx is done.
func (r *Recorder) AwaitIdle(ctx context.Context, idle, timeout time.Duration) error {
	deadline := time.Now().Add(timeout)
	for ctx.Err() == nil {
		r.mu.Lock()
		left := min(time.Until(r.lastWrite.Add(idle)), time.Until(deadline))
		r.mu.Unlock()
		if left <= 0 {
			break
		}
		select {
		case <-time.After(left):
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}
