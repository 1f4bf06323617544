package tap

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	"github.com/rollcall/rollcall/internal/oracle/history"
)

// The upstream here is a plain HTTP server. TestFaults repeats this against a real API server.
func TestWhatEachWriteFaultForwardsAndResponds(t *testing.T) {
	for kind, want := range map[WriteFaultKind]struct {
		code       int
		retryAfter string
		forwarded  int
	}{
		Reject:        {code: http.StatusForbidden},
		Throttle:      {code: http.StatusTooManyRequests, retryAfter: "1"},
		TimeOut:       {code: http.StatusGatewayTimeout},
		Conflict:      {code: http.StatusConflict},
		LoseReply:     {code: http.StatusGatewayTimeout, forwarded: 1},
		WithholdReply: {forwarded: 1},
		Hang:          {},
		DeleteFirst:   {code: http.StatusOK, forwarded: 2},
	} {
		t.Run(string(kind), func(t *testing.T) {
			g, forwarded := NewWithT(t), make(chan string, 10)
			upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				forwarded <- r.Method
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "uid": "u"}}`)
			}))
			defer upstream.Close()
			tap, err := Start(&rest.Config{Host: upstream.URL}, "127.0.0.1", io.Discard)
			g.Expect(err).NotTo(HaveOccurred())
			defer func() { g.Expect(tap.Close()).To(Succeed()) }()
			tap.InjectWriteFault("default", WriteFault{Kind: kind, Resource: history.Pods})

			ctx, disconnect := context.WithCancel(t.Context())
			request := httptest.NewRequestWithContext(ctx, http.MethodDelete, "/api/v1/namespaces/default/pods/a", nil)
			request.Header.Set("Authorization", "Bearer "+tap.Access().Token)
			response, served := &httptest.ResponseRecorder{}, make(chan struct{})
			go func() {
				defer close(served)
				tap.serve(response, request)
			}()
			g.Expect(tap.AwaitFaultedWrites(ctx, "default", 1)).To(Equal(1))
			g.Expect(tap.Drain(ctx, "default")).To(HaveExactElements(HaveField("Request.Fault", string(kind))))
			g.Expect(tap.AwaitIdle(ctx, time.Hour, time.Millisecond)).To(Succeed())
			disconnect()
			<-served

			g.Expect(response.Code).To(Equal(want.code))
			g.Expect(response.Header().Get("Retry-After")).To(Equal(want.retryAfter))
			g.Expect(forwarded).To(HaveLen(want.forwarded))
		})
	}
}
