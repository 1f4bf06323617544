// Package logfile writes the output of processes to files, with secrets masked and with a size limit.
package logfile

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/rollcall/rollcall/internal/sys/secret"
)

// MaxBytes is the size limit of a log, however many processes write to it.
const MaxBytes = 16 << 20

// keptBytes is how much of its start, and how much of its end, a log keeps when it reaches the limit.
const keptBytes = MaxBytes / 4

const truncationNotice = "\n[rollcall left out the middle of this log, which may hold at most 16 MiB]\n"

// filesMu guards reading and writing any log. Several writers may share a log, and truncating it moves its end.
var filesMu sync.Mutex

// Log is a log file that is open for appending. It is safe for concurrent use.
type Log struct {
	*secret.Writer
	file *os.File
}

// Open opens a log for appending, and creates the file if necessary.
func Open(path string) (*Log, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	return &Log{secret.NewWriter(cappedWriter{file}), file}, nil
}

// Close writes an incomplete last line, and closes the file.
func (l *Log) Close() error { return errors.Join(l.Flush(), l.file.Close()) }

// Save replaces a file with output of a process, such as its metrics, with secrets masked.
func Save(path string, text []byte) error {
	return os.WriteFile(path, []byte(secret.MaskOutput(string(text))), 0o644)
}

// ReadTail returns the last bytes of a log.
func ReadTail(path string, size int64) ([]byte, error) {
	filesMu.Lock()
	defer filesMu.Unlock()
	return readTailLocked(path, size)
}

func readTailLocked(path string, size int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.NewSectionReader(file, max(0, info.Size()-size), size))
}

// cappedWriter is unbuffered and enforces the size limit on every write, so a run that is killed still leaves its last lines.
type cappedWriter struct{ file *os.File }

func (c cappedWriter) Write(p []byte) (int, error) {
	filesMu.Lock()
	defer filesMu.Unlock()
	for chunk := range slices.Chunk(p, keptBytes) {
		if err := c.makeSpace(len(chunk)); err != nil {
			return 0, err
		}
		if _, err := c.file.Write(chunk); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// makeSpace drops the middle of the log if n more bytes would exceed the limit.
func (c cappedWriter) makeSpace(n int) error {
	if info, err := c.file.Stat(); err != nil || info.Size()+int64(n) <= MaxBytes {
		return err
	}
	last, err := readTailLocked(c.file.Name(), keptBytes)
	if err != nil {
		return err
	}
	if err := c.file.Truncate(keptBytes); err != nil {
		return err
	}
	lineStart := bytes.IndexByte(last[:min(len(last), 64<<10)], '\n') + 1 // Skip a partial first line, unless it is very long.
	_, err = c.file.Write(append([]byte(truncationNotice), last[lineStart:]...))
	return err
}
