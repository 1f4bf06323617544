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

// ErrForeignFile is wrapped by the error for a file that can't be written because the user has a file of that name.
var ErrForeignFile = errors.New("is in the way")

func (f *Folder) foreignFileError(name string) error {
	return usage.Errorf("%s %w, and rollcall replaces only files that are as it wrote them: move it, or give --out another folder",
		filepath.Join(f.Dir, name), ErrForeignFile)
}

// Write is like WriteFile, for the content that fill writes.
func (f *Folder) Write(name string, fill func(io.Writer) error) error {
	var content bytes.Buffer
	if err := fill(&content); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return f.WriteFile(name, content.Bytes())
}

// WriteJSON is like WriteFile, for a document as EncodeJSON writes it.
func (f *Folder) WriteJSON(name string, document any) error {
	return f.Write(name, func(w io.Writer) error { return EncodeJSON(w, document) })
}

// WriteFile writes one of the folder's files atomically, and creates its subfolder if needed. It replaces only a file that
// this Folder has written, or an unedited page.
func (f *Folder) WriteFile(name string, content []byte) error {
	path := f.path(name)
	if _, written := f.written.Load(path); !written && f.has(name) && !IsOwnPage(path) {
		return f.foreignFileError(name)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	err := replace(path, content)
	if err == nil {
		f.written.Store(path, true)
	}
	return err
}

// replace writes a file by renaming a temporary one, which it removes after an error.
func replace(path string, content []byte) error {
	defer interrupt.DelayAbort()()
	temporary := filepath.Join(filepath.Dir(path), "."+rand.Text()+".tmp")
	err := create(temporary, content)
	if err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		_ = os.Remove(temporary) // The file may not exist.
		return fmt.Errorf("writing %s: %w", path, errors.Unwrap(err))
	}
	return nil
}
