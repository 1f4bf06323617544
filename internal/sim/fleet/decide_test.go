package fleet

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/script"
)

// simulate applies the kubelet's actions to a pod until there is none, and describes each. It deletes the pod once it is Ready if
// gracePeriod is not 0.
func simulate(pod *corev1.Pod, behaviour script.Pod, gracePeriod int64) (log []string) {
	now := time.Unix(0, 0)
	record := &podRecord{admitted: now}
	for len(log) < 10 {
		next := decide(pod, behaviour, record, now)
		switch {
		case next.remove:
			return append(log, "delete")
		case next.report != unreported:
			pod.Status = statusFor(pod, next.report, &corev1.Node{}, "", metav1.NewTime(now))
			log = append(log, describe(pod))
		case next.wait > 0:
			now = now.Add(next.wait)
			log = append(log, next.wait.String())
		case gracePeriod > 0:
			pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = &metav1.Time{Time: now}, &gracePeriod
		default:
			return log
		}
	}
	return log
}

// describe returns a pod's phase, and "Ready" or the reason why the pod isn't.
func describe(pod *corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady {
			return fmt.Sprint(pod.Status.Phase, " ", cmp.Or(c.Reason, "Ready"))
		}
	}
	return fmt.Sprint(pod.Status.Phase, " ", pod.Status.Reason)
}

func TestPodLifecycle(t *testing.T) {
	const pending, running, isReady = "Pending ContainersNotReady", "Running ContainersNotReady", "Running Ready"
	seconds := func(n int) metav1.Duration { return metav1.Duration{Duration: time.Duration(n) * time.Second} }
	for name, c := range map[string]struct {
		behaviour   script.Pod
		gated       bool
		gracePeriod int64
		want        []string
	}{
		"a slow start":          {behaviour: script.Pod{Start: seconds(3)}, want: []string{pending, "3s", running, isReady}},
		"never ready":           {behaviour: script.Pod{Behaviour: script.NeverReady}, want: []string{pending, running}},
		"rejected at admission": {behaviour: script.Pod{Behaviour: script.Fail}, want: []string{"Failed Evicted"}},
		"a readiness gate":      {behaviour: script.Pod{SkipContainerCreating: true}, gated: true, want: []string{"Running ReadinessGatesNotReady"}},
		"a completed container": {
			behaviour: script.Pod{SkipContainerCreating: true, Behaviour: script.Succeed}, want: []string{"Running PodCompleted", "Succeeded PodCompleted"},
		},
		"stops within its grace period": {
			behaviour: script.Pod{SkipContainerCreating: true, Stop: seconds(2)}, gracePeriod: 30, want: []string{isReady, "2s", "Succeeded PodCompleted", "delete"},
		},
		"killed after its grace period": {
			behaviour: script.Pod{SkipContainerCreating: true, Stop: seconds(99)}, gracePeriod: 30, want: []string{isReady, "30s", "Failed PodFailed", "delete"},
		},
	} {
		pod := objects.Pod("p", "n")
		pod.Spec.RestartPolicy = corev1.RestartPolicyNever
		if c.gated {
			pod.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "example.com/gate"}}
		}
		NewWithT(t).Expect(simulate(pod, c.behaviour, c.gracePeriod)).To(Equal(c.want), name)
	}
}

func TestNextStatusIsWhatTheKubeletWouldReport(t *testing.T) {
	for name, c := range map[string]struct {
		was, next script.Behaviour
		node      []objects.NodeOption
		deleted   bool
		// want is empty if the status is left to the kubelet.
		want string
	}{
		"turns unready":           {next: script.NeverReady, want: "Running ContainersNotReady"},
		"turns Ready":             {was: script.NeverReady, next: script.Ready, want: "Running Ready"},
		"fails":                   {next: script.Fail, want: "Failed PodFailed"},
		"stays as it is":          {next: script.Ready},
		"crashes":                 {next: script.Crash},
		"is backing off":          {was: script.Crash, next: script.Ready},
		"is terminating":          {next: script.Fail, deleted: true},
		"has a stopped kubelet":   {next: script.Fail, node: []objects.NodeOption{objects.StopKubelet()}},
		"is ignored by a kubelet": {next: script.Fail, node: []objects.NodeOption{objects.IgnorePods()}},
	} {
		pod := objects.Pod("p", "n")
		simulate(pod, script.Pod{Behaviour: c.was}, 0)
		if c.deleted {
			pod.DeletionTimestamp = new(metav1.Now())
		}
		got := ""
		if status, known := NextStatus(pod, objects.Node("n", "fleet", "pool", c.node...), script.Pod{Behaviour: c.next}); known {
			got = describe(&corev1.Pod{Status: status})
		}
		NewWithT(t).Expect(got).To(Equal(c.want), name)
	}
}

func TestBackOffDoublesUpToFiveMinutes(t *testing.T) {
	for restarts, want := range map[int32]time.Duration{0: 10 * time.Second, 2: 40 * time.Second, 5: 5 * time.Minute, 99: 5 * time.Minute} {
		pod := &corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{RestartCount: restarts}}}}
		NewWithT(t).Expect(backOff(pod)).To(Equal(want), "%d restarts", restarts)
	}
}

func TestOnlySidecarsKeepRunningAmongInitContainers(t *testing.T) {
	g, pod := NewWithT(t), objects.Pod("p", "n")
	pod.Spec.InitContainers = []corev1.Container{{Name: "setup"}, {Name: "sidecar", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}}
	simulate(pod, script.Pod{}, 0)
	g.Expect(pod.Status.InitContainerStatuses).To(HaveExactElements(
		HaveField("State.Terminated.Reason", "Completed"), HaveField("State.Running", Not(BeNil()))))
}
