package fleet

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset/script"
)

// surroundings is what a status needs besides the pod. now is by the node's clock.
type surroundings struct {
	node *corev1.Node
	ip   string
	now  metav1.Time
}

// statusFor is the pod's status once its containers are in the given state.
func statusFor(pod *corev1.Pod, s state, at surroundings) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	if status.StartTime == nil {
		status.StartTime = &at.now
	}
	status.Phase = phaseOf(s)
	if s == evicted {
		status.Reason, status.Message = "Evicted", "The node was short of a resource."
		if reported(pod) == nothing {
			return status
		}
	}
	for _, address := range at.node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			status.HostIP = address.Address
		}
	}
	if s != creating && status.PodIP == "" {
		status.PodIP = at.ip
		if pod.Spec.HostNetwork && status.HostIP != "" {
			status.PodIP = status.HostIP
		}
		status.PodIPs = []corev1.PodIP{{IP: status.PodIP}}
	}

	status.InitContainerStatuses = containerStatuses(pod, pod.Spec.InitContainers, status.InitContainerStatuses, at.now, func(c *corev1.Container) state {
		if s == creating || c.RestartPolicy != nil { // A sidecar lives as long as the pod.
			return s
		}
		return exited
	})
	status.ContainerStatuses = containerStatuses(pod, pod.Spec.Containers, status.ContainerStatuses, at.now, func(*corev1.Container) state { return s })

	unreadyReason := "ContainersNotReady"
	switch s {
	case completed, exited:
		unreadyReason = "PodCompleted"
	case killed, evicted:
		unreadyReason = "PodFailed"
	}
	set := func(kind corev1.PodConditionType, holds bool, reason string) {
		if holds && (kind != corev1.PodInitialized || unreadyReason != "PodCompleted") {
			reason = ""
		} else if holds {
			reason = unreadyReason
		}
		setCondition(&status, kind, holds, reason, at.now)
	}
	set(corev1.PodReadyToStartContainers, status.Phase == corev1.PodRunning, "")
	set(corev1.PodInitialized, s != creating || len(pod.Spec.InitContainers) == 0, "ContainersNotInitialized")
	if s == ready && !gatesOpen(pod) {
		set(corev1.PodReady, false, "ReadinessGatesNotReady")
	} else {
		set(corev1.PodReady, s == ready, unreadyReason)
	}
	set(corev1.ContainersReady, s == ready, unreadyReason)
	set(corev1.PodScheduled, true, "")
	return status
}

func phaseOf(s state) corev1.PodPhase {
	switch s {
	case creating:
		return corev1.PodPending
	case exited:
		return corev1.PodSucceeded
	case killed, evicted:
		return corev1.PodFailed
	}
	return corev1.PodRunning
}

// gatesOpen reports whether someone has set each of the pod's readiness gates to True.
func gatesOpen(pod *corev1.Pod) bool {
	return !slices.ContainsFunc(pod.Spec.ReadinessGates, func(gate corev1.PodReadinessGate) bool {
		return !holds(pod, gate.ConditionType)
	})
}

func holds(pod *corev1.Pod, kind corev1.PodConditionType) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == kind && c.Status == corev1.ConditionTrue
	})
}

// setCondition moves the transition time only when the condition's status changes.
func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool, reason string, now metav1.Time) {
	next := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, Reason: reason, LastTransitionTime: now}
	if holds {
		next.Status = corev1.ConditionTrue
	}
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	if i < 0 {
		status.Conditions = append(status.Conditions, next)
		return
	}
	if status.Conditions[i].Status == next.Status {
		next.LastTransitionTime = status.Conditions[i].LastTransitionTime
	}
	status.Conditions[i] = next
}

func containerStatuses(pod *corev1.Pod, containers []corev1.Container, before []corev1.ContainerStatus, now metav1.Time, stateOf func(*corev1.Container) state) []corev1.ContainerStatus {
	var statuses []corev1.ContainerStatus
	for i := range containers {
		status := corev1.ContainerStatus{Name: containers[i].Name, Image: containers[i].Image}
		if i < len(before) {
			status = before[i]
		}
		s := stateOf(&containers[i])
		if s != creating {
			status.ContainerID = "fleet://" + string(pod.UID) + "-" + status.Name
		}
		running := status.State.Running != nil
		advance(&status, s, now)
		if running && pod.DeletionTimestamp != nil && status.State.Terminated != nil {
			status.State.Terminated.Message = script.Signalled
		}
		statuses = append(statuses, status)
	}
	return statuses
}

// advance moves one container to a state.
func advance(c *corev1.ContainerStatus, s state, now metav1.Time) {
	if c.State.Terminated != nil {
		return
	}
	started := now
	if c.State.Running != nil {
		started = c.State.Running.StartedAt
	} else if c.LastTerminationState.Terminated != nil && s < completed {
		c.RestartCount++
	}
	ended := func(code int32, reason string) corev1.ContainerState {
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, StartedAt: started, FinishedAt: now, ContainerID: c.ContainerID}}
	}
	switch s {
	case creating:
		c.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}}
	case ready, unready:
		c.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: started}}
	case crashed:
		c.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
		c.LastTerminationState = ended(1, "Error")
	case completed, exited:
		c.State = ended(0, "Completed")
	case killed, evicted:
		c.State = ended(137, "Error")
	}
	c.Ready, c.Started = s == ready, new(c.State.Running != nil)
}
