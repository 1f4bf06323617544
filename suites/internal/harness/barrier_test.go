package harness

import (
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/oracle/history"
)

func podChange(options ...podOption) *history.Change {
	return &history.Change{Pod: newPod("p", "a", options...)}
}

func removal(change *history.Change) *history.Change {
	removed := *change
	removed.Gone = true
	return &removed
}

func TestSignificantChanges(t *testing.T) {
	newMessage := func(pod *corev1.Pod) { pod.Status.Message = "0/3 nodes are available" }
	unbound := func(pod *corev1.Pod) { pod.Spec.NodeName = "" }
	adopted := func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{{UID: "ds", Controller: new(true)}}
	}
	heartbeat, labelled := nodeChange("2"), nodeChange("2")
	heartbeat.Node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady}}
	labelled.Node.Labels = map[string]string{"zone": "a"}
	revision := &history.Change{Revision: &appsv1.ControllerRevision{}}
	for name, c := range map[string]struct {
		before, after *history.Change
		want          bool
	}{
		"a new pod":            {nil, podChange(), true},
		"a removed pod":        {podChange(), removal(podChange()), true},
		"a pod is bound":       {podChange(unbound), podChange(), true},
		"a pod turns unready":  {podChange(), podChange(unready), true},
		"a pod is deleted":     {podChange(), podChange(terminating), true},
		"a pod is adopted":     {podChange(), podChange(adopted), true},
		"a new status message": {podChange(), podChange(newMessage), false},
		"a node's heartbeat":   {nodeChange("1"), heartbeat, false},
		"a node gets a label":  {nodeChange("1"), labelled, true},
		"a node gets a taint":  {nodeChange("1"), nodeChange("2", "k"), true},
		"a revision changes":   {revision, revision, true},
	} {
		if got := significant(c.before, c.after); got != c.want {
			t.Errorf("%s: significant = %v, want %v", name, got, c.want)
		}
	}
}

func TestWhichChangesExtendAWaitAndRepeatABarrier(t *testing.T) {
	const barrier = 10
	statusWrite := &history.Change{DaemonSet: &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "11"}}}
	for name, c := range map[string]struct {
		before, after               *history.Change
		extendsWait, repeatsBarrier bool
	}{
		"a pod after the barrier":     {nil, podChange(atVersion("11")), true, true},
		"a pod that the barrier saw":  {nil, podChange(atVersion("10")), true, false},
		"a write to a DaemonSet":      {statusWrite, statusWrite, true, false},
		"an insignificant pod update": {podChange(), podChange(atVersion("11")), false, false},
	} {
		var p progress
		p.observe(&history.Event{At: time.Unix(1, 0), Change: c.after}, c.before)
		NewWithT(t).Expect(!p.changedAt.IsZero()).To(Equal(c.extendsWait), name)
		NewWithT(t).Expect(p.changedSince(barrier)).To(Equal(c.repeatsBarrier), name)
	}
}

func TestUnchangedTwiceInARow(t *testing.T) {
	for name, c := range map[string]struct {
		changes []bool
		want    bool
	}{
		"stable from the start":     {[]bool{false, false}, true},
		"a change resets the count": {[]bool{false, true, false, false}, true},
		"stable at the last probe":  {append(slices.Repeat([]bool{true}, maxBarriers-2), false, false), true},
		"always changing":           {slices.Repeat([]bool{true}, maxBarriers), false},
		"changing every other time": {slices.Repeat([]bool{true, false}, maxBarriers/2), false},
	} {
		probes := 0
		got := unchangedTwiceInARow(func() bool {
			probes++
			return c.changes[probes-1]
		})
		if got != c.want || probes != len(c.changes) {
			t.Errorf("%s: got %v after %d probes, want %v after %d", name, got, probes, c.want, len(c.changes))
		}
	}
}
