package proc

import (
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rollcall/rollcall/internal/sys/logfile"
)

// maxPipeBytes is Linux's default limit on the capacity of a pipe.
const maxPipeBytes = 1 << 20

// openOutput returns the pipe that a child writes to, and a function that flushes and closes its log once it has exited.
func openOutput(c Command) (pipe *os.File, finish func(), err error) {
	log, err := logfile.Open(c.Log)
	if err != nil {
		return nil, nil, err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, nil, errors.Join(err, log.Close())
	}
	// Errors are dropped: a full disk must neither block the child nor hide its output from Tee.
	done := make(chan struct{})
	go func() {
		defer close(done)
		drain(r, func(chunk []byte) {
			_, _ = log.Write(chunk)
			if c.Tee != nil {
				_, _ = c.Tee.Write(chunk)
			}
		})
	}()
	return w, func() {
		_ = r.SetReadDeadline(time.Now())
		<-done
		r.Close()
		_ = log.Close()
		if c.Tee != nil {
			c.Tee.Close()
		}
	}, nil
}

// drain reads a pipe until EOF. Once the read deadline has passed, it reads only what is buffered in the pipe, so that it doesn't
// wait for a daemon that has inherited the write end.
func drain(pipe *os.File, consume func([]byte)) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := pipe.Read(buffer)
		if err != nil {
			break
		}
		consume(buffer[:n])
	}
	raw, err := pipe.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) { // The pipe is still open, and doesn't block.
		for left := maxPipeBytes; left > 0; {
			n, _ := syscall.Read(int(fd), buffer)
			if n <= 0 {
				return
			}
			consume(buffer[:n])
			left -= n
		}
	})
}

const (
	tailLines = 15
	tailBytes = 1 << 20
	tailWidth = 500
)

// Tail returns the last lines of a log, or none if it can't be read.
func Tail(path string) []string {
	text, _ := logfile.ReadTail(path, tailBytes)
	return lastLines(text)
}

// lastLines returns the last non-empty lines of text, and the first line of a Go panic if the stack dump has pushed it out.
func lastLines(text []byte) (lines []string) {
	for line := range strings.Lines(string(text)) {
		line = strings.TrimRight(line, " \t\r\n")
		if len(line) > tailWidth {
			line = line[:tailWidth] + "…"
		}
		if line != "" {
			lines = append(lines, strings.ToValidUTF8(line, "?"))
		}
	}
	cut := max(0, len(lines)-tailLines)
	crash := slices.IndexFunc(lines[:cut], func(line string) bool {
		return strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ")
	})
	if crash >= 0 {
		return append([]string{lines[crash], "…"}, lines[cut:]...)
	}
	return lines[cut:]
}
