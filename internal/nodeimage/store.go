package nodeimage

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/rollcall/rollcall/internal/kubebin"
	"github.com/rollcall/rollcall/internal/progress"
	"github.com/rollcall/rollcall/internal/scratch"
)

const (
	contentName  = "content"
	checksumName = "sha256"
)

// recipe makes one file that is worth keeping.
type recipe struct {
	// name goes into the cache entry's name, and title is for people.
	name, title string
	// inputs is all that decides the content. Other inputs give another entry.
	inputs []string
	// tool is the program that the recipe needs on PATH, and remedy how to get it.
	tool, remedy string
	// make writes the file out. It is given the tool's path and a folder for temporary files.
	make func(ctx context.Context, tool, work, out string) error
}

func (r recipe) findTool() (string, error) {
	path, err := exec.LookPath(r.tool)
	if err != nil {
		return "", fmt.Errorf("building %s needs %s on PATH: %s", r.title, r.tool, r.remedy)
	}
	return path, nil
}

// store keeps what recipes make in rollcall's cache. An entry is a folder with the file and its checksum, and
// appears by a rename.
type store struct {
	cache    kubebin.Cache
	progress io.Writer
}

func (s store) entry(r recipe) string {
	key := sha256.Sum256(fmt.Appendf(nil, "%q", r.inputs))
	return filepath.Join(s.cache.Dir, fmt.Sprintf("node-%s-%x-%s", r.name, key[:6], runtime.GOARCH))
}

// canMake checks that each recipe has an entry or its tool.
func (s store) canMake(recipes ...recipe) error {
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

// get returns the path of a recipe's file, and makes it first if there is no sound copy.
func (s store) get(ctx context.Context, r recipe) (string, error) {
	entry := s.entry(r)
	content := filepath.Join(entry, contentName)
	if s.cache.Dir != "" && sound(entry) {
		return content, nil
	}
	unlock, err := s.cache.Lock(ctx, entry, r.title, s.progress)
	if err != nil {
		return "", err
	}
	defer unlock()
	if sound(entry) {
		return content, nil // Another run made it while this one waited.
	}
	step := progress.Begin(s.progress, "Building %s", r.title)
	err = s.fill(ctx, r, entry)
	step.End(err)
	if err != nil {
		return "", err
	}
	return content, nil
}

func (s store) fill(ctx context.Context, r recipe, entry string) error {
	tool, err := r.findTool()
	if err != nil {
		return err
	}
	work, err := scratch.New(s.cache.Dir)
	if err != nil {
		return err
	}
	defer work.Remove() //nolint:errcheck // rollcall clean removes what is left.
	staged := filepath.Join(work.Path, "entry")
	if err := os.Mkdir(staged, 0o755); err != nil {
		return err
	}
	if err := r.make(ctx, tool, work.Path, filepath.Join(staged, contentName)); err != nil {
		return err
	}
	sum, err := kubebin.SHA256(filepath.Join(staged, contentName))
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(staged, checksumName), []byte(sum), 0o644); err != nil {
		return err
	}
	if err := os.RemoveAll(entry); err != nil {
		return err
	}
	return os.Rename(staged, entry)
}

func sound(entry string) bool {
	recorded, err := os.ReadFile(filepath.Join(entry, checksumName))
	if err != nil {
		return false
	}
	actual, err := kubebin.SHA256(filepath.Join(entry, contentName))
	return err == nil && actual == string(recorded)
}
