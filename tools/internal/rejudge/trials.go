package rejudge

import (
	"slices"

	"github.com/rollcall/rollcall/internal/oracle/judge"
	"github.com/rollcall/rollcall/results"
)

// variant is what the repeats of a trial share.
type variant struct {
	scenario, name string
	nodes          int
}

// breaches is the invariants that a variant's repeats broke, as stored and now, and how many each repeat breaks now.
type breaches struct {
	was, is   []string
	perRepeat []float64
}

func (r *Result) trials() error {
	found := map[variant]breaches{}
	for i := range r.Report.Trials {
		t := &r.Report.Trials[i]
		name, before := t.Scenario+"/"+t.Variant, t.Unexcused()
		h, err := r.load(name, t.History)
		if err != nil {
			return err
		} else if h != nil {
			t.Evidence = judge.Trial(h, r.Report.Subject.Deviations)
		}
		now := t.Unexcused()
		r.noteChange(name, before, now)
		if key := (variant{t.Scenario, t.Variant, t.Nodes}); t.Skipped == "" {
			b := found[key]
			found[key] = breaches{append(b.was, before...), append(b.is, now...), append(b.perRepeat, float64(len(now)))}
		}
	}
	for i := range r.Report.Benchmarks {
		figure := &r.Report.Benchmarks[i]
		if b, measured := found[variant{figure.Scenario, figure.Variant, figure.Nodes}]; measured {
			b.mark(figure)
		}
	}
	return nil
}

// mark gives a figure its flaws anew. Those that aren't invariants stay.
func (b breaches) mark(figure *results.Benchmark) {
	kept := slices.DeleteFunc(figure.Flaws, func(flaw string) bool { return slices.Contains(b.was, flaw) })
	if len(kept) == 0 {
		figure.FlawedRepeats = 0
	}
	figure.FlawedRepeats = max(figure.FlawedRepeats, len(slices.DeleteFunc(slices.Clone(b.perRepeat), func(n float64) bool { return n == 0 })))
	figure.Flaws = slices.Compact(slices.Sorted(slices.Values(append(kept, b.is...))))
	if figure.Metric == "invariants_broken" {
		figure.Samples = b.perRepeat
	}
}
