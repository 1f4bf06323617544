package tap

import (
	"net/http"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sys/lists"
)

// View is the part of the cluster that a subject's lists and watches show. A spec's nodes go with its namespace. The tap only narrows
// the requests, so the API server does the filtering, in any encoding. The zero value shows everything.
type View struct {
	// Hidden has the namespaces of the specs that other copies of the subject serve.
	Hidden []string
	// Only is set if the subject serves just one spec. Hidden must then have the namespaces of all others.
	Only string
}

// SetView limits what later lists and watches show.
func (t *Tap) SetView(view View) { t.view.Store(&view) }

// applyView adds the view's selectors to a list or a watch across all namespaces.
func (t *Tap) applyView(r *http.Request, request *history.Request) error {
	view := t.view.Load()
	if len(view.Hidden) == 0 || request.Namespace != "" || request.Verb != history.List && request.Verb != history.Watch {
		return nil
	}
	if view.Only != "" && request.Verb == history.List && isFollowed(request.Resource) {
		// With a field selector for one namespace, the API server repeats the first page of a list as the second.
		dir, resource := path.Split(strings.TrimSuffix(r.URL.Path, "/"))
		r.URL.Path = path.Join(dir, "namespaces", view.Only, resource)
		return nil
	}
	labels, fields, err := view.selectors(request.Resource, func() (bool, error) { return t.isNamespaced(r, request.Resource) })
	query := r.URL.Query()
	for key, added := range map[string]string{"labelSelector": labels, "fieldSelector": fields} {
		if added != "" {
			query.Set(key, strings.TrimPrefix(query.Get(key)+","+added, ","))
		}
	}
	r.URL.RawQuery = query.Encode()
	return err
}

// isFollowed reports whether a resource is one of those in a spec's namespace that its history follows.
func isFollowed(resource history.Resource) bool {
	return resource == history.Pods || resource == history.DaemonSets || resource == history.Revisions
}

func (v *View) selectors(resource history.Resource, isNamespaced func() (bool, error)) (labels, fields string, _ error) {
	noneOfHidden := func(field string) string {
		return strings.Join(lists.Map(v.Hidden, func(namespace string) string { return field + "!=" + namespace }), ",")
	}
	switch busy := isFollowed(resource); {
	case resource == history.Nodes && v.Only != "":
		return objects.SpecLabel + "=" + v.Only, "", nil
	case resource == history.Nodes:
		return objects.SpecLabel + " notin (" + strings.Join(v.Hidden, ",") + ")", "", nil
	case resource == "namespaces":
		return "", noneOfHidden("metadata.name"), nil
	case busy && v.Only != "": // The API server has an index for this.
		return "", "metadata.namespace=" + v.Only, nil
	case busy:
		return "", noneOfHidden("metadata.namespace"), nil
	}
	switch namespaced, err := isNamespaced(); {
	case namespaced:
		return "", noneOfHidden("metadata.namespace"), nil
	case v.Only != "": // A spec that creates such an object, a RuntimeClass for example, never gets a copy of its own.
		return "!" + objects.FleetLabel, "", err
	default:
		return "", "", err
	}
}

// isNamespaced asks the API server about the resource of a list or a watch across all namespaces.
func (t *Tap) isNamespaced(r *http.Request, resource history.Resource) (bool, error) {
	name, group, _ := strings.Cut(string(resource), ".")
	parts := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	groupVersion := parts[:2]
	if group != "" {
		groupVersion = parts[:3]
	}
	var served metav1.APIResourceList
	err := t.client.CoreV1().RESTClient().Get().AbsPath(groupVersion...).Do(r.Context()).Into(&served)
	return slices.ContainsFunc(served.APIResources, func(a metav1.APIResource) bool { return a.Name == name && a.Namespaced }), err
}
