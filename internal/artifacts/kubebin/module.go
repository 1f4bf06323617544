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

	"golang.org/x/mod/modfile"

	"github.com/rollcall/rollcall/internal/sys/proc"
)

const kubernetesModule = "k8s.io/kubernetes"

// module builds the binaries from the Go module. The go command checks it against the checksum database.
type module struct{}

func (module) Location() (string, error) {
	path, err := exec.LookPath("go")
	if err != nil {
		return "", errors.New("no go on PATH: install Go")
	}
	return path, nil
}

// Go runs the go command in the folder work, to build for this machine, and returns its output.
func Go(ctx context.Context, work string, args ...string) ([]byte, error) {
	return goFor(ctx, "", work, args...)
}

// BuildLinuxProgram builds one source file into the static executable out, as a module with the given go.mod in work.
func BuildLinuxProgram(ctx context.Context, work, goMod, source, out string) error {
	for name, text := range map[string]string{"main.go": source, "go.mod": goMod} {
		if err := os.WriteFile(filepath.Join(work, name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	_, err := goFor(ctx, "linux", work, "build", "-buildvcs=false", "-ldflags=-s -w", "-o", out, "main.go")
	return err
}

func goFor(ctx context.Context, goos, work string, args ...string) ([]byte, error) {
	path, err := module{}.Location()
	if err != nil {
		return nil, err
	}
	// Without a go.mod in work, the go command would use one from a parent folder.
	goMod := filepath.Join(work, "go.mod")
	if _, err := os.Stat(goMod); err != nil {
		if err := os.WriteFile(goMod, []byte("module rollcall-build\n"), 0o644); err != nil {
			return nil, err
		}
	}
	// The user's workspace, flags and cross-compiling settings are meant for other builds.
	env := []string{"GOWORK=off", "GOFLAGS=-mod=mod", "GOOS=" + goos, "GOARCH=", "GO111MODULE=on", "CGO_ENABLED=0"}
	env = append(env, "GOTMPDIR="+work, "GIT_TERMINAL_PROMPT=0")
	return proc.Output(ctx, proc.Command{Name: "go " + args[0], Path: path, Args: args, Dir: work, Env: env})
}

type moduleInfo struct {
	Versions []string
	GoMod    string
}

func (module) goList(ctx context.Context, work string, args ...string) (info moduleInfo, _ error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	out, err := Go(ctx, work, append([]string{"list", "-m", "-json"}, args...)...)
	if err != nil {
		return info, err
	}
	return info, json.Unmarshal(out, &info)
}

func (m module) List(ctx context.Context, _ Release, work string) ([]Release, error) {
	// With -retracted, go doesn't have to download the newest release's go.mod.
	info, err := m.goList(ctx, work, "-versions", "-retracted", kubernetesModule)
	if err == nil && len(info.Versions) == 0 {
		err = errors.New("go lists no version of " + kubernetesModule)
	}
	return exactReleases(info.Versions), err
}

// Check queries the release itself first, since a proxy's list may leave out versions that it serves.
func (m module) Check(ctx context.Context, release Release, work string) error {
	_, err := m.goList(ctx, work, kubernetesModule+"@"+release.String())
	if err == nil {
		return nil
	}
	if listed, listErr := m.List(ctx, release, work); listErr == nil && !slices.Contains(listed, release) {
		return errReleaseNotFound
	}
	return err
}

func (m module) Fetch(ctx context.Context, request fetchRequest) error {
	release := request.release
	info, err := m.goList(ctx, request.work, kubernetesModule+"@"+release.String())
	if err != nil {
		return err
	}
	stagingVersion := fmt.Sprintf("v0.%d.%d%s", release.Minor, release.Patch, release.Pre)
	if err := WriteBuildModule(request.work, kubernetesModule, release.String(), info.GoMod, stagingVersion); err != nil {
		return err
	}
	ldflags := "-s -w"
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		ldflags += fmt.Sprintf(" -X %[1]s.gitVersion=%[2]v -X %[1]s.gitMajor=%[3]d -X %[1]s.gitMinor=%[4]d",
			pkg, release, release.Major, release.Minor)
	}
	for i, name := range request.bundle.names {
		request.task.SetDetail("building %s, %d of %d; all three take about 20 CPU-minutes", name, i+1, len(request.bundle.names))
		out := filepath.Join(request.bin, name)
		_, err := Go(ctx, request.work, "build", "-buildvcs=false", "-ldflags", ldflags, "-o", out, kubernetesModule+"/cmd/"+name)
		if err != nil {
			return err
		}
	}
	return nil
}

// WriteBuildModule writes a go.mod in work that can build the commands of the module path@version, whose own go.mod is
// the file upstreamPath. Go ignores the replace directives of a dependency, so they are copied. A directive that points
// to a local folder is pointed to the published module at stagingVersion instead.
func WriteBuildModule(work, path, version, upstreamPath, stagingVersion string) error {
	text, err := os.ReadFile(upstreamPath)
	if err != nil {
		return err
	}
	upstream, err := modfile.Parse(path+"/go.mod", text, nil)
	if err != nil {
		return err
	}
	goMod := fmt.Appendf(nil, "module rollcall-build\nrequire %s %s\n", path, version)
	if upstream.Go != nil {
		goMod = fmt.Appendln(goMod, "go", upstream.Go.Version)
	}
	for _, setting := range upstream.Godebug {
		goMod = fmt.Appendf(goMod, "godebug %s=%s\n", setting.Key, setting.Value)
	}
	for _, replace := range upstream.Replace {
		target := replace.New
		if modfile.IsDirectoryPath(target.Path) {
			target.Path, target.Version = replace.Old.Path, stagingVersion
		}
		goMod = fmt.Appendln(goMod, "replace", replace.Old.Path, replace.Old.Version, "=>", target.Path, target.Version)
	}
	return os.WriteFile(filepath.Join(work, "go.mod"), goMod, 0o644)
}
