package miniature

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/sys/yamlfile"
	"github.com/rollcall/rollcall/internal/sys/yamlfile/kustomization"
)

const chartFile = "Chart.yaml"

// filesAt lists what is to be read at a path. A folder with a kustomization stands for that kustomization alone.
func filesAt(path string) ([]string, error) {
	if path == Stdin {
		return []string{path}, nil
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, usage.Errorf("%w", err)
	case !info.IsDir() && filepath.Base(path) == chartFile:
		return nil, chartError(filepath.Dir(path))
	case !info.IsDir() && filepath.Ext(path) == ".tgz":
		return nil, chartError(path)
	case !info.IsDir():
		return []string{path}, nil
	}
	var files, kustomizations []string
	// The separator makes a link to a folder count as that folder.
	root := path + string(filepath.Separator)
	err = filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return usage.Errorf("%w", err)
		}
		hidden := file != root && strings.HasPrefix(entry.Name(), ".")
		if !entry.IsDir() {
			if !hidden && yamlfile.HasExtension(file) {
				files = append(files, file)
			}
			return nil
		}
		if hidden {
			return fs.SkipDir
		}
		if found := kustomization.In(file); found != "" {
			kustomizations = append(kustomizations, found)
			return fs.SkipDir
		}
		if _, err := os.Stat(filepath.Join(file, chartFile)); err == nil {
			return chartError(filepath.Clean(file))
		}
		return nil
	})
	return slices.Concat(files, kustomization.Outermost(kustomizations)), err
}

func chartError(chart string) error {
	return usage.Errorf("%s is a Helm chart; run `helm template` on it with your values, and pipe the output to --workload -", chart)
}

// each visits the objects of a file, a kustomization or the standard input.
func each(reader *yamlfile.Reader, path string, stdin io.Reader, visit func(yamlfile.Object) error) error {
	switch {
	case kustomization.Is(path):
		return kustomization.Each(path, reader, visit)
	case path != Stdin:
		return reader.EachInFile(path, visit)
	case stdin == nil:
		return usage.Errorf("there is no standard input to read")
	}
	return reader.Each(title(path), stdin, visit)
}
