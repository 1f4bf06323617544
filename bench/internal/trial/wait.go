package trial

import (
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/sim/bulk"
)

// WaitFor waits until remaining returns 0, and returns the time of the event that brought it there. ok is false if remaining
// reached no new minimum within the timeout. remaining is called after every event, and must be cheap.
func (t *T) WaitFor(timeout time.Duration, remaining func(*census.Census) int) (at time.Time, ok bool) {
	at, err := t.Await(t.ctx, timeout, remaining)
	if !errors.Is(err, bulk.ErrStalled) {
		t.Must(err)
	}
	return at, err == nil
}

// WaitForPods waits until each of the pods has reached a permanent state that doesn't depend on the subject, such as bulk.Gone.
// On a timeout, the trial fails with the given message.
func (t *T) WaitForPods(pods []*corev1.Pod, reached func(*census.Pod) bool, failure string) {
	_, ok := t.WaitFor(t.Timeouts.Progress, bulk.PodsRemaining(pods, reached))
	if !ok {
		t.Must(errors.New(failure))
	}
}

// WaitUntilSettled waits until every DaemonSet has all its schedulable pods, Ready and current, and a status that says so.
// On a timeout, ok is false and the trial is marked as Stalled. If the cluster is at fault, the trial is skipped instead.
func (t *T) WaitUntilSettled(timeout time.Duration) (at time.Time, ok bool) {
	at, ok = t.WaitFor(timeout+t.Timeouts.scheduling, t.Unsettled)
	if !ok {
		t.skipIfClusterFailed()
		t.MarkInvalid(Stalled)
	}
	return at, ok
}

// ApplyAndWait creates or updates DaemonSets in waves (see Predict), and lets each wave settle. The caller must handle a timeout.
func (t *T) ApplyAndWait(timeout time.Duration, waves ...[]*appsv1.DaemonSet) *bulk.Waves {
	timing, err := t.ApplyWaves(t.ctx, waves, timeout+t.Timeouts.scheduling, t.skipIfClusterFailed)
	if !errors.Is(err, bulk.ErrStalled) {
		t.Must(err)
	}
	return timing
}

// FailSubject ends the run with a verdict against the subject, which has left DaemonSets unsettled. failure completes the sentence
// "the subject …". If the cluster is at fault, FailSubject only skips the trial.
func (t *T) FailSubject(failure string) {
	t.skipIfClusterFailed()
	t.Must(t.testbed.ExplainShortfall(failure, t.Driver))
}

func (t *T) skipIfClusterFailed() {
	if why, subjectAtFault := t.ExplainUnsettled(); !subjectAtFault && why != "" {
		t.outcome.ClusterFailed = true
		t.Skip("the cluster failed: %s", why)
	}
}

// Sleep lets time pass that is part of what is simulated or measured. To wait for the cluster, use WaitFor.
func (t *T) Sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-t.ctx.Done():
		t.Must(context.Cause(t.ctx))
	}
}
