package results

import "testing"

func TestAKnownDeviationInAReportThatDoesNotRecordAbout(t *testing.T) {
	for _, c := range []struct {
		id, broken string
		want       Decision
	}{
		{"rollout/budget-across-bad-templates", "availability-budget", Excused},
		{"rollout/budget-across-bad-templates", "healthy-pods-stay", Excused},
		{"rollout/budget-across-bad-templates", "one-pod-per-node", Gates},
		{"ownership/adopted-pods-are-rolled", "status-matches-pods", Excused},
		{"ownership/adopted-pods-are-rolled", "healthy-pods-stay", Gates},
		{"explore/1", "surge-budget", Excused},
	} {
		spec := Spec{ID: c.id, Level: Core, Outcome: Fail, Known: true, Evidence: []Evidence{{Invariant: c.broken}}}
		if got := spec.Decide(false); got != c.want {
			t.Errorf("%s breaks %s: decision %d, want %d", c.id, c.broken, got, c.want)
		}
	}
}
