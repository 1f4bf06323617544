// Package history is the ordered record of one spec: what the spec did, what the API server's watches showed,
// and what the subject asked for. It holds all that is needed to judge the spec's invariants with no cluster.
package history

import (
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// History is the record of one spec.
type History struct {
	// Name is the spec's ID.
	Name string `json:"name"`
	// Untapped is true if there was no tap, so that the history has no requests.
	Untapped bool `json:"untapped,omitempty"`
	// Unreported names the fields of apps/v1's status that the subject's workload lacks.
	Unreported []string `json:"unreported,omitempty"`
	// Condensed marks the history of a benchmark or an upgrade. Its objects have only the fields that are judged, and rollcall's own
	// changes are recorded when they were sent, not when a watch showed them.
	Condensed bool `json:"condensed,omitempty"`
	// Waived names the invariants that a user's scenario says don't apply to it.
	Waived []string `json:"waived,omitempty"`
	// Scope is nil if there was no tap, or if the history doesn't record what the subject was allowed to write.
	Scope *Scope `json:"scope,omitempty"`
	// Events is stored apart from the other fields, which go into the file's header.
	Events []Event `json:"-"`
}

// Sort orders the events by time. The events of one watch keep their order.
func (h *History) Sort() {
	slices.SortStableFunc(h.Events, func(a, b Event) int { return a.At.Compare(b.At) })
}

// AddRequests merges the tap's requests into a history that was recorded without them. It leaves the old Events slice unchanged.
func (h *History) AddRequests(requests []Event, scope *Scope) {
	h.Events = slices.Concat(h.Events, requests)
	h.Untapped, h.Scope = false, scope
	h.Sort()
}

// Event is one entry of a history. Exactly one of its pointers is set.
type Event struct {
	// At is when a stimulus or request began, when a change was seen, or when a barrier was complete.
	At       time.Time `json:"at"`
	Stimulus *Stimulus `json:"stimulus,omitempty"`
	Change   *Change   `json:"change,omitempty"`
	Request  *Request  `json:"request,omitempty"`
	Barrier  *Barrier  `json:"barrier,omitempty"`
}

// Stimulus is something that the spec did.
type Stimulus struct {
	Text string `json:"text"`
	// Deletes names the pod that the spec deleted or evicted, so that the subject is not blamed for it.
	Deletes types.UID `json:"deletes,omitempty"`
	// Creates names the pod that the spec created.
	Creates string `json:"creates,omitempty"`
	// Restarts is true if the subject's process has just ended, and its caches with it.
	Restarts bool `json:"restarts,omitempty"`
}

// Change is a watch event. Exactly one of its objects is set.
type Change struct {
	// Gone is true for the object's removal.
	Gone      bool                       `json:"gone,omitempty"`
	Node      *corev1.Node               `json:"node,omitempty"`
	Pod       *corev1.Pod                `json:"pod,omitempty"`
	DaemonSet *appsv1.DaemonSet          `json:"daemonSet,omitempty"`
	Revision  *appsv1.ControllerRevision `json:"revision,omitempty"`
}

// Object returns the object that changed, or nil if there is none.
func (c *Change) Object() metav1.Object {
	switch {
	case c.Node != nil:
		return c.Node
	case c.Pod != nil:
		return c.Pod
	case c.DaemonSet != nil:
		return c.DaemonSet
	case c.Revision != nil:
		return c.Revision
	}
	return nil
}

// Deleted reports whether the object is terminating or has been removed.
func (c *Change) Deleted() bool { return c.Gone || c.Object().GetDeletionTimestamp() != nil }

// Resource returns the resource of the object that changed.
func (c *Change) Resource() Resource {
	switch {
	case c.Node != nil:
		return Nodes
	case c.Pod != nil:
		return Pods
	case c.DaemonSet != nil:
		return DaemonSets
	}
	return Revisions
}

// Barrier records that the subject proved it had seen every change up to Version.
type Barrier struct {
	Version Version `json:"version"`
	// ResyncForced is when the spec forced a resync by changing the DaemonSets' generation, which the subject then observed.
	ResyncForced time.Time   `json:"poked"`
	DaemonSets   []types.UID `json:"daemonSets,omitempty"`
	// Closing marks the spec's last barrier. No pod or node changed during it, so each status had to be exact.
	Closing bool `json:"closing,omitempty"`
}

// Version is a resourceVersion. Pods, nodes, DaemonSets and revisions share one etcd, and the resourceVersion is etcd's revision, so
// it gives the true order of changes whatever order the watches delivered them in.
type Version uint64

// VersionOf returns an object's version, or 0 if it has none.
func VersionOf(object metav1.Object) Version {
	version, _ := strconv.ParseUint(object.GetResourceVersion(), 10, 64)
	return Version(version)
}
