package fleet

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset/script"
)

// statusOf holds, for each state, the pod's phase, the reason of a false Ready condition, and the reason and exit code in the
// state of a container that is waiting or has terminated.
var statusOf = [...]struct {
	phase                          corev1.PodPhase
	unreadyReason, containerReason string
	exitCode                       int32
}{
	creating:  {corev1.PodPending, "ContainersNotReady", "ContainerCreating", 0},
	ready:     {corev1.PodRunning, "ReadinessGatesNotReady", "", 0},
	unready:   {corev1.PodRunning, "ContainersNotReady", "", 0},
	crashed:   {corev1.PodRunning, "ContainersNotReady", "CrashLoopBackOff", 0},
	completed: {corev1.PodRunning, "PodCompleted", "Completed", 0},
	exited:    {corev1.PodSucceeded, "PodCompleted", "Completed", 0},
	killed:    {corev1.PodFailed, "PodFailed", "Error", 137},
	evicted:   {corev1.PodFailed, "PodFailed", "Error", 137},
}

// NextStatus returns the status that a running pod's kubelet would report now, if the pod got a new script. It returns false if the kubelet
// would report nothing, or only the kubelet can tell what: it keeps the times of a pod's start, back-off and termination to itself.
func NextStatus(pod *corev1.Pod, node *corev1.Node, next script.Pod) (corev1.PodStatus, bool) {
	current := reportedState(pod)
	if node == nil || pod.DeletionTimestamp != nil || current != ready && current != unready {
		return corev1.PodStatus{}, false
	}
	kubelet, _, _ := script.Read[script.Node](node.Annotations) // The fleet reports an invalid script.
	now := time.Now()
	report := run(pod, current, next, &podRecord{}, now).report
	if kubelet.KubeletStopped || kubelet.IgnoresPods || report == unreported || report == crashed {
		return corev1.PodStatus{}, false
	}
	return statusFor(pod, report, node, pod.Status.PodIP, metav1.NewTime(now.Add(kubelet.Clock.Duration))), true
}

// statusFor returns the pod's status once its containers are in the state s. now is the time on the node's clock.
func statusFor(pod *corev1.Pod, s containerState, node *corev1.Node, ip string, now metav1.Time) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	status.StartTime = cmp.Or(status.StartTime, &now)
	status.Phase = statusOf[s].phase
	if s == evicted {
		status.Reason, status.Message = "Evicted", "The node was short of a resource."
		if reportedState(pod) == unreported {
			return status
		}
	}
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			status.HostIP = address.Address
		}
	}
	if s != creating && status.PodIP == "" {
		status.PodIP = ip
		if pod.Spec.HostNetwork && status.HostIP != "" {
			status.PodIP = status.HostIP
		}
		status.PodIPs = []corev1.PodIP{{IP: status.PodIP}}
	}

	status.InitContainerStatuses = updateStatuses(pod, true, status.InitContainerStatuses, s, now)
	status.ContainerStatuses = updateStatuses(pod, false, status.ContainerStatuses, s, now)
	setConditions(&status, pod, s, now)
	return status
}

// setConditions sets the conditions that a kubelet maintains.
func setConditions(status *corev1.PodStatus, pod *corev1.Pod, s containerState, now metav1.Time) {
	unreadyReason := statusOf[s].unreadyReason
	set := func(kind corev1.PodConditionType, isTrue bool, reasonIfFalse string) {
		condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, Reason: reasonIfFalse, LastTransitionTime: now}
		if isTrue {
			condition.Status, condition.Reason = corev1.ConditionTrue, ""
		}
		if isTrue && kind == corev1.PodInitialized && unreadyReason == "PodCompleted" {
			condition.Reason = unreadyReason
		}
		setCondition(status, condition)
	}
	set(corev1.PodReadyToStartContainers, status.Phase == corev1.PodRunning, "")
	set(corev1.PodInitialized, s != creating || len(pod.Spec.InitContainers) == 0, "ContainersNotInitialized")
	set(corev1.PodReady, s == ready && readinessGatesPass(pod), unreadyReason)
	set(corev1.ContainersReady, s == ready, unreadyReason)
	set(corev1.PodScheduled, true, "")
}

func readinessGatesPass(pod *corev1.Pod) bool {
	return !slices.ContainsFunc(pod.Spec.ReadinessGates, func(gate corev1.PodReadinessGate) bool {
		return !hasCondition(pod, gate.ConditionType)
	})
}

func hasCondition(pod *corev1.Pod, kind corev1.PodConditionType) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == kind && c.Status == corev1.ConditionTrue
	})
}

// setCondition adds or replaces a condition. It keeps the transition time unless the condition's status changes.
func setCondition(status *corev1.PodStatus, next corev1.PodCondition) {
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == next.Type })
	if i < 0 {
		status.Conditions = append(status.Conditions, next)
		return
	}
	if status.Conditions[i].Status == next.Status {
		next.LastTransitionTime = status.Conditions[i].LastTransitionTime
	}
	status.Conditions[i] = next
}

// updateStatuses moves the statuses of a pod's containers, or of its init containers, to the state s.
func updateStatuses(pod *corev1.Pod, init bool, statuses []corev1.ContainerStatus, s containerState, now metav1.Time) []corev1.ContainerStatus {
	containers := pod.Spec.Containers
	if init {
		containers = pod.Spec.InitContainers
	}
	for i := range containers {
		if i == len(statuses) {
			statuses = append(statuses, corev1.ContainerStatus{Name: containers[i].Name, Image: containers[i].Image})
		}
		status, target := &statuses[i], s
		if init && s != creating && containers[i].RestartPolicy == nil { // Only a sidecar lives as long as the pod.
			target = exited
		}
		if s != creating {
			status.ContainerID = "fleet://" + string(pod.UID) + "-" + status.Name
		}
		wasRunning := status.State.Running != nil
		setContainerState(status, target, now)
		if len(containers[i].Resources.Requests) > 0 { // The API server lets a pod be resized only if its kubelet reports this.
			status.Resources = &containers[i].Resources
		}
		if wasRunning && pod.DeletionTimestamp != nil && status.State.Terminated != nil {
			status.State.Terminated.Message = script.Signalled
		}
	}
	return statuses[:len(containers)]
}

// setContainerState moves a container to the state s, unless it has terminated.
func setContainerState(c *corev1.ContainerStatus, s containerState, now metav1.Time) {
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
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
			ExitCode: code, Reason: reason, StartedAt: started, FinishedAt: now, ContainerID: c.ContainerID,
		}}
	}
	switch {
	case s == ready || s == unready:
		c.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: started}}
	case s >= completed:
		c.State = ended(statusOf[s].exitCode, statusOf[s].containerReason)
	default:
		c.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: statusOf[s].containerReason}}
	}
	if s == crashed {
		c.LastTerminationState = ended(1, "Error")
	}
	c.Ready = s == ready
	c.Started = new(c.State.Running != nil)
}
