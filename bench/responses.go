package bench

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/oracle/census"
)

// expectation is something that the subject owes a node, for one DaemonSet, since an event was due.
type expectation struct {
	set, node string
	since     time.Time
}

// answer says when a pod met an expectation, or is zero.
type answer func(*census.Pod) time.Time

func created(p *census.Pod) time.Time { return p.Created }

// met is the first answer since the event.
func (e expectation) met(c *census.Census, by answer) (first time.Time) {
	for _, pod := range c.Sets[e.set].On(e.node).Ever {
		if at := by(pod); at.After(e.since) && (first.IsZero() || at.Before(first)) {
			first = at
		}
	}
	return first
}

// blocked reports whether the pod can't be scheduled there. No answer is owed then.
func (e expectation) blocked(c *census.Census) bool { return c.Sets[e.set].On(e.node).Blocked > 0 }

// awaitAnswers reports whether all have come that can. It gives up when none has for as long as the limit.
func awaitAnswers(t *trial.T, awaited []expectation, by answer, limit time.Duration) bool {
	open := slices.Clone(awaited)
	_, answered := t.Until(limit, func(c *census.Census) int {
		open = slices.DeleteFunc(open, func(e expectation) bool { return !e.met(c, by).IsZero() })
		// A pod that can't be scheduled now may be once other pods have come or gone.
		if len(open) > 0 && !slices.ContainsFunc(open, func(e expectation) bool { return !e.blocked(c) }) && t.Unsettled(c) == 0 {
			return 0
		}
		return len(open)
	})
	return answered
}

// answerLimit adds time for each pod beyond one an event. A node's event calls for a pod of every DaemonSet, and those
// queue up behind each other in any controller.
func answerLimit(limit time.Duration, answers, events int) time.Duration {
	return limit + time.Duration(max(0, answers-events))*50*time.Millisecond
}

// answerTimes has a sample for every expectation that could be met. One that wasn't in time stands at the limit.
func answerTimes(t *trial.T, awaited []expectation, by answer, limit time.Duration) (samples []trial.Sample) {
	t.Look(func(c *census.Census) {
		for _, e := range awaited {
			sample := trial.Sample{Set: e.set, Value: limit.Seconds(), AtLeast: true}
			at := e.met(c, by)
			if at.IsZero() && e.blocked(c) {
				continue
			}
			if !at.IsZero() && at.Sub(e.since) < limit {
				sample.Value, sample.AtLeast = at.Sub(e.since).Seconds(), false
			}
			samples = append(samples, sample)
		}
	})
	return samples
}

func reportMissed(t *trial.T, times []trial.Sample) {
	var misses []trial.Sample
	for _, s := range times {
		misses = append(misses, trial.Sample{Set: s.Set, Value: trial.One(s.AtLeast)})
	}
	t.Missed(misses)
}

// newlyWanted is what a change of a node from one state to another, due at a time, makes the subject owe it.
func newlyWanted(sets []*appsv1.DaemonSet, from, to *corev1.Node, due time.Time) (awaited []expectation) {
	for _, ds := range sets {
		if trial.Wants(ds, to) && !trial.Wants(ds, from) {
			awaited = append(awaited, expectation{ds.Name, to.Name, due})
		}
	}
	return awaited
}
