package rejudge

import (
	"github.com/rollcall/rollcall/internal/oracle/judge"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/results"
)

// variant identifies the trials that are repeats of each other.
type variant struct {
	scenario, name string
	nodes          int
}

// brokenInvariants lists the invariants that a variant's repeats break, according to the stored report and to the current check.
// perRepeat has the current count for each repeat.
type brokenInvariants struct {
	stored, current []string
	perRepeat       []float64
}

func (r *Result) judgeTrials() error {
	found := map[variant]brokenInvariants{}
	for i := range r.Report.Trials {
		t := &r.Report.Trials[i]
		name := t.Scenario + "/" + t.Variant
		before := t.Unexcused()
		h, err := r.loadHistory(name, t.History)
		if err != nil {
			return err
		} else if h != nil {
			t.Evidence = judge.TrialEvidence(h, r.Report.Subject.Deviations)
		}
		after := t.Unexcused()
		r.recordChange(name, before, after)
		if t.Skipped == "" {
			key := variant{t.Scenario, t.Variant, t.Nodes}
			b := found[key]
			found[key] = brokenInvariants{append(b.stored, before...), append(b.current, after...), append(b.perRepeat, float64(len(after)))}
		}
	}
	for i := range r.Report.Benchmarks {
		metric := &r.Report.Benchmarks[i]
		if b, measured := found[variant{metric.Scenario, metric.Variant, metric.Nodes}]; measured {
			b.apply(metric)
		}
	}
	return nil
}

// apply replaces the broken invariants among the reasons why a metric is invalid. It keeps the other reasons.
func (b brokenInvariants) apply(metric *results.Benchmark) {
	kept := lists.Without(metric.InvalidReasons, b.stored...)
	if len(kept) == 0 {
		metric.InvalidRepeats = 0
	}
	metric.InvalidRepeats = max(metric.InvalidRepeats, len(lists.Without(b.perRepeat, 0)))
	metric.InvalidReasons = lists.SortedUnion(kept, b.current)
	if metric.Metric == "invariants_broken" {
		metric.Samples = b.perRepeat
	}
}
