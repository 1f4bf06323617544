package terminal

import (
	"errors"
	"io"
	"os"
	"syscall"

	"github.com/rollcall/rollcall/internal/sys/secret"
)

// Stream is the standard output or error of a command. It masks secrets, and ignores a closed pipe, so that `| head` changes
// neither what a command does nor its exit code.
type Stream struct{ File *os.File }

func (s Stream) Write(p []byte) (int, error) {
	_, err := s.File.WriteString(secret.Mask(string(p)))
	if err != nil && !errors.Is(err, syscall.EPIPE) && !errors.Is(err, syscall.ECONNRESET) {
		return 0, err
	}
	return len(p), nil
}

// Unwrap returns the file behind a Stream. It returns any other writer unchanged.
func Unwrap(w io.Writer) io.Writer {
	if stream, ok := w.(Stream); ok {
		return stream.File
	}
	return w
}
