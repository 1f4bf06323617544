package kubebin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/mod/modfile"
	gomodule "golang.org/x/mod/module"

	"github.com/rollcall/rollcall/internal/sys/proc"
)

// GoCommand returns the go command for the folder work, set to build for this machine. Later entries of Env win.
func GoCommand(work string, args ...string) (proc.Command, error) {
	path, err := module{}.Location()
	if err != nil {
		return proc.Command{}, err
	}
	// Without a go.mod in work, the go command would use one from a parent folder.
	goMod := filepath.Join(work, "go.mod")
	if _, err := os.Stat(goMod); err != nil {
		if err := os.WriteFile(goMod, []byte("module rollcall-build\n"), 0o644); err != nil {
			return proc.Command{}, err
		}
	}
	// The user's workspace, flags and cross-compiling settings are meant for other builds.
	env := []string{"GOWORK=off", "GOFLAGS=-mod=mod", "GOOS=", "GOARCH=", "GO111MODULE=on", "CGO_ENABLED=0"}
	env = append(env, "GOTMPDIR="+work, "GIT_TERMINAL_PROMPT=0")
	// The compiler spends much of its time collecting garbage, so it gets more memory, up to a limit.
	env = append(env, "GOGC=400", "GOMEMLIMIT=1500MiB")
	return proc.Command{Name: "go " + args[0], Path: path, Args: args, Dir: work, Env: env}, nil
}

// Go runs GoCommand, and returns its output.
func Go(ctx context.Context, work string, args ...string) ([]byte, error) {
	command, err := GoCommand(work, args...)
	if err != nil {
		return nil, err
	}
	return proc.Output(ctx, command)
}

// BuildLinuxProgram builds one source file into the static executable out, as a module with the given go.mod in work.
func BuildLinuxProgram(ctx context.Context, work, goMod, source, out string) error {
	for name, text := range map[string]string{"main.go": source, "go.mod": goMod} {
		if err := os.WriteFile(filepath.Join(work, name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	command, err := GoCommand(work, "build", "-buildvcs=false", "-ldflags=-s -w", "-o", out, "main.go")
	if err != nil {
		return err
	}
	command.Env = append(command.Env, "GOOS=linux")
	_, err = proc.Output(ctx, command)
	return err
}

// DownloadModule returns the folder of a module in Go's module cache, which must not be written to.
func DownloadModule(ctx context.Context, work string, m gomodule.Version) (dir string, _ error) {
	out, err := Go(ctx, work, "mod", "download", "-json", m.String())
	var info struct{ Dir, Error string }
	if json.Unmarshal(out, &info) == nil && info.Error != "" {
		err = errors.New(info.Error)
	}
	if err != nil {
		return "", fmt.Errorf("getting %v: %w", m, err)
	}
	return info.Dir, nil
}

// BuildFlags returns the flags of go build for a command of Kubernetes that is to report a release as its version. They leave out
// debug information, which changes no code. Without paths, Go reuses a package that it has compiled in another folder.
func BuildFlags(release Release) []string {
	ldflags := "-ldflags=-s -w"
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		ldflags += fmt.Sprintf(" -X %[1]s.gitVersion=%[2]v -X %[1]s.gitMajor=%[3]d -X %[1]s.gitMinor=%[4]d",
			pkg, release, release.Major, release.Minor)
	}
	return []string{"-buildvcs=false", "-trimpath", "-gcflags=all=-dwarf=false", ldflags}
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
