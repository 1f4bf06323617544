package harness

import (
	"errors"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/link"
)

func TestResultOfAVerdict(t *testing.T) {
	cleanUpErr := errors.New("no connection")
	for name, c := range map[string]struct {
		result       link.Result
		interference string
		err          error
		want         results.Outcome
		wantReason   string
	}{
		"a pass":    {result: link.Result{Outcome: results.Pass}, want: results.Pass},
		"a failure": {result: link.Result{Outcome: results.Fail}, want: results.Fail},
		"interference overrides a failure": {
			result: link.Result{Outcome: results.Fail}, interference: "someone else deleted rollcall-abcde-1-node-1",
			want: results.Error, wantReason: "someone else deleted node-1",
		},
		"a failed clean-up overrides a pass": {
			result: link.Result{Outcome: results.Pass}, err: cleanUpErr, want: results.Error, wantReason: "finishing the spec: no connection",
		},
		"a failed clean-up keeps an earlier error": {
			result: link.Result{Outcome: results.Error, Reason: "first"}, err: cleanUpErr, want: results.Error, wantReason: "first",
		},
		"a failed clean-up doesn't excuse an unresponsive subject": {
			result: link.Result{Outcome: results.Fail, Unresponsive: true}, err: cleanUpErr, want: results.Fail,
		},
	} {
		got := verdict{Result: c.result, interference: c.interference}.result(c.err)
		NewWithT(t).Expect(got).To(And(HaveField("Outcome", c.want), HaveField("Reason", c.wantReason)), name)
	}
}

func TestJudgeSpecTurnsAFailureIntoEvidence(t *testing.T) {
	for name, c := range map[string]struct {
		outcome results.Outcome
		failure string
		general bool
		want    []results.Evidence
	}{
		"a pass":                  {outcome: results.Pass},
		"an error":                {outcome: results.Error},
		"the spec's assertion":    {results.Fail, "expected a pod", false, []results.Evidence{{Message: "expected a pod"}}},
		"a failed liveness check": {results.Fail, "no pod at all", true, []results.Evidence{{Message: "no pod at all", General: true}}},
	} {
		run := &T{spec: Spec{Level: results.Core}}
		run.verdict = verdict{Result: link.Result{Outcome: c.outcome}, failure: c.failure, general: c.general}
		run.judgeSpec(true)
		NewWithT(t).Expect(run.verdict.Result).To(And(HaveField("Outcome", c.outcome), HaveField("Evidence", Equal(c.want))), name)
	}
}
