package harness

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/oracle/history"
)

func TestARemovalCountsFromWhenItWasFirstSeen(t *testing.T) {
	owned := func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{{UID: "ds", Controller: new(true)}}
	}
	const never = -1
	for name, c := range map[string]struct {
		changes []*history.Change
		// want is the index of the change that removes the pod.
		want int
	}{
		"kept":                   {[]*history.Change{podChange(owned), podChange(owned, unready)}, never},
		"adopted":                {[]*history.Change{podChange(), podChange(owned)}, never},
		"another pod is deleted": {[]*history.Change{podChange(owned), {Pod: newPod("q", "a", owned, terminating)}}, never},
		"deleted":                {[]*history.Change{podChange(owned), podChange(owned, terminating), removal(podChange(owned, terminating))}, 1},
		"deleted by force":       {[]*history.Change{podChange(owned), podChange(owned, unready), removal(podChange(owned))}, 2},
		"released":               {[]*history.Change{podChange(owned), podChange(), podChange(terminating)}, 1},
	} {
		ds := &DaemonSet{t: &T{}, uid: "ds"}
		for i, change := range c.changes {
			ds.t.history.Events = append(ds.t.history.Events, history.Event{At: time.Unix(int64(i), 0), Change: change})
		}
		got := never
		if at, removed := ds.RemovalTime(newPod("p", "a")); removed {
			got = int(at.Unix())
		}
		NewWithT(t).Expect(got).To(Equal(c.want), name)
	}
}

func TestAnAdoptionCountsOnlyAfterTheDaemonSetLostThePod(t *testing.T) {
	ownedBy := func(uid types.UID) *history.Change {
		return podChange(func(pod *corev1.Pod) {
			pod.OwnerReferences = []metav1.OwnerReference{{UID: uid, Controller: new(true)}}
		})
	}
	owned, orphan := ownedBy("ds"), podChange()
	for name, c := range map[string]struct {
		changes []*history.Change
		want    bool
	}{
		"kept":                   {[]*history.Change{owned, owned}, false},
		"orphaned":               {[]*history.Change{owned, orphan, orphan}, false},
		"adopted once":           {[]*history.Change{orphan, owned, orphan}, false},
		"adopted by a namesake":  {[]*history.Change{owned, orphan, ownedBy("namesake")}, false},
		"adopted again":          {[]*history.Change{owned, orphan, orphan, owned}, true},
		"orphaned a second time": {[]*history.Change{owned, orphan, owned, orphan}, true},
	} {
		ds := &DaemonSet{t: &T{}, uid: "ds"}
		for _, change := range c.changes {
			ds.t.history.Events = append(ds.t.history.Events, history.Event{Change: change})
		}
		NewWithT(t).Expect(ds.AdoptedAgain(newPod("p", "a"))).To(Equal(c.want), name)
	}
}
