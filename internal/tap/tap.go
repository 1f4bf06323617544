// Package tap is the proxy between the subject and the API server. It records every request.
package tap

import (
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"k8s.io/client-go/rest"

	"github.com/rollcall/rollcall/internal/credentials"
)

// Tap serves the Kubernetes API on loopback. The subject gets a token that works only here, so nothing that it
// does can bypass the record.
type Tap struct {
	*Record
	access credentials.Access
	server *http.Server
	proxy  *httputil.ReverseProxy
}

// Start begins to serve. Requests are passed on with upstream's credentials; trouble is written to logTo.
func Start(upstream *rest.Config, logTo io.Writer) (*Tap, error) {
	target, _, err := rest.DefaultServerUrlFor(upstream)
	if err != nil {
		return nil, err
	}
	// A dialer of its own gives the subject its own connection, so rollcall's traffic can't hold it up.
	upstream = rest.CopyConfig(upstream)
	upstream.Dial = new(net.Dialer).DialContext
	transport, err := rest.TransportFor(upstream)
	if err != nil {
		return nil, err
	}
	serving, err := credentials.NewServing()
	if err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair(serving.Cert, serving.Key)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}

	logger := log.New(logTo, "", log.Ltime|log.Lmicroseconds)
	t := &Tap{
		Record: newRecord(),
		access: credentials.Access{URL: "https://" + listener.Addr().String(), CA: serving.Cert, Token: rand.Text()},
		proxy: &httputil.ReverseProxy{
			Rewrite: func(r *httputil.ProxyRequest) {
				r.SetURL(target)
				r.Out.Header.Del("Authorization")
				if r.Out.Method != http.MethodGet {
					r.Out.Header.Del("Accept-Encoding") // The reply to a write is read here.
				}
			},
			Transport:      transport,
			ModifyResponse: readReply,
			BufferPool:     &buffers{},
			ErrorLog:       logger,
		},
	}
	t.server = &http.Server{
		Handler:           http.HandlerFunc(t.serve),
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12},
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

// Access is how the subject reaches the tap.
func (t *Tap) Access() credentials.Access { return t.access }

// Close cuts every connection.
func (t *Tap) Close() error { return t.server.Close() }

func (t *Tap) serve(w http.ResponseWriter, r *http.Request) {
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+t.access.Token)) != 1 {
		http.Error(w, "Unauthorized", http.StatusUnauthorized)
		return
	}
	if request, ok := classify(r.Method, r.URL); ok {
		call := t.begin(request)
		defer call.finish(http.StatusBadGateway) // Without effect if a reply came.
		r = r.WithContext(withCall(r.Context(), call))
	}
	t.proxy.ServeHTTP(w, r)
}
