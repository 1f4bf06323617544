//go:build kind

package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/rollcall/rollcall/clusters"
	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/sim/fleet"
)

// podState is all that a DaemonSet controller could go by: the phase, each condition, and the deletion.
func podState(event watch.Event) string {
	if event.Type == watch.Deleted {
		return "gone"
	}
	pod := event.Object.(*corev1.Pod)
	words := []string{string(pod.Status.Phase)}
	for _, kind := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
		if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i >= 0 {
			words = append(words, strings.TrimSuffix(fmt.Sprintf("%s=%s/%s", kind, pod.Status.Conditions[i].Status, pod.Status.Conditions[i].Reason), "/"))
		}
	}
	if pod.DeletionTimestamp != nil {
		words = append(words, "deleting")
	}
	return strings.Join(words, " ")
}

func containerState(pod *corev1.Pod) string {
	if len(pod.Status.ContainerStatuses) == 0 {
		return ""
	}
	switch c := pod.Status.ContainerStatuses[0]; {
	case c.State.Waiting != nil:
		return c.State.Waiting.Reason
	case c.State.Terminated != nil:
		return strings.TrimSpace(fmt.Sprintf("exit %d %s", c.State.Terminated.ExitCode, c.State.Terminated.Message))
	case c.Ready:
		return "ready"
	}
	return "running"
}

// behaviour is a script, a simulated behaviour that follows once the pod is Ready, and the states of the container at which the
// pod is deleted and at which it ends.
type behaviour struct {
	plan      script.Pod
	then      script.Behaviour
	restart   corev1.RestartPolicy
	deleteAt  string
	grace     int64
	lastState string
}

// states follows a pod on a node to its last state.
func (h *existingCluster) states(name, node string, b behaviour) []string {
	ctx, cancel := context.WithTimeout(h.t.Context(), 3*time.Minute)
	defer cancel()
	pods, pod := h.client.CoreV1().Pods("default"), objects.Pod(name, node)
	pod.Spec.RestartPolicy = b.restart
	script.Write(&pod.ObjectMeta, b.plan)
	pod, err := pods.Create(ctx, pod, metav1.CreateOptions{})
	h.Expect(err).NotTo(HaveOccurred())
	events, err := pods.Watch(ctx, metav1.SingleObject(pod.ObjectMeta))
	h.Expect(err).NotTo(HaveOccurred())
	var states []string
	for event := range events.ResultChan() {
		h.Expect(event.Object).To(BeAssignableToTypeOf(pod), "%s on %s went through %q", name, node, states)
		if containerState(pod) == "ready" && containerState(event.Object.(*corev1.Pod)) == "running" {
			continue // By chance a probe fell between the container's exit and the kubelet's noticing it.
		}
		pod, states = event.Object.(*corev1.Pod), slices.Compact(append(states, podState(event)))
		switch now := containerState(pod); {
		case b.deleteAt != "" && now == b.deleteAt && pod.DeletionTimestamp == nil:
			h.Expect(pods.Delete(ctx, name, *metav1.NewDeleteOptions(b.grace))).To(Succeed())
		case b.then != "" && now == "ready":
			script.Write(&pod.ObjectMeta, script.Pod{Behaviour: b.then})
			pod.ResourceVersion, b.then = "", ""
			h.Expect(pods.Update(ctx, pod, metav1.UpdateOptions{})).Error().To(Succeed())
		case event.Type == watch.Deleted:
			return append(states, now)
		case b.deleteAt == "" && now == b.lastState && (b.restart != corev1.RestartPolicyNever || daemonset.Finished(pod)):
			return append(states, now)
		}
	}
	h.t.Fatalf("%s on %s went through only %q", name, node, states)
	return nil
}

func TestKindKubeletAndFleetReportTheSame(t *testing.T) {
	kind := startKind(t, clusters.KindOptions{Workers: 1})
	h := connect(t, kind.Kubeconfig())
	kubelets, err := fleet.Start(t.Context(), h.client, fleet.Options{Name: "test", Log: os.Stderr})
	h.Expect(err).NotTo(HaveOccurred())
	defer kubelets.Stop()
	h.Expect(h.client.CoreV1().Nodes().Create(t.Context(), objects.Node("simulated", "test", "pool"), metav1.CreateOptions{})).Error().To(Succeed())

	stop := func(d time.Duration) script.Pod { return script.Pod{Stop: metav1.Duration{Duration: d}} }
	for name, b := range map[string]behaviour{
		"ready":         {deleteAt: "ready", grace: 30, lastState: "exit 0 " + script.Signalled},
		"never-ready":   {plan: script.Pod{Behaviour: script.NeverReady}, deleteAt: "running", grace: 30, lastState: "exit 0 " + script.Signalled},
		"crash":         {plan: script.Pod{Behaviour: script.Crash}, lastState: "CrashLoopBackOff"},
		"succeed":       {then: script.Succeed, restart: corev1.RestartPolicyNever, lastState: "exit 0"},
		"stop-slowly":   {plan: stop(3 * time.Second), deleteAt: "ready", grace: 30, lastState: "exit 0 " + script.Signalled},
		"stop-too-late": {plan: stop(time.Hour), deleteAt: "ready", grace: 3, lastState: "exit 137 " + script.Signalled},
	} {
		t.Run(name, func(t *testing.T) {
			h := connect(t, kind.Kubeconfig())
			simulated, kubelet := h.states(name+"-fleet", "simulated", b), h.states(name, kind.Workers()[0], b)
			t.Logf("fleet:\n  %s\nkubelet:\n  %s", strings.Join(simulated, "\n  "), strings.Join(kubelet, "\n  "))
			h.Expect(kubelet[len(kubelet)-2:]).To(Equal(simulated[len(simulated)-2:]))
			h.Expect(kubelet[len(kubelet)-1]).To(Equal(b.lastState))
			// A kubelet may be too slow to report a state that lasts a moment. It must report no other, in no other order.
			rest := simulated
			for _, state := range kubelet {
				i := slices.Index(rest, state)
				h.Expect(i).NotTo(Equal(-1), "the fleet lacks the state %q at that point", state)
				rest = rest[i+1:]
			}
		})
	}
}
