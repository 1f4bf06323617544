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

// localOnlyFS checks each file before kustomize sees it. kustomize has no option that keeps it off the network.
type localOnlyFS struct {
	filesys.FileSystem
	reader *yamlfile.Reader
	// refusal is the first one, which kustomize may replace with an error of its own.
	refusal error
	// plugInFolders has those that checkPlugInFolders has begun to build.
	plugInFolders map[string]bool
}

// ReadFile refuses a file that passes the limit, or that would make kustomize fetch something.
func (fs *localOnlyFS) ReadFile(path string) ([]byte, error) {
	if fs.refusal != nil {
		return nil, fs.refusal
	}
	// kustomize tells a folder from a file by trying to read it.
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		return fs.FileSystem.ReadFile(path)
	}
	text, err := fs.reader.ReadFile(path)
	if err == nil {
		err = checkLocal(path, text, Is(path))
	}
	if err == nil && Is(path) {
		err = fs.checkPlugInFolders(path, text)
	}
	fs.refusal = cmp.Or(fs.refusal, err)
	return text, fs.refusal
}

// checkPlugInFolders builds each folder from which a kustomization takes the configuration of built-in plug-ins. A patch
// can put an address there that none of the files has as a path.
func (fs *localOnlyFS) checkPlugInFolders(path string, text []byte) error {
	var k types.Kustomization
	_ = k.Unmarshal(text) // kustomize says what is wrong.
	for _, entry := range slices.Concat(k.Generators, k.Transformers, k.Validators) {
		dir := filepath.Join(filepath.Dir(path), entry)
		if fs.plugInFolders[dir] || In(dir) == "" {
			continue
		}
		fs.plugInFolders[dir] = true
		built, err := build(fs, dir)
		if err != nil {
			return usage.Errorf("%s: kustomize can't build this: %s", In(dir), redactError(err))
		}
		configuration, err := built.AsYaml()
		if err != nil || firstRemote(configuration, false) != nil {
			return remoteError(In(dir))
		}
	}
	return nil
}

func remoteError(position string) error {
	return usage.Errorf("%s: this names something remote, and rollcall fetches nothing; run `kustomize build`, and pass its output", position)
}

var (
	// pathKeys are the keys whose values kustomize loads, in a kustomization or in a built-in plug-in's configuration.
	pathKeys = []string{
		"resources", "bases", "components", "crds", "configurations", "generators", "transformers", "validators",
		"patchesStrategicMerge", "path", "paths", "files", "env", "envs", "targetFilePath",
	}
	// remote matches a URL or a Git repository, also after the KEY= of a generator's file.
	remote = regexp.MustCompile(`(?i)^(?:[^=\s]+=)?(?:git::|[a-z]+://|https?:|github\.com[/:]|[a-z][a-z0-9-]*@.*[/:])`)
)

// checkLocal refuses a kustomization, or a built-in plug-in's configuration, that names something to fetch.
func checkLocal(path string, text []byte, isKustomization bool) error {
	if node := firstRemote(text, isKustomization); node != nil {
		return remoteError(fmt.Sprintf("%s:%d", path, node.Line))
	}
	return nil
}

// firstRemote searches a text up to its first syntax error, at which kustomize stops too.
func firstRemote(text []byte, loadsPaths bool) *yaml.Node {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if decoder.Decode(&document) != nil {
			return nil
		}
		if node := remoteIn(&document, "", loadsPaths, map[visit]bool{}); node != nil {
			return node
		}
	}
}

// visit is a node as it was reached. Aliases can lead to one in several ways, or without end.
type visit struct {
	node  *yaml.Node
	key   string
	loads bool
}

// remoteIn searches the value of key. loads is true inside an object whose paths kustomize loads.
func remoteIn(node *yaml.Node, key string, loadsPaths bool, seen map[visit]bool) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		if seen[visit{node.Alias, key, loadsPaths}] {
			return nil
		}
		seen[visit{node.Alias, key, loadsPaths}] = true
		return remoteIn(node.Alias, key, loadsPaths, seen)
	}
	// kustomize decodes keys without regard to case.
	if node.Kind == yaml.ScalarNode && loadsPaths && slices.ContainsFunc(pathKeys, func(k string) bool { return strings.EqualFold(k, key) }) {
		// A plug-in's configuration may stand in place of its path.
		inline := strings.Contains(node.Value, ":") && firstRemote([]byte(node.Value), false) != nil
		if inline || remote.MatchString(node.Value) {
			return node
		}
	}
	isMapping := node.Kind == yaml.MappingNode
	for i := 1; isMapping && i < len(node.Content); i += 2 {
		loadsPaths = loadsPaths || node.Content[i-1].Value == "apiVersion" && cmp.Or(node.Content[i].Alias, node.Content[i]).Value == "builtin"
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
