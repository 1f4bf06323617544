package kubebuild

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
)

// releaseModules is the modules that a release is published as. Those that a checkout has under staging/ and vendor/ are copied
// there when a patch names one of their files.
type releaseModules struct {
	release kubebin.Release
	// goMod is the release's own, before any patch.
	goMod *modfile.File
	// copies has the folder in the tree of each module that was copied, by the module's path.
	copies map[string]string
}

// copyRelease makes a tree of a release's module, inside a module in work that builds it.
func copyRelease(ctx context.Context, work string, release kubebin.Release) (*tree, error) {
	t := &tree{dir: filepath.Join(work, "kubernetes"), goDir: work, edits: map[string]*edit{}}
	source, err := kubebin.DownloadModule(ctx, work, module.Version{Path: kubernetesModule, Version: release.String()})
	if err != nil {
		return nil, err
	}
	if err := copyTree(ctx, source, t.dir); err != nil {
		return nil, err
	}
	goMod, err := readGoMod(filepath.Join(t.dir, "go.mod"))
	t.release = &releaseModules{release: release, goMod: goMod, copies: map[string]string{kubernetesModule: "."}}
	return t, err
}

func readGoMod(path string) (*modfile.File, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return modfile.Parse("go.mod", text, nil)
}

// moduleOf returns the published module that has a file under staging/ or vendor/, according to a go.mod of the release.
func moduleOf(goMod *modfile.File, release kubebin.Release, file string) (found module.Version) {
	has := func(m module.Version) bool {
		return strings.HasPrefix(qualified(file)+"/", m.Path+"/") && len(m.Path) >= len(found.Path)
	}
	for _, required := range goMod.Require {
		if has(required.Mod) {
			found = required.Mod
		}
	}
	for _, replace := range goMod.Replace {
		switch {
		case !has(replace.Old):
		case modfile.IsDirectoryPath(replace.New.Path):
			found = module.Version{Path: replace.Old.Path, Version: release.StagingVersion()}
		case replace.New.Path == replace.Old.Path:
			found = replace.New
		}
	}
	return found
}

// errNoModule is wrapped by the error for a file whose module can't be downloaded, which matters only if the build needs it.
var errNoModule = errors.New("its module is not available")

// copyModuleOf copies the module that has a file into the tree, unless it is there already.
func (r *releaseModules) copyModuleOf(ctx context.Context, t *tree, file string) error {
	m := moduleOf(r.goMod, r.release, file)
	if m.Path == "" || r.copies[m.Path] != "" {
		return nil
	}
	source, err := kubebin.DownloadModule(ctx, t.goDir, m)
	if err != nil {
		return fmt.Errorf("%w: %w", errNoModule, err)
	}
	folder := strings.TrimSuffix(file, qualified(file)) + m.Path
	r.copies[m.Path] = folder
	if err := copyTree(ctx, source, filepath.Join(t.dir, folder)); err != nil {
		return err
	}
	goMod := filepath.Join(t.dir, folder, "go.mod")
	if _, err := os.Stat(goMod); err != nil { // A folder that stands for a module needs one.
		return os.WriteFile(goMod, []byte("module "+m.Path+"\n"), 0o644)
	}
	return nil
}

// followsGoMod reports whether a file's content follows from the root go.mod, so that its hunks are not needed: the go.mod of a
// staging module, which is rewritten when it is published, or the vendored copy of a module whose version the patches change.
func (r *releaseModules) followsGoMod(t *tree, file string) bool {
	if strings.HasPrefix(file, stagingPrefix) {
		return slices.Contains([]string{"go.mod", "go.sum"}, filepath.Base(file))
	}
	e := t.edits["go.mod"]
	if e == nil || !strings.HasPrefix(file, vendorPrefix) {
		return false
	}
	patched, err := modfile.Parse("go.mod", []byte(e.text.String()), nil)
	return err == nil && moduleOf(patched, r.release, file) != moduleOf(r.goMod, r.release, file)
}

// writeBuildModule writes the go.mod that builds the tree, with the copied modules in place of the published ones.
func (r *releaseModules) writeBuildModule(t *tree) error {
	err := kubebin.WriteBuildModule(t.goDir, kubernetesModule, r.release.String(), filepath.Join(t.dir, "go.mod"), r.release.StagingVersion())
	if err != nil {
		return err
	}
	path := filepath.Join(t.goDir, "go.mod")
	goMod, err := readGoMod(path)
	if err != nil {
		return err
	}
	for modulePath, folder := range r.copies {
		if err := goMod.AddReplace(modulePath, "", "./"+filepath.Join(filepath.Base(t.dir), folder), ""); err != nil {
			return err
		}
	}
	return os.WriteFile(path, modfile.Format(goMod.Syntax), 0o644)
}
