package harness

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/timeline"
	"github.com/rollcall/rollcall/internal/sys/spelling"
)

// WaitFor waits for the subject to bring about a state, and fails the spec if it doesn't. check returns nil once the
// state holds, and otherwise describes the current state. The failure reads "expected <what>, but <check's error>".
func (t *T) WaitFor(what string, check func() error) {
	if err := t.TryWaitFor(t.spec.ExtraTimeout, check); err != nil {
		t.Failf("expected %s, but %v", what, err)
	}
}

// TryWaitFor is WaitFor for a state that the subject need not bring about: on timeout it returns check's error instead
// of failing the spec. extraTimeout replaces Spec.ExtraTimeout during the wait.
func (t *T) TryWaitFor(extraTimeout time.Duration, check func() error) error {
	defer func(declared time.Duration) { t.spec.ExtraTimeout = declared }(t.spec.ExtraTimeout)
	t.spec.ExtraTimeout = extraTimeout
	err := t.waitForSubject(check)
	// The subject isn't blamed while a real kubelet still has work to do.
	onRealNode := func(pod *corev1.Pod) bool { return slices.Contains(t.assignment.RealNodes, pod.Spec.NodeName) }
	busy := func() Pods { return t.Pods().where(onRealNode).where(inTransition) }
	for i := 0; err != nil && i < timeouts.KubeletAttempts && len(busy()) > 0; i++ {
		t.WaitForCluster("the start or end of "+timeline.Pod(busy()[0]), func() bool { return check() == nil || len(busy()) == 0 })
		err = t.waitForSubject(check)
	}
	return err
}

// WaitForCluster waits for the cluster, not the subject, to bring about a state, such as a stopped pod. On timeout it aborts the spec.
func (t *T) WaitForCluster(what string, done func() bool) {
	if !t.waitUntil(done, after(timeouts.Cluster)) {
		t.Abortf("the cluster did not bring about %s within %v", what, timeouts.Cluster)
	}
}

// HappensWithin reports whether done becomes true within a fixed timeout, and returns as soon as it does.
func (t *T) HappensWithin(timeout time.Duration, done func() bool) bool {
	if timeout >= timeouts.SlowWait && !t.spec.Slow && !t.spec.Generated {
		t.Abortf("the spec waits for %v, so it must be Slow", timeout)
	}
	return t.waitUntil(done, after(timeout))
}

// LetTimePass does nothing for a while. It is for a fault whose point is that it lasts, and never a way to wait for the subject.
func (t *T) LetTimePass(duration time.Duration) {
	t.HappensWithin(duration, func() bool { return false })
}

// HappensSoon reports whether done becomes true within two of the subject's reaction times. The subject may just be
// slow, so false proves nothing until a barrier such as WaitUntilStable has passed.
func (t *T) HappensSoon(done func() bool) bool {
	return t.waitUntil(done, after(max(timeouts.MinSoon, 2*t.progress.reactionTime)+t.assignment.PollingPeriod))
}

// waitForOwnWrite aborts the spec if its write failed, and otherwise waits until the write is in the cache.
func (t *T) waitForOwnWrite(written metav1.Object, err error, action string) {
	t.must(err, action)
	t.WaitForCluster("a watch event after "+action, func() bool { return t.cache.hasSeen(written.GetUID(), history.VersionOf(written)) })
}

// inTransition reports whether a pod has yet to reach the state that its script leads to.
func inTransition(pod *corev1.Pod) bool {
	podScript, _, _ := script.Read[script.Pod](pod.Annotations)
	switch {
	case daemonset.Finished(pod):
		return pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds > 0
	case pod.DeletionTimestamp != nil:
		return podScript.Stop.Duration == 0
	}
	turnsReady := podScript.Behaviour == "" || podScript.Behaviour == script.Ready
	return pod.Status.Phase == corev1.PodPending || turnsReady && !daemonset.Ready(pod)
}

// waitForSubject waits until check returns nil, without blaming the subject for a slow machine: on timeout it measures
// the reaction time again, and keeps waiting if that or a new change has moved the deadline.
func (t *T) waitForSubject(check func() error) error {
	began := time.Now()
	holds := func() bool { return check() == nil }
	deadline := func() time.Time {
		return timeouts.deadline(began, t.progress.changedAt, t.spec.ExtraTimeout+t.waitTimeout())
	}
	for range timeouts.WaitAttempts {
		if t.waitUntil(holds, deadline) {
			return nil
		}
		state := check()
		waited := time.Since(began).Round(100 * time.Millisecond)
		timeout, wasQuiet := t.waitTimeout(), t.progress.quiet
		probe := t.probe()
		stalled := probe.took > timeout/2
		if t.assignment.Debug && (probe.paused || stalled) { // The subject was at a breakpoint, so the wait starts over.
			return t.waitForSubject(check)
		}
		if wasQuiet { // The probe has ended the quiet period, so what happened during the probe doesn't count.
			if holds() && stalled {
				t.verdict.NeedsQuietWait = timeouts.wait(probe.took/2, true)
				t.Abortf("the machine or the subject stalled for %v, so a missed wake-up can't be told from a late one",
					probe.took.Round(time.Millisecond))
			}
			return fmt.Errorf("after %v with no other event to wake the subject, %w", waited, state)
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

// waitUntil reports whether done became true before the deadline. It ends the spec if a watch fails, another client
// interferes, or the subject creates pods without end.
func (t *T) waitUntil(done func() bool, deadline func() time.Time) bool {
	ok, err := t.processEvents(t.waitCtx, func() bool { return t.verdict.interference != "" || t.isRunaway() || done() }, deadline)
	t.must(err, "following the watches")
	if t.verdict.interference != "" {
		t.Abortf("%s", t.verdict.interference)
	}
	if t.isRunaway() {
		created := t.progress.created
		pods := t.cache.pods(true)
		t.verdict.Runaway = true
		t.Failf("the subject never becomes stable: it has created %d pods for %s, the last being %s",
			created.pods, spelling.Plural(created.nodes, "node"), timeline.Pod(pods[len(pods)-1]))
	}
	return ok
}

// processEvents applies watch events one at a time until done holds, so that no state is missed however briefly it
// lasts. It returns false once the deadline, which may move, has passed.
func (t *T) processEvents(ctx context.Context, done func() bool, deadline func() time.Time) (bool, error) {
	for !done() {
		event, previous, err := t.cache.applyNext()
		if err != nil {
			return false, err
		}
		if event != nil {
			t.recordChange(event, previous)
			if event.At.After(deadline()) { // A flood of changes must not keep a wait alive.
				return done(), nil
			}
			continue
		}
		select {
		case <-t.cache.queued:
		case <-ctx.Done():
			return false, context.Cause(ctx)
		case <-time.After(time.Until(deadline())):
			return false, nil
		}
	}
	return true, nil
}

// recordChange adds a watch event to the history. previous is the object's state before it, or nil for a new object.
func (t *T) recordChange(event *history.Event, previous *history.Change) {
	t.history.Events = append(t.history.Events, *event)
	if t.verdict.interference == "" {
		t.verdict.interference = t.owned.foreignNodeChange(previous, event.Change)
	}
	ofSentinel := t.sentinel.owns(event.Change.Object())
	if !ofSentinel || !t.spec.Generated {
		t.progress.created.count(previous, event.Change)
	}
	if !ofSentinel {
		t.progress.observe(event, previous)
	}
}

// after returns a fixed deadline.
func after(timeout time.Duration) func() time.Time {
	deadline := time.Now().Add(timeout)
	return func() time.Time { return deadline }
}
