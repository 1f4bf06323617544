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

const (
	// stdinPath is the path that stands for the standard input.
	stdinPath = "-"
	chartFile = "Chart.yaml"
)

func displayName(path string) string {
	if path == stdinPath {
		return "the standard input"
	}
	return path
}

// listFiles returns the files to read at a path. Of a folder with a kustomization, it returns only the kustomization.
func listFiles(path string) ([]string, error) {
	if path == stdinPath {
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
	// The trailing separator makes WalkDir follow a symbolic link to a folder.
	root := path + string(filepath.Separator)
	err = filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return usage.Errorf("%w", err)
		}
		hidden := file != root && strings.HasPrefix(entry.Name(), ".")
		switch {
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !entry.IsDir():
			if !hidden && yamlfile.HasExtension(file) {
				files = append(files, file)
			}
			return nil
		}
		if found := kustomization.FindIn(file); found != "" {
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

// eachObject calls visit for each object in a file, a kustomization or the standard input.
func eachObject(reader *yamlfile.Reader, path string, stdin io.Reader, visit func(yamlfile.Object) error) error {
	switch {
	case kustomization.IsFile(path):
		return kustomization.Each(path, reader, visit)
	case path != stdinPath:
		return reader.EachInFile(path, visit)
	case stdin == nil:
		return usage.Errorf("there is no standard input to read")
	}
	return reader.Each(displayName(path), stdin, visit)
}
