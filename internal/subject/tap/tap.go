// Package tap is the proxy between the subject and the API server. It records every request, and injects faults.
package tap

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sys/credentials"
	"github.com/rollcall/rollcall/internal/sys/kubeapi"
)

// Tap is a proxy for the Kubernetes API. The subject's token works only here, so none of its requests can bypass the recorder.
type Tap struct {
	Recorder
	*shared
	address string
	server  *http.Server
	view    atomic.Pointer[View]
	// workload is the resource that is recorded as history.DaemonSets.
	workload atomic.Pointer[schema.GroupResource]
	contact  contactLog
	loops    loopDetector

	// faultsMu guards all fields below.
	faultsMu sync.Mutex
	// changed is broadcast whenever a counter grows, or a hold or a delay ends.
	changed     sync.Cond
	writeFaults map[string][]*activeWriteFault
	// faultedWrites counts, by namespace, the writes that a fault has affected.
	faultedWrites map[string]int
	connections   int
	watches       map[history.Resource]*watchState
	// holdRequests makes new requests wait.
	holdRequests bool
}

// shared is what the taps of all copies of a subject have in common.
type shared struct {
	host, token string
	ca          []byte
	certificate tls.Certificate
	proxy       *httputil.ReverseProxy
	upstream    *rest.Config
	client      kubernetes.Interface
	// account is nil while the subject has upstream's own rights.
	account atomic.Pointer[account]
	// watched has a key for each history.Resource that any copy has watched.
	watched sync.Map
	// bytes counts the bodies of all requests and responses.
	bytes atomic.Int64
	// tracksDelivery is set by TrackDelivery.
	tracksDelivery atomic.Bool
}

// Start serves on host, an address of this machine. It forwards requests with upstream's credentials, and logs errors to logTo.
func Start(upstream *rest.Config, host string, logTo io.Writer) (*Tap, error) {
	target, _, err := rest.DefaultServerUrlFor(upstream)
	if err != nil {
		return nil, err
	}
	client, err := kubernetes.NewForConfig(upstream)
	if err != nil {
		return nil, err
	}
	transport, err := transportTo(upstream)
	if err != nil {
		return nil, err
	}
	serving, err := credentials.NewServingCert(net.ParseIP(host))
	if err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair(serving.Cert, serving.Key)
	if err != nil {
		return nil, err
	}
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Del("Authorization")
			if r.Out.Method != http.MethodGet {
				r.Out.Header.Del("Accept-Encoding") // The tap decodes the response to a write.
			}
		},
		ModifyResponse: recordResponse,
		BufferPool:     &bufferPool{},
		ErrorLog:       log.New(logTo, "", log.Ltime|log.Lmicroseconds),
	}
	s := &shared{host: host, token: rand.Text(), ca: serving.CA, certificate: certificate, proxy: proxy, upstream: upstream, client: client}
	proxy.Transport = subjectTransport{s, transport}
	return s.listen(appsv1.Resource(string(history.DaemonSets)), View{})
}

// Another starts a tap for a further copy of the subject, on a port of its own. It has its own records and faults.
func (t *Tap) Another(view View) (*Tap, error) { return t.listen(*t.workload.Load(), view) }

func (s *shared) listen(workload schema.GroupResource, view View) (*Tap, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(s.host, "0"))
	if err != nil {
		return nil, err
	}
	t := &Tap{
		Recorder:      Recorder{calls: map[string][]*call{}, created: map[types.UID]bool{}},
		shared:        s,
		address:       listener.Addr().String(),
		faultedWrites: map[string]int{},
		writeFaults:   map[string][]*activeWriteFault{},
		watches:       map[history.Resource]*watchState{},
	}
	t.changed.L = &t.faultsMu
	t.SetWorkloadResource(workload)
	t.SetView(view)
	t.server = &http.Server{
		Handler:           http.HandlerFunc(t.serve),
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{s.certificate}, MinVersion: tls.VersionTLS12},
		ConnState:         t.countConnection,
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          log.New(serverLog{&t.contact, s.proxy.ErrorLog}, "", 0),
	}
	t.Serve(listener)
	return t, nil
}

// Serve accepts connections from a listener too, in the background, until the tap is closed.
func (t *Tap) Serve(listener net.Listener) {
	go func() {
		if err := t.server.ServeTLS(coalescingListener{listener}, "", ""); !errors.Is(err, http.ErrServerClosed) {
			t.proxy.ErrorLog.Printf("the tap stopped serving: %v", err)
		}
	}()
}

// Address returns the host and the port on which the tap listens.
func (t *Tap) Address() string { return t.address }

// transportTo returns a transport with connections of its own, so that rollcall's traffic can't delay the subject's. If
// NextProtos selects HTTP/1.1, which costs both ends less CPU, it keeps an idle connection for each request of a controller's largest batch.
func transportTo(upstream *rest.Config) (http.RoundTripper, error) {
	if len(upstream.NextProtos) == 0 {
		upstream = rest.CopyConfig(upstream)
		upstream.Dial = new(net.Dialer).DialContext
		return rest.TransportFor(upstream)
	}
	tlsConfig, err := rest.TLSConfigFor(upstream)
	if err != nil {
		return nil, err
	}
	reads := &http.Transport{TLSClientConfig: tlsConfig, MaxIdleConnsPerHost: 512, IdleConnTimeout: time.Minute, DisableCompression: true}
	return rest.HTTPWrappersForConfig(upstream, &kubeapi.WriteTransport{TLS: tlsConfig, Reads: reads})
}

// SetWorkloadResource sets the resource that the subject reconciles, and that is recorded as history.DaemonSets. The default is apps/v1's.
func (t *Tap) SetWorkloadResource(workload schema.GroupResource) { t.workload.Store(&workload) }

// HistoryResource returns the name under which requests for a resource are recorded.
func (t *Tap) HistoryResource(resource schema.GroupResource) history.Resource {
	return historyResource(resource, *t.workload.Load())
}

// Access returns the address and the credentials with which the subject reaches the tap.
func (t *Tap) Access() credentials.Access {
	return credentials.Access{URL: "https://" + t.address, CA: t.ca, Token: t.token}
}

// Close stops serving, and closes every connection.
func (t *Tap) Close() error { return t.server.Close() }

func (t *Tap) serve(w http.ResponseWriter, r *http.Request) {
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+t.token)) != 1 {
		t.contact.update(func(c *Contact) { c.Unauthorized++ })
		writeJSON(w, http.StatusUnauthorized, statusOf(apierrors.NewUnauthorized("Unauthorized")))
		return
	}
	if !t.await(r.Context(), func() bool { return !t.holdRequests }) {
		return
	}
	request, ok := parseRequest(r.Method, r.URL, *t.workload.Load())
	sent := *r.URL
	if !ok {
		t.proxy.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), statusKey{}, func(code int) { t.contact.addDiscovery(sent.Path, code) })))
		return
	}
	if err := t.applyView(r, &request); err != nil && !apierrors.IsNotFound(err) { // The API server answers for what it doesn't serve.
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	if request.Effect() == history.Delete {
		request.DryRun = isDryRunDelete(&request, peekBody(r))
	}
	t.contact.beginRequest()
	call := t.begin(request, func(answered *history.Request) { t.observe(answered, &sent) })
	defer call.finish(http.StatusBadGateway) // This has no effect if a response was recorded.
	r = r.WithContext(context.WithValue(r.Context(), callKey{}, call))
	switch request.Verb {
	case history.Watch:
		t.serveWatch(w, r, call, sent.Query())
	case history.List:
		t.serveList(w, r, call)
	case history.Get:
		t.proxy.ServeHTTP(w, r)
	default:
		t.serveWrite(w, r, call)
	}
}

// observe learns from an answered request how the subject works, before the subject gets the answer. sent is the URL as the subject had it.
func (t *Tap) observe(request *history.Request, sent *url.URL) {
	if request.Verb == history.Watch && request.Code == http.StatusOK {
		t.watched.Store(request.Resource, nil)
	}
	if request.Code == http.StatusForbidden && request.Fault == "" {
		t.checkRights(request, *t.workload.Load())
	}
	t.loops.add(request)
	t.contact.addRequest(request, sent)
	if request.Verb == history.List {
		t.update(func() { t.watchStateLocked(request.Resource).lists.add(sent) })
	}
}

// serveWrite completes a write even if the subject disconnects meanwhile, so that its outcome is recorded.
func (t *Tap) serveWrite(w http.ResponseWriter, r *http.Request, c *call) {
	disconnected := r.Context().Done()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), 2*time.Minute)
	defer cancel()
	r = r.WithContext(ctx)
	if c.request.Resource == history.DaemonSets && c.request.Subresource == "" && c.request.Effect() == history.Update {
		c.request.Overwrites = t.overwrittenFields(r, c.request.Name)
	}
	fault := t.nextWriteFault(&c.request, r)
	var err error
	switch fault.Kind {
	case "":
	case DeleteFirst:
		err = t.deletePods(r, &c.request)
	case Mutate:
		err = fault.Mutation.applyTo(r)
	default:
		c.request.Fault = string(fault.Kind)
		t.failWrite(w, r, c, actionFor(fault.Kind, &c.request), disconnected)
		return
	}
	if err == nil {
		c.request.Fault = string(fault.Kind)
	}
	t.proxy.ServeHTTP(w, r)
}

// peekBody returns a request's body, and leaves it to be read again.
func peekBody(r *http.Request) []byte {
	body, _ := io.ReadAll(r.Body) // The API server will reject a truncated body.
	r.Body = io.NopCloser(bytes.NewReader(body))
	return body
}

// update calls change with faultsMu held, and wakes every goroutine that is in await.
func (t *Tap) update(change func()) {
	t.faultsMu.Lock()
	defer t.faultsMu.Unlock()
	change()
	t.changed.Broadcast()
}

// await blocks until condition is true or ctx is done, and reports whether ctx is still live. It calls condition at least once,
// always with faultsMu held.
func (t *Tap) await(ctx context.Context, condition func() bool) bool {
	t.faultsMu.Lock()
	defer t.faultsMu.Unlock()
	for !condition() && ctx.Err() == nil {
		stop := context.AfterFunc(ctx, func() { t.update(func() {}) })
		t.changed.Wait()
		stop()
	}
	return ctx.Err() == nil
}

// awaitCount waits until count returns at least n or ctx is done, and returns the last count.
func (t *Tap) awaitCount(ctx context.Context, n int, count func() int) (last int) {
	t.await(ctx, func() bool {
		last = count()
		return last >= n
	})
	return last
}

func (t *Tap) countConnection(_ net.Conn, state http.ConnState) {
	if state == http.StateNew {
		t.update(func() { t.connections++ })
	}
}

// Connections returns how many connections the subject has opened so far.
func (t *Tap) Connections() int { return t.AwaitConnections(context.Background(), 0) }

// AwaitConnections waits until the subject has opened n connections or ctx is done, and returns how many it has opened.
func (t *Tap) AwaitConnections(ctx context.Context, n int) int {
	return t.awaitCount(ctx, n, func() int { return t.connections })
}
