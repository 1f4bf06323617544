package harness

import (
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

// withQueued returns a T whose watches have delivered the changes. None of them has been applied yet.
func withQueued(changes ...*history.Change) *T {
	run := &T{cache: &watchCache{index: map[types.UID]int{}, queued: make(chan struct{}, 1)}}
	for _, change := range changes {
		run.cache.enqueue(change, nil)
	}
	return run
}

func applyAll(t *testing.T, run *T) {
	t.Helper()
	if _, err := run.processEvents(t.Context(), func() bool { return false }, after(0)); err != nil {
		t.Fatal(err)
	}
}

func TestAWaitSeesAStateThatHasAlreadyPassed(t *testing.T) {
	g := NewWithT(t)
	run := withQueued(podChange(unready), podChange(), podChange(unready))
	g.Expect(run.processEvents(t.Context(), func() bool { return len(run.Pods().Ready()) == 1 }, after(time.Minute))).To(BeTrue())
	g.Expect(run.History()).To(HaveLen(2), "the wait applied events after its condition held")
}

func TestAWaitEndsAtItsDeadlineDespiteQueuedEvents(t *testing.T) {
	g := NewWithT(t)
	run := withQueued(podChange(), podChange(), podChange())
	g.Expect(run.processEvents(t.Context(), func() bool { return false }, after(-time.Minute))).To(BeFalse())
	g.Expect(run.History()).To(HaveLen(1))
}

func TestAWatchErrorIsReportedAfterTheQueuedEvents(t *testing.T) {
	run := withQueued(podChange())
	run.cache.enqueue(nil, errors.New("first"))
	run.cache.enqueue(nil, errors.New("second"))
	_, err := run.processEvents(t.Context(), func() bool { return false }, after(time.Minute))
	NewWithT(t).Expect(err).To(MatchError("first"))
	NewWithT(t).Expect(run.Pods()).To(HaveLen(1))
}

func TestTheSentinelsChangesAreNoProgress(t *testing.T) {
	run := withQueued(podChange(atVersion("7"), func(pod *corev1.Pod) { pod.Labels[daemonset.SentinelLabel] = "" }))
	applyAll(t, run)
	NewWithT(t).Expect(run.History()).To(HaveLen(1))
	NewWithT(t).Expect(run.progress.changedAt).To(BeZero())
	NewWithT(t).Expect(run.progress.changedVersion).To(BeZero())
}

func TestWhatTheCacheHasSeen(t *testing.T) {
	for name, c := range map[string]struct {
		changes               []*history.Change
		version5, deletion    bool
		present, live, inEver int
	}{
		"nothing":          {},
		"an older version": {[]*history.Change{podChange(atVersion("4"))}, false, false, 1, 1, 1},
		"that version":     {[]*history.Change{podChange(atVersion("4")), podChange(atVersion("5"))}, true, false, 1, 1, 1},
		"a deletion":       {[]*history.Change{podChange(atVersion("4"), terminating)}, false, true, 1, 0, 1},
		"a forced removal": {[]*history.Change{podChange(), removal(podChange(atVersion("4")))}, true, true, 0, 0, 1},
	} {
		g := NewWithT(t)
		run := withQueued(c.changes...)
		applyAll(t, run)
		g.Expect(run.cache.hasSeen("p", 5)).To(Equal(c.version5), name)
		g.Expect(run.cache.hasSeenDeletion("p")).To(Equal(c.deletion), name)
		g.Expect(run.Pods()).To(HaveLen(c.present), name)
		g.Expect(run.cache.pods(true)).To(HaveLen(c.inEver), name)
		g.Expect(run.cache.pods(true).Live()).To(HaveLen(c.live), name)
	}
}

func TestFlattenMakesTheWorkloadTheController(t *testing.T) {
	kind := workload.Kind{Group: "example.com", Version: "v1", Kind: "Shard"}
	ref := func(kind string, uid types.UID, block bool) []metav1.OwnerReference {
		return []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: kind, UID: uid, Controller: new(true), BlockOwnerDeletion: &block}}
	}
	owners := newIntermediateOwners(kind)
	owners.add(&metav1.ObjectMeta{UID: "shard", OwnerReferences: ref("Workload", "workload", true)})
	owners.add(&metav1.ObjectMeta{UID: "orphan"})
	for name, c := range map[string]struct {
		refs      []metav1.OwnerReference
		want      types.UID
		wantBlock bool
	}{
		"through an intermediate owner":       {ref("Shard", "shard", true), "workload", true},
		"both links must block the deletion":  {ref("Shard", "shard", false), "workload", false},
		"an intermediate owner without owner": {ref("Shard", "orphan", true), "orphan", true},
		"an owner of another kind":            {ref("Job", "job", true), "job", true},
	} {
		pod := &metav1.ObjectMeta{OwnerReferences: c.refs}
		owners.flatten(t.Context(), pod)
		NewWithT(t).Expect(metav1.GetControllerOf(pod)).
			To(And(HaveField("UID", c.want), HaveField("BlockOwnerDeletion", HaveValue(Equal(c.wantBlock)))), name)
	}
}
