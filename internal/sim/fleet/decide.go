package fleet

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset/script"
)

// state is what a kubelet can report of a pod's containers.
type state int

const (
	nothing state = iota
	creating
	ready
	unready
	crashed
	// completed containers have exited by themselves, and the pod's sandbox is still there.
	completed
	// The last three are final.
	exited
	killed
	evicted
)

// step is a kubelet's next move for a pod: report a state, remove the object, or look again after a while.
type step struct {
	report state
	remove bool
	wait   time.Duration
}

func decide(pod *corev1.Pod, plan script.Pod, m *memory, now time.Time) step {
	current := reported(pod)
	switch {
	case current >= exited:
		// A grace period of 0 means that the kubelet has let go, and only finalizers hold the object.
		return step{remove: pod.DeletionTimestamp != nil && gracePeriod(pod) > 0}
	case current == completed:
		return step{report: exited}
	case pod.DeletionTimestamp != nil:
		return terminate(pod, current, plan, m, now)
	case current == nothing && plan.Fate == script.Fail:
		return step{report: evicted} // Refused at admission, as on a node under pressure.
	case current == nothing && !plan.Brisk:
		return step{report: creating}
	case current <= creating && now.Before(m.admitted.Add(plan.Start.Duration)):
		return step{wait: m.admitted.Add(plan.Start.Duration).Sub(now)}
	}

	if current == creating && !plan.Brisk && pod.Spec.Containers[0].ReadinessProbe != nil {
		return step{report: unready} // The container runs before its probe has been tried.
	}

	want := ready
	switch plan.Fate {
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
		if current == crashed && now.Before(m.restartAt) {
			return step{wait: m.restartAt.Sub(now)}
		}
		return step{report: crashed}
	}
	gatesMoved := want == ready && holds(pod, corev1.PodReady) != gatesOpen(pod)
	if want == current && !gatesMoved {
		return step{}
	}
	return step{report: want}
}

// terminate gives the containers their grace period, and reports their end before the object is removed, as
// kubelets do from 1.27 on. The pod stays Ready until then.
func terminate(pod *corev1.Pod, current state, plan script.Pod, m *memory, now time.Time) step {
	if m.signalled.IsZero() {
		m.signalled = now
	}
	if current != ready && current != unready || plan.Fate == script.Fail {
		return step{report: killed}
	}
	if left := m.signalled.Add(min(plan.Stop.Duration, gracePeriod(pod))).Sub(now); left > 0 {
		return step{wait: left}
	}
	if plan.Stop.Duration > gracePeriod(pod) {
		return step{report: killed}
	}
	return step{report: exited}
}

func gracePeriod(pod *corev1.Pod) time.Duration {
	if pod.DeletionGracePeriodSeconds == nil {
		return 0
	}
	return time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second
}

// reported reads back the state that statusFor wrote.
func reported(pod *corev1.Pod) state {
	switch statuses := pod.Status.ContainerStatuses; {
	case pod.Status.Phase == corev1.PodSucceeded:
		return exited
	case pod.Status.Phase == corev1.PodFailed:
		return killed
	case len(statuses) == 0:
		return nothing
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

func restarts(pod *corev1.Pod) int32 {
	if len(pod.Status.ContainerStatuses) == 0 {
		return 0
	}
	return pod.Status.ContainerStatuses[0].RestartCount
}

// backOff is the kubelet's wait before the next restart: 10 s, doubling up to five minutes.
func backOff(restarts int32) time.Duration {
	return min(10*time.Second<<min(restarts, 5), 5*time.Minute)
}
