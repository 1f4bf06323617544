package fleet

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset/script"
)

// containerState is the state that a kubelet reports for all containers of a pod.
type containerState int

const (
	unreported containerState = iota
	creating
	ready
	unready
	crashed
	// completed containers have exited by themselves, and the pod's sandbox is still there.
	completed
	// The remaining states are terminal.
	exited
	killed
	evicted
)

// action is what a kubelet does next with a pod: report a state, delete the object, or sync again after a wait.
type action struct {
	report containerState
	remove bool
	wait   time.Duration
}

// decide returns the kubelet's next action for a pod with the given simulated behaviour.
func decide(pod *corev1.Pod, behaviour script.Pod, record *podRecord, now time.Time) action {
	current := reportedState(pod)
	switch {
	case current >= exited:
		// A grace period of 0 means that the kubelet is done with the pod, and only finalizers hold the object.
		return action{remove: pod.DeletionTimestamp != nil && gracePeriod(pod) > 0}
	case current == completed:
		return action{report: exited}
	case pod.DeletionTimestamp != nil:
		return terminate(pod, current, behaviour, record, now)
	case current == unreported && behaviour.Behaviour == script.Fail:
		return action{report: evicted} // Rejected at admission, as on a node under pressure.
	case current == unreported && !behaviour.SkipContainerCreating:
		return action{report: creating}
	case current <= creating && now.Before(record.admitted.Add(behaviour.Start.Duration)):
		return action{wait: record.admitted.Add(behaviour.Start.Duration).Sub(now)}
	case current == creating && !behaviour.SkipContainerCreating && pod.Spec.Containers[0].ReadinessProbe != nil:
		return action{report: unready} // The container runs before its first probe.
	}
	return run(pod, current, behaviour, record, now)
}

// run returns the next action for a pod whose containers have started.
func run(pod *corev1.Pod, current containerState, behaviour script.Pod, record *podRecord, now time.Time) action {
	want := ready
	switch behaviour.Behaviour {
	case script.NeverReady:
		want = unready
	case script.Succeed:
		want = completed
		if pod.Spec.RestartPolicy == corev1.RestartPolicyAlways { // Only the kubelet ends such a pod.
			want = exited
		}
	case script.Fail:
		want = evicted
	case script.Crash:
		if current == crashed && now.Before(record.restartAt) {
			return action{wait: record.restartAt.Sub(now)}
		}
		return action{report: crashed}
	}
	gatesChanged := want == ready && hasCondition(pod, corev1.PodReady) != readinessGatesPass(pod)
	if want == current && !gatesChanged {
		return action{}
	}
	return action{report: want}
}

// terminate gives the containers their grace period, and reports their end before the object is removed, as
// kubelets do from 1.27 on. The pod stays Ready until then.
func terminate(pod *corev1.Pod, current containerState, behaviour script.Pod, record *podRecord, now time.Time) action {
	if record.signalled.IsZero() {
		record.signalled = now
	}
	if current != ready && current != unready || behaviour.Behaviour == script.Fail {
		return action{report: killed}
	}
	if left := record.signalled.Add(min(behaviour.Stop.Duration, gracePeriod(pod))).Sub(now); left > 0 {
		return action{wait: left}
	}
	if behaviour.Stop.Duration > gracePeriod(pod) {
		return action{report: killed}
	}
	return action{report: exited}
}

func gracePeriod(pod *corev1.Pod) time.Duration {
	return time.Duration(*cmp.Or(pod.DeletionGracePeriodSeconds, new(int64))) * time.Second
}

// reportedState returns the state that statusFor last wrote to a pod's status.
func reportedState(pod *corev1.Pod) containerState {
	statuses := pod.Status.ContainerStatuses
	switch {
	case pod.Status.Phase == corev1.PodSucceeded:
		return exited
	case pod.Status.Phase == corev1.PodFailed:
		return killed
	case len(statuses) == 0:
		return unreported
	case pod.Status.Phase == corev1.PodPending:
		return creating
	case statuses[0].State.Terminated != nil:
		return completed
	case statuses[0].State.Running == nil:
		return crashed
	case statuses[0].Ready:
		return ready
	}
	return unready
}

// backOff returns the kubelet's wait before the next restart: 10 s, doubling up to five minutes.
func backOff(pod *corev1.Pod) time.Duration {
	var restarts int32
	if len(pod.Status.ContainerStatuses) > 0 {
		restarts = pod.Status.ContainerStatuses[0].RestartCount
	}
	return min(10*time.Second<<min(restarts, 5), 5*time.Minute)
}
