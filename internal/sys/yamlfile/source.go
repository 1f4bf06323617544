package yamlfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/rollcall/rollcall/internal/sys/usage"
)

// Limit is the maximum size of an input in each format, in bytes. YAML can't be streamed, so its limit may be lower.
type Limit struct{ YAML, JSON int64 }

// maxInMemory is how much of a pipe is kept in memory. More goes to a temporary file.
const maxInMemory = 64 << 20

// source is an input whose size is known, and which can be read more than once.
type source struct {
	name    string
	content io.ReaderAt
	size    int64
	// spool is the temporary file that holds the content, or nil. The caller closes it in either case.
	spool *os.File
}

// openSource measures an input before any of it is parsed, so that rejecting it takes little time and memory. It reads at most
// one byte past the limit. The caller must check the size.
func openSource(name string, from io.Reader, limit Limit) (*source, error) {
	if file, isFile := from.(*os.File); isFile {
		info, statErr := file.Stat()
		start, seekErr := file.Seek(0, io.SeekCurrent)
		if statErr == nil && seekErr == nil && info.Mode().IsRegular() {
			size := info.Size() - start
			return &source{name: name, content: io.NewSectionReader(file, start, size), size: size}, nil
		}
	}
	start, err := io.ReadAll(io.LimitReader(from, min(limit.JSON, maxInMemory)+1))
	if err != nil {
		return nil, usage.Errorf("%s: %w", name, err)
	}
	s := &source{name: name, content: bytes.NewReader(start), size: int64(len(start))}
	maxBytes := s.limit(limit)
	if s.size <= maxInMemory || s.size > maxBytes {
		return s, nil
	}
	if s.spool, err = os.CreateTemp("", "rollcall-input-"); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	// Without a name, the file is gone however the process ends.
	if err := os.Remove(s.spool.Name()); err != nil {
		return nil, errors.Join(err, s.spool.Close())
	}
	s.content = s.spool
	s.size, err = io.Copy(s.spool, io.LimitReader(io.MultiReader(bytes.NewReader(start), from), maxBytes+1))
	if err != nil {
		s.spool.Close()
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return s, nil
}

// reader returns the content from its start, as UTF-8 without a byte order mark.
func (s *source) reader() io.Reader {
	content := bufio.NewReaderSize(io.NewSectionReader(s.content, 0, s.size), 64<<10)
	return transform.NewReader(content, unicode.BOMOverride(transform.Nop))
}

// readAll returns the whole text. A lone carriage return becomes a line feed, because the YAML parser treats it as a line break
// but apimachinery's document splitter doesn't.
func (s *source) readAll() ([]byte, error) {
	text := bytes.NewBuffer(make([]byte, 0, s.size+bytes.MinRead))
	if _, err := text.ReadFrom(s.reader()); err != nil {
		return nil, usage.Errorf("%s: %w", s.name, err)
	}
	all := text.Bytes()
	for i, c := range all {
		if c == '\r' && !bytes.HasPrefix(all[i+1:], newline) {
			all[i] = '\n'
		}
	}
	return all, nil
}

// limit returns the limit for JSON if the content begins like JSON, and otherwise the limit for YAML.
func (s *source) limit(limit Limit) int64 {
	start, _ := io.ReadAll(io.LimitReader(s.reader(), 4096)) // The next read meets the same error.
	if utilyaml.IsJSONBuffer(start) || bytes.HasPrefix(bytes.TrimSpace(start), []byte("[")) {
		return limit.JSON
	}
	return limit.YAML
}

// ReadText returns a file as UTF-8 without a byte order mark. It rejects a file or a pipe of more than limit bytes.
func ReadText(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, usage.Errorf("%w", err)
	}
	defer file.Close()
	return readText(path, file, limit)
}

func readText(name string, from io.Reader, limit int64) ([]byte, error) {
	s, err := openSource(name, from, Limit{YAML: limit, JSON: limit})
	if err != nil {
		return nil, err
	}
	defer s.spool.Close()
	if s.size > limit {
		return nil, tooLarge(name, limit)
	}
	return s.readAll()
}

func formatSize(size int64) string {
	if size >= 1<<30 {
		return fmt.Sprintf("%d GiB", size>>30)
	}
	return fmt.Sprintf("%d MiB", size>>20)
}

func tooLarge(name string, limit int64) error {
	return usage.Errorf("%s: the file is larger than the limit of %s", name, formatSize(limit))
}
