package kubebuild

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
)

// program is a command of Kubernetes, and the packages that it is built from.
type program struct {
	name     string
	packages []goPackage
	// has holds the import path of each package, and the qualified path of each of its files.
	has map[string]bool
	// root is the folder of the tree.
	root string
}

// goPackage is what go list says of a package.
type goPackage struct {
	ImportPath, Dir, DefaultGODEBUG                       string
	Module                                                *struct{ Path, GoVersion string }
	GoFiles, CgoFiles, CFiles, HFiles, SFiles, EmbedFiles []string
}

func (p goPackage) files() []string {
	return slices.Concat(p.GoFiles, p.CgoFiles, p.CFiles, p.HFiles, p.SFiles, p.EmbedFiles)
}

func mainPackage(name string) string { return kubernetesModule + "/cmd/" + name }

// list finds the packages of a command, and downloads the modules that are missing.
func (b *builder) list(ctx context.Context, name string) (*program, error) {
	const fields = "ImportPath,Dir,DefaultGODEBUG,Module,GoFiles,CgoFiles,CFiles,HFiles,SFiles,EmbedFiles"
	args := []string{"list", "-deps", "-buildvcs=false", "-json=" + fields}
	if b.Race && name == kubebin.ControllerManager { // That selects other files.
		args = append(args, "-race")
	}
	var out bytes.Buffer
	if err := b.runGo(ctx, &out, func(string) {}, append(args, mainPackage(name))...); err != nil {
		return nil, err
	}
	p := &program{name: name, has: map[string]bool{}, root: b.tree.dir}
	for decoder := json.NewDecoder(&out); decoder.More(); {
		var pkg goPackage
		if err := decoder.Decode(&pkg); err != nil {
			return nil, fmt.Errorf("reading the output of go list: %w", err)
		}
		p.packages = append(p.packages, pkg)
		p.has[pkg.ImportPath] = true
		for _, file := range pkg.files() {
			p.has[path.Join(pkg.ImportPath, file)] = true
		}
	}
	return p, nil
}

// uses reports whether the program is built from a file of the tree, or would be if the file were there. p may be nil.
func (p *program) uses(file string) bool {
	if p == nil {
		return false
	}
	_, err := os.Stat(filepath.Join(p.root, file))
	return p.has[qualified(file)] || err != nil && isSource(file) && p.has[path.Dir(qualified(file))]
}

// checksum returns a hash of all the source that the program is built from, wherever that lies.
func (p *program) checksum() (string, error) {
	sum := sha256.New()
	for _, pkg := range p.packages {
		if pkg.Module == nil { // The version of Go stands for its standard library.
			continue
		}
		fmt.Fprintln(sum, pkg.ImportPath, pkg.Module.GoVersion, pkg.DefaultGODEBUG)
		for _, name := range pkg.files() {
			content, err := os.ReadFile(filepath.Join(pkg.Dir, name))
			if err != nil {
				return "", err
			}
			fmt.Fprintf(sum, "%q %d\n", name, len(content))
			sum.Write(content)
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), nil
}
