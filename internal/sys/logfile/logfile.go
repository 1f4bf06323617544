// Package logfile writes the output of processes to files: with its secrets masked, and within a cap.
package logfile

import (
	"bytes"
	"errors"
	"io"
	"os"
	"sync"

	"github.com/rollcall/rollcall/internal/sys/secret"
)

// MaxBytes is the most that a log holds, however many processes write to it.
const MaxBytes = 16 << 20

// keptBytes is how much of its start and of its end a log keeps when it reaches the cap.
const keptBytes = MaxBytes / 4

const truncationNotice = "\n[rollcall left out the middle of this log, which may hold at most 16 MiB]\n"

// filesMu is held to read or change a log. Several writers may share one, and shortening it moves its end.
var filesMu sync.Mutex

// Log is a log that is open for appending. It may be used from any goroutine.
type Log struct {
	file   *os.File
	masker *secret.Writer
}

// Open creates the file if there is none.
func Open(path string) (*Log, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	return &Log{file, secret.NewWriter(cappedWriter{file})}, nil
}

// Write holds back an unfinished line.
func (l *Log) Write(p []byte) (int, error) { return l.masker.Write(p) }

// Close writes an unfinished last line.
func (l *Log) Close() error { return errors.Join(l.masker.Flush(), l.file.Close()) }

// Save writes a text that a process has given, such as its metrics, as a whole file with its secrets masked.
func Save(path string, text []byte) error {
	return os.WriteFile(path, []byte(secret.MaskOutput(string(text))), 0o644)
}

// ReadTail returns the last bytes of a log.
func ReadTail(path string, size int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	filesMu.Lock()
	defer filesMu.Unlock()
	return readTail(file, size)
}

func readTail(file *os.File, size int64) ([]byte, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	size = min(size, info.Size())
	text := make([]byte, size)
	n, err := io.ReadFull(io.NewSectionReader(file, info.Size()-size, size), text)
	return text[:n], err
}

// cappedWriter keeps the file whole and within the cap after every write, so a run that is killed leaves its last lines.
type cappedWriter struct{ file *os.File }

func (c cappedWriter) Write(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var more int
		more, err = c.append(p[n:min(len(p), n+keptBytes)])
		n += more
	}
	return n, err
}

func (c cappedWriter) append(p []byte) (int, error) {
	filesMu.Lock()
	defer filesMu.Unlock()
	info, err := c.file.Stat()
	if err == nil && info.Size()+int64(len(p)) > MaxBytes {
		err = c.dropMiddle()
	}
	if err != nil {
		return 0, err
	}
	return c.file.Write(p)
}

func (c cappedWriter) dropMiddle() error {
	reader, err := os.Open(c.file.Name())
	if err != nil {
		return err
	}
	defer reader.Close()
	last, err := readTail(reader, keptBytes)
	if err != nil {
		return err
	}
	if err := c.file.Truncate(keptBytes); err != nil {
		return err
	}
	// The end begins with a whole line, if one begins soon.
	_, err = c.file.Write(append([]byte(truncationNotice), last[bytes.IndexByte(last[:min(len(last), 64<<10)], '\n')+1:]...))
	return err
}
