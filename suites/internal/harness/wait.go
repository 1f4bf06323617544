package harness

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/timeline"
	"github.com/rollcall/rollcall/internal/sys/spelling"
)

const (
	// A wait gives up when nothing has happened for this many reaction times, or for minPatience if that is longer.
	reactionsOfPatience = 10
	minPatience         = 3 * time.Second
	// In silence nothing competes for the subject.
	minSilentPatience = 2 * time.Second
	// busyFactor ends a wait in which things keep happening, but never the right one.
	busyFactor = 5
)

// Check returns nil if the awaited state holds, and otherwise says what holds instead.
type Check func() error

func (t *T) patience() time.Duration {
	if t.silent {
		return max(minSilentPatience, reactionsOfPatience*t.reaction)
	}
	return max(minPatience, reactionsOfPatience*t.reaction)
}

// follow applies changes one at a time until done holds, so no state is missed however briefly it lasts. It
// returns false once the deadline, which may move, has passed.
func (t *T) follow(ctx context.Context, done func() bool, deadline func() time.Time) (bool, error) {
	for !done() {
		event, replaced, err := t.mirror.next()
		if err != nil {
			return false, err
		}
		if event != nil {
			t.note(event, replaced)
			if event.At.After(deadline()) { // A flood of changes must not keep a wait alive.
				return done(), nil
			}
			continue
		}
		select {
		case <-t.mirror.arrived:
		case <-ctx.Done():
			return false, context.Cause(ctx)
		case <-time.After(time.Until(deadline())):
			return false, nil
		}
	}
	return true, nil
}

// note records a change, and whether it was progress. A pod's status can change without that: the scheduler
// rewords its complaint about a pending pod whenever any node comes or goes.
func (t *T) note(event *history.Event, replaced *history.Change) {
	t.history.Events = append(t.history.Events, *event)
	change := event.Change
	if change.Node != nil {
		t.noteMeddling(change, replaced)
	}
	if t.ofSentinel(change.Object()) || replaced != nil && !change.Gone && idle(replaced, change) {
		return
	}
	if replaced == nil {
		t.story.count(change)
	}
	t.changedAt = event.At
	if change.DaemonSet == nil {
		t.changedVersion = max(t.changedVersion, history.VersionOf(change.Object()))
	}
}

func idle(before, after *history.Change) bool {
	if after.Node != nil {
		return len(differences(before.Node, after.Node)) == 0
	}
	return after.Pod != nil && essence(before.Pod) == essence(after.Pod)
}

type podEssence struct {
	node, state string
	owner       types.UID
}

func essence(pod *corev1.Pod) podEssence {
	return podEssence{pod.Spec.NodeName, timeline.State(pod), daemonset.OwnerOf(pod)}
}

func (t *T) until(done func() bool, deadline func() time.Time) bool {
	ok, err := t.follow(t.wanted, func() bool { return t.meddling != "" || t.runaway() || done() }, deadline)
	t.must(err, "following the watches")
	if t.meddling != "" {
		t.Errorf("%s", t.meddling)
	}
	if t.runaway() {
		t.Failf("the subject never comes to rest: it has created %d pods for %s", t.story.pods, spelling.Plural(t.story.nodes, "node"))
	}
	return ok
}

func after(wait time.Duration) func() time.Time {
	deadline := time.Now().Add(wait)
	return func() time.Time { return deadline }
}

// Await waits for something that the subject must bring about, and fails the spec if it doesn't.
func (t *T) Await(what string, check Check) {
	if err := t.await(check); err != nil {
		t.Failf("expected %s, but %v", what, err)
	}
}

// Whether is Await for an observed spec, which allows both answers.
func (t *T) Whether(check Check) bool { return t.await(check) == nil }

func (t *T) await(check Check) error {
	err := t.wait(check)
	// The subject isn't blamed while a real kubelet still has work to do.
	for tries := 0; err != nil && tries < busyFactor && len(t.onKubelets(inTransit)) > 0; tries++ {
		t.Ensure("the start or end of "+timeline.Pod(t.onKubelets(inTransit)[0]), func() bool { return check() == nil || len(t.onKubelets(inTransit)) == 0 })
		err = t.wait(check)
	}
	return err
}

func (t *T) onKubelets(keep func(*corev1.Pod) bool) Pods {
	return t.Pods().On(t.job.Kubelets...).Except(t.Pods().Unbound()...).where(keep)
}

// inTransit reports whether a pod has yet to reach the state that its script leads to.
func inTransit(pod *corev1.Pod) bool {
	plan, _, _ := script.Read[script.Pod](pod.Annotations)
	switch {
	case daemonset.Finished(pod):
		return pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds > 0
	case pod.DeletionTimestamp != nil:
		return plan.Stop.Duration == 0
	}
	return pod.Status.Phase == corev1.PodPending || (plan.Fate == "" || plan.Fate == script.Ready) && !daemonset.Ready(pod)
}

// wait never blames the subject for a slow machine. When patience runs out it measures the reaction time again,
// and goes on if that or a new change gives it reason to.
func (t *T) wait(check Check) error {
	began := time.Now()
	holds := func() bool { return check() == nil }
	deadline := func() time.Time {
		allowance := t.spec.Timers + t.patience()
		return began.Add(min(max(0, t.changedAt.Sub(began))+allowance, busyFactor*allowance))
	}
	for range 3 {
		if t.until(holds, deadline) {
			return nil
		}
		state, waited, patience := check(), time.Since(began), t.patience()
		silent := t.silent
		r := t.round()
		took := r.took
		stalled := took > patience/2
		if t.job.Debug && (r.held > 0 || stalled) { // The subject stood still, so its time starts again.
			return t.wait(check)
		}
		if silent {
			// The round broke the silence, so whatever happened during it doesn't count.
			if holds() && stalled {
				t.Errorf("the machine or the subject stalled for %v, so a missed wake-up can't be told from a late one", took.Round(time.Millisecond))
			}
			return fmt.Errorf("after %v with no other event to wake the subject, %w", waited.Round(100*time.Millisecond), state)
		}
		if holds() || time.Now().After(deadline()) {
			break
		}
	}
	if state := check(); state != nil {
		return fmt.Errorf("after %v %w", time.Since(began).Round(100*time.Millisecond), state)
	}
	return nil
}

// Promptly reports whether a state comes about within a moment. A false answer proves nothing until Settle.
func (t *T) Promptly(check Check) bool {
	return t.until(func() bool { return check() == nil }, after(max(250*time.Millisecond, 2*t.reaction)))
}

// Ensure waits for something that the cluster must bring about, such as the effect of a stimulus. If it
// doesn't, the spec ends with no verdict.
func (t *T) Ensure(what string, done func() bool) {
	if !t.until(done, after(clusterLimit)) {
		t.Errorf("the cluster did not bring about %s within %v", what, clusterLimit)
	}
}

// wrote waits until the spec's own write shows in its watches.
func (t *T) wrote(object metav1.Object, err error, doing string) {
	t.must(err, doing)
	t.Ensure("a watch event after "+doing, func() bool { return t.mirror.shows(object.GetUID(), history.VersionOf(object)) })
}
