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

// Recorder holds the subject's requests by namespace, until they are taken.
type Recorder struct {
	mu    sync.Mutex
	calls map[string][]*call
	// lastWrite is when a write that shows work last began or was answered.
	lastWrite time.Time
	// made has the objects that the subject has created, of the kinds for which that is recorded.
	made map[types.UID]bool
}

func newRecorder() *Recorder {
	return &Recorder{calls: map[string][]*call{}, made: map[types.UID]bool{}}
}

// call is a request under way. Only its handler touches request until answered is closed.
type call struct {
	recorder *Recorder
	began    time.Time
	request  history.Request
	answered chan struct{}
}

func (r *Recorder) begin(request history.Request) *call {
	c := &call{recorder: r, began: time.Now(), request: request, answered: make(chan struct{})}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls[request.Namespace] = append(r.calls[request.Namespace], c)
	r.touch(&request)
	return c
}

func (r *Recorder) touch(request *history.Request) {
	// Leases and events are written whether or not there is work.
	name, _, _ := strings.Cut(string(request.Resource), ".")
	if request.Verb.Writes() && request.Namespace != "" && !slices.Contains([]string{"leases", "events", "configmaps", "endpoints"}, name) {
		r.lastWrite = time.Now()
	}
}

func (c *call) finish(code int) {
	if c.request.Code != 0 {
		return
	}
	c.request.Code, c.request.Answered = code, time.Now()
	c.recorder.mu.Lock()
	defer c.recorder.mu.Unlock()
	c.recorder.touch(&c.request)
	c.recorder.noteMaker(&c.request)
	close(c.answered)
}

// noteMaker leaves out the kinds that a controller may write to whoever made them.
func (r *Recorder) noteMaker(request *history.Request) {
	name, _, _ := strings.Cut(string(request.Resource), ".")
	followed := slices.Contains([]history.Resource{history.Pods, history.Revisions, history.DaemonSets}, request.Resource)
	switch {
	case !request.Applied() || followed || name == "events":
	case request.Effect() == history.Create:
		r.made[request.UID] = true
	case request.Verb == history.DeleteCollection:
		request.MadeByOthers = slices.ContainsFunc(request.Items, func(uid types.UID) bool { return !r.made[uid] })
	default:
		request.MadeByOthers = !r.made[request.UID]
	}
}

// Take removes and returns the requests that have begun in a namespace, in that order; "" gives those that name
// none. It waits for their replies, so a write whose effect has been seen is always among them.
func (r *Recorder) Take(ctx context.Context, namespace string) ([]history.Event, error) {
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

// TakeAll is Take for every namespace, one after the other.
func (r *Recorder) TakeAll(ctx context.Context) (all []history.Event, _ error) {
	r.mu.Lock()
	namespaces := slices.Collect(maps.Keys(r.calls))
	r.mu.Unlock()
	for _, namespace := range namespaces {
		events, err := r.Take(ctx, namespace)
		all = append(all, events...)
		if err != nil {
			return all, err
		}
	}
	return all, nil
}

// AwaitIdleWithin gives up, with no error, on a subject that never rests.
func (r *Recorder) AwaitIdleWithin(ctx context.Context, idle, limit time.Duration) error {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	_ = r.AwaitIdle(limited, idle) // It fails only when a context has ended.
	return context.Cause(ctx)
}

// AwaitIdle returns once the subject has shown no work for the given time.
func (r *Recorder) AwaitIdle(ctx context.Context, idle time.Duration) error {
	for {
		r.mu.Lock()
		left := time.Until(r.lastWrite.Add(idle))
		r.mu.Unlock()
		if left <= 0 {
			return nil
		}
		select {
		case <-time.After(left):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
