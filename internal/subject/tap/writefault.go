package tap

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

// WriteFaultKind is what a fault does to a write. Its value is recorded in the history.
type WriteFaultKind string

// The kinds of write fault. Each has a row in actionFor, except for DeleteFirst and Mutate.
const (
	// Reject fails the write with 403, as an exceeded quota does.
	Reject WriteFaultKind = "refused"
	// Throttle fails the write with 429 and a Retry-After of one second, as an overloaded API server does.
	Throttle WriteFaultKind = "throttled"
	// TimeOut fails the write with 504.
	TimeOut WriteFaultKind = "timed out"
	// Conflict fails the write with 409.
	Conflict WriteFaultKind = "in conflict"
	// LoseReply stores the write, but responds with 504.
	LoseReply WriteFaultKind = "reply lost"
	// WithholdReply stores the write, and never responds.
	WithholdReply WriteFaultKind = "reply withheld"
	// Hang neither stores the write nor responds.
	Hang WriteFaultKind = "never answered"
	// DeleteFirst deletes the pods that the write is for, and then forwards the write.
	DeleteFirst WriteFaultKind = "overtaken"
	// Mutate changes a new pod on its way to the API server, as a mutating admission webhook does.
	Mutate WriteFaultKind = "changed by admission"
)

// writeFaultAction is how the tap serves a write that it makes fail.
type writeFaultAction struct {
	// forward sends the write to the API server, and discards the real response.
	forward bool
	// response is the error that the subject gets.
	response *apierrors.StatusError
	// hang only records the response, and keeps the request open until the subject disconnects.
	hang bool
}

func actionFor(kind WriteFaultKind, request *history.Request) writeFaultAction {
	resource := schema.GroupResource{Resource: string(request.Resource)}
	timeout := apierrors.NewTimeoutError("request did not complete within the allowed duration", 0)
	return map[WriteFaultKind]writeFaultAction{
		Reject:        {response: apierrors.NewForbidden(resource, request.Name, errors.New("exceeded quota"))},
		Throttle:      {response: apierrors.NewTooManyRequests("too many requests, please try again later", 1)},
		Conflict:      {response: apierrors.NewConflict(resource, request.Name, errors.New("the object has been modified"))},
		TimeOut:       {response: timeout},
		LoseReply:     {response: timeout, forward: true},
		WithholdReply: {response: timeout, forward: true, hang: true},
		Hang:          {response: timeout, hang: true},
	}[kind]
}

// WriteFault affects some of the writes in one namespace. It never affects a dry run, or a sentinel's objects.
type WriteFault struct {
	Kind     WriteFaultKind
	Resource history.Resource
	// Verb selects writes by their effect, so Create also matches an apply of a new object. "" matches every write.
	Verb history.Verb
	// After is how many matching writes pass first, and Times how many are then affected. Times 0 means all.
	After, Times int
	// Mutation is set for the kind Mutate.
	Mutation *PodMutation
}

func (f WriteFault) matches(r *history.Request) bool {
	return r.Resource == f.Resource && (f.Verb == "" || f.Verb == r.Effect()) && !r.DryRun
}

type activeWriteFault struct {
	WriteFault
	seen int
}

// InjectWriteFault adds a fault to a namespace. The fault takes effect once earlier faults that match the same writes are used up.
func (t *Tap) InjectWriteFault(namespace string, fault WriteFault) {
	t.update(func() {
		t.writeFaults[namespace] = append(t.writeFaults[namespace], &activeWriteFault{WriteFault: fault})
	})
}

// ClearWriteFaults removes all write faults from a namespace.
func (t *Tap) ClearWriteFaults(namespace string) {
	t.update(func() { delete(t.writeFaults, namespace) })
}

// AwaitFaultedWrites waits until faults have affected n writes in a namespace or ctx is done, and returns how many they have affected.
func (t *Tap) AwaitFaultedWrites(ctx context.Context, namespace string, n int) int {
	return t.awaitCount(ctx, n, func() int { return t.faultedWrites[namespace] })
}

// nextWriteFault counts a write against its namespace's faults, and returns the fault to apply, or the zero value for none.
func (t *Tap) nextWriteFault(request *history.Request, r *http.Request) WriteFault {
	t.faultsMu.Lock()
	faults := t.writeFaults[request.Namespace]
	t.faultsMu.Unlock()
	if len(faults) == 0 || forSentinel(request, r) {
		return WriteFault{}
	}
	request.WouldCreate = request.Subresource == "" && t.appliesNewObject(r)
	t.faultsMu.Lock()
	defer t.faultsMu.Unlock()
	for _, f := range faults {
		if !f.matches(request) || f.Times > 0 && f.seen >= f.After+f.Times {
			continue
		}
		f.seen++
		if f.seen > f.After {
			t.faultedWrites[request.Namespace]++
			t.changed.Broadcast()
			return f.WriteFault
		}
		break
	}
	return WriteFault{}
}

// forSentinel reports whether a write is for a sentinel's object. It goes by the name or, for an object that has no name yet, by
// the label, whose bytes are the same in every encoding.
func forSentinel(request *history.Request, r *http.Request) bool {
	named := strings.Contains(request.Name, daemonset.SentinelName) || strings.Contains(r.URL.RawQuery, daemonset.SentinelName)
	return named || bytes.Contains(peekBody(r), []byte(daemonset.SentinelLabel))
}

func isApply(r *http.Request) bool {
	return r.Method == http.MethodPatch && strings.HasPrefix(r.Header.Get("Content-Type"), "application/apply-patch")
}

// appliesNewObject reports whether the request is a server-side apply of an object that doesn't exist.
func (t *Tap) appliesNewObject(r *http.Request) bool {
	if !isApply(r) {
		return false
	}
	return apierrors.IsNotFound(t.client.CoreV1().RESTClient().Get().AbsPath(r.URL.Path).Do(r.Context()).Error())
}

func (t *Tap) deletePods(r *http.Request, request *history.Request) error {
	pods := t.client.CoreV1().Pods(request.Namespace)
	if request.Verb != history.DeleteCollection {
		return pods.Delete(r.Context(), request.Name, *metav1.NewDeleteOptions(0))
	}
	selectors := metav1.ListOptions{LabelSelector: r.URL.Query().Get("labelSelector"), FieldSelector: r.URL.Query().Get("fieldSelector")}
	return pods.DeleteCollection(r.Context(), *metav1.NewDeleteOptions(0), selectors)
}

// failWrite serves a write as action says. It records the outcome before the subject can learn of it.
func (t *Tap) failWrite(w http.ResponseWriter, r *http.Request, c *call, action writeFaultAction, disconnected <-chan struct{}) {
	status := statusOf(action.response)
	if action.forward {
		c.request.Unacknowledged = true
		t.proxy.ServeHTTP(httptest.NewRecorder(), r)
	}
	c.finish(int(status.Code))
	if action.hang {
		<-disconnected
		return
	}
	if status.Details != nil && status.Details.RetryAfterSeconds > 0 {
		w.Header().Set("Retry-After", fmt.Sprint(status.Details.RetryAfterSeconds))
	}
	writeJSON(w, int(status.Code), status)
}

func statusOf(err *apierrors.StatusError) *metav1.Status {
	err.ErrStatus.APIVersion, err.ErrStatus.Kind = "v1", "Status"
	return &err.ErrStatus
}

// writeJSON responds in JSON whatever the client asked for, since clients decode a response by its content type.
func writeJSON[Body *metav1.Status | *metav1.WatchEvent](w http.ResponseWriter, code int, body Body) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // A client that has gone needs no answer.
}
