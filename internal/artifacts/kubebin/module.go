package kubebin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/rollcall/rollcall/internal/sys/proc"
)

const kubernetesModule = "k8s.io/kubernetes"

// module builds the binaries from the Go module. The go command checks it against the checksum database.
type module struct{}

func (module) Name() string  { return moduleName }
func (module) Title() string { return "its Go module" }

func (module) Through() (string, error) {
	path, err := exec.LookPath("go")
	if err != nil {
		return "", errors.New("no go on PATH")
	}
	return path, nil
}

// Go runs the go command in a module that rollcall has written, and returns its output.
func Go(ctx context.Context, work string, args ...string) ([]byte, error) {
	path, err := module{}.Through()
	if err != nil {
		return nil, err
	}
	// The user's workspace, flags and cross-compiling settings are meant for other builds.
	env := []string{"GOWORK=off", "GOFLAGS=-mod=mod", "GOOS=", "GOARCH=", "GO111MODULE=on", "CGO_ENABLED=0", "GOTMPDIR=" + work, "GIT_TERMINAL_PROMPT=0"}
	return proc.Output(ctx, proc.Command{Name: "go " + args[0], Path: path, Args: args, Dir: work, Env: env})
}

// EmptyModule keeps go from using a module that happens to lie above the work folder.
func EmptyModule(work string) error {
	return os.WriteFile(filepath.Join(work, "go.mod"), []byte("module rollcall-build\n"), 0o644)
}

type moduleInfo struct {
	Versions []string
	GoMod    string
}

func (module) list(ctx context.Context, work string, args ...string) (moduleInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	var info moduleInfo
	if err := EmptyModule(work); err != nil {
		return info, err
	}
	out, err := Go(ctx, work, append([]string{"list", "-m", "-json"}, args...)...)
	if err != nil {
		return info, err
	}
	return info, json.Unmarshal(out, &info)
}

func (m module) Offers(ctx context.Context, _ Release, work string) ([]Release, error) {
	// -retracted spares go a look at the newest release's go.mod.
	info, err := m.list(ctx, work, "-versions", "-retracted", kubernetesModule)
	if err == nil && len(info.Versions) == 0 {
		err = errors.New("go lists no version of " + kubernetesModule)
	}
	return exactReleases(info.Versions), err
}

// Has asks for the release itself first, since a proxy's list may leave out versions that it serves.
func (m module) Has(ctx context.Context, release Release, work string) error {
	_, err := m.list(ctx, work, kubernetesModule+"@"+release.String())
	if err == nil {
		return nil
	}
	if offered, listErr := m.Offers(ctx, release, work); listErr == nil && !slices.Contains(offered, release) {
		return errNotThere
	}
	return err
}

func (m module) Fetch(ctx context.Context, o order) error {
	info, err := m.list(ctx, o.work, kubernetesModule+"@"+o.release.String())
	if err != nil {
		return err
	}
	upstream, err := os.ReadFile(info.GoMod)
	if err != nil {
		return err
	}
	ours, err := BuildModule(kubernetesModule, o.release.String(), upstream, fmt.Sprintf("v0.%d.%d%s", o.release.Minor, o.release.Patch, o.release.Pre))
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(o.work, "go.mod"), ours, 0o644); err != nil {
		return err
	}
	var stamps []string
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		stamps = append(stamps, fmt.Sprintf("-X %[1]s.gitVersion=%[2]v -X %[1]s.gitMajor=%[3]d -X %[1]s.gitMinor=%[4]d",
			pkg, o.release, o.release.Major, o.release.Minor))
	}
	for i, name := range o.kit.names {
		o.step.Detail("building %s, %d of %d; all three take about 20 CPU-minutes", name, i+1, len(o.kit.names))
		_, err := Go(ctx, o.work, "build", "-buildvcs=false", "-ldflags", "-s -w "+strings.Join(stamps, " "),
			"-o", filepath.Join(o.bin, name), kubernetesModule+"/cmd/"+name)
		if err != nil {
			return err
		}
	}
	return nil
}

// BuildModule writes a go.mod that can build a module's programs. The replace lines in its own go.mod, upstream,
// don't apply to a module that requires it, so they are repeated, with the version staged in place of its folders.
func BuildModule(path, version string, upstream []byte, staged string) ([]byte, error) {
	theirs, err := modfile.Parse(path+"/go.mod", upstream, nil)
	if err != nil {
		return nil, err
	}
	var ours modfile.File
	errs := []error{ours.AddModuleStmt("rollcall-build"), ours.AddRequire(path, version)}
	if theirs.Go != nil {
		errs = append(errs, ours.AddGoStmt(theirs.Go.Version))
	}
	for _, setting := range theirs.Godebug {
		errs = append(errs, ours.AddGodebug(setting.Key, setting.Value))
	}
	for _, replace := range theirs.Replace {
		path, version := replace.New.Path, replace.New.Version
		if modfile.IsDirectoryPath(path) {
			path, version = replace.Old.Path, staged
		}
		errs = append(errs, ours.AddReplace(replace.Old.Path, replace.Old.Version, path, version))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return ours.Format()
}
