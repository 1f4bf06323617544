package judge

import (
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/results"
)

// historyOf puts the events one second apart.
func historyOf(events ...history.Event) *history.History {
	for i := range events {
		events[i].At = time.Unix(int64(1000+i), 0)
	}
	return &history.History{Scope: &history.Scope{RunPrefix: "run-"}, Events: events}
}

// nodePatches returns writes that each break own-business-only.
func nodePatches(n int) (events []history.Event) {
	for i := range n {
		request := &history.Request{Verb: history.Patch, Resource: history.Nodes, Name: fmt.Sprint("rollcall-abcde-12-n", i), Code: 200}
		events = append(events, history.Event{Request: request})
	}
	return events
}

// generationGoesBack returns changes that break generation-never-back once.
func generationGoesBack() (events []history.Event) {
	for i, observed := range []int64{2, 1} {
		ds := objects.DaemonSet("d", "pool")
		ds.ResourceVersion = fmt.Sprint(i + 1)
		ds.Status.ObservedGeneration = observed
		events = append(events, history.Event{Change: &history.Change{DaemonSet: ds}})
	}
	return events
}

func TestManyViolationsOfOneGuaranteeDoNotHideAnother(t *testing.T) {
	g, h := NewWithT(t), historyOf(slices.Concat(nodePatches(8), generationGoesBack())...)
	evidence := Violations(h)
	g.Expect(evidence).To(HaveLen(maxViolations + 1))
	g.Expect(evidence[0].Message).To(HavePrefix("the subject updated nodes/n0,"))
	g.Expect(evidence[maxViolations]).To(And(HaveField("Invariant", "generation-never-back"), HaveField("Seconds", 9.0)))

	g.Expect(TrialEvidence(h, map[string]string{"some/spec": "a reason"})).To(HaveExactElements(
		And(HaveField("Message", HaveSuffix("(and 7 more like it)")), HaveField("Known", false)),
		And(HaveField("Message", "observedGeneration of d went back from 2 to 1"), HaveField("Known", false)),
	))
}

func TestLeadUpEndsAtTheEarliestEvidence(t *testing.T) {
	h := historyOf(nodePatches(20)...)
	for name, c := range map[string]struct {
		evidence []results.Evidence
		lines    int
		last     results.Moment
	}{
		"no evidence":  {nil, maxMoments, results.Moment{Seconds: 19, Who: "subject", Text: "updates node n19"}},
		"an assertion": {[]results.Evidence{{Seconds: 2}}, 3, results.Moment{Seconds: 2, Who: "subject", Text: "updates node n2"}},
		"a violation": {
			[]results.Evidence{{Seconds: 9}, {Invariant: "own-business-only", Seconds: 1}},
			2, results.Moment{Seconds: 1, Who: "subject", Text: "updates node n1", Violation: true},
		},
	} {
		g, moments := NewWithT(t), TimelineBeforeFailure(h, c.evidence)
		g.Expect(moments).To(HaveLen(c.lines), name)
		g.Expect(moments[c.lines-1]).To(Equal(c.last), name)
	}
}

func TestTheSentinelIsShownOnlyOnANodeWithAViolation(t *testing.T) {
	sentinelOn := func(node string) *corev1.Pod {
		pod := objects.Pod("sentinel", "rollcall-abcde-12-"+node)
		pod.Labels = map[string]string{daemonset.SentinelLabel: ""}
		return pod
	}
	g, evidence := NewWithT(t), []results.Evidence{{Node: "n0"}, {}}
	g.Expect(IsNoise(&history.Change{Pod: sentinelOn("n0")}, evidence)).To(BeFalse())
	g.Expect(IsNoise(&history.Change{Pod: sentinelOn("n1")}, evidence)).To(BeTrue())
	g.Expect(IsNoise(&history.Change{Pod: objects.Pod("p", "n1")}, evidence)).To(BeFalse())
	g.Expect(MentionsNode(evidence, "")).To(BeFalse())
}

func TestPinFailsOnlyAPassWithAnotherBehaviour(t *testing.T) {
	for _, c := range []struct {
		outcome            results.Outcome
		expected, observed string
		want               results.Outcome
	}{
		{results.Pass, "", "evicts", results.Pass},
		{results.Pass, "keeps", "keeps", results.Pass},
		{results.Pass, "keeps", "evicts", results.Fail},
		{results.Skipped, "keeps", "", results.Skipped},
	} {
		spec := results.Spec{Outcome: c.outcome, Expected: c.expected, Observed: c.observed}
		ApplyExpectation(&spec)
		if spec.Outcome != c.want || (len(spec.Evidence) == 1) != (c.want == results.Fail) {
			t.Errorf("%+v gave %+v", c, spec)
		}
	}
}
