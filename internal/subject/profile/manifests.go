package profile

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/rollcall/rollcall/internal/sys/yamlfile"
	"github.com/rollcall/rollcall/internal/sys/yamlfile/kustomization"
)

// maxManifestBytes limits all of a profile's manifests together.
const maxManifestBytes = 64 << 20

// Object is an object from a manifest, with its position in that file.
type Object struct {
	*unstructured.Unstructured
	Position yamlfile.Position
}

func (p *Profile) readManifests() error {
	var files []string
	for i, given := range p.Manifests {
		more, err := filesIn(p.ResolvePath(given))
		if err != nil {
			return p.At("manifests", strconv.Itoa(i)).Errorf("%v", err)
		}
		files = append(files, more...)
	}
	reader := &yamlfile.Reader{Limit: yamlfile.Limit{YAML: maxManifestBytes, JSON: maxManifestBytes}}
	if err := reader.CheckFiles(files); err != nil {
		return err
	}
	for _, file := range files {
		var err error
		if kustomization.IsFile(file) {
			err = kustomization.Each(file, reader, p.addObject)
		} else {
			err = reader.EachInFile(file, p.addObject)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *Profile) addObject(object yamlfile.Object) error {
	p.objects = append(p.objects, object)
	_, err := decodeObject(object, nil)
	return err
}

// filesIn lists the manifest files at a path. For a directory with a kustomization, that is only the kustomization.
func filesIn(path string) ([]string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	if found := kustomization.FindIn(path); found != "" {
		return []string{found}, nil
	}
	entries, err := os.ReadDir(path)
	var files []string
	for _, entry := range entries {
		name := entry.Name()
		if yamlfile.HasExtension(name) && !entry.IsDir() && !strings.HasPrefix(name, "kustomiz") && !strings.HasPrefix(name, ".") {
			files = append(files, filepath.Join(path, name))
		}
	}
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("the folder %s has no .yaml, .yml or .json file", path)
	}
	return files, err
}

// RenderManifests returns the manifests' objects, with $(NAME) replaced only for the given variables, since others may be meant for a pod.
func (p *Profile) RenderManifests(variables Variables) (objects []Object, _ error) {
	for _, given := range p.objects {
		object, err := decodeObject(given, variables)
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, nil
}

func decodeObject(given yamlfile.Object, variables Variables) (Object, error) {
	var pairs []string
	for name, value := range variables {
		quoted, _ := json.Marshal(value) // A string can always be encoded.
		pairs = append(pairs, "$("+name+")", string(quoted[1:len(quoted)-1]))
	}
	text := strings.NewReplacer(pairs...).Replace(string(given.JSON))
	object := Object{&unstructured.Unstructured{}, given.Position}
	if err := utiljson.Unmarshal([]byte(text), &object.Object); err != nil || given.Kind == "" {
		return Object{}, given.Errorf("this is not a Kubernetes object with an apiVersion and a kind")
	}
	if given.APIVersion == "" || object.GetName() == "" {
		return Object{}, given.Errorf("this %s needs an apiVersion and a metadata.name", given.Kind)
	}
	object.SetAPIVersion(given.APIVersion)
	object.SetKind(given.Kind)
	// These fields, which kubectl get prints, would make creating the object fail.
	object.SetManagedFields(nil)
	object.SetResourceVersion("")
	object.SetUID("")
	delete(object.Object, "status")
	return object, nil
}
