package kubebuild

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/artifacts/kubebuild/patch"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

// skippedFile is a file of a patch whose hunks were passed over.
type skippedFile struct {
	patch, path string
	// missing is the error to give if the build turns out to need the file. It is nil if the file's content comes from elsewhere.
	missing error
}

// apply applies a patch to the tree's edits.
func (t *tree) apply(ctx context.Context, p *patch.Patch) error {
	for _, file := range p.Files {
		name := cmp.Or(file.NewName, file.OldName)
		if file.IsRename || file.IsCopy {
			name = file.OldName
		}
		source, err := t.locate(ctx, name, file.IsNew)
		if err != nil && isSource(file.OldName) { // diff -u may have compared a file with a copy of any name.
			source, err = t.locate(ctx, file.OldName, false)
		}
		if err != nil {
			return usage.Errorf("%s: %s: %w", p.Path, name, err)
		}
		if t.release != nil && t.release.followsGoMod(t, source) {
			t.skipped = append(t.skipped, skippedFile{patch: p.Path, path: source})
			continue
		}
		err = t.applyFile(ctx, source, file)
		switch {
		case errors.Is(err, errNoModule):
			t.skipped = append(t.skipped, skippedFile{p.Path, source, fmt.Errorf("%s: %s: %w", p.Path, source, err)})
		case errors.Is(err, errNoFile), errors.Is(err, errBinary):
			t.skipped = append(t.skipped, skippedFile{p.Path, source, usage.Errorf("%s: %s: %w", p.Path, source, err)})
		case err != nil:
			return fmt.Errorf("%s: %s: %w", p.Path, source, err)
		}
	}
	return nil
}

var (
	errNoFile = errors.New("there is no such file")
	errBinary = errors.New("binary changes can't be applied")
)

// applyFile applies the changes to one file, which is at the path source.
func (t *tree) applyFile(ctx context.Context, source string, file *patch.File) error {
	old, err := t.open(ctx, source)
	switch {
	case err != nil:
		return err
	case file.IsBinary:
		return errBinary
	case file.IsNew && old.exists:
		return usage.Errorf("hunk 1 doesn't apply: it creates the file, which is there already")
	case !file.IsNew && !old.exists:
		return fmt.Errorf("hunk 1 doesn't apply: %w", errNoFile)
	}
	text, err := old.text.Apply(file)
	if err != nil {
		return usage.Errorf("%w", err)
	}
	if file.IsDelete || file.IsRename {
		old.text, old.exists = nil, false
	}
	if file.IsDelete {
		return nil
	}
	target := old
	if file.IsRename || file.IsCopy {
		destination, err := t.locate(ctx, file.NewName, true)
		if err != nil {
			return usage.Errorf("%s: %w", file.NewName, err)
		}
		if target, err = t.open(ctx, destination); err != nil {
			return err
		}
	}
	target.text, target.exists = text, true
	return nil
}

// topFolders are the folders at the root of Kubernetes, by which a path can be told from what diff has put before it.
var topFolders = []string{"pkg", "cmd", "plugin", "staging", "vendor", "third_party", "test", "hack", "api", "build", "cluster", "docs"}

// locate returns the path in the tree of the file that a patch names. Tools put anything before that path, such as b/ or the
// folder that was compared, and leave out its start if they are run further down.
func (t *tree) locate(ctx context.Context, name string, isNew bool) (string, error) {
	parts := strings.Split(path.Clean(name), "/")
	var rooted []string // These are the ends of the name that begin like a path in Kubernetes.
	for i, part := range parts {
		rest := path.Join(parts[i:]...)
		if slices.Contains(topFolders, part) || rest == "go.mod" && i <= 1 && rooted == nil {
			rooted = append(rooted, rest)
		}
	}
	// The usual name has at most one folder before the path. Its deeper ends are then other files.
	usual := len(rooted) > 0 && strings.Count(rooted[0], "/") >= len(parts)-2
	candidates := rooted
	if usual {
		candidates = rooted[:1:1]
	}
	if isSource(name) {
		for _, top := range []string{"pkg", "cmd", "plugin", "staging", "vendor"} { // git diff --no-prefix loses the first folder.
			candidates = append(candidates, path.Join(top, name))
		}
	}
	if isSource(name) && rooted == nil && !isNew {
		candidates = append(candidates, path.Join(daemonFolder, path.Base(name)))
	}
	for _, candidate := range candidates {
		if t.hasPlaceFor(ctx, candidate, isNew) {
			return candidate, nil
		}
	}
	switch {
	case usual:
		return rooted[0], nil
	case isSource(name):
		return "", errors.New("this names no file of Kubernetes; make the patch from its root folder, as git diff does")
	}
	return path.Join("unknown", path.Clean("/"+name)), nil
}

// hasPlaceFor reports whether the tree has a file, or for a new file, its folder.
func (t *tree) hasPlaceFor(ctx context.Context, file string, isNew bool) bool {
	if e := t.edits[file]; e != nil && e.exists {
		return true
	}
	if isNew {
		file = filepath.Dir(file)
	}
	info, _ := t.stat(ctx, file) // applyFile reports a module that can't be had.
	return info != nil && info.IsDir() == isNew
}

// skippedNotes returns a note for each patch of which hunks were passed over.
func (t *tree) skippedNotes() (notes []string) {
	const shown = 5
	for _, files := range lists.GroupBy(t.skipped, func(f skippedFile) string { return f.patch }) {
		names := lists.Map(files, func(f skippedFile) string { return strings.TrimPrefix(f.path, "unknown/") })
		if len(names) > shown {
			names = append(names[:shown], fmt.Sprintf("and %d more", len(names)-shown))
		}
		notes = append(notes, fmt.Sprintf("%s: passed over the hunks of files that the source doesn't have or the build doesn't need: %s",
			files[0].patch, strings.Join(names, ", ")))
	}
	return notes
}
