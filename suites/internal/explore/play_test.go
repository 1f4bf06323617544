package explore

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/suites/internal/harness"
	"github.com/rollcall/rollcall/suites/internal/model"
	"github.com/rollcall/rollcall/suites/internal/scenario"
)

func TestTheWorkersSpecAllowsForFaultsAndDisruptions(t *testing.T) {
	for kind, want := range map[scenario.Kind]time.Duration{
		scenario.Roll: 0, scenario.Fault: retryTimeout, scenario.RestartSubject: reconnectTimeout,
	} {
		g := NewWithT(t)
		text, err := json.Marshal(playRequest{Scenario: occurrenceOf("", kind).cause})
		g.Expect(err).NotTo(HaveOccurred())
		spec, err := SpecOf("trials/1", text)
		g.Expect(spec.ExtraTimeout, err).To(Equal(want), string(kind))
		g.Expect(spec.Phase == harness.Disruptive).To(Equal(kind == scenario.RestartSubject), string(kind))
	}
}

func TestTimersAddUp(t *testing.T) {
	for name, c := range map[string]struct {
		timers   timers
		minReady int32
		seconds  float64
	}{
		"none":                            {timers{}, 0, 0},
		"a fast clock alone":              {timers{clockAhead: time.Hour}, 0, 0},
		"minReadySeconds on a fast clock": {timers{clockAhead: 2 * time.Second}, 1, 4},
		"the longest back-off":            {timers{finishedOn: map[int]int{1: 1, 2: 3}}, 0, 4},
		"the cap on the back-off":         {timers{finishedOn: map[int]int{1: 50}}, 0, 64},
		"all":                             {timers{finishedOn: map[int]int{1: 1}, faulted: true}, 1, 8},
	} {
		NewWithT(t).Expect(c.timers.total(c.minReady).Seconds()).To(Equal(c.seconds), name)
	}
}

func runningPod(name, node string) *corev1.Pod {
	pod := objects.Pod(name, node)
	pod.UID = types.UID(name)
	pod.Spec.NodeName = node
	pod.Status.Phase = corev1.PodRunning
	return pod
}

func TestAStallNeedsAnUnseenDeletedPodWithoutASuccessor(t *testing.T) {
	deleted := runningPod("deleted", "a")
	deleted.DeletionTimestamp = new(metav1.Now())
	for name, c := range map[string]struct {
		expired       bool
		gone, created harness.Pods
		want          int
	}{
		"unseen":                 {true, nil, harness.Pods{deleted, runningPod("other", "b")}, 2},
		"the watch never ended":  {false, nil, harness.Pods{deleted}, 0},
		"gone before the expiry": {true, harness.Pods{deleted}, harness.Pods{deleted}, 0},
		"replaced":               {true, nil, harness.Pods{deleted, runningPod("successor", "a")}, 0},
	} {
		var s stallTracker
		if c.expired {
			s.expireWatch(c.gone)
		}
		s.detect(c.created)
		NewWithT(t).Expect(s.createdAtStall).To(Equal(c.want), name)
	}
}

func TestOnlyALoneCurrentRunningPodMustStay(t *testing.T) {
	s := model.Snapshot{DaemonSet: objects.DaemonSet("daemon", "pool"), Nodes: map[string]*corev1.Node{}}
	var pods harness.Pods
	add := func(node string, options ...objects.NodeOption) *corev1.Pod {
		s.Nodes[node] = objects.Node(node, "fleet", "pool", options...)
		pod := runningPod(node, node)
		pod.Labels, pod.Annotations = s.DaemonSet.Spec.Template.Labels, s.DaemonSet.Spec.Template.Annotations
		pods = append(pods, pod)
		return pod
	}
	add("plain")
	add("no-schedule", objects.Taint(taintKey, corev1.TaintEffectNoSchedule))
	add("no-execute", objects.Taint(taintKey, corev1.TaintEffectNoExecute))
	add("pending").Status.Phase = corev1.PodPending
	add("terminating").DeletionTimestamp = new(metav1.Now())
	add("outdated").Labels = nil
	add("duplicated")
	add("duplicated")
	NewWithT(t).Expect(slices.Collect(maps.Keys(podsThatMustStay(s, pods)))).To(ConsistOf("plain", "no-schedule"))
}
