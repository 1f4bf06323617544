package harness

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/oracle/timeline"
	"github.com/rollcall/rollcall/internal/sim/fleet"
)

// SetPodState makes the pod's kubelet put it into a state, and waits until the pod's status shows that state.
func (t *T) SetPodState(pod *corev1.Pod, state script.Behaviour) {
	t.SetPodScript(pod, fmt.Sprintf("sets the state %q for", state), script.Pod{Behaviour: state})
	reached := func() bool { return hasState(t.LatestPod(pod), state) }
	t.WaitForCluster(fmt.Sprintf("the state %q of %s", state, timeline.Pod(pod)), func() bool { return reached() || t.IsRemoved(pod) })
	if !reached() {
		t.ExpectNotDeleted(pod)
	}
}

// SetPodScript changes the annotation that tells a pod's kubelet what the pod does. That is an event of its own, which could wake a subject
// that sleeps through the change of status. So as the first change of a quiet period, it writes the kubelet's next status in the same request.
func (t *T) SetPodScript(pod *corev1.Pod, action string, next script.Pod) {
	latest := t.LatestPod(pod)
	status, known := fleet.NextStatus(latest, t.NodesByName()[latest.Spec.NodeName], next)
	if !t.progress.atRest || !known {
		t.UpdatePodMetadata(pod, action, func(meta *metav1.ObjectMeta) { script.Write(meta, next) })
		return
	}
	patched, err := t.patchPod(pod, action, func(pod *corev1.Pod) {
		script.Write(&pod.ObjectMeta, next)
		pod.Status = status
	}, "status")
	t.failIfPodRemoved(pod, err)
	t.waitForOwnWrite(patched, err, "changing a pod's status")
}

func hasState(pod *corev1.Pod, state script.Behaviour) bool {
	switch state {
	case script.Ready:
		return daemonset.Ready(pod)
	case script.Succeed:
		return pod.Status.Phase == corev1.PodSucceeded
	case script.Fail:
		return pod.Status.Phase == corev1.PodFailed
	}
	return pod.Status.Phase == corev1.PodRunning && !daemonset.Ready(pod)
}

// LetPodsTerminate resets the script of pods that keep running after SIGTERM, so that they exit once they are deleted.
func (t *T) LetPodsTerminate(pods ...*corev1.Pod) {
	for _, pod := range pods {
		t.SetPodScript(pod, "allows the termination of", script.Pod{})
	}
}
