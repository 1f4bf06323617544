// Package buildcache keeps files that take minutes to build in rollcall's cache.
package buildcache

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/sys/progress"
)

const (
	contentName  = "content"
	checksumName = "sha256"
)

// Recipe describes how to build one cached file.
type Recipe struct {
	// Name is the prefix of the cache entry's name, and Title names the file in messages.
	Name, Title string
	// Inputs lists everything that determines the file's content. Its hash is part of the entry's name.
	Inputs []string
	// Tool is the program that the recipe needs on PATH, and Remedy tells the user how to install it.
	Tool, Remedy string
	// Make writes the file to the path out. It is given the tool's path and a folder for temporary files.
	Make func(ctx context.Context, tool, work, out string) error
	// Started, if set, is given the task that shows the build, before Make is called.
	Started func(*progress.Task)
	// Keep, if set, is how many entries of this name the cache keeps.
	Keep int
}

func (r Recipe) findTool() (string, error) {
	path, err := exec.LookPath(r.Tool)
	if err != nil {
		return "", fmt.Errorf("building %s needs %s on PATH: %s", r.Title, r.Tool, r.Remedy)
	}
	return path, nil
}

// Store caches the files that recipes build. An entry is a folder with the file and its checksum, created atomically.
type Store struct {
	Cache    kubebin.Cache
	Progress io.Writer
}

func (s Store) entry(r Recipe) string {
	key := sha256.Sum256(fmt.Appendf(nil, "%q", r.Inputs))
	return filepath.Join(s.Cache.Dir, fmt.Sprintf("%s-%x-%s", r.Name, key[:6], runtime.GOARCH))
}

// CheckTools returns an error if a recipe is not cached and its tool is not on PATH.
func (s Store) CheckTools(recipes ...Recipe) error {
	for _, r := range recipes {
		if _, err := os.Stat(s.entry(r)); err == nil {
			continue
		}
		if _, err := r.findTool(); err != nil {
			return err
		}
	}
	return nil
}

// Get returns the path of a recipe's file. It builds the file first unless the cache has an intact copy.
func (s Store) Get(ctx context.Context, r Recipe) (string, error) {
	entry := s.entry(r)
	build := func(error) error {
		task := progress.Begin(s.Progress, "Building %s", r.Title)
		if r.Started != nil {
			r.Started(task)
		}
		err := s.build(ctx, r, entry)
		task.End(err)
		return err
	}
	if err := s.Cache.Ensure(ctx, entry, r.Title, s.Progress, func() error { return verify(entry) }, build); err != nil {
		return "", err
	}
	if r.Keep > 0 {
		markUsed(entry)
		s.prune(r)
	}
	return filepath.Join(entry, contentName), nil
}

func (s Store) build(ctx context.Context, r Recipe, entry string) error {
	tool, err := r.findTool()
	if err != nil {
		return err
	}
	return s.Cache.Replace(entry, func(work, staged string) error {
		content := filepath.Join(staged, contentName)
		if err := r.Make(ctx, tool, work, content); err != nil {
			return err
		}
		sum, err := kubebin.SHA256(content)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(staged, checksumName), []byte(sum), 0o644)
	})
}

func verify(entry string) error {
	recorded, err := os.ReadFile(filepath.Join(entry, checksumName))
	if err != nil {
		return err
	}
	actual, err := kubebin.SHA256(filepath.Join(entry, contentName))
	if err == nil && actual != string(recorded) {
		return errors.New("the file doesn't match its checksum")
	}
	return err
}
