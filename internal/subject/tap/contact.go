package tap

import (
	"log"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sys/lists"
)

// maxNamed bounds the lists in a Contact.
const maxNamed = 5

// Contact is how far a subject has come in its dealings with the API server. It explains why one doesn't reconcile.
type Contact struct {
	Connections int
	// HandshakeError is why the last TLS handshake failed, or "".
	HandshakeError string
	// Requests counts the requests that had the subject's token, and Unauthorized the others.
	Requests, Unauthorized int
	// Denied counts the requests that were forbidden, or were for something that isn't served.
	Denied int
	// NotServed has the URL paths of the API versions and the lists that the API server doesn't have.
	NotServed []string
	// Lease is the lease that the subject last asked for. HoldsLease is true once it has written one, and LeaseRejection is why it couldn't.
	Lease          types.NamespacedName
	HoldsLease     bool
	LeaseRejection string
	// WorkloadScopes has each distinct part of the workloads that the subject has listed or watched.
	WorkloadScopes []Scope
	// CreatedPod is true once the subject has created a pod. PodRejection is why the API server last refused one.
	CreatedPod   bool
	PodRejection string
}

// Scope is what a list or a watch is limited to. The zero value is everything.
type Scope struct{ Namespace, Selector string }

// contactLog keeps a tap's Contact, and the times that tell a silent subject from one that waits.
type contactLog struct {
	mu sync.Mutex
	Contact
	unanswered                          int
	lastAnswer, lastPodWrite, lastError time.Time
	// endedOnConflict is true if the last answer was one of the errors that a stale cache causes all the time, and that lastError leaves out.
	endedOnConflict bool
}

func (l *contactLog) update(change func(*Contact)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.Contact)
}

// Contact returns how far the subject has come.
func (t *Tap) Contact() (contact Contact) {
	t.contact.update(func(c *Contact) {
		contact = *c
		contact.NotServed, contact.WorkloadScopes = slices.Clone(c.NotServed), slices.Clone(c.WorkloadScopes)
	})
	contact.Connections = t.Connections()
	return contact
}

// Silence returns for how long a subject, which was started at the given time, has sent no request but routine ones. It is 0 while
// the subject may have a reason: it has written no pod since its start, waits for an answer, or may be backing off from an error.
func (t *Tap) Silence(started time.Time) time.Duration {
	l := &t.contact
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lastPodWrite.Before(started) || l.unanswered > 0 || l.endedOnConflict || l.lastAnswer.Sub(l.lastError) < time.Second {
		return 0
	}
	return time.Since(l.lastAnswer)
}

func (l *contactLog) beginRequest() { l.update(func(*Contact) { l.unanswered++ }) }

func (l *contactLog) addRequest(r *history.Request, sent *url.URL) {
	l.update(func(c *Contact) {
		c.Requests++
		l.unanswered--
		l.addTimes(r)
		lists := r.Verb == history.List || r.Verb == history.Watch
		if r.Code == http.StatusForbidden || lists && r.Code == http.StatusNotFound {
			c.Denied++
		}
		switch {
		case lists && r.Code == http.StatusNotFound:
			c.NotServed = addNamed(c.NotServed, sent.Path)
		case lists && r.Resource == history.DaemonSets:
			selector := strings.Trim(sent.Query().Get("labelSelector")+","+sent.Query().Get("fieldSelector"), ",")
			c.WorkloadScopes = addNamed(c.WorkloadScopes, Scope{r.Namespace, selector})
		case r.Resource == "leases.coordination.k8s.io" && !lists:
			c.addLeaseRequest(r)
		case r.Resource == history.Pods && r.Effect() == history.Create:
			c.CreatedPod, c.PodRejection = c.CreatedPod || r.Applied(), r.Rejection
		}
	})
}

func (l *contactLog) addTimes(r *history.Request) {
	if isRoutine(r.Resource) {
		return
	}
	l.lastAnswer = r.Answered
	l.endedOnConflict = r.Code == http.StatusConflict || r.Code == http.StatusNotFound
	switch {
	case r.Code >= http.StatusBadRequest && !l.endedOnConflict || r.Fault != "":
		l.lastError = r.Answered
	case r.Resource == history.Pods && r.Applied():
		l.lastPodWrite = r.Answered
	}
}

func (c *Contact) addLeaseRequest(r *history.Request) {
	if r.Name != "" {
		c.Lease = types.NamespacedName{Namespace: r.Namespace, Name: r.Name}
	}
	if r.Verb.Writes() {
		c.HoldsLease, c.LeaseRejection = c.HoldsLease || r.Applied(), r.Rejection
	}
}

// addDiscovery records a request for a URL that is no resource's.
func (l *contactLog) addDiscovery(path string, code int) {
	l.update(func(c *Contact) {
		c.Requests++
		if code == http.StatusNotFound && strings.HasPrefix(path, "/apis/") {
			c.NotServed, c.Denied = addNamed(c.NotServed, path), c.Denied+1
		}
	})
}

func addNamed[T comparable](named []T, item T) []T {
	if len(named) == maxNamed {
		return named
	}
	return lists.AppendUnique(named, item)
}

// serverLog passes the HTTP server's log on, and takes the errors of TLS handshakes from it: net/http tells them nowhere else.
type serverLog struct {
	contact *contactLog
	next    *log.Logger
}

func (l serverLog) Write(line []byte) (int, error) {
	if _, rest, failed := strings.Cut(string(line), "TLS handshake error from "); failed {
		_, cause, _ := strings.Cut(rest, ": ")
		l.contact.update(func(c *Contact) { c.HandshakeError = strings.TrimSpace(cause) })
	}
	l.next.Printf("%s", line)
	return len(line), nil
}
