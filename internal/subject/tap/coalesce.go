package tap

import (
	"net"
	"runtime"
	"sync"
	"time"
)

// maxUnsent is how much a connection takes before a Write waits for the subject to read.
const maxUnsent = 64 << 10

// coalescingListener accepts connections that send at once all that the running goroutines have written. Go's HTTP/2 server makes a system
// call for each frame, and those are the tap's largest cost. No byte waits for a timer.
type coalescingListener struct{ net.Listener }

func (l coalescingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &coalescingConn{Conn: conn}
	c.changed.L = &c.mu
	go c.send()
	return c, nil
}

type coalescingConn struct {
	net.Conn

	mu      sync.Mutex
	changed sync.Cond
	unsent  []byte
	// err is why nothing more can be written.
	err error
}

func (c *coalescingConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.unsent) >= maxUnsent && c.err == nil {
		c.changed.Wait()
	}
	if c.err != nil {
		return 0, c.err
	}
	c.unsent = append(c.unsent, p...)
	c.changed.Broadcast()
	return len(p), nil
}

// Close leaves the connection to send, which first sends what was written, for a moment at most.
func (c *coalescingConn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.err = net.ErrClosed
	c.changed.Broadcast()
	_ = c.SetWriteDeadline(time.Now().Add(time.Second)) // It fails only if send has closed the connection.
	return nil
}

func (c *coalescingConn) send() {
	defer c.Conn.Close()
	var batch []byte
	for {
		c.mu.Lock()
		for len(c.unsent) == 0 && c.err == nil {
			c.changed.Wait()
		}
		c.mu.Unlock()
		runtime.Gosched()
		c.mu.Lock()
		batch, c.unsent = c.unsent, batch[:0]
		c.changed.Broadcast()
		c.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		if _, err := c.Conn.Write(batch); err != nil {
			c.mu.Lock()
			c.err = err
			c.changed.Broadcast()
			c.mu.Unlock()
			return
		}
	}
}
