package history

import (
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Verb is a request's Kubernetes verb.
type Verb string

// The verbs.
const (
	Get              Verb = "get"
	List             Verb = "list"
	Watch            Verb = "watch"
	Create           Verb = "create"
	Update           Verb = "update"
	Patch            Verb = "patch"
	Delete           Verb = "delete"
	DeleteCollection Verb = "deletecollection"
)

// Writes reports whether the verb changes objects.
func (v Verb) Writes() bool { return v != Get && v != List && v != Watch }

// Resource is the plural name of a kind. A resource that histories don't follow has its API group after a dot.
type Resource string

// The resources that a history follows. The subject's workload counts as DaemonSets, whatever its name.
const (
	Nodes      Resource = "nodes"
	Pods       Resource = "pods"
	DaemonSets Resource = "daemonsets"
	Revisions  Resource = "controllerrevisions"
)

// Request is one request of the subject's, as the tap saw it.
type Request struct {
	Verb        Verb     `json:"verb"`
	Resource    Resource `json:"resource"`
	Subresource string   `json:"subresource,omitempty"`
	Namespace   string   `json:"namespace,omitempty"`
	Name        string   `json:"name,omitempty"`
	DryRun      bool     `json:"dryRun,omitempty"`
	// Answered is when the reply began, and Code its HTTP status.
	Answered time.Time `json:"answered"`
	Code     int       `json:"code"`
	// UID, Version and Owners are those of the object in the reply to a write, where it has them.
	UID     types.UID   `json:"uid,omitempty"`
	Version Version     `json:"version,omitempty"`
	Owners  []types.UID `json:"owners,omitempty"`
	// Items are the objects that a deletecollection deleted.
	Items []types.UID `json:"items,omitempty"`
	// Overwrites lists the fields of a workload that were set, and that the write changed or removed.
	Overwrites []string `json:"overwrites,omitempty"`
	// Foreign marks a write to an object that the subject didn't create, other than a pod, revision, workload or Event.
	Foreign bool `json:"madeByOthers,omitempty"`
	// LeaderLock is true if the object is a ConfigMap or Endpoints that serves as a leader election lock.
	LeaderLock bool `json:"leaderLock,omitempty"`
	// WouldCreate marks a server-side apply that a fault was aimed at, and whose object didn't exist.
	WouldCreate bool `json:"wouldCreate,omitempty"`
	// Rejection is the API server's message for a write that it rejected.
	Rejection string `json:"refusal,omitempty"`
	// Fault is what the tap did to the request. Unacknowledged is true if the subject never got the reply.
	Fault          string `json:"fault,omitempty"`
	Unacknowledged bool   `json:"unacknowledged,omitempty"`
}

// Applied reports whether the request was a write that the API server carried out.
func (r *Request) Applied() bool { return r.Verb.Writes() && r.Code/100 == 2 && !r.DryRun }

// Effect returns Create, Update or Delete for a write, whichever verb it was sent with. For a read it returns the verb.
func (r *Request) Effect() Verb {
	switch {
	case !r.Verb.Writes():
		return r.Verb
	case r.Verb == Delete || r.Verb == DeleteCollection || r.Subresource == "eviction":
		return Delete
	case r.Subresource == "" && (r.Verb == Create || r.Code == http.StatusCreated || r.WouldCreate && !r.Applied()):
		return Create
	}
	return Update
}

// Scope is the context that decides which objects the subject may write to.
type Scope struct {
	// Namespace and SecondNamespace are the namespaces whose watch events the history has, if any.
	Namespace       string `json:"namespace,omitempty"`
	SecondNamespace string `json:"secondNamespace,omitempty"`
	// RunPrefix begins the name of each namespace that the run has made.
	RunPrefix string `json:"runPrefix"`
	// Existing is the workloads and revisions that the cluster had before the run, such as kind's kube-proxy.
	Existing []types.UID `json:"existing,omitempty"`
	// Grants is what the subject's manifests created, and what its profile declares.
	Grants []Grant `json:"grants,omitempty"`
}

// Grant selects objects that the subject may write to. An empty field matches everything.
type Grant struct {
	Resource  Resource `json:"resource,omitempty"`
	Namespace string   `json:"namespace,omitempty"`
	Name      string   `json:"name,omitempty"`
}

// Covers reports whether the grant selects the object of a request.
func (g Grant) Covers(r *Request) bool {
	return (g.Resource == "" || g.Resource == r.Resource) && (g.Namespace == "" || g.Namespace == r.Namespace) &&
		(g.Name == "" || g.Name == r.Name)
}
