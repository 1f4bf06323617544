package tap

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

// Effect is what a fault does to a write.
type Effect string

// The effects. Only after LoseReply and Withhold is the write stored.
const (
	// Refuse answers as a quota does.
	Refuse Effect = "refused"
	// Throttle answers as an overloaded API server does, and asks for a second's pause.
	Throttle Effect = "throttled"
	TimeOut  Effect = "timed out"
	Conflict Effect = "in conflict"
	// LoseReply answers as TimeOut does, though the write was carried out.
	LoseReply Effect = "reply lost"
	// Withhold carries the write out, and Hang doesn't. Neither ever answers.
	Withhold Effect = "reply withheld"
	Hang     Effect = "never answered"
	// Overtake removes the pod that the write is for, and then lets the write go on.
	Overtake Effect = "overtaken"
)

// WriteFault is aimed at some of the writes in one namespace. It never hits a sentinel's objects.
type WriteFault struct {
	Effect   Effect
	Resource history.Resource
	// Verb is the writes' effect, whichever verb they are sent with. It is "" for every write.
	Verb history.Verb
	// After is how many such writes pass first, and Times how many are then hit; 0 means all.
	After, Times int
}

func (f WriteFault) fits(r *history.Request) bool {
	return r.Resource == f.Resource && (f.Verb == "" || f.Verb == r.Effect()) && !r.DryRun
}

type aimed struct {
	WriteFault
	seen int
}

// Aim adds a fault for a namespace. It begins once the earlier ones for the same writes are used up.
func (t *Tap) Aim(namespace string, fault WriteFault) {
	t.faultsMu.Lock()
	defer t.faultsMu.Unlock()
	t.writeFaults[namespace] = append(t.writeFaults[namespace], &aimed{WriteFault: fault})
}

// Lift removes a namespace's faults.
func (t *Tap) Lift(namespace string) {
	t.faultsMu.Lock()
	defer t.faultsMu.Unlock()
	delete(t.writeFaults, namespace)
}

// AwaitHits returns how many writes in a namespace have met a fault, once that is n or ctx has ended.
func (t *Tap) AwaitHits(ctx context.Context, namespace string, n int) int {
	return t.awaitCount(ctx, n, func() int { return t.faultedWrites[namespace] })
}

// effectOn returns "" for a write that is to pass.
func (t *Tap) effectOn(request *history.Request, r *http.Request) Effect {
	t.faultsMu.Lock()
	faults := t.writeFaults[request.Namespace]
	t.faultsMu.Unlock()
	if len(faults) == 0 || forSentinel(request, r) {
		return ""
	}
	request.WouldCreate = request.Subresource == "" && t.appliesNewObject(r)
	t.faultsMu.Lock()
	defer t.faultsMu.Unlock()
	for _, f := range faults {
		if !f.fits(request) || f.Times > 0 && f.seen >= f.After+f.Times {
			continue
		}
		f.seen++
		if f.seen > f.After {
			t.faultedWrites[request.Namespace]++
			t.notifyCountersLocked()
			return f.Effect
		}
		break
	}
	return ""
}

// forSentinel goes by the name, and for an object that has none yet by its label, which reads the same in every encoding.
func forSentinel(request *history.Request, r *http.Request) bool {
	named := strings.HasPrefix(request.Name, daemonset.SentinelName) || strings.Contains(r.URL.RawQuery, daemonset.SentinelName)
	return named || bytes.Contains(peekBody(r), []byte(daemonset.SentinelLabel))
}

// appliesNewObject reports whether the request is a server-side apply of an object that doesn't exist.
func (t *Tap) appliesNewObject(r *http.Request) bool {
	if r.Method != http.MethodPatch || !strings.HasPrefix(r.Header.Get("Content-Type"), "application/apply-patch") {
		return false
	}
	return apierrors.IsNotFound(t.client.CoreV1().RESTClient().Get().AbsPath(r.URL.Path).Do(r.Context()).Error())
}

// overtake removes the pods that a delete is for.
func (t *Tap) overtake(r *http.Request, request *history.Request) error {
	pods, now := t.client.CoreV1().Pods(request.Namespace), *metav1.NewDeleteOptions(0)
	if request.Verb != history.DeleteCollection {
		return pods.Delete(r.Context(), request.Name, now)
	}
	query := r.URL.Query()
	return pods.DeleteCollection(r.Context(), now, metav1.ListOptions{LabelSelector: query.Get("labelSelector"), FieldSelector: query.Get("fieldSelector")})
}

// serveFaulty records a fault before the subject can learn of it. gone is closed when the subject stops waiting.
func (t *Tap) serveFaulty(w http.ResponseWriter, r *http.Request, c *call, effect Effect, gone <-chan struct{}) {
	resource := schema.GroupResource{Resource: string(c.request.Resource)}
	c.request.Fault = string(effect)
	answer := apierrors.NewTimeoutError("request did not complete within the allowed duration", 0)
	switch effect {
	case Overtake:
		if err := t.overtake(r, &c.request); err != nil {
			c.request.Fault = ""
		}
		t.proxy.ServeHTTP(w, r)
		return
	case LoseReply, Withhold:
		c.request.Unacknowledged = true
		t.proxy.ServeHTTP(discard{http.Header{}}, r)
	case Refuse:
		answer = apierrors.NewForbidden(resource, c.request.Name, errors.New("exceeded quota"))
	case Throttle:
		answer = apierrors.NewTooManyRequests("too many requests, please try again later", 1)
		w.Header().Set("Retry-After", "1")
	case Conflict:
		answer = apierrors.NewConflict(resource, c.request.Name, errors.New("the object has been modified"))
	case TimeOut, Hang:
	}
	c.finish(int(answer.ErrStatus.Code))
	if effect == Withhold || effect == Hang {
		<-gone
		return
	}
	writeJSON(w, int(answer.ErrStatus.Code), statusOf(answer))
}

func statusOf(err *apierrors.StatusError) *metav1.Status {
	err.ErrStatus.APIVersion, err.ErrStatus.Kind = "v1", "Status"
	return &err.ErrStatus
}

// writeJSON suits every client, since each reads a reply by its content type.
func writeJSON[Body *metav1.Status | *metav1.WatchEvent](w http.ResponseWriter, code int, body Body) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // A client that has gone needs no answer.
}

type discard struct{ header http.Header }

func (d discard) Header() http.Header       { return d.header }
func (discard) Write(b []byte) (int, error) { return len(b), nil }
func (discard) WriteHeader(int)             {}
