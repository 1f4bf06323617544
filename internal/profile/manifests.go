package profile

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollcall/rollcall/internal/yamlfile"
)

// Object is one of a manifest's, with its place there.
type Object struct {
	*unstructured.Unstructured
	At yamlfile.Value
}

func (p *Profile) readManifests() error {
	for i, given := range p.Manifests {
		files, err := filesIn(p.path(given))
		if err != nil {
			return p.root.Get("manifests", strconv.Itoa(i)).Errorf("%v", err)
		}
		for _, file := range files {
			documents, err := yamlfile.Read(file)
			if err != nil {
				return err
			}
			p.documents = append(p.documents, documents...)
		}
	}
	_, err := p.Render(nil)
	return err
}

// filesIn leaves out kustomize's own files, which often lie beside CRDs.
func filesIn(path string) ([]string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	var files []string
	for _, entry := range entries {
		if name := entry.Name(); yamlfile.HasExtension(name) && !entry.IsDir() && !strings.HasPrefix(name, "kustomiz") && !strings.HasPrefix(name, ".") {
			files = append(files, filepath.Join(path, name))
		}
	}
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("the folder %s has no .yaml, .yml or .json file", path)
	}
	return files, err
}

// Render returns the manifests' objects, with $(NAME) replaced for the given variables only: the others may be
// meant for a pod.
func (p *Profile) Render(variables Variables) ([]Object, error) {
	var pairs []string
	for name, value := range variables {
		pairs = append(pairs, "$("+name+")", value)
	}
	var objects []Object
	for _, document := range p.documents {
		text, err := document.JSON()
		if err != nil {
			return nil, err
		}
		more, err := decodeObjects([]byte(strings.NewReplacer(pairs...).Replace(string(text))), document)
		if err != nil {
			return nil, err
		}
		objects = append(objects, more...)
	}
	return objects, nil
}

func decodeObjects(text []byte, at yamlfile.Value) ([]Object, error) {
	decoded, _, err := unstructured.UnstructuredJSONScheme.Decode(text, nil, nil)
	if err != nil {
		return nil, at.Errorf("this is not a Kubernetes object with an apiVersion and a kind")
	}
	var objects []Object
	if list, is := decoded.(*unstructured.UnstructuredList); is {
		for i := range list.Items {
			objects = append(objects, Object{&list.Items[i], at.Get("items", strconv.Itoa(i))})
		}
	} else {
		objects = []Object{{decoded.(*unstructured.Unstructured), at}}
	}
	for _, object := range objects {
		if object.GetAPIVersion() == "" || object.GetName() == "" {
			return nil, object.At.Errorf("this %s needs an apiVersion and a metadata.name", object.GetKind())
		}
		// What kubectl get adds would make the object's creation fail.
		object.SetManagedFields(nil)
		object.SetResourceVersion("")
		object.SetUID("")
		delete(object.Object, "status")
	}
	return objects, nil
}
