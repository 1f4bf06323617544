package bench

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/oracle/census"
)

// expectation says that an event, due at the time since, calls for a pod of a DaemonSet on a node.
type expectation struct {
	daemonSet, node string
	since           time.Time
}

// milestone returns the time at which a pod reached a state that counts as the subject's response, or zero if it has not.
type milestone func(*census.Pod) time.Time

func podCreated(p *census.Pod) time.Time { return p.Created }

// metAt returns the time of the first response after the event, or zero.
func (e expectation) metAt(c *census.Census, response milestone) (first time.Time) {
	for _, pod := range c.DaemonSets[e.daemonSet].OnNode(e.node).AllPods {
		if at := response(pod); at.After(e.since) && (first.IsZero() || at.Before(first)) {
			first = at
		}
	}
	return first
}

// unschedulable reports whether the pod can't be scheduled on the node. No response is expected then.
func (e expectation) unschedulable(c *census.Census) bool {
	return c.DaemonSets[e.daemonSet].OnNode(e.node).Blocked > 0
}

// expectPods returns an expectation for each DaemonSet that a node becomes eligible for. from is nil for a new node.
func expectPods(daemonSets []*appsv1.DaemonSet, from, to *corev1.Node, due time.Time) (expected []expectation) {
	for _, ds := range daemonSets {
		if trial.Eligible(ds, to) && !trial.Eligible(ds, from) {
			expected = append(expected, expectation{ds.Name, to.Name, due})
		}
	}
	return expected
}

// waitForResponses waits until every expectation that can be met has been. It returns false on a timeout.
func waitForResponses(t *trial.T, expected []expectation, response milestone, timeout time.Duration) bool {
	unmet := slices.Clone(expected)
	_, ok := t.WaitFor(timeout, func(c *census.Census) int {
		unmet = slices.DeleteFunc(unmet, func(e expectation) bool { return !e.metAt(c, response).IsZero() })
		// An unschedulable pod may fit once other pods have come or gone, so it is given up only when all has settled.
		if len(unmet) > 0 && !slices.ContainsFunc(unmet, func(e expectation) bool { return !e.unschedulable(c) }) && t.Unsettled(c) == 0 {
			return 0
		}
		return len(unmet)
	})
	return ok
}

// latency returns the time from the event to the response, or else the timeout as a lower bound. ok is false if no response is due.
func (e expectation) latency(c *census.Census, response milestone, timeout time.Duration) (_ trial.Sample, ok bool) {
	at := e.metAt(c, response)
	if at.IsZero() || at.Sub(e.since) >= timeout {
		return trial.Sample{DaemonSet: e.daemonSet, Value: timeout.Seconds(), AtLeast: true}, !at.IsZero() || !e.unschedulable(c)
	}
	return trial.Sample{DaemonSet: e.daemonSet, Value: at.Sub(e.since).Seconds()}, true
}

func latencies(t *trial.T, expected []expectation, response milestone, timeout time.Duration) (samples []trial.Sample) {
	t.WithCensus(func(c *census.Census) {
		for _, e := range expected {
			if sample, ok := e.latency(c, response, timeout); ok {
				samples = append(samples, sample)
			}
		}
	})
	return samples
}
