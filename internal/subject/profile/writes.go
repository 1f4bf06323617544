package profile

import (
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Write names objects that a subject may write to, beyond a DaemonSet controller's own business.
type Write struct {
	Resource  string `json:"resource" jsonschema:"The plural in lower case, followed by its API group if it has one: configmaps, or widgets.example.com."`
	Namespace string `json:"namespace,omitempty" jsonschema:"Only the objects in this namespace."`
	Name      string `json:"name,omitempty" jsonschema:"Only the objects of this name."`
}

func (p *Profile) checkWrites() error {
	for i, w := range p.Writes {
		item := strconv.Itoa(i)
		switch {
		case len(validation.IsDNS1123Subdomain(w.Resource)) > 0:
			return p.root.Get("writes", item, "resource").Errorf("resource must be a plural in lower case, such as configmaps or widgets.example.com, but is %.80q", w.Resource)
		case w.Namespace != "" && len(validation.IsDNS1123Label(w.Namespace)) > 0:
			return p.root.Get("writes", item, "namespace").Errorf("%.80q is not the name of a namespace; leave the key out to allow them all", w.Namespace)
		case len(content.IsPathSegmentName(w.Name)) > 0 || strings.Contains(w.Name, "*"):
			return p.root.Get("writes", item, "name").Errorf("%.80q is not the name of an object; leave the key out to allow them all", w.Name)
		}
	}
	return nil
}
