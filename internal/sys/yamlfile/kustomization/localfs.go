package kustomization

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	yaml "go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/sys/yamlfile"
)

// localOnlyFS checks each file before kustomize reads it, since kustomize has no option that keeps it off the network.
type localOnlyFS struct {
	filesys.FileSystem
	reader *yamlfile.Reader
	// err is the first rejection of a file. It is kept because kustomize may replace it with an error of its own.
	err error
	// pluginDirs is the directories that checkLocal has begun to build.
	pluginDirs map[string]bool
}

// ReadFile rejects a file that exceeds the limit, or that would make kustomize fetch something.
func (fs *localOnlyFS) ReadFile(path string) ([]byte, error) {
	if fs.err != nil {
		return nil, fs.err
	}
	// kustomize tells a directory from a file by trying to read it.
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		return fs.FileSystem.ReadFile(path)
	}
	text, err := fs.reader.ReadFile(path)
	if err == nil {
		err = fs.checkLocal(path, text)
	}
	fs.err = cmp.Or(fs.err, err)
	return text, fs.err
}

// checkLocal rejects a kustomization, or a built-in plugin's configuration, that names something to fetch. It also builds each
// directory from which a kustomization takes such configuration, since a patch can insert a URL that no file has as a path.
func (fs *localOnlyFS) checkLocal(path string, text []byte) error {
	if node := firstRemote(text, IsFile(path)); node != nil {
		return remoteError(fmt.Sprintf("%s:%d", path, node.Line))
	}
	if !IsFile(path) {
		return nil
	}
	var k types.Kustomization
	_ = k.Unmarshal(text) // kustomize reports the error.
	for _, entry := range slices.Concat(k.Generators, k.Transformers, k.Validators) {
		dir := filepath.Join(filepath.Dir(path), entry)
		if fs.pluginDirs[dir] || FindIn(dir) == "" {
			continue
		}
		fs.pluginDirs[dir] = true
		built, err := build(fs, dir)
		if err != nil {
			return usage.Errorf("%s: kustomize can't build this: %s", FindIn(dir), redactError(err))
		}
		configuration, err := built.AsYaml()
		if err != nil || firstRemote(configuration, false) != nil {
			return remoteError(FindIn(dir))
		}
	}
	return nil
}

func remoteError(position string) error {
	return usage.Errorf("%s: this names something remote, and rollcall fetches nothing; run `kustomize build`, and pass its output", position)
}

var (
	// pathKeys are the keys whose values kustomize loads, in a kustomization or in a built-in plugin's configuration.
	pathKeys = []string{
		"resources", "bases", "components", "crds", "configurations", "generators", "transformers", "validators",
		"patchesStrategicMerge", "path", "paths", "files", "env", "envs", "targetFilePath",
	}
	// remote matches a URL or a Git repository, also after the KEY= of a generator's file.
	remote = regexp.MustCompile(`(?i)^(?:[^=\s]+=)?(?:git::|[a-z]+://|https?:|github\.com[/:]|[a-z][a-z0-9-]*@.*[/:])`)
)

// firstRemote returns the first node that names something to fetch, or nil. It stops at a syntax error, as kustomize does.
func firstRemote(text []byte, loadsPaths bool) *yaml.Node {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); err != nil {
			return nil
		}
		if node := remoteIn(&document, "", loadsPaths, map[visit]bool{}); node != nil {
			return node
		}
	}
}

// visit is a node and the context in which it was reached. Aliases can lead to a node in several ways, or in a cycle.
type visit struct {
	node       *yaml.Node
	key        string
	loadsPaths bool
}

// remoteIn searches node, which is the value of key. loadsPaths is true inside an object whose paths kustomize loads.
func remoteIn(node *yaml.Node, key string, loadsPaths bool, seen map[visit]bool) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		if seen[visit{node.Alias, key, loadsPaths}] {
			return nil
		}
		seen[visit{node.Alias, key, loadsPaths}] = true
		return remoteIn(node.Alias, key, loadsPaths, seen)
	}
	// kustomize decodes keys without regard to case.
	isKey := func(pathKey string) bool { return strings.EqualFold(pathKey, key) }
	if node.Kind == yaml.ScalarNode && loadsPaths && slices.ContainsFunc(pathKeys, isKey) {
		// A plugin's configuration may be given inline instead of a path.
		inline := strings.Contains(node.Value, ":") && firstRemote([]byte(node.Value), false) != nil
		if inline || remote.MatchString(node.Value) {
			return node
		}
	}
	isMapping := node.Kind == yaml.MappingNode
	for i := 1; isMapping && i < len(node.Content); i += 2 {
		value := cmp.Or(node.Content[i].Alias, node.Content[i])
		loadsPaths = loadsPaths || node.Content[i-1].Value == "apiVersion" && value.Value == "builtin"
	}
	for i, child := range node.Content {
		if isMapping && i%2 == 0 {
			key = child.Value
		} else if found := remoteIn(child, key, loadsPaths, seen); found != nil {
			return found
		}
	}
	return nil
}
