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
	"sync"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sys/credentials"
)

// Tap serves the Kubernetes API on one address. The subject gets a token that works only here, so nothing that it
// does can bypass the record.
type Tap struct {
	*Recorder
	access credentials.Access
	server *http.Server
	proxy  *httputil.ReverseProxy
	client kubernetes.Interface
	// workload is the resource that is recorded as history.DaemonSets.
	workload atomic.Pointer[schema.GroupResource]

	faultsMu    sync.Mutex
	writeFaults map[string][]*aimed
	// grown is closed and replaced when hits or connections grows.
	faultedWrites   map[string]int
	connections     int
	countersChanged chan struct{}
	watches         map[history.Resource]*streams
	// requestGate is closed when a suspension ends. It is nil if there is none.
	requestGate chan struct{}
}

// Start begins to serve on host, an address of this machine. Requests are passed on with upstream's credentials; trouble is written to logTo.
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
	serving, err := credentials.NewServing(net.ParseIP(host))
	if err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair(serving.Cert, serving.Key)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		return nil, err
	}

	logger := log.New(logTo, "", log.Ltime|log.Lmicroseconds)
	t := &Tap{
		Recorder:        newRecorder(),
		faultedWrites:   map[string]int{},
		countersChanged: make(chan struct{}),
		client:          client,
		writeFaults:     map[string][]*aimed{},
		watches:         map[history.Resource]*streams{},
		access:          credentials.Access{URL: "https://" + listener.Addr().String(), CA: serving.Cert, Token: rand.Text()},
		proxy: &httputil.ReverseProxy{
			Rewrite: func(r *httputil.ProxyRequest) {
				r.SetURL(target)
				r.Out.Header.Del("Authorization")
				if r.Out.Method != http.MethodGet {
					r.Out.Header.Del("Accept-Encoding") // The reply to a write is read here.
				}
			},
			Transport:      transport,
			ModifyResponse: recordResponse,
			BufferPool:     &bufferPool{},
			ErrorLog:       logger,
		},
	}
	t.Follow(schema.GroupResource{Group: appsv1.GroupName, Resource: string(history.DaemonSets)})
	t.server = &http.Server{
		Handler:           http.HandlerFunc(t.serve),
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12},
		ConnState:         t.countConnection,
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          logger,
	}
	go func() {
		if err := t.server.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
			logger.Printf("the tap stopped serving: %v", err)
		}
	}()
	return t, nil
}

// transportTo gives the subject connections of its own, so rollcall's traffic can't hold it up. With NextProtos set to
// HTTP/1.1, which costs both ends less, it keeps enough of them for a controller's largest batch.
func transportTo(upstream *rest.Config) (http.RoundTripper, error) {
	if len(upstream.NextProtos) == 0 {
		upstream = rest.CopyConfig(upstream)
		upstream.Dial = new(net.Dialer).DialContext
		return rest.TransportFor(upstream)
	}
	secure, err := rest.TLSConfigFor(upstream)
	if err != nil {
		return nil, err
	}
	return rest.HTTPWrappersForConfig(upstream, &http.Transport{TLSClientConfig: secure, MaxIdleConnsPerHost: 512, IdleConnTimeout: time.Minute, DisableCompression: true})
}

// Follow names the subject's workload, if it isn't apps/v1's.
func (t *Tap) Follow(workload schema.GroupResource) { t.workload.Store(&workload) }

// RecordedAs is a resource's name in a history.
func (t *Tap) RecordedAs(resource schema.GroupResource) history.Resource {
	return historyResource(resource, *t.workload.Load())
}

// Access is how the subject reaches the tap.
func (t *Tap) Access() credentials.Access { return t.access }

// Close cuts every connection.
func (t *Tap) Close() error { return t.server.Close() }

func (t *Tap) serve(w http.ResponseWriter, r *http.Request) {
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+t.access.Token)) != 1 {
		http.Error(w, "Unauthorized", http.StatusUnauthorized)
		return
	}
	if !t.awaitGate(r.Context(), &t.requestGate) {
		return
	}
	request, ok := parseRequest(r.Method, r.URL, *t.workload.Load())
	if !ok {
		t.proxy.ServeHTTP(w, r)
		return
	}
	if request.Effect() == history.Delete {
		request.DryRun = isDryRunDelete(&request, peekBody(r))
	}
	call := t.begin(request)
	defer call.finish(http.StatusBadGateway) // Without effect if a reply came.
	r = r.WithContext(withCall(r.Context(), call))
	switch request.Verb {
	case history.Watch:
		t.serveWatch(w, r, call)
	case history.List:
		t.serveList(w, r, call)
	case history.Get:
		t.proxy.ServeHTTP(w, r)
	default:
		t.serveWrite(w, r, call)
	}
}

// serveWrite sees a write through even if the subject dies meanwhile, so that the record knows what became of it.
func (t *Tap) serveWrite(w http.ResponseWriter, r *http.Request, c *call) {
	lasting, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), 2*time.Minute)
	defer cancel()
	gone := r.Context().Done()
	r = r.WithContext(lasting)
	if c.request.Resource == history.DaemonSets && c.request.Subresource == "" && c.request.Effect() == history.Update {
		c.request.Overwrites = t.overwrittenFields(r, c.request.Name)
	}
	if effect := t.effectOn(&c.request, r); effect != "" {
		t.serveFaulty(w, r, c, effect, gone)
		return
	}
	t.proxy.ServeHTTP(w, r)
}

// peekBody returns a request's body, and leaves it to be read again.
func peekBody(r *http.Request) []byte {
	body, _ := io.ReadAll(r.Body) // The API server will refuse a body that was cut short.
	r.Body = io.NopCloser(bytes.NewReader(body))
	return body
}
