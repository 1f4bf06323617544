package harness

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/invariants"
)

// maxBarriers bounds Settle. A rollout that runs by itself must be awaited, not settled.
const maxBarriers = 20

// Settle returns once the subject has proved that it has seen everything, and has nothing more to do short of a
// timer. After it, what the history lacks did not happen. It pokes every DaemonSet, so it hides missed wake-ups.
func (t *T) Settle() {
	defer t.prove()()
	t.EndSilence()
	for range maxBarriers {
		t.settled = t.barrier()
		if !t.changedSince(t.settled.Version) {
			return
		}
	}
	t.Failf("the subject never comes to rest: pods or revisions kept changing through %d barriers", maxBarriers)
}

// stillSettled is the last Settle's barrier. It settles again only if something has happened since.
func (t *T) stillSettled() history.Barrier {
	if t.settled == nil || t.changedSince(t.settled.Version) {
		t.Settle()
	}
	return *t.settled
}

// barrier first has the subject catch up with the cluster, and then makes it look at each DaemonSet.
func (t *T) barrier() *history.Barrier {
	barrier := &history.Barrier{Version: t.round().proved, Poked: time.Now()}
	poked := t.pokeAll()
	for _, set := range poked {
		barrier.DaemonSets = append(barrier.DaemonSets, set.uid)
		if t.job.Workload.Has(workload.ObservedGeneration) {
			set.AwaitObserved()
		}
	}
	if !t.job.Workload.Has(workload.ObservedGeneration) || !t.job.Workload.Has(workload.RevisionHistoryLimit) {
		// The subject can't say that it has looked. A new sentinel queues up behind the pokes, and so shows it.
		t.renewSentinel()
		t.round()
		t.round()
	}
	t.must(t.flush(t.ctx, history.Pods), "completing the history")
	t.history.Events = append(t.history.Events, history.Event{At: time.Now(), Barrier: barrier})
	return barrier
}

func (t *T) pokeAll() []*DaemonSet {
	poked := slices.DeleteFunc(slices.Clone(t.sets), func(set *DaemonSet) bool { return t.mirror.showsDeleted(set.uid) })
	for _, set := range poked {
		set.poke()
	}
	return poked
}

func (t *T) changedSince(version history.Version) bool { return t.changedVersion > version }

// CatchUp has the subject prove that it has seen everything, without poking the spec's DaemonSets.
func (t *T) CatchUp() {
	t.round()
	t.must(t.flush(t.ctx, history.Pods), "completing the history")
}

// Rest is Settle without the pokes, for when a new generation would disturb what the spec looks at. For want of
// that proof, the subject has to catch up twice in a row with nothing changing.
func (t *T) Rest() {
	defer t.prove()()
	calm := 0
	for range maxBarriers {
		since := t.round().proved
		t.must(t.flush(t.ctx, history.Pods), "completing the history")
		calm++
		if t.changedSince(since) {
			calm = 0
		} else if calm == 2 {
			return
		}
	}
	t.Failf("the subject never comes to rest: pods or revisions kept changing through %d rounds", maxBarriers)
}

// Silence settles, waits until no other spec is active, and lets the subject finish what it had queued. From then
// on only the spec's own stimuli can wake the subject, until EndSilence or Settle. The phase can't be Shared.
func (t *T) Silence() {
	if t.spec.Phase == Shared {
		t.Errorf("the spec calls Silence, but its phase is Shared")
	}
	t.stillSettled()
	t.must(t.coordinator.Silence(), "waiting for the other specs")
	// The subject's last status write wakes it once more. This round queues up behind that.
	took := t.round().took
	t.must(t.coordinator.AwaitIdle(max(100*time.Millisecond, took), t.patience()), "waiting for the subject to rest")
	t.silent = true
	t.narrate("begins the silence")
}

// EndSilence is for a spec that has seen the subject wake, and now waits for the scheduler or a kubelet.
func (t *T) EndSilence() {
	if t.silent {
		t.silent = false
		t.narrate("ends the silence")
		t.must(t.coordinator.EndSilence(), "waiting for the specs that share the silence")
	}
}

// close gives the closing poke, and the subject time to bring each status in line with the pods. Whether it did
// is for the invariants to say.
func (t *T) close() {
	defer t.prove()()
	if len(t.sets) == 0 {
		return
	}
	for range maxBarriers {
		closing := t.stillSettled()
		closing.Closing = true
		event := func() history.Event { return history.Event{At: time.Now(), Barrier: &closing} }
		_ = t.wait(func() error {
			if t.changedSince(closing.Version) {
				return nil
			}
			trial := t.history
			trial.Events = append(slices.Clip(trial.Events), event())
			if wrong := invariants.CheckStatus(&trial); len(wrong) > 0 {
				return errors.New(wrong[0].Message)
			}
			return nil
		})
		if !t.changedSince(closing.Version) {
			t.history.Events = append(t.history.Events, event())
			return
		}
	}
	t.Failf("the subject never comes to rest: pods kept changing after %d closing pokes", maxBarriers)
}

// AwaitObserved waits until the subject reports the DaemonSet's present generation.
func (d *DaemonSet) AwaitObserved() {
	want := d.Object().Generation
	d.t.Await(fmt.Sprintf("observedGeneration of %.40s to reach %d", d.Name, want), func() error {
		if got := d.Object().Status.ObservedGeneration; got < want {
			return fmt.Errorf("it is %d", got)
		}
		return nil
	})
}
