package kubebuild

import (
	"bytes"
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/module"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/sys/lists"
)

// versionFile has the version that is set when a program is linked. Some ways of exporting the source fill it in.
const versionFile = "k8s.io/component-base/version/base.go"

// sharedLibraries are what controllers are made of. The API server links some of it for its own controllers, but what it accepts
// and stores doesn't depend on that. A mistake there is to show in the subject, and not to break the cluster that judges it.
var sharedLibraries = []string{
	kubernetesModule + "/pkg/controller/", "k8s.io/client-go/", "k8s.io/component-helpers/", "k8s.io/controller-manager/",
}

func inSharedLibrary(qualifiedPath string) bool {
	return slices.ContainsFunc(sharedLibraries, func(prefix string) bool { return strings.HasPrefix(qualifiedPath, prefix) })
}

// isSharedLibrary reports whether a file in the tree is code of a library that the scheduler or the API server has a copy of too.
func isSharedLibrary(file string) bool {
	return isSource(file) && inSharedLibrary(qualified(file)) && strings.HasPrefix(file, stagingPrefix)
}

// findServerChange sets b.server and b.serverChange, if the source may change the API server.
func (b *builder) findServerChange(ctx context.Context) (err error) {
	named := append(lists.Map(b.tree.skipped, func(f skippedFile) string { return f.path }), b.tree.patchedFiles()...)
	elsewhere := func(file string) bool { return !strings.HasPrefix(file, daemonFolder+"/") }
	if b.Checkout == nil && !slices.ContainsFunc(named, elsewhere) {
		return nil
	}
	if b.server, err = b.list(ctx, kubebin.APIServer); err != nil {
		return err
	}
	// A library that only the API server links can take effect nowhere else.
	changesServer := func(file string) bool {
		return b.server.uses(file) && (!inSharedLibrary(qualified(file)) || !b.manager.uses(file))
	}
	if changed := lists.Filter(b.tree.patchedFiles(), changesServer); len(changed) > 0 {
		b.serverChange = changed[0]
	} else if b.Checkout != nil {
		b.serverChange = b.differenceFromRelease(ctx)
	}
	return context.Cause(ctx)
}

// differenceFromRelease returns a file of the API server that the release's modules don't have as the checkout does, or "".
// It compares content, since a shallow clone or an archive has no history to ask.
func (b *builder) differenceFromRelease(ctx context.Context) string {
	released := map[string]string{} // This is each module's folder.
	for _, pkg := range b.server.packages {
		m := b.publishedModule(pkg)
		if m.Path == "" || inSharedLibrary(pkg.ImportPath+"/") {
			continue
		}
		if released[m.Path] == "" {
			dir, err := kubebin.DownloadModule(ctx, b.work, m)
			if err != nil { // With nothing to compare with, only the checkout's own API server is sure to be right.
				return "what can't be compared with " + m.String()
			}
			released[m.Path] = dir
		}
		for _, name := range pkg.files() {
			file := path.Join(pkg.ImportPath, name)
			ours, _ := os.ReadFile(filepath.Join(pkg.Dir, name)) // A file that can't be read differs.
			theirs, _ := os.ReadFile(filepath.Join(released[m.Path], strings.TrimPrefix(file, m.Path)))
			if !bytes.Equal(ours, theirs) && file != versionFile {
				return file
			}
		}
	}
	return ""
}

// publishedModule returns the module of the release that has a package, or none if the package is not Kubernetes' own.
func (b *builder) publishedModule(pkg goPackage) module.Version {
	if pkg.Module == nil {
		return module.Version{}
	}
	if pkg.Module.Path == kubernetesModule {
		return module.Version{Path: kubernetesModule, Version: b.Release.String()}
	}
	if _, err := os.Stat(filepath.Join(b.tree.dir, stagingPrefix, pkg.Module.Path)); err != nil {
		return module.Version{}
	}
	return module.Version{Path: pkg.Module.Path, Version: b.Release.StagingVersion()}
}
