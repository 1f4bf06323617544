package suites_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites"
)

// The bystanders take long enough to be running when the subject breaks down.
func TestASubjectThatHangsOrLoopsFailsOnlyTheSpecThatMakesIt(t *testing.T) {
	const culprit, bystanders = "placement/cordoned-node", "rollout/min-ready-seconds|surge/min-ready-seconds|placement/node-name|rollout/replaces-every-pod"
	for defect, message := range map[string]string{
		"hang-on-cordon":           "the subject has stopped answering",
		"create-forever-on-cordon": `the subject loops: it has created \d+ configmaps in \S+, the last being \S+/note-`,
		"patch-forever-on-cordon":  `the subject loops: it has changed daemonsets \S+/daemon \d+ times`,
	} {
		t.Run(defect, func(t *testing.T) {
			t.Parallel()
			g := NewWithT(t)
			var progress strings.Builder
			report := run(t, suites.Options{Controller: "reference+" + defect, Focus: "^(" + culprit + "|" + bystanders + ")$", Progress: &progress})
			expectOutcomes(t, report, []string{culprit})
			g.Expect(report.Specs).To(HaveLen(5))
			g.Expect(report.Specs).To(ContainElement(HaveField("Evidence", ContainElement(And(HaveField("General", true), HaveField("Message", MatchRegexp(message)))))))
			g.Expect(report.Evidence).To(BeEmpty())
			g.Expect(report.Verdict).To(Equal(results.Failed))
			g.Expect(progress.String()).To(ContainSubstring("it is restarted"))
		})
	}
}

// The probe after the quiet period takes more than half of the usual wait, which therefore proves nothing.
func TestAMissedWakeUpIsFoundThoughTheMachineSlowsDown(t *testing.T) {
	const spec = "status/follows-taint-added"
	for name, parallel := range map[string]int{"on a copy": 0, "on the main copy": 1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			report := run(t, suites.Options{Controller: "reference+sleep-on-taint+slow-after-taint", Focus: spec + "|placement/node-name$", Parallel: parallel})
			expectOutcomes(t, report, []string{spec})
			NewWithT(t).Expect(report.Specs).To(ContainElement(HaveField("Evidence", ConsistOf(HaveField("Message", ContainSubstring("no other event to wake"))))))
		})
	}
}

func TestASpecThatARaceStrikesByChanceIsNotBlamed(t *testing.T) {
	t.Parallel()
	const about, struck = "lifecycle/terminating-pod-blocks-replacement", "placement/cordoned-node"
	g := NewWithT(t)
	report := run(t, suites.Options{Controller: "reference+duplicate-once-on-cordon+replace-terminating", Focus: about + "|" + struck})
	expectOutcomes(t, report, []string{about})
	g.Expect(report.Evidence).To(ConsistOf(And(HaveField("Invariant", "one-pod-per-node"), HaveField("Message", HaveSuffix(struck)))))
	g.Expect(report.OtherHistories).To(ContainElement(ContainSubstring("first-runs/" + struck)))

	// With no other failure to explain it, the violation stays the spec's.
	expectOutcomes(t, run(t, suites.Options{Controller: "reference+duplicate-once-on-cordon", Focus: about + "|" + struck, Out: t.TempDir()}), []string{struck})
}
