package bisect

import (
	"fmt"
	"math/bits"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/results"
)

func TestTheOneChangeIsFoundInTheFewestRuns(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, n := NewWithT(t), rapid.IntRange(2, 40).Draw(t, "subjects")
		first, after := rapid.IntRange(1, n).Draw(t, "first"), rapid.SampledFrom([]conduct{{whole: "works", "a": "fail", "b": "pass"}, {whole: "crashes"}}).Draw(t, "after")
		var subjects []string
		for i := range n {
			subjects = append(subjects, fmt.Sprint("s", i))
		}
		result, err := search(subjects, func(index int, _ []string) (conduct, string, error) {
			if index >= first {
				return after, "", nil
			}
			return conduct{whole: "works", "a": "pass", "b": "pass"}, "", nil
		})
		g.Expect(len(result.Steps), err).To(BeNumerically("<=", 2+bits.Len(uint(n-2))))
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
	failing := func(invariant string) conduct {
		did, err := conductOf(&results.Report{Specs: []results.Spec{{ID: "a", Outcome: results.Fail, Evidence: []results.Evidence{{Invariant: invariant}}}}})
		g.Expect(err).NotTo(HaveOccurred())
		return did
	}
	g.Expect(failing("").differences(failing("one-pod-per-node"))).To(ConsistOf("a"))
	g.Expect(failing("").differences(failing(""))).To(BeEmpty())
}

func TestEndsThatSupportNoSpecHaveNoAnswer(t *testing.T) {
	_, err := search([]string{"old", "new"}, func(int, []string) (conduct, string, error) {
		return conduct{whole: works, "a": "unsupported"}, "", nil
	})
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("no change could have shown")))
}

func TestASubjectThatCrashesIsNotTheChange(t *testing.T) {
	g, did := NewWithT(t), map[string]conduct{"good": {whole: works, "a": "pass"}, "crashes": {whole: "crashes"}, "bad": {whole: works, "a": "fail"}}
	among := func(subjects ...string) (*Result, error) {
		return search(subjects, func(index int, _ []string) (conduct, string, error) { return did[subjects[index]], "", nil })
	}
	g.Expect(among("good", "good", "crashes", "good", "bad")).To(And(HaveField("First", "bad"), HaveField("Passed", BeEmpty())))
	g.Expect(among("good", "crashes", "bad")).To(And(HaveField("First", "bad"), HaveField("Passed", ConsistOf("crashes"))))
	g.Expect(among("crashes", "good", "crashes")).To(And(HaveField("First", ""), HaveField("ExitCode()", 1)))
}
