package bulk

import (
	"context"
	"errors"
	"io"
	"math"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/results"
)

// offlineDriver returns a Driver without a cluster, which has recorded one node with 4 CPUs, and a DaemonSet named agent.
func offlineDriver(options ...objects.DaemonSetOption) *Driver {
	d := &Driver{Cluster: &Cluster{Name: "run"}, census: census.New(), watchFailed: make(chan struct{})}
	d.pending, d.podLabels = newPendingTracker(d.census, ""), map[[2]string]map[string]string{}
	d.record(history.Event{Change: &history.Change{Node: d.NewNode("n")}})
	ds := d.AdaptDaemonSet(NewDaemonSet("agent"), options...)
	ds.Generation = 1
	d.record(history.Event{Change: &history.Change{DaemonSet: ds}})
	return d
}

// agentPod returns a pod of agent that is pinned to the node, with the changes applied.
func agentPod(d *Driver, changes ...func(*corev1.Pod)) *corev1.Pod {
	template := d.census.DaemonSets["agent"].Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Name, pod.UID = "agent-1", "agent-1"
	pod.Spec.Affinity = objects.Required(corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{
		{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{"n"}},
	}})
	for _, change := range changes {
		change(pod)
	}
	return pod
}

func TestAPackedHistoryLosesNoEvent(t *testing.T) {
	d := offlineDriver()
	d.PackHistory()
	d.RecordStimulus(history.Stimulus{Text: "first"})
	d.PackHistory()
	d.RecordStimulus(history.Stimulus{Text: "second"})
	NewWithT(t).Expect(d.History().Events).To(HaveExactElements(
		HaveField("Change.Node.Name", "n"), HaveField("Change.DaemonSet.Name", "agent"), HaveField("Stimulus.Text", "first"), HaveField("Stimulus.Text", "second")))
}

func ready(pod *corev1.Pod) {
	pod.Spec.NodeName = "n"
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
}

func rejected(pod *corev1.Pod) {
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, Message: "no fit"}}
}

func requestingTooMuch(pod *corev1.Pod) {
	pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("9")}
}

// recordStatus records a status that says that agent has its one pod, and how many are Ready.
func recordStatus(d *Driver, ready int32) {
	d.record(history.Event{Change: &history.Change{DaemonSet: &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: "agent"},
		Status: appsv1.DaemonSetStatus{
			ObservedGeneration: 1, DesiredNumberScheduled: 1, UpdatedNumberScheduled: 1, NumberReady: ready, NumberAvailable: ready,
		},
	}}})
}

func TestWhoIsAtFaultForAnUnsettledDaemonSet(t *testing.T) {
	type changes = []func(*corev1.Pod)
	for name, c := range map[string]struct {
		cpu           string
		pod           changes // nil for no pod
		reportedReady int32
		why           string // "" if the DaemonSet has settled
		subject       bool
		pending       []results.Pending
	}{
		"all is done":          {cpu: "1", pod: changes{ready}, reportedReady: 1},
		"no pod":               {cpu: "1", why: "has its one current pod on 0 of 1 nodes", subject: true},
		"a wrong status":       {cpu: "1", pod: changes{ready}, why: "has 1 Ready pods, but its status has", subject: true},
		"the pod never starts": {cpu: "1", pod: changes{}, why: "agent has 1 pod that the cluster did not schedule or start"},
		"a pod built wrongly":  {cpu: "1", pod: changes{requestingTooMuch, rejected}, why: "the scheduler rejects the pod agent-1", subject: true},
		"the template does not fit": {
			cpu: "9", pod: changes{rejected}, pending: []results.Pending{{DaemonSet: "agent", Reason: "Insufficient cpu", Pods: 1}},
		},
	} {
		g, d := NewWithT(t), offlineDriver(objects.Requesting(resource.MustParse(c.cpu)))
		if c.pod != nil {
			d.recordPod(agentPod(d, c.pod...), false)
			d.census.Pods["agent-1"].Created = time.Now().Add(-time.Minute)
		}
		recordStatus(d, c.reportedReady)
		why, subject := d.ExplainUnsettled()
		g.Expect(why).To(ContainSubstring(c.why), name)
		g.Expect(why == "").To(Equal(c.why == ""), name)
		g.Expect(subject).To(Equal(c.subject), name)
		g.Expect(d.Unsettled(d.census) == 0).To(Equal(c.why == ""), name)
		g.Expect(d.PendingPods("agent")).To(Equal(c.pending), name)
	}
}

func TestAPodThatWouldNotFitMayBeWithheld(t *testing.T) {
	for cpu, want := range map[string]error{"9": nil, "1": ErrStalled} {
		d := offlineDriver(objects.Requesting(resource.MustParse(cpu)))
		recordStatus(d, 0)
		d.pending.sweep()
		d.IgnoreStatusField(workload.Updated)
		_, err := d.Await(t.Context(), 0, d.Unsettled)
		NewWithT(t).Expect(errors.Is(err, want)).To(BeTrue(), "%s CPUs: %v", cpu, err)
	}
}

func TestOnlyANewMinimumIsProgress(t *testing.T) {
	g, w := NewWithT(t), &waiter{lowest: math.MaxInt, done: make(chan struct{})}
	for i, step := range []struct{ remaining, progressedAt int64 }{{5, 0}, {7, 0}, {5, 0}, {4, 3}, {0, 4}, {2, 4}, {0, 4}} {
		w.remaining = func(*census.Census) int { return int(step.remaining) }
		w.update(nil, time.Unix(int64(i), 0))
		g.Expect(w.progressed.Unix()).To(Equal(step.progressedAt), "step %d", i)
	}
	g.Expect(w.done).To(BeClosed())
}

func TestAFailedWatchEndsAWait(t *testing.T) {
	d := offlineDriver()
	d.watchUntilDone(t.Context(), func(context.Context, metav1.ListOptions) (watch.Interface, error) { return nil, io.EOF }, "1")
	_, err := d.Await(t.Context(), time.Hour, d.Unsettled)
	NewWithT(t).Expect(err).To(MatchError(io.EOF))
}

func TestPreemptionIsNotTheSubjectsDeletion(t *testing.T) {
	for reason, want := range map[string]bool{"PreemptionByScheduler": true, "PreemptionByKubeScheduler": true, "EvictionByEvictionAPI": false} {
		d := offlineDriver()
		d.recordPod(agentPod(d, ready), false)
		victim := agentPod(d, ready)
		victim.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: reason}}
		d.recordPod(victim, true)
		NewWithT(t).Expect(d.census.Pods[victim.UID].RemovedByHarness).To(Equal(want), reason)
	}
}

func TestRelistingRecordsPodsThatVanished(t *testing.T) {
	g, d := NewWithT(t), offlineDriver()
	old := agentPod(d, ready)
	d.recordPod(old, false)
	remaining := PodsRemaining([]*corev1.Pod{old}, Gone)
	g.Expect(remaining(d.census)).To(Equal(1))
	d.recordListedPods([]corev1.Pod{*agentPod(d, ready, func(pod *corev1.Pod) { pod.UID = "agent-2" })})
	g.Expect(remaining(d.census)).To(BeZero())
	g.Expect(d.census.DaemonSets["agent"].Done).To(Equal(1))
}

func TestAdaptedDaemonSetsRunOnlyOnSimulatedNodes(t *testing.T) {
	for _, existing := range []bool{false, true} {
		g, cluster := NewWithT(t), &Cluster{Name: "run", Existing: existing}
		original := NewDaemonSet("agent")
		spec := &cluster.AdaptDaemonSet(original).Spec.Template.Spec
		g.Expect(original).To(Equal(NewDaemonSet("agent")))
		onSimulated, _ := daemonset.FitOf(spec, cluster.NewNode("n"))
		onReal, _ := daemonset.FitOf(spec, &corev1.Node{})
		g.Expect(onSimulated).To(Equal(daemonset.Eligible))
		g.Expect(onReal).NotTo(Equal(daemonset.Eligible))
	}
}

func TestAPlainDaemonSetTakesANodeSelector(t *testing.T) {
	NewWithT(t).Expect(NewDaemonSet("agent", objects.Selecting("zone", "a")).Spec.Template.Spec.NodeSelector).To(Equal(map[string]string{"zone": "a"}))
}

func TestGapsBetweenWavesAreNotCounted(t *testing.T) {
	at := func(seconds int64) time.Time { return time.Unix(seconds, 0) }
	g, waves := NewWithT(t), Waves{gaps: [][2]time.Time{{at(1), at(3)}, {at(4), at(6)}}}
	g.Expect(waves.Elapsed(at(0), at(1))).To(Equal(time.Second))
	g.Expect(waves.Elapsed(at(0), at(7))).To(Equal(3 * time.Second))
	g.Expect(waves.Elapsed(at(3), at(7))).To(Equal(2 * time.Second))
}

func TestForEachVisitsEveryItemOnceOrFails(t *testing.T) {
	g, visits := NewWithT(t), make([]int, 100)
	var items []*int
	for i := range visits {
		items = append(items, &visits[i])
	}
	g.Expect(ForEach(t.Context(), items, func(_ context.Context, n *int) error { *n++; return nil })).To(Succeed())
	g.Expect(visits).To(HaveEach(1))
	g.Expect(ForEach(t.Context(), items, func(context.Context, *int) error { return io.EOF })).To(MatchError(io.EOF))
}
