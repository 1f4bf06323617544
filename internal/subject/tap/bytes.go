package tap

import (
	"io"
	"net/http"
	"sync/atomic"
)

// Bytes returns the size of the bodies that have passed through the taps of all copies so far, in both directions. It includes watch events.
func (t *Tap) Bytes() int64 { return t.bytes.Load() }

func (s *shared) countBytes(r *http.Request, response *http.Response) {
	s.bytes.Add(max(0, r.ContentLength))
	if response.StatusCode != http.StatusSwitchingProtocols { // The proxy writes to such a body too.
		response.Body = countingBody{response.Body, &s.bytes}
	}
}

type countingBody struct {
	io.ReadCloser
	total *atomic.Int64
}

func (b countingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.total.Add(int64(n))
	return n, err
}
