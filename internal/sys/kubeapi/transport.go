package kubeapi

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"sync"
	"syscall"
	"time"
)

// trustedIdleTime is how long a connection may have been idle and still be used unchecked. No API server restarts that fast.
const trustedIdleTime = 100 * time.Millisecond

// WriteTransport sends writes to a local API server for about half the CPU time of http.Transport, which passes each request through two more
// goroutines and sends its header and its body apart. It reads each response whole. It knows no proxy, and only HTTP/1.1.
type WriteTransport struct {
	TLS *tls.Config
	// Reads serves the requests whose response may be a stream.
	Reads http.RoundTripper

	mu sync.Mutex
	// idle has the most recently used connection last.
	idle []*connection
}

type connection struct {
	*tls.Conn
	responses *bufio.Reader
	buffer    bytes.Buffer
	lastUsed  time.Time
}

// RoundTrip implements http.RoundTripper.
func (t *WriteTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method == http.MethodGet || r.Header.Get("Upgrade")+r.Header.Get("Expect") != "" {
		return t.Reads.RoundTrip(r)
	}
	c, err := t.connect(r.Context(), r.URL.Host)
	if err != nil {
		if r.Body != nil {
			r.Body.Close()
		}
		return nil, err
	}
	stopWatching := context.AfterFunc(r.Context(), func() { c.NetConn().Close() })
	response, err := c.exchange(r)
	if cancelled := !stopWatching(); cancelled || err != nil || response.Close {
		c.NetConn().Close()
		if cancelled && err != nil {
			err = context.Cause(r.Context())
		}
		return response, err
	}
	c.lastUsed = time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.idle = append(t.idle, c)
	return response, nil
}

// CloseIdleConnections closes the connections that no request is using.
func (t *WriteTransport) CloseIdleConnections() {
	for c := t.takeIdle(); c != nil; c = t.takeIdle() {
		c.NetConn().Close()
	}
}

func (t *WriteTransport) takeIdle() (c *connection) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if last := len(t.idle) - 1; last >= 0 {
		c, t.idle = t.idle[last], t.idle[:last]
	}
	return c
}

func (t *WriteTransport) connect(ctx context.Context, address string) (*connection, error) {
	for c := t.takeIdle(); c != nil; c = t.takeIdle() {
		if time.Since(c.lastUsed) < trustedIdleTime || c.isSilent() {
			return c, nil
		}
		c.NetConn().Close()
	}
	conn, err := (&tls.Dialer{Config: t.TLS}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &connection{Conn: conn.(*tls.Conn), responses: bufio.NewReader(conn)}, nil
}

// isSilent reports whether the server has sent nothing since the last response. All that it could have sent is the connection's end.
func (c *connection) isSilent() (silent bool) {
	socket, err := c.NetConn().(syscall.Conn).SyscallConn()
	if err != nil {
		return false
	}
	err = socket.Control(func(fd uintptr) {
		_, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
		silent = errors.Is(err, syscall.EAGAIN)
	})
	return silent && err == nil
}

func (c *connection) exchange(r *http.Request) (*http.Response, error) {
	c.buffer.Reset()
	if err := r.Write(&c.buffer); err != nil {
		return nil, err
	}
	// A server may refuse a request, and close the connection, before it has read it all.
	_, writeErr := c.Write(c.buffer.Bytes())
	response, err := http.ReadResponse(c.responses, r)
	if err != nil {
		return nil, errors.Join(writeErr, err)
	}
	defer response.Body.Close()
	c.buffer.Reset()
	if _, err := c.buffer.ReadFrom(response.Body); err != nil {
		return nil, err
	}
	whole := *response
	whole.Body = io.NopCloser(bytes.NewReader(bytes.Clone(c.buffer.Bytes())))
	whole.ContentLength, whole.TransferEncoding = int64(c.buffer.Len()), nil
	whole.Close = whole.Close || writeErr != nil
	return &whole, nil
}
