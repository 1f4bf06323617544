package buildcache

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/mod/module"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
)

// Module is a version of a Go module from which files are built.
type Module struct{ Path, Version string }

// Recipe returns a recipe that downloads the module and calls build with the folder of its source.
func (m Module) Recipe(name, title string, build func(ctx context.Context, source, work, out string) error) Recipe {
	return Recipe{Name: name, Title: title, Inputs: []string{m.Version, runtime.GOOS}, Tool: "go", Remedy: "install Go",
		Make: func(ctx context.Context, _, work, out string) error {
			source, err := kubebin.DownloadModule(ctx, work, module.Version(m))
			if err != nil {
				return err
			}
			return build(ctx, source, work, out)
		},
	}
}

// Program returns a recipe that builds one of the module's commands. folder is "" or begins with a slash.
func (m Module) Program(name, title, folder string) Recipe {
	return m.Recipe(name, title, func(ctx context.Context, source, work, out string) error {
		return m.build(ctx, source, work, out, m.Path+folder)
	})
}

// Edit is a change to a source file: Old, which must occur exactly once, becomes New.
type Edit struct{ Old, New string }

// EditedProgram returns a recipe that builds a single-file command, such as main.go, after applying an edit to the file.
func (m Module) EditedProgram(name, title, file string, edit Edit) Recipe {
	recipe := m.Recipe(name, title, func(ctx context.Context, source, work, out string) error {
		text, err := os.ReadFile(filepath.Join(source, file))
		if err != nil {
			return err
		}
		if n := bytes.Count(text, []byte(edit.Old)); n != 1 {
			return fmt.Errorf("%s of %s@%s has %q %d times, but the build expects it once", file, m.Path, m.Version, edit.Old, n)
		}
		// The go command allows no overlay in the module cache, so a copy becomes the main package.
		edited := bytes.Replace(text, []byte(edit.Old), []byte(edit.New), 1)
		if err := os.WriteFile(filepath.Join(work, "main.go"), edited, 0o644); err != nil {
			return err
		}
		return m.build(ctx, source, work, out, ".")
	})
	recipe.Inputs = append(recipe.Inputs, file, edit.Old, edit.New)
	return recipe
}

// build compiles a package with the dependencies that the module in source asks for.
func (m Module) build(ctx context.Context, source, work, out, pkg string) error {
	if err := kubebin.WriteBuildModule(work, m.Path, m.Version, filepath.Join(source, "go.mod"), m.Version); err != nil {
		return err
	}
	_, err := kubebin.Go(ctx, work, "build", "-buildvcs=false", "-ldflags=-s -w", "-o", out, pkg)
	return err
}
