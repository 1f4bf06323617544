package timeline

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

func pod(name string, phase corev1.PodPhase, conditions ...corev1.PodCondition) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Labels: map[string]string{daemonset.TemplateLabel: "v1"}},
		Spec:       corev1.PodSpec{NodeName: "n0"},
		Status:     corev1.PodStatus{Phase: phase, Conditions: conditions},
	}
}

func TestOf(t *testing.T) {
	change := func(c history.Change) history.Event { return history.Event{Change: &c} }
	request := func(r history.Request) history.Event { return history.Event{Request: &r} }
	ready := pod("p", corev1.PodRunning, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})
	terminating := pod("p", corev1.PodRunning)
	terminating.DeletionTimestamp = &metav1.Time{}
	unschedulable := pod("p", corev1.PodPending, corev1.PodCondition{Reason: corev1.PodReasonUnschedulable})
	unschedulable.Spec.NodeName = ""
	ds := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: "d"}, Status: appsv1.DaemonSetStatus{DesiredNumberScheduled: 1}}
	barrier := history.Event{Barrier: &history.Barrier{}}
	for name, c := range map[string]struct {
		events []history.Event
		want   []string
	}{
		"a stimulus":        {[]history.Event{{Stimulus: &history.Stimulus{Text: "adds n0"}}}, []string{"spec adds n0"}},
		"repeated barriers": {[]history.Event{barrier, barrier}, []string{"subject has caught up"}},
		"the life of a pod": {
			[]history.Event{
				request(history.Request{Verb: history.Create, Resource: history.Pods, UID: "p", Code: 201}),
				change(history.Change{Pod: pod("p", corev1.PodPending)}),
				change(history.Change{Pod: ready}),
				barrier,
				change(history.Change{Pod: ready}),
				change(history.Change{Pod: terminating}),
				change(history.Change{Pod: terminating, Gone: true}),
			},
			[]string{
				"subject creates pod p (v1) on n0", "cluster pod p (v1) on n0 is Ready", "subject has caught up",
				"cluster pod p (v1) on n0 is not Ready and being deleted", "cluster pod p (v1) on n0 is gone",
			},
		},
		"an unschedulable pod": {[]history.Event{change(history.Change{Pod: unschedulable})}, []string{"cluster pod p (v1) is unschedulable"}},
		"a DaemonSet": {
			[]history.Event{change(history.Change{DaemonSet: ds}), change(history.Change{DaemonSet: ds, Gone: true})},
			[]string{
				"cluster status of d: desired 1, current 0, updated 0, ready 0, available 0, unavailable 0, misscheduled 0",
				"cluster DaemonSet d is gone",
			},
		},
		"writes that go wrong": {
			[]history.Event{
				request(history.Request{Verb: history.Create, Resource: history.Pods, Code: 403, Rejection: "over quota"}),
				request(history.Request{Verb: history.Delete, Resource: history.Revisions, Name: "r", Code: 200, Unacknowledged: true}),
			},
			[]string{"subject fails to create pods (403): over quota", "subject deletes, and gets no reply, controllerrevision r"},
		},
		"reads, routine writes and hidden objects": {
			[]history.Event{
				request(history.Request{Verb: history.List, Resource: history.Pods, Code: 200}),
				request(history.Request{Verb: history.Update, Resource: history.DaemonSets, Subresource: "status", Code: 200}),
				request(history.Request{Verb: history.Create, Resource: "events", Code: 201}),
				request(history.Request{Verb: history.Create, Resource: history.Pods, UID: "hidden", Code: 201}),
				change(history.Change{Pod: pod("hidden", corev1.PodRunning)}),
			},
			nil,
		},
	} {
		var got []string
		for _, line := range Of(&history.History{Events: c.events}, func(c *history.Change) bool { return c.Object().GetName() == "hidden" }) {
			got = append(got, line.Who+" "+line.Text)
		}
		NewWithT(t).Expect(got).To(Equal(c.want), name)
	}
}
