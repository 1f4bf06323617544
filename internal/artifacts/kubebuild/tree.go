package kubebuild

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/artifacts/kubebuild/patch"
	"github.com/rollcall/rollcall/internal/sys/lists"
)

const (
	kubernetesModule = "k8s.io/kubernetes"
	stagingPrefix    = "staging/src/"
	vendorPrefix     = "vendor/"
)

// tree is a copy of Kubernetes' source, laid out as a checkout is. Paths in it are relative to dir, with slashes.
type tree struct {
	dir string
	// goDir is where the go command runs, and goEnv what it needs there.
	goDir string
	goEnv []string
	// release is nil for a checkout, which has all its modules already.
	release *releaseModules
	// edits has each file that a patch has read or written, or that a checkout has changed.
	edits   map[string]*edit
	skipped []skippedFile
}

// edit is a file as the patches have left it so far.
type edit struct {
	original string
	existed  bool
	text     patch.Text
	exists   bool
}

func (e *edit) changed() bool { return e.exists != e.existed || e.text.String() != e.original }

// qualified returns a file's path in the terms of imports, such as k8s.io/api/apps/v1/types.go.
func qualified(file string) string {
	for _, prefix := range []string{stagingPrefix, vendorPrefix} {
		if rest, ok := strings.CutPrefix(file, prefix); ok {
			return rest
		}
	}
	return path.Join(kubernetesModule, file)
}

// isSource reports whether a file is Go code, and not a test.
func isSource(file string) bool {
	return strings.HasSuffix(file, ".go") && !strings.HasSuffix(file, "_test.go")
}

// stat describes a file or folder, or returns nil if there is none. It first fetches the module that would have it.
func (t *tree) stat(ctx context.Context, file string) (fs.FileInfo, error) {
	if !filepath.IsLocal(file) {
		return nil, nil
	}
	if t.release != nil {
		if err := t.release.copyModuleOf(ctx, t, file); err != nil {
			return nil, err
		}
	}
	info, _ := os.Stat(filepath.Join(t.dir, file)) // Whatever can't be described is as good as absent.
	return info, nil
}

// open returns a file's edit, whether or not the file exists.
func (t *tree) open(ctx context.Context, file string) (*edit, error) {
	if e := t.edits[file]; e != nil {
		return e, nil
	}
	info, err := t.stat(ctx, file)
	if err != nil {
		return nil, err
	}
	e := &edit{}
	if info != nil && info.Mode().IsRegular() {
		content, err := os.ReadFile(filepath.Join(t.dir, file))
		if err != nil {
			return nil, err
		}
		e = &edit{original: string(content), existed: true, text: patch.NewText(string(content)), exists: true}
	}
	t.edits[file] = e
	return e, nil
}

// patchedFiles returns the sorted paths of the files that differ from what was copied.
func (t *tree) patchedFiles() []string {
	return lists.Filter(slices.Sorted(maps.Keys(t.edits)), func(file string) bool { return t.edits[file].changed() })
}

// save writes the edits to the copy. It follows no link that leads out of it.
func (t *tree) save() error {
	root, err := os.OpenRoot(t.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, file := range t.patchedFiles() {
		if e := t.edits[file]; e.exists {
			err = errors.Join(root.MkdirAll(path.Dir(file), 0o755), root.WriteFile(file, []byte(e.text.String()), 0o644))
		} else {
			err = root.Remove(file)
		}
		if err != nil {
			return fmt.Errorf("patching %s: %w", file, err)
		}
	}
	if t.release != nil {
		return t.release.writeBuildModule(t)
	}
	return nil
}

// copyTree copies the files under from, but for git's data and what Kubernetes' own build has written.
func copyTree(ctx context.Context, from, to string) error {
	return filepath.WalkDir(from, func(source string, entry fs.DirEntry, err error) error {
		relative, _ := filepath.Rel(from, source) // The walk stays under from.
		target := filepath.Join(to, relative)
		ignored := relative != "." && (strings.HasPrefix(filepath.Base(relative), "_output") || filepath.Base(relative) == ".git")
		switch {
		case err != nil || ctx.Err() != nil:
			return errors.Join(err, context.Cause(ctx))
		case ignored && entry.IsDir():
			return fs.SkipDir
		case ignored:
			return nil
		case entry.IsDir():
			return os.MkdirAll(target, 0o755)
		case entry.Type() == fs.ModeSymlink:
			link, err := os.Readlink(source)
			if err != nil {
				return err
			}
			return os.Symlink(fromCopy(from, filepath.Dir(relative), link), target)
		case !entry.Type().IsRegular():
			return nil
		}
		content, err := os.ReadFile(source)
		if err != nil {
			return err
		}
		return os.WriteFile(target, content, 0o644)
	})
}

// fromCopy returns a path that is relative to the folder dir of the original, as the copy needs it: absolute if it leads out.
func fromCopy(original, dir, link string) string {
	if filepath.IsAbs(link) || filepath.IsLocal(filepath.Join(dir, link)) {
		return link
	}
	return filepath.Join(original, dir, link)
}
