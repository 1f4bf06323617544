package history

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/rollcall/rollcall/internal/sys/secret"
)

// Extension ends the name of a history file: gzipped JSON lines, a header and then one event a line.
const Extension = ".jsonl.gz"

const (
	format        = "rollcall-history"
	formatVersion = 1
)

type header struct {
	Format        string `json:"format"`
	FormatVersion int    `json:"formatVersion"`
	// Count is the number of events that follow.
	Count int `json:"events"`
	History
}

// Save writes the history to path, making its folder if needed. The file has its secrets masked.
func (h *History) Save(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if err := errors.Join(h.write(file), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

func (h *History) write(w io.Writer) error {
	zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // Only an invalid level is an error.
	head := header{format, formatVersion, len(h.Events), *h}
	if err := json.NewEncoder(zipped).Encode(head); err != nil {
		return err
	}
	for i := range h.Events {
		line, err := json.Marshal(&h.Events[i])
		if err == nil && secret.MayContain(string(line)) {
			line, err = json.Marshal(secret.Masked(&h.Events[i]))
		}
		if err != nil {
			return err
		}
		if _, err := zipped.Write(append(line, '\n')); err != nil {
			return err
		}
	}
	return zipped.Close()
}

// Load reads a history. A file that is truncated is an error, never a shorter history.
func Load(path string) (*History, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	h, err := read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return h, nil
}

func read(r io.Reader) (*History, error) {
	unzipped, err := gzip.NewReader(r)
	if err != nil {
		return nil, fmt.Errorf("not a rollcall history: %w", err)
	}
	lines := json.NewDecoder(unzipped)
	var head header
	if err := lines.Decode(&head); err != nil || head.Format != format {
		return nil, errors.New("line 1: not a rollcall history")
	}
	if head.FormatVersion != formatVersion {
		return nil, fmt.Errorf("line 1: format version %d, but this rollcall reads version %d", head.FormatVersion, formatVersion)
	}
	h := &head.History
	for line := 2; ; line++ {
		var event Event
		err := lines.Decode(&event)
		switch {
		case errors.Is(err, io.EOF) && len(h.Events) == head.Count:
			return h, nil
		case errors.Is(err, io.EOF):
			return nil, fmt.Errorf("line %d: the file has %d events, but its header says %d", line, len(h.Events), head.Count)
		case err != nil:
			return nil, fmt.Errorf("line %d: %w", line, err)
		case event.Change != nil && event.Change.Object() == nil:
			return nil, fmt.Errorf("line %d: a change without an object", line)
		}
		h.Events = append(h.Events, event)
	}
}
