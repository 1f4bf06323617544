package history

import "k8s.io/apimachinery/pkg/types"

// Scope is the context that decides which objects the subject may write to.
type Scope struct {
	// Namespace is the namespace whose watch events the history has, if any.
	Namespace string `json:"namespace,omitempty"`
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
