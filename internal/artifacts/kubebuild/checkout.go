package kubebuild

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/artifacts/kubebuild/patch"
	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

// Checkout is a folder with the source of Kubernetes.
type Checkout struct {
	// Dir is absolute.
	Dir string
	// Commit is "" if the folder is no git repository. Dirty is true if it has uncommitted changes or untracked files.
	Commit string
	Dirty  bool
	// Release is the newest tag in its history, or else only its minor series. It is zero if neither can be told.
	Release kubebin.Release
}

// IsCheckout reports whether a folder has the source of Kubernetes.
func IsCheckout(dir string) bool {
	goMod, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	return err == nil && modfile.ModulePath(goMod) == kubernetesModule
}

// OpenCheckout describes a checkout, and writes nothing to it.
func OpenCheckout(ctx context.Context, dir string) (_ *Checkout, err error) {
	if !IsCheckout(dir) {
		return nil, usage.Errorf("the folder %s is no checkout of Kubernetes: it has no go.mod for %s", dir, kubernetesModule)
	}
	c := &Checkout{}
	if c.Dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if c.Dir, err = filepath.EvalSymlinks(c.Dir); err != nil {
		return nil, err
	}
	c.Release = c.series()
	if _, err := os.Stat(filepath.Join(c.Dir, ".git")); errors.Is(err, os.ErrNotExist) { // git would describe a repository further up.
		return c, nil
	}
	status, err := c.git(ctx, "status", "--porcelain", "--untracked-files=normal")
	if err != nil {
		return nil, fmt.Errorf("reading the state of %s: %w", dir, err)
	}
	c.Dirty = status != ""
	c.Commit, _ = c.git(ctx, "rev-parse", "--verify", "--quiet", "HEAD") // A new repository has no commit, and a shallow one no tag.
	tag, _ := c.git(ctx, "describe", "--tags", "--abbrev=0", "--match=v1.*")
	// A fork often has only the tags from the day it was made.
	if tagged, ok := kubebin.ReleaseOf(tag); ok && tagged.Minor >= c.Release.Minor {
		c.Release = tagged
	}
	return c, context.Cause(ctx)
}

// git runs a command that only reads the repository.
func (c *Checkout) git(ctx context.Context, args ...string) (string, error) {
	path, err := exec.LookPath("git")
	if err != nil {
		return "", errors.New("no git on PATH: install it")
	}
	out, err := proc.Output(ctx, proc.Command{
		Name: "git " + args[0], Path: path, Dir: c.Dir,
		Args: append([]string{"--no-optional-locks", "-c", "core.fsmonitor=false", "--git-dir=.git", "--work-tree=."}, args...),
	})
	return strings.TrimSuffix(string(out), "\n"), err
}

var binaryVersion = regexp.MustCompile(`DefaultKubeBinaryVersion = "(1\.\d+)"`)

// series returns the minor series that the source declares, or before 1.31 the newest one that it has a changelog for.
func (c *Checkout) series() (newest kubebin.Release) {
	base, _ := os.ReadFile(filepath.Join(c.Dir, stagingPrefix, versionFile)) // Without the file there is no match.
	if match := binaryVersion.FindSubmatch(base); match != nil {
		newest, _ = kubebin.ParseRelease(string(match[1]))
		return newest
	}
	changelogs, _ := os.ReadDir(filepath.Join(c.Dir, "CHANGELOG"))
	for _, entry := range changelogs {
		series, ok := kubebin.ParseRelease(strings.TrimSuffix(strings.TrimPrefix(entry.Name(), "CHANGELOG-"), ".md"))
		if ok && series.Compare(newest) > 0 {
			newest = series
		}
	}
	return newest
}

// copyCheckout makes a tree of a checkout, which is built with its own go.work and vendor folder.
func copyCheckout(ctx context.Context, work string, c *Checkout) (*tree, error) {
	dir := filepath.Join(work, "kubernetes")
	t := &tree{dir: dir, goDir: dir, edits: map[string]*edit{}}
	if err := copyTree(ctx, c.Dir, dir); err != nil {
		return nil, fmt.Errorf("copying %s: %w", c.Dir, err)
	}
	has := func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	}
	switch {
	case has("go.work"): // The go command itself then chooses between the vendor folder and the module cache.
		t.goEnv = []string{"GOWORK=" + filepath.Join(dir, "go.work"), "GOFLAGS=-mod=readonly"}
	case !has("vendor/modules.txt"):
		t.goEnv = []string{"GOFLAGS=-mod=mod"}
	}
	if has("vendor/modules.txt") {
		t.goEnv = append(t.goEnv, "GOFLAGS=-mod=vendor")
	} else if err := c.repointModules(dir); err != nil {
		return nil, err
	}
	return t, c.markChanges(ctx, t)
}

// outsidePath matches a path in a go.mod or a go.work that leads out of the checkout.
var outsidePath = regexp.MustCompile(`(?m)(?:^|\s)\.\./\S*`)

// repointModules keeps the copy's go.mod and go.work pointing to the modules that lie beside the checkout.
func (c *Checkout) repointModules(copied string) error {
	for _, name := range []string{"go.mod", "go.work"} {
		path := filepath.Join(copied, name)
		text, err := os.ReadFile(path)
		if err != nil {
			continue
		}
		repointed := outsidePath.ReplaceAllStringFunc(string(text), func(match string) string {
			relative := strings.TrimSpace(match)
			return strings.TrimSuffix(match, relative) + modfile.AutoQuote(filepath.Join(c.Dir, relative))
		})
		if err := errors.Join(os.Remove(path), os.WriteFile(path, []byte(repointed), 0o644)); err != nil { // It may be a link.
			return err
		}
	}
	return nil
}

// markChanges marks the lines that are new since the checkout's release. Past a pre-release they are mostly other people's, so
// there, and without a tag, it marks those that are not committed.
func (c *Checkout) markChanges(ctx context.Context, t *tree) error {
	if c.Commit == "" {
		return nil
	}
	base := c.Commit
	if c.Release.Major > 0 && c.Release.Patch != kubebin.AnyPatch && c.Release.Pre == "" {
		tagged, _ := c.git(ctx, "rev-parse", "--verify", "--quiet", c.Release.String()) // A vendor's tag has a suffix.
		base = cmp.Or(tagged, base)
	}
	// Unlike git diff, this command never updates the index.
	diff, err := c.git(ctx, "diff-index", "--patch", "--unified=0", base, "--", "*.go")
	if err != nil {
		return err
	}
	changes, err := patch.Parse("the output of git diff-index", []byte(diff))
	if err != nil {
		return err
	}
	for _, file := range slices.DeleteFunc(changes.Files, func(file *patch.File) bool { return file.IsDelete }) {
		e, err := t.open(ctx, file.NewName)
		if err != nil {
			return err
		}
		e.text.MarkAdded(file)
	}
	untracked, err := c.git(ctx, "ls-files", "--others", "--exclude-standard", "-z", "--", "*.go")
	for file := range strings.FieldsFuncSeq(untracked, func(r rune) bool { return r == 0 }) {
		e, err := t.open(ctx, file)
		if err != nil {
			return err
		}
		for i := range e.text {
			e.text[i].Added = true
		}
	}
	return err
}
