package tap

import (
	"net/http"
	"net/url"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollcall/rollcall/internal/oracle/history"
)

var writeVerbs = map[string]history.Verb{"POST": history.Create, "PUT": history.Update, "PATCH": history.Patch, "DELETE": history.Delete}

// parseRequest derives the verb and the object from a method and a URL. It returns false for a non-resource URL, such as /apis.
func parseRequest(method string, u *url.URL, workload schema.GroupResource) (history.Request, bool) {
	var request history.Request
	group := ""
	parts := strings.Split(strings.Trim(u.Path, "/"), "/")
	switch {
	case len(parts) > 2 && parts[0] == "api":
		parts = parts[2:]
	case len(parts) > 3 && parts[0] == "apis":
		group, parts = parts[1], parts[3:]
	default:
		return request, false
	}
	query := u.Query()
	watch := query.Has("watch") && query.Get("watch") != "0" && !strings.EqualFold(query.Get("watch"), "false")
	if len(parts) > 1 && parts[0] == "watch" {
		watch, parts = true, parts[1:]
	}
	if len(parts) > 2 && parts[0] == "namespaces" && parts[2] != "status" && parts[2] != "finalize" {
		request.Namespace, parts = parts[1], parts[2:]
	}
	parts = append(parts, "", "")
	request.Resource = historyResource(schema.GroupResource{Group: group, Resource: parts[0]}, workload)
	request.Name, request.Subresource = parts[1], parts[2]
	request.DryRun = query.Has("dryRun")

	switch {
	case method == http.MethodDelete && request.Name == "":
		request.Verb = history.DeleteCollection
	case writeVerbs[method] != "":
		request.Verb = writeVerbs[method]
	case watch:
		request.Verb = history.Watch
	case request.Name == "":
		request.Verb = history.List
	default:
		request.Verb = history.Get
	}
	return request, true
}

// isDryRunDelete reports whether a deletion is a dry run. Most clients say so in the body, which overrides the URL.
func isDryRunDelete(request *history.Request, body []byte) bool {
	if len(body) == 0 {
		return request.DryRun
	}
	_, decode := newDecoder(body)
	if request.Subresource == "eviction" {
		var eviction policyv1.Eviction
		err := decode(&eviction)
		return request.DryRun || err == nil && eviction.DeleteOptions != nil && len(eviction.DeleteOptions.DryRun) > 0
	}
	var options metav1.DeleteOptions
	err := decode(&options)
	return err == nil && len(options.DryRun) > 0
}

// historyResource returns a resource's name in a history. The name includes the API group, except for the workload and for
// ControllerRevisions, so a resource of the same name in another group is not mistaken for them.
func historyResource(resource, workload schema.GroupResource) history.Resource {
	switch resource {
	case workload:
		return history.DaemonSets
	case appsv1.Resource(string(history.Revisions)):
		return history.Revisions
	}
	return history.Resource(resource.String())
}

// resourceOf undoes historyResource.
func resourceOf(name history.Resource, workload schema.GroupResource) schema.GroupResource {
	switch name {
	case history.DaemonSets:
		return workload
	case history.Revisions:
		return appsv1.Resource(string(name))
	}
	return schema.ParseGroupResource(string(name))
}
