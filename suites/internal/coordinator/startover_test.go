package coordinator

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/harness"
	"github.com/rollcall/rollcall/suites/internal/link"
)

func TestHowOftenASpecStartsOver(t *testing.T) {
	for name, c := range map[string]struct {
		result link.Result
		want   int
	}{
		"any other error":                  {link.Result{Outcome: results.Error}, 0},
		"too late":                         {link.Result{Outcome: results.Error, TooLate: true}, maxTimesLate},
		"too late, and a broken invariant": {link.Result{Outcome: results.Fail, TooLate: true}, 0},
		"too short a wait":                 {link.Result{Outcome: results.Error, NeedsQuietWait: time.Second}, maxStartOvers},
		"a wait beyond all reason":         {link.Result{Outcome: results.Error, NeedsQuietWait: time.Hour}, 0},
	} {
		s, granted := newStartOvers(), 0
		for range 2 * maxStartOvers {
			if s.grant(planned{Spec: harness.Spec{ID: "a/b"}}, outcome{Result: c.result}) {
				granted++
				NewWithT(t).Expect(s.quietWait("a/b")).To(Equal(c.result.NeedsQuietWait), name)
			}
		}
		NewWithT(t).Expect(granted).To(Equal(c.want), name)
	}
}
