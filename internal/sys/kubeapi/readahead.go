package kubeapi

import (
	"bytes"
	"io"
	"sync"
)

// maxReadAhead is how much of a stream may be waiting for its reader.
const maxReadAhead = 32 << 10

// ReadAhead returns a stream of which one Read gives all that has arrived. A response's body gives one watch event at a time, so a proxy
// would send each on separately even when it is behind. No event is held back for others to arrive.
func ReadAhead(stream io.ReadCloser) io.ReadCloser {
	r := &readAhead{stream: stream}
	r.changed.L = &r.mu
	go r.fill()
	return r
}

type readAhead struct {
	stream io.ReadCloser

	mu      sync.Mutex
	changed sync.Cond
	arrived bytes.Buffer
	// err is why nothing more will arrive.
	err error
}

func (r *readAhead) fill() {
	chunk := make([]byte, 8<<10)
	for done := false; !done; {
		n, err := r.stream.Read(chunk)
		r.mu.Lock()
		r.arrived.Write(chunk[:n])
		if r.err == nil {
			r.err = err
		}
		r.changed.Broadcast()
		for r.arrived.Len() >= maxReadAhead && r.err == nil {
			r.changed.Wait()
		}
		done = r.err != nil
		r.mu.Unlock()
	}
}

func (r *readAhead) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.arrived.Len() == 0 {
		if r.err != nil {
			return 0, r.err
		}
		r.changed.Wait()
	}
	r.changed.Broadcast()
	return r.arrived.Read(p)
}

func (r *readAhead) Close() error {
	r.mu.Lock()
	r.err = io.ErrClosedPipe
	r.changed.Broadcast()
	r.mu.Unlock()
	return r.stream.Close()
}
