package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sim/bulk"
)

func second(n float64) time.Time {
	return time.Unix(1000, 0).Add(time.Duration(n * float64(time.Second)))
}

// deployed returns the events that create a DaemonSet named agent, and nodes, at second 0.
func deployed(nodes []string, options ...objects.DaemonSetOption) (events []history.Event) {
	for _, name := range nodes {
		events = append(events, history.Event{At: second(0), Change: &history.Change{Node: objects.Node(name, "fleet", "pool")}})
	}
	return append(events, history.Event{At: second(0), Change: &history.Change{DaemonSet: bulk.NewDaemonSet("agent", options...)}})
}

// readyPod returns the event in which a pod of agent appears, Ready.
func readyPod(uid, node string, at float64) history.Event {
	pod := objects.Pod(uid, node)
	pod.UID, pod.Labels = types.UID(uid), map[string]string{census.DaemonSetLabel: "agent"}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(second(at))}}
	return history.Event{At: second(at), Change: &history.Change{Pod: pod}}
}

func TestLatency(t *testing.T) {
	missed := trial.Sample{DaemonSet: "agent", Value: 10, AtLeast: true}
	for name, c := range map[string]struct {
		created       []float64 // The event is at second 5.
		unschedulable bool
		want          []trial.Sample
	}{
		"the first pod after the event": {created: []float64{1, 7, 8}, want: []trial.Sample{{DaemonSet: "agent", Value: 2}}},
		"only a pod before the event":   {created: []float64{1}, want: []trial.Sample{missed}},
		"a pod after the timeout":       {created: []float64{16}, want: []trial.Sample{missed}},
		"no pod, and none would fit":    {unschedulable: true},
	} {
		state := census.New()
		for _, e := range deployed([]string{"n"}) {
			state.Apply(e)
		}
		for _, at := range c.created {
			state.Apply(readyPod(fmt.Sprint(at), "n", at))
		}
		if c.unschedulable {
			state.DaemonSets["agent"].SetUnschedulable("n", "Too many pods")
		}
		var got []trial.Sample
		if sample, ok := (expectation{"agent", "n", second(5)}).latency(state, podCreated, 10*time.Second); ok {
			got = append(got, sample)
		}
		NewWithT(t).Expect(got).To(Equal(c.want), name)
	}
}

func TestEarlyPasses(t *testing.T) {
	// The budget is one node, and minReadySeconds is 5. The new pod on the first node is Ready at second 11.
	for name, c := range map[string]struct {
		secondDeletion float64
		peak, early    int
	}{
		"after minReadySeconds":           {16.5, 1, 0},
		"Ready, but not yet available":    {12, 2, 1},
		"over the budget by any standard": {10.5, 2, 0},
	} {
		deletion := func(uid, node string, at float64) history.Event {
			e := readyPod(uid, node, 0)
			e.At, e.Change.Gone = second(at), true
			return e
		}
		events := append(deployed([]string{"a", "b"}, objects.MaxUnavailable("1"), objects.MinReady(5*time.Second)),
			readyPod("old-a", "a", 0), readyPod("old-b", "b", 0),
			deletion("old-a", "a", 10), readyPod("new-a", "a", 11), deletion("old-b", "b", c.secondDeletion))
		slices.SortStableFunc(events, func(a, b history.Event) int { return a.At.Compare(b.At) })
		record := replayRollouts(&history.History{Events: events}, second(9))["agent"]
		NewWithT(t).Expect([]int{record.Budget, record.peakUnavailable, record.earlyPasses}).To(Equal([]int{1, c.peak, c.early}), name)
	}
}

func TestMinMakespan(t *testing.T) {
	for name, c := range map[string]struct {
		tasks []time.Duration
		want  time.Duration // with two at once
	}{
		"no task":            {nil, 0},
		"a partial wave":     {[]time.Duration{2, 2, 2}, 4},
		"work spread evenly": {[]time.Duration{2, 6, 6, 6}, 10},
		"one straggler":      {[]time.Duration{1, 1, 9}, 9},
	} {
		NewWithT(t).Expect(minMakespan(c.tasks, 2)).To(Equal(c.want), name)
	}
}

func TestCostlySubjectsGetFewerEventsFurtherApart(t *testing.T) {
	for _, c := range []struct {
		cost     float64
		interval time.Duration
		events   int
	}{{0, 100 * time.Millisecond, 30}, {0.125, 375 * time.Millisecond, 30}, {0.25, 750 * time.Millisecond, 16}, {2, 6 * time.Second, 10}} {
		interval, events := spaceEvents(100*time.Millisecond, 30, c.cost)
		NewWithT(t).Expect(interval).To(Equal(c.interval), "cost %v", c.cost)
		NewWithT(t).Expect(events).To(Equal(c.events), "cost %v", c.cost)
	}
}

func TestPeerRatiosOmitWhatWasNotMeasured(t *testing.T) {
	measured := map[string]float64{
		"kwok-tuned wall": 6, "fleet-scheduled wall": 2, "fleet wall": 1,
		"fleet-scheduled fleet_cpu": 1, "kwok-tuned fleet_cpu": 4, "fleet fleet_cpu": 1, "kwok-stock fleet_cpu": 0,
		"fleet rollcall_cpu": 5, "fleet-untapped rollcall_cpu": 3,
	}
	got := map[string]float64{}
	for _, b := range peerRatios(func(variant, metric string) (float64, bool) {
		value, ok := measured[variant+" "+metric]
		return value, ok
	}) {
		got[b.Metric] = b.Samples[0]
	}
	NewWithT(t).Expect(got).To(Equal(map[string]float64{"speed_like_for_like": 3, "cpu_like_for_like": 0.25, "history_cpu": 3, "tap_cpu": 2}))
}

func TestRequiringARoleKeepsTheOriginalAffinity(t *testing.T) {
	inPool := objects.Requiring(objects.Term(objects.PoolLabel, corev1.NodeSelectorOpIn, "a"))
	daemonSets := []*appsv1.DaemonSet{bulk.NewDaemonSet("anywhere", requiringRole(1)), bulk.NewDaemonSet("pooled", inPool, requiringRole(20))}
	for pool, want := range map[string]int{"a": 2, "b": 1} {
		without := objects.Node("n", "fleet", pool)
		with := objects.Changed(without, objects.Label(roleLabel, role))
		NewWithT(t).Expect(expectPods(daemonSets, without, with, second(0))).To(HaveLen(want), pool)
		NewWithT(t).Expect(expectPods(daemonSets, with, with, second(0))).To(BeEmpty(), pool)
	}
}
