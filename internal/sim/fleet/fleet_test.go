package fleet_test

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/sim/fleet"
	"github.com/rollcall/rollcall/internal/testenv/testcluster"
)

// podTest is one pod on a node of its own, with a watch on the pod.
type podTest struct {
	*WithT
	ctx    context.Context
	client kubernetes.Interface
	name   string
	events watch.Interface
	pod    *corev1.Pod
}

func startPod(t *testing.T, client kubernetes.Interface, name string, change func(*corev1.Pod), options ...objects.NodeOption) *podTest {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	p := &podTest{WithT: NewWithT(t), ctx: ctx, client: client, name: name}
	p.Expect(client.CoreV1().Nodes().Create(ctx, objects.Node(name, "test", "pool", options...), metav1.CreateOptions{})).Error().To(Succeed())
	pod := objects.Pod(name, name)
	change(pod)
	pod, err := client.CoreV1().Pods("default").Create(ctx, pod, metav1.CreateOptions{})
	p.Expect(err).NotTo(HaveOccurred())
	p.events, err = client.CoreV1().Pods("default").Watch(ctx, metav1.SingleObject(pod.ObjectMeta))
	p.Expect(err).NotTo(HaveOccurred())
	return p
}

func withBehaviour(behaviour script.Pod) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { script.Write(&pod.ObjectMeta, behaviour) }
}

func summary(event watch.Event) string {
	pod := event.Object.(*corev1.Pod)
	if event.Type == watch.Deleted {
		return "gone"
	}
	text := string(pod.Status.Phase)
	if pod.Status.Reason != "" {
		text += " " + pod.Status.Reason
	}
	for _, c := range pod.Status.ContainerStatuses {
		if c.State.Waiting != nil {
			text += " " + c.State.Waiting.Reason
		} else if c.State.Terminated != nil {
			text += fmt.Sprint(" exit ", c.State.Terminated.ExitCode)
		}
	}
	if daemonset.Ready(pod) {
		text += " Ready"
	}
	if pod.DeletionTimestamp != nil {
		text += " deleting"
	}
	return text
}

// expectStates asserts that the pod goes through exactly these states next. It ignores repeats of a state.
func (p *podTest) expectStates(states ...string) {
	last := ""
	if p.pod != nil {
		last = summary(watch.Event{Object: p.pod})
	}
	for len(states) > 0 {
		event := <-p.events.ResultChan()
		p.Expect(event.Object).To(BeAssignableToTypeOf(p.pod), "the watch ended before %q", states)
		p.pod = event.Object.(*corev1.Pod)
		if summary(event) != last {
			last = summary(event)
			p.Expect(last).To(Equal(states[0]))
			states = states[1:]
		}
	}
}

func (p *podTest) delete(grace int64) {
	p.Expect(p.client.CoreV1().Pods("default").Delete(p.ctx, p.name, *metav1.NewDeleteOptions(grace))).To(Succeed())
}

func TestKubelets(t *testing.T) {
	_, client := testcluster.Start(t)
	f, err := fleet.Start(t.Context(), client, fleet.Options{Name: "test", LeaseInterval: time.Hour, Log: os.Stderr})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	defer f.Stop()
	const creating = "Pending ContainerCreating"
	hour := metav1.Duration{Duration: time.Hour}

	for name, c := range map[string]struct {
		behaviour script.Pod
		states    []string
	}{
		"healthy":     {script.Pod{}, []string{creating, "Running", "Running Ready"}},
		"brisk":       {script.Pod{SkipContainerCreating: true}, []string{"Running Ready"}},
		"never-ready": {script.Pod{Behaviour: script.NeverReady}, []string{creating, "Running"}},
		"crash":       {script.Pod{Behaviour: script.Crash}, []string{creating, "Running", "Running CrashLoopBackOff"}},
		"succeed":     {script.Pod{Behaviour: script.Succeed}, []string{creating, "Running", "Succeeded exit 0"}},
		"fail":        {script.Pod{Behaviour: script.Fail}, []string{"Failed Evicted"}},
	} {
		t.Run(name, func(t *testing.T) { startPod(t, client, name, withBehaviour(c.behaviour)).expectStates(c.states...) })
	}
	t.Run("graceful termination", func(t *testing.T) {
		p := startPod(t, client, "graceful", withBehaviour(script.Pod{}))
		p.expectStates(creating, "Running", "Running Ready")
		p.delete(30)
		p.expectStates("Running Ready deleting", "Succeeded exit 0 deleting", "gone")
	})
	t.Run("killed at the end of the grace period", func(t *testing.T) {
		p := startPod(t, client, "stubborn", withBehaviour(script.Pod{Stop: hour}))
		p.expectStates(creating, "Running", "Running Ready")
		began := time.Now()
		p.delete(1)
		p.expectStates("Running Ready deleting", "Failed exit 137 deleting", "gone")
		p.Expect(time.Since(began)).To(BeNumerically(">=", time.Second))
	})
	t.Run("slow start", func(t *testing.T) {
		began := time.Now()
		p := startPod(t, client, "slow", withBehaviour(script.Pod{Start: metav1.Duration{Duration: time.Second}}))
		p.expectStates(creating, "Running", "Running Ready")
		p.Expect(time.Since(began)).To(BeNumerically(">=", time.Second))
	})
	t.Run("the node's script and clock", func(t *testing.T) {
		p := startPod(t, client, "skewed", func(*corev1.Pod) {}, objects.Clock(24*time.Hour), objects.DefaultBehaviour(script.NeverReady))
		p.expectStates(creating, "Running")
		p.Expect(p.pod.Status.StartTime.Time).To(BeTemporally("~", time.Now().Add(24*time.Hour), time.Hour))
		leases, err := client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Watch(p.ctx, metav1.ListOptions{FieldSelector: "metadata.name=skewed", ResourceVersion: "0"})
		p.Expect(err).NotTo(HaveOccurred())
		p.Expect((<-leases.ResultChan()).Object).To(HaveField("Spec.RenewTime.Time", BeTemporally("~", time.Now().Add(24*time.Hour), time.Hour)))
	})
	t.Run("a pod that doesn't fit", func(t *testing.T) {
		startPod(t, client, "greedy", func(pod *corev1.Pod) {
			pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100")}
		}).expectStates("Failed OutOfcpu")
	})
	t.Run("a dead node does nothing until it is back", func(t *testing.T) {
		p := startPod(t, client, "dead", withBehaviour(script.Pod{}), objects.StopKubelet())
		// The fleet has processed this pod once it has started a later one.
		startPod(t, client, "later", withBehaviour(script.Pod{})).expectStates(creating, "Running", "Running Ready")
		p.Expect(client.CoreV1().Pods("default").Get(p.ctx, "dead", metav1.GetOptions{})).To(HaveField("Status.Conditions", BeEmpty()))
		p.Expect(client.CoreV1().Nodes().Patch(p.ctx, "dead", types.MergePatchType, []byte(`{"metadata":{"annotations":null}}`), metav1.PatchOptions{})).Error().To(Succeed())
		p.expectStates(creating, "Running", "Running Ready")
	})
	t.Run("a node that ignores its pods keeps its lease", func(t *testing.T) {
		p := startPod(t, client, "ignoring", withBehaviour(script.Pod{}), objects.IgnorePods())
		leases, err := client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Watch(p.ctx, metav1.ListOptions{FieldSelector: "metadata.name=ignoring", ResourceVersion: "0"})
		p.Expect(err).NotTo(HaveOccurred())
		p.Expect((<-leases.ResultChan()).Object).To(HaveField("Name", "ignoring"))
		startPod(t, client, "attentive", withBehaviour(script.Pod{})).expectStates(creating, "Running", "Running Ready")
		p.Expect(client.CoreV1().Pods("default").Get(p.ctx, "ignoring", metav1.GetOptions{})).To(HaveField("Status.Conditions", BeEmpty()))
	})
	t.Run("no goroutine per node", func(t *testing.T) {
		const nodes = 300
		g, before := NewWithT(t), runtime.NumGoroutine()
		for i := range nodes {
			g.Expect(client.CoreV1().Nodes().Create(t.Context(), objects.Node(fmt.Sprint("many-", i), "test", "pool"), metav1.CreateOptions{})).Error().To(Succeed())
		}
		startPod(t, client, "last", withBehaviour(script.Pod{})).expectStates(creating, "Running", "Running Ready")
		g.Expect(runtime.NumGoroutine() - before).To(BeNumerically("<", nodes/3))
	})
}
