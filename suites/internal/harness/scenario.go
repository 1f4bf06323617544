package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/judge"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/link"
)

// podsPerStep is how many pods a generated spec allows for each node and step. A rollout takes one.
const podsPerStep = 10

// story is what only a generated spec has.
type story struct {
	// steps is when each began.
	steps      []time.Time
	symptoms   []*Symptom
	attempting bool
	// nodes and pods count those that have been created, but for the sentinel's.
	nodes, pods int
}

func (s *story) count(created *history.Change) {
	if created.Node != nil {
		s.nodes++
	} else if created.Pod != nil {
		s.pods++
	}
}

// runaway reports whether the subject creates pods without end. No wait would notice, since each pod looks like progress.
func (t *T) runaway() bool {
	return t.spec.Generated && t.story.pods > podsPerStep*max(1, t.story.nodes)*(len(t.story.steps)+1)
}

// Symptom is a broken guarantee that a generated spec has seen for itself. It may be changed until the spec ends.
type Symptom struct {
	Guarantee, Node, Message string
	WakeUp                   bool
	at                       time.Time
}

// vanished ends an attempt.
type vanished struct{}

// Attempt begins the next step of a generated spec, and reports whether the pod that it was for stayed long enough.
func (t *T) Attempt(step func()) (done bool) {
	t.story.steps, t.story.attempting = append(t.story.steps, time.Now()), true
	defer func() {
		t.story.attempting = false
		if cause := recover(); cause != nil && cause != (vanished{}) {
			panic(cause)
		}
	}()
	step()
	return true
}

func (t *T) untilCalledOff(ctx context.Context) context.Context {
	if !t.spec.Generated {
		return ctx
	}
	ctx, cancel := context.WithCancelCause(ctx)
	go func() { cancel(cmp.Or(t.coordinator.AwaitCallOff(), errors.New("the spec was called off"))) }()
	return ctx
}

// Say adds to the timeline.
func (t *T) Say(format string, args ...any) { t.narrate(format, args...) }

// Find records a symptom, and goes on.
func (t *T) Find(s Symptom) *Symptom {
	s.at = time.Now()
	t.story.symptoms = append(t.story.symptoms, &s)
	return &s
}

// Halt ends the spec after a symptom that it can't go on from.
func (t *T) Halt() {
	t.result.Outcome = results.Fail
	ginkgo.Fail(t.story.symptoms[len(t.story.symptoms)-1].Message, 1)
}

// Reaches is Await with other timers than the spec's, and returns what holds instead of failing.
func (t *T) Reaches(timers time.Duration, check Check) error {
	defer func(own time.Duration) { t.spec.Timers = own }(t.spec.Timers)
	t.spec.Timers = timers
	return t.wait(check)
}

// Within is Ensure for what the cluster may be unable to bring about.
func (t *T) Within(limit time.Duration, done func() bool) bool { return t.until(done, after(limit)) }

// Workload is the subject's.
func (t *T) Workload() workload.Mapping { return t.job.Workload }

// NodeName is that of the spec's n-th fleet node, counting from 1.
func (t *T) NodeName(n int) string { return fmt.Sprintf("%s-node-%d", t.job.Namespace, n) }

// NodesByName is the spec's nodes as last seen. They must not be changed.
func (t *T) NodesByName() map[string]*corev1.Node {
	nodes := map[string]*corev1.Node{}
	for _, change := range t.mirror.latest {
		if change.Node != nil && !change.Gone && !t.ofSentinel(change.Node) {
			nodes[change.Node.Name] = change.Node
		}
	}
	return nodes
}

// diagnose is judge for a generated spec. A failure of the harness's own waits counts only if nothing explains it.
func (t *T) diagnose(whole bool) {
	add := func(guarantee string, wakeUp bool, evidence results.Evidence) {
		later := slices.IndexFunc(t.story.steps, func(began time.Time) bool { return judge.Seconds(&t.history, began) > evidence.Seconds })
		if later < 0 {
			later = len(t.story.steps)
		}
		t.result.Symptoms = append(t.result.Symptoms, link.Symptom{Guarantee: guarantee, WakeUp: wakeUp, Steps: later, Evidence: evidence})
	}
	evidence := func(message, node string, at time.Time) results.Evidence {
		return results.Evidence{Message: judge.Shorten(message), Node: judge.Shorten(node), Seconds: judge.Seconds(&t.history, at)}
	}
	if whole {
		for _, violation := range judge.EachGuarantee(&t.history) {
			add(violation.Invariant, false, violation)
		}
	}
	if t.result.Outcome != results.Error { // A symptom's kind may still have been open.
		for _, s := range t.story.symptoms {
			add(s.Guarantee, s.WakeUp, evidence(s.Message, s.Node, s.at))
		}
	}
	if t.failure != "" && !slices.ContainsFunc(t.story.symptoms, func(s *Symptom) bool { return !s.WakeUp }) {
		add("", false, evidence(t.failure, "", t.failedAt))
	}
	for _, s := range t.result.Symptoms {
		t.result.Outcome, t.result.Evidence = results.Fail, append(t.result.Evidence, s.Evidence)
	}
}
