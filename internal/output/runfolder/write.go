package runfolder

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/rollcall/rollcall/internal/sys/interrupt"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

// ErrInTheWay is the cause when a file can't be written since the user has one of that name.
var ErrInTheWay = errors.New("is in the way")

func (f *Folder) inTheWay(name string) error {
	return usage.Errorf("%s %w, and rollcall replaces only files that are as it wrote them: move it, or give --out another folder", filepath.Join(f.Dir, name), ErrInTheWay)
}

// Write writes one of the folder's files as a whole, and makes its subfolder if needed. It replaces only a file that
// this Folder has written.
func (f *Folder) Write(name string, fill func(io.Writer) error) error {
	var content bytes.Buffer
	if err := fill(&content); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	path := f.path(name)
	_, own := f.written.Load(path)
	if _, err := os.Lstat(path); err == nil && !own {
		return f.inTheWay(name)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	err := replace(path, content.Bytes())
	if err == nil {
		f.written.Store(path, true)
	}
	return err
}

// replace never shows a reader half a file, and leaves no temporary file.
func replace(path string, content []byte) error {
	defer interrupt.Shield()()
	next := filepath.Join(filepath.Dir(path), "."+rand.Text()+".tmp")
	err := create(next, content)
	if err == nil {
		err = os.Rename(next, path)
	}
	if err != nil {
		_ = os.Remove(next) // It may not have been made.
		return fmt.Errorf("writing %s: %w", path, errors.Unwrap(err))
	}
	return nil
}
