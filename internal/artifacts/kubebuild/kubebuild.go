// Package kubebuild builds kube-controller-manager from a release's Go module or from a checkout, with patches on top.
//
// It works on a copy of the source. So nothing is written to the module cache or the checkout, and an edit during a build can't
// end up under the wrong key in the cache. An overlay would not do: the go command instruments the files beneath it for coverage.
package kubebuild

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/artifacts/kubebuild/patch"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/tempdir"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

// Request says what to build.
type Request struct {
	// Release is the version that the binaries report. Its module is what is built, or what the checkout is compared with.
	Release  kubebin.Release
	Checkout *Checkout
	Patches  []*patch.Patch
	// Race and Cover build the controller manager with the race detector, and with coverage counters.
	Race, Cover bool
	// RewriteController, if set, may change the files in dir, which is the copy of the DaemonSet controller's package.
	RewriteController func(dir string) error
	// UnitTests builds that package's tests too.
	UnitTests bool
	// WantsAPIServer, if set, is called with a changed file if the source changes the API server. It says whether to build that too.
	WantsAPIServer func(changed string) (bool, error)
	Progress       io.Writer
}

// Build is the binaries that a request has led to.
type Build struct {
	// APIServer and UnitTests are "" unless they were built too.
	ControllerManager, APIServer, UnitTests string
	GoVersion                               string
	// Notes says which parts of the patches were passed over, and which reach only the controller manager.
	Notes []string
	// Changes has the new lines of each Go file that the patches, or the checkout's own commits and edits, have changed.
	Changes []Change
}

// Run builds the binaries that aren't cached. A patch that doesn't apply and a source that doesn't compile are usage errors.
func Run(ctx context.Context, request Request) (_ *Build, err error) {
	work, err := tempdir.New(os.TempDir())
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, work.Remove()) }()
	b := &builder{Request: request, work: work.Path}
	if err := progress.Do(b.Progress, "Preparing the source of "+b.title(), func() error { return b.prepare(ctx) }); err != nil {
		return nil, err
	}
	return b.build(ctx)
}

// builder is one call of Run.
type builder struct {
	Request
	work string
	// The rest is set by prepare. server is nil unless the source may change the API server.
	tree            *tree
	manager, server *program
	// serverChange is a file that makes the API server differ from the release's, or "".
	serverChange string
}

// title names the source in messages.
func (b *builder) title() string {
	title := "Kubernetes " + b.Release.String()
	if b.Checkout != nil {
		title = b.Checkout.Dir
	}
	if len(b.Patches) > 0 {
		title += " with " + b.patchNames()
	}
	return title
}

func (b *builder) patchNames() string {
	var names []string
	for _, p := range b.Patches {
		names = append(names, p.Path)
	}
	return strings.Join(names, ", ")
}

// prepare makes the copy of the source, and finds out which programs the changes reach.
func (b *builder) prepare(ctx context.Context) (err error) {
	if b.Checkout != nil {
		b.tree, err = copyCheckout(ctx, b.work, b.Checkout)
	} else {
		b.tree, err = copyRelease(ctx, b.work, b.Release)
	}
	if err != nil {
		return err
	}
	for _, p := range b.Patches {
		if err := b.tree.apply(ctx, p); err != nil {
			return err
		}
	}
	if err := b.tree.save(); err != nil {
		return err
	}
	if b.RewriteController != nil {
		if err := b.RewriteController(filepath.Join(b.tree.dir, daemonFolder)); err != nil {
			return err
		}
	}
	if b.Cover {
		if err := b.tree.addCoverageWriter(); err != nil {
			return err
		}
	}
	if b.manager, err = b.list(ctx, kubebin.ControllerManager); err != nil {
		return err
	}
	if err := b.findServerChange(ctx); err != nil {
		return err
	}
	return b.checkPatchesTookEffect()
}

// uses reports whether a file, given by its path in a checkout, is part of the build.
func (b *builder) uses(path string) bool { return b.manager.uses(path) || b.server.uses(path) }

// checkPatchesTookEffect refuses patches that would be judged without all or a part of what they change.
func (b *builder) checkPatchesTookEffect() error {
	for _, skipped := range b.tree.skipped {
		if skipped.missing != nil && b.uses(skipped.path) {
			return skipped.missing
		}
	}
	inBuild := func(path string) bool { return path == "go.mod" || b.uses(path) }
	if len(b.Patches) > 0 && !slices.ContainsFunc(b.tree.patchedFiles(), inBuild) {
		const why = " changes nothing in the build: neither kube-controller-manager nor kube-apiserver is built from a file that it changes"
		return usage.Errorf("%s", strings.Join(slices.Insert(b.tree.skippedNotes(), 0, b.patchNames()+why), "; "))
	}
	return nil
}

func (b *builder) build(ctx context.Context) (_ *Build, err error) {
	built := &Build{Notes: b.tree.skippedNotes(), Changes: b.tree.changes(b.uses)}
	withServer := false
	if b.serverChange != "" && b.WantsAPIServer != nil {
		if withServer, err = b.WantsAPIServer(b.serverChange); err != nil {
			return nil, err
		}
	}
	if shared := slices.IndexFunc(b.tree.patchedFiles(), isSharedLibrary); shared >= 0 && b.serverChange == "" {
		built.Notes = append(built.Notes, fmt.Sprintf("the change to %s reaches only the controller; the control plane is the release's",
			b.tree.patchedFiles()[shared]))
	}
	if built.GoVersion, err = b.goVersion(ctx); err != nil {
		return nil, err
	}
	if built.ControllerManager, err = b.compile(ctx, b.manager, built.GoVersion, b.instrumentation(built.Changes)); err != nil {
		return nil, err
	}
	if b.UnitTests {
		if built.UnitTests, err = b.compileUnitTests(ctx, built.GoVersion); err != nil {
			return nil, err
		}
	}
	if withServer {
		built.APIServer, err = b.compile(ctx, b.server, built.GoVersion, nil)
	}
	return built, err
}
