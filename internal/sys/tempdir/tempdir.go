// Package tempdir creates temporary directories, and finds those whose owning process has died.
//
// The owner holds a lock on a file in its directory. The kernel releases the lock however the owner exits.
package tempdir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/rollcall/rollcall/internal/sys/interrupt"
)

const (
	prefix   = "rollcall-scratch-"
	lockName = "owner.lock"
)

// Dir is a temporary directory that only the user can read.
type Dir struct {
	Path string
	lock *flock.Flock
}

// New creates a directory in parent.
func New(parent string) (*Dir, error) {
	parent, err := filepath.Abs(parent)
	if err != nil {
		return nil, err
	}
	defer interrupt.DelayAbort()()
	// The directory gets the name that Abandoned looks for only once it is locked.
	unnamed, err := os.MkdirTemp(parent, "."+prefix)
	if err != nil {
		return nil, err
	}
	dir := &Dir{Path: unnamed, lock: flock.New(filepath.Join(unnamed, lockName))}
	if err := dir.lock.Lock(); err != nil {
		return nil, errors.Join(err, dir.Remove())
	}
	named := filepath.Join(parent, strings.TrimPrefix(filepath.Base(unnamed), "."))
	if err := os.Rename(unnamed, named); err != nil {
		return nil, errors.Join(err, dir.Remove())
	}
	dir.Path = named
	return dir, nil
}

// Remove deletes the directory and its contents.
func (d *Dir) Remove() error { return errors.Join(os.RemoveAll(d.Path), d.lock.Unlock()) }

// Abandon releases the directory without deleting it, so that `rollcall clean` finds it.
func (d *Dir) Abandon() error { return d.lock.Unlock() }

// Abandoned lists the user's directories in parent whose owner has died.
func Abandoned(parent string) ([]string, error) {
	entries, err := os.ReadDir(parent)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var paths []string
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		path := filepath.Join(parent, entry.Name())
		// An error means another user's directory, or one that its owner is removing just now.
		lock := flock.New(filepath.Join(path, lockName), flock.SetFlag(os.O_RDONLY))
		if free, err := lock.TryRLock(); err == nil && free {
			paths = append(paths, path)
			if err := lock.Unlock(); err != nil {
				return nil, err
			}
		}
	}
	return paths, nil
}

// RemoveAbandoned deletes the abandoned directories in parent and returns their paths.
func RemoveAbandoned(parent string) ([]string, error) {
	paths, err := Abandoned(parent)
	for i, path := range paths {
		if err := os.RemoveAll(path); err != nil {
			return paths[:i], err
		}
	}
	return paths, err
}
