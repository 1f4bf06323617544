package bisect

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/results"
)

func TestTheOneChangeIsFoundInTheFewestRuns(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, n := NewWithT(t), rapid.IntRange(2, 40).Draw(t, "subjects")
		first := rapid.IntRange(1, n).Draw(t, "first")
		after := rapid.SampledFrom([]behaviour{{subjectKey: "works", "a": "fail", "b": "pass"}, {subjectKey: "crashes"}}).Draw(t, "after")
		var subjects []string
		for i := range n {
			subjects = append(subjects, fmt.Sprint("s", i))
		}
		result, err := search(subjects, func(index int, _ []string) (behaviour, string, error) {
			if index >= first {
				return after, "", nil
			}
			return behaviour{subjectKey: "works", "a": "pass", "b": "pass"}, "", nil
		})
		g.Expect(len(result.Runs), err).To(BeNumerically("<=", 2+bits.Len(uint(n-2))))
		var text strings.Builder
		g.Expect(result.WriteSummary(&text)).To(Succeed())
		if first == n {
			g.Expect(text.String()).To(And(ContainSubstring("two ends agree"), Not(MatchRegexp(`s\d`))))
		} else {
			g.Expect(text.String()).To(HaveSuffix("\n" + subjects[first] + "\n"))
			g.Expect(result.Changes).To(HaveLen(1))
		}
	})
}

func TestFailingInANewWayIsAChange(t *testing.T) {
	g := NewWithT(t)
	failing := func(invariant string) behaviour {
		seen, err := behaviourOf(&results.Report{Specs: []results.Spec{{ID: "a", Outcome: results.Fail, Evidence: []results.Evidence{{Invariant: invariant}}}}})
		g.Expect(err).NotTo(HaveOccurred())
		return seen
	}
	g.Expect(failing("").diff(failing("one-pod-per-node"))).To(ConsistOf("a"))
	g.Expect(failing("").diff(failing(""))).To(BeEmpty())
}

func TestEndsThatSupportNoSpecHaveNoAnswer(t *testing.T) {
	_, err := search([]string{"old", "new"}, func(int, []string) (behaviour, string, error) {
		return behaviour{subjectKey: works, "a": "unsupported"}, "", nil
	})
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("no change could have shown")))
}

func TestASubjectThatCrashesIsNotTheChange(t *testing.T) {
	g := NewWithT(t)
	seen := map[string]behaviour{"good": {subjectKey: works, "a": "pass"}, "crashes": {subjectKey: "crashes"}, "bad": {subjectKey: works, "a": "fail"}}
	bisect := func(subjects ...string) (*Result, error) {
		return search(subjects, func(index int, _ []string) (behaviour, string, error) { return seen[subjects[index]], "", nil })
	}
	g.Expect(bisect("good", "good", "crashes", "good", "bad")).To(And(HaveField("FirstWith", "bad"), HaveField("Skipped", BeEmpty())))
	g.Expect(bisect("good", "crashes", "bad")).To(And(HaveField("FirstWith", "bad"), HaveField("Skipped", ConsistOf("crashes"))))
	g.Expect(bisect("crashes", "good", "crashes")).To(And(HaveField("FirstWith", ""), HaveField("ExitCode()", 1)))
}

func TestTheBehaviourOfARun(t *testing.T) {
	const keeps = "keeps the invariants"
	withSpec := func(s results.Spec) results.Report {
		s.ID = "a"
		return results.Report{Specs: []results.Spec{s}}
	}
	for name, c := range map[string]struct {
		report results.Report
		// want is nil for a run that gives no verdict.
		want behaviour
	}{
		"a pass":         {withSpec(results.Spec{Outcome: results.Pass}), behaviour{subjectKey: works, outsideSpecsKey: keeps, "a": "pass"}},
		"an observation": {withSpec(results.Spec{Outcome: results.Pass, Observed: "evicts"}), behaviour{subjectKey: works, outsideSpecsKey: keeps, "a": "evicts"}},
		"a skipped spec": {withSpec(results.Spec{Outcome: results.Skipped}), behaviour{subjectKey: works, outsideSpecsKey: keeps}},
		"an error":       {withSpec(results.Spec{Outcome: results.Error}), nil},
		"a broken invariant": {
			results.Report{Evidence: []results.Evidence{{Invariant: "i"}}}, behaviour{subjectKey: works, outsideSpecsKey: "breaks i"},
		},
		"a crash":               {results.Report{Stop: &results.Stop{Cause: results.SubjectFailed}}, behaviour{subjectKey: "crashes or doesn't reconcile"}},
		"a cluster that failed": {results.Report{Stop: &results.Stop{Cause: results.HarnessFailed}}, nil},
	} {
		got, err := behaviourOf(&c.report)
		NewWithT(t).Expect(got).To(Equal(c.want), name)
		NewWithT(t).Expect(err != nil).To(Equal(c.want == nil), name)
	}
}

func TestASecondChangeIsNamed(t *testing.T) {
	g := NewWithT(t)
	seen := []behaviour{
		{subjectKey: works, "a": "pass", "b": "pass", "c": "pass"},
		{subjectKey: works, "a": "fail", "b": "pass", "c": "pass"},
		{subjectKey: works, "a": "fail", "b": "fail", "c": "pass"},
	}
	var lastFocus []string
	result, err := search([]string{"old", "middle", "new"}, func(index int, only []string) (behaviour, string, error) {
		lastFocus = slices.Clone(only)
		return seen[index], "", nil
	})
	g.Expect(result, err).To(And(HaveField("FirstWith", "middle"), HaveField("OtherChanges", ConsistOf("b")), HaveField("ExitCode()", 0)))
	g.Expect(lastFocus).To(ConsistOf("a", "b"))
	var summary strings.Builder
	g.Expect(result.WriteSummary(&summary)).To(Succeed())
	g.Expect(summary.String()).To(ContainSubstring("focus on:\n  b\n"))
}

func TestARunWithNoVerdictEndsTheSearch(t *testing.T) {
	noVerdict := errors.New("etcd exited")
	for failing := range 3 {
		_, err := search([]string{"old", "middle", "new"}, func(index int, _ []string) (behaviour, string, error) {
			if index == failing {
				return nil, "", noVerdict
			}
			return behaviour{subjectKey: works, "a": fmt.Sprint(index)}, "", nil
		})
		NewWithT(t).Expect(err).To(MatchError(noVerdict))
	}
}
