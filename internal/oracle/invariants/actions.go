package invariants

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

// action is something that the subject did, with the context that a guarantee needs to judge it.
type action interface {
	appliedWrite | dependentWrite | creation | podCreation | disruption | statusChange | finalStatus
}

// appliedWrite is any write, in any namespace, that the API server carried out.
type appliedWrite struct {
	*history.Request
	// inScope is true if a workload owns the object, or if the subject may write to it for another reason.
	inScope bool
}

// dependentWrite is a write to a pod or a ControllerRevision in the namespace that the history follows.
type dependentWrite struct {
	effect   history.Verb
	resource history.Resource
	name     string
	// owned is true if, as far as the subject could tell, a DaemonSet controlled the object or could adopt it.
	owned bool
}

// creation is the creation of a pod or a ControllerRevision for a DaemonSet.
type creation struct {
	view
	resource history.Resource
	name     string
}

// podCreation is the creation of a pod for a DaemonSet that isn't being deleted. The view doesn't have the pod yet.
type podCreation struct {
	view
	pod  *corev1.Pod
	node nodeState
}

// disruption is the deletion of a live, Ready pod that is no duplicate, from an eligible node, while the DaemonSet
// isn't being deleted. Every other deletion of an owned pod is allowed. The view still has the pod.
type disruption struct {
	view
	pod  podState
	node string
	// remaining is the node's other live pods.
	remaining []podState
}

// statusChange is two consecutive states of a DaemonSet.
type statusChange struct{ before, after *appsv1.DaemonSet }

// finalStatus is a DaemonSet at the end of a spec or trial. unreported names the status fields that the workload lacks.
type finalStatus struct {
	ds         *appsv1.DaemonSet
	expected   expectedStatus
	unreported []string
}

func checkPodCreation(v view, pod *corev1.Pod) *Violation {
	if violation := firstViolation(creation{v, history.Pods, pod.Name}); violation != nil {
		return violation
	}
	return firstViolation(podCreation{v, pod, v.node(daemonset.NodeOf(pod))})
}

func checkPodDeletion(v view, pod *corev1.Pod) *Violation {
	if deleting(v.daemonSet()) {
		return nil
	}
	node := v.node(daemonset.NodeOf(pod))
	live := node.livePods()
	i := slices.IndexFunc(live, func(p podState) bool { return p.UID == pod.UID })
	if i < 0 || node.fit != daemonset.Eligible || !daemonset.Ready(pod) {
		return nil
	}
	d := disruption{view: v, pod: live[i], node: node.name}
	d.remaining = slices.Delete(live, i, i+1)
	isDuplicate := func(p podState) bool {
		return !daemonset.Surges(v.daemonSet()) || daemonset.TemplateOf(p.Pod) == daemonset.TemplateOf(pod)
	}
	if slices.ContainsFunc(d.remaining, isDuplicate) {
		return nil
	}
	return firstViolation(d)
}

// updateRemovesPod reports whether an update has the effect of a deletion: it makes the pod finish, or releases it.
func updateRemovesPod(update *history.Request, before, after *corev1.Pod, released bool) bool {
	if update.Subresource == "status" {
		return !daemonset.Finished(before) && daemonset.Finished(after)
	}
	return released
}

// deleting reports whether a DaemonSet is being deleted. A nil DaemonSet is gone already.
func deleting(ds *appsv1.DaemonSet) bool { return ds == nil || ds.DeletionTimestamp != nil }

func isDependent(r history.Resource) bool { return r == history.Pods || r == history.Revisions }
