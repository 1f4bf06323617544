// Package kustomization builds a user's kustomization with kustomize's library, from the files on this machine alone.
package kustomization

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/sys/yamlfile"
)

// IsFile reports whether a file's name is that of a kustomization.
func IsFile(path string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path))
}

// FindIn returns the path of a directory's kustomization, or "" if it has none.
func FindIn(dir string) string {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		path := filepath.Join(dir, name)
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// Outermost returns the kustomizations in paths that are neither components nor included by another in paths. Kustomizations that
// include each other are kept, so that building them reports the cycle.
func Outermost(paths []string) []string {
	uses, used, inner := map[string][]string{}, map[string]bool{}, map[string]bool{}
	for _, path := range paths {
		var k types.Kustomization
		text, err := yamlfile.ReadText(path, yamlfile.MaxBytes)
		if err != nil || k.Unmarshal(text) != nil {
			continue // Building it reports the error.
		}
		k.FixKustomization()
		dir := filepath.Dir(path)
		inner[dir] = k.Kind == types.ComponentKind
		for _, entry := range slices.Concat(k.Resources, k.Components, k.Generators, k.Transformers) {
			other := filepath.Join(dir, entry)
			uses[dir] = append(uses[dir], other)
			used[other] = true
		}
	}
	var descend func(dir string)
	descend = func(dir string) {
		others := uses[dir]
		delete(uses, dir)
		for _, other := range others {
			inner[other] = true
			descend(other)
		}
	}
	for _, path := range paths {
		if !used[filepath.Dir(path)] {
			descend(filepath.Dir(path))
		}
	}
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return inner[filepath.Dir(path)] })
}

// Each builds the kustomization at path, and visits its objects. The files that it reads count towards the reader's
// limit. It fetches nothing, and runs no plugin and no Helm.
func Each(path string, reader *yamlfile.Reader, visit func(yamlfile.Object) error) error {
	// kustomize would take a relative path that begins with github.com for an address.
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return err
	}
	fs := &localOnlyFS{FileSystem: filesys.MakeFsOnDisk(), reader: reader, pluginDirs: map[string]bool{}}
	built, err := build(fs, dir)
	remedy := fmt.Sprintf("run `kustomize build` on %s, and pass its output", filepath.Dir(path))
	if fs.err != nil {
		return fs.err
	} else if err != nil {
		return usage.Errorf("%s: kustomize can't build this: %s; %s", path, redactError(err), remedy)
	}
	for _, resource := range built.Resources() {
		text, err := resource.MarshalJSON()
		if err != nil {
			return usage.Errorf("%s: its %s %s can't be written as JSON; %s", path, resource.GetKind(), resource.GetName(), remedy)
		}
		if err := yamlfile.EachGenerated(path, text, visit); err != nil {
			return err
		}
	}
	return nil
}

func build(fs filesys.FileSystem, dir string) (built resmap.ResMap, err error) {
	defer func() {
		// kustomize panics on some malformed patches.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	return krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(fs, dir)
}

// quotedConfig matches the copy of a plugin's configuration that kustomize puts before the cause.
var quotedConfig = regexp.MustCompile("(?s) with config: `.*`: ")

// redactError truncates kustomize's message where it may begin to quote a file, which may contain a secret.
func redactError(err error) string {
	// kustomize takes a malformed inline patch in patchesStrategicMerge for a path, and quotes it.
	if strings.Contains(err.Error(), "configuring builtin PatchStrategicMergeTransformer") {
		return "a patch of patchesStrategicMerge is missing or malformed"
	}
	text := strings.ReplaceAll(quotedConfig.ReplaceAllString(err.Error(), ": "), "[noNs]", "")
	end := strings.IndexAny(text, "{[\"`\n")
	for _, quoting := range []string{"unknown anchor", "map key", "invalid literal source"} {
		if at := strings.Index(text, quoting); at >= 0 && (end < 0 || at < end) {
			end = at + len(quoting)
		}
	}
	if end < 0 {
		return text
	}
	return cmp.Or(strings.TrimRight(text[:end], " :&="), "it is malformed") + " …"
}
