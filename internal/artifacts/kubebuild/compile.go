package kubebuild

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/artifacts/buildcache"
	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

// buildsKept is how many builds of each program the cache keeps. Every edit makes one, of about 100 MB.
const buildsKept = 10

// CheckTools returns a usage error if this machine can't build, or can't build with the race detector.
func CheckTools(ctx context.Context, race bool) error {
	goPath, err := exec.LookPath("go")
	if err != nil {
		return usage.Errorf("building the subject needs go on PATH: install Go")
	}
	if !race || runtime.GOOS == "darwin" {
		return nil
	}
	compiler, err := proc.Output(ctx, proc.Command{Name: "go env", Path: goPath, Args: []string{"env", "CC"}, Dir: "/", Env: []string{"GOWORK=off"}})
	if err != nil {
		return err
	}
	name, _, _ := strings.Cut(strings.TrimSpace(string(compiler)), " ")
	if _, err := exec.LookPath(name); err != nil {
		return usage.Errorf("--race needs a C compiler, and there is no %s on PATH: install gcc or clang, or name one in CC", name)
	}
	return nil
}

// goVersion returns the version of Go that builds the tree, whose go.mod may ask for a newer one than is installed.
func (b *builder) goVersion(ctx context.Context) (string, error) {
	var out bytes.Buffer
	err := b.runGo(ctx, &out, func(string) {}, "env", "GOVERSION")
	return strings.TrimSpace(out.String()), err
}

// instrumentation returns the flags of go build for the race detector and the coverage counters.
func (b *builder) instrumentation(changes []Change) (flags []string) {
	if b.Race {
		flags = append(flags, "-race")
	}
	if b.Cover {
		flags = append(flags, coverFlags(b.manager, changes)...)
	}
	return flags
}

// compile returns the path of a program in the cache, and builds it first if no source with the same content was built before.
func (b *builder) compile(ctx context.Context, p *program, goVersion string, flags []string) (string, error) {
	checksum, err := p.checksum()
	if err != nil {
		return "", err
	}
	flags = append(kubebin.BuildFlags(b.Release), flags...)
	var task *progress.Task
	recipe := buildcache.Recipe{
		Name: "built-" + p.name, Title: p.name + " from " + b.title(), Keep: buildsKept,
		Inputs: append([]string{checksum, goVersion, runtime.GOOS}, flags...), Tool: "go", Remedy: "install Go",
		Started: func(started *progress.Task) { task = started },
		Make: func(ctx context.Context, _, _, out string) error {
			compiled := 0
			onPackage := func(importPath string) {
				compiled++
				if importPath == mainPackage(p.name) {
					task.SetDetail("linking")
				} else {
					task.SetDetail("package %d of at most %d; Go keeps them for the next build", compiled, len(p.packages))
				}
			}
			return b.runGo(ctx, io.Discard, onPackage, slices.Concat([]string{"build", "-v", "-o", out}, flags, []string{mainPackage(p.name)})...)
		},
	}
	return buildcache.Store{Cache: kubebin.UserCache(), Progress: b.Progress}.Get(ctx, recipe)
}

// compileUnitTests is compile for the tests of the DaemonSet controller's package. It takes them to be as the release has them.
func (b *builder) compileUnitTests(ctx context.Context, goVersion string) (string, error) {
	checksum, err := b.manager.checksum()
	if err != nil {
		return "", err
	}
	flags := kubebin.BuildFlags(b.Release)
	return buildcache.Store{Cache: kubebin.UserCache(), Progress: b.Progress}.Get(ctx, buildcache.Recipe{
		Name: "built-unit-tests", Title: "the controller's unit tests from " + b.title(), Keep: 1,
		Inputs: append([]string{checksum, goVersion, runtime.GOOS}, flags...), Tool: "go", Remedy: "install Go",
		Make: func(ctx context.Context, _, _, out string) error {
			args := slices.Concat([]string{"test", "-c", "-vet=off", "-o", out}, flags, []string{qualified(daemonFolder)})
			return b.runGo(ctx, io.Discard, func(string) {}, args...)
		},
	})
}

var (
	// packageLine is what go build -v prints as it begins a package.
	packageLine = regexp.MustCompile(`^[\w./~-]+$`)
	// machineFault matches the go command's complaints about the network and the machine, which are no fault of the source.
	machineFault = regexp.MustCompile(`Get "http|reading \w+://\S+: (?:[^4]|429)|GOPROXY=off|no space left|signal: killed|out of memory|permission denied`)
)

// runGo runs the go command on the tree. If it fails, the error has all that it said.
func (b *builder) runGo(ctx context.Context, stdout io.Writer, onPackage func(importPath string), args ...string) error {
	command, err := kubebin.GoCommand(b.tree.goDir, args...)
	if err != nil {
		return err
	}
	command.Env = append(command.Env, b.tree.goEnv...)
	if slices.Contains(args, "-race") {
		command.Env = append(command.Env, "CGO_ENABLED=1")
	}
	messages := &goMessages{onPackage: onPackage}
	command.Log, command.Stdout, command.Tee = filepath.Join(b.work, "go.log"), stdout, messages
	process, err := proc.Start(command)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, process.Stop)()
	defer process.Stop()
	succeeded := process.Succeeded()
	switch said := strings.Join(messages.lines, "\n"); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case succeeded:
		return nil
	case said == "" || machineFault.MatchString(said):
		return fmt.Errorf("building %s: %s\n%s", b.title(), process.Exit().Summary(), said)
	default:
		return usage.WithOutput(usage.Errorf("%s doesn't compile:", b.title()), said)
	}
}

// goMessages sorts the standard error of the go command into its progress and its complaints.
type goMessages struct {
	onPackage func(importPath string)
	lines     []string
	partial   []byte
}

func (m *goMessages) Write(chunk []byte) (int, error) {
	m.partial = append(m.partial, chunk...)
	for {
		line, rest, complete := bytes.Cut(m.partial, []byte("\n"))
		if !complete {
			return len(chunk), nil
		}
		m.partial = rest
		switch text := string(line); {
		case packageLine.MatchString(text):
			m.onPackage(text)
		case !strings.HasPrefix(text, "go: downloading "):
			m.lines = append(m.lines, text)
		}
	}
}

func (m *goMessages) Close() error { return nil }
