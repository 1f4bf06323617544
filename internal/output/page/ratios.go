package page

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/answer"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/results"
)

// ratio compares a cost with the first measurement of it on the page that had the same machine, workload and settings.
type ratio struct {
	stats.Shift
	base, other measurement
	// versions has the differences between the two runs' API servers and versions of rollcall.
	versions []string
}

// allowRatio accepts other versions, which compare doesn't: each release runs on its own API server by default, and a ratio is no verdict.
func allowRatio(d results.SetupDifferences) bool { return len(d.Work)+len(d.Speed) == 0 }

func ratiosOf(all []measurement) (ratios []ratio) {
	costs := lists.Filter(all, func(m measurement) bool {
		return !m.Informative && m.Part == "" && m.median > max(0, m.Floor) && len(m.InvalidReasons) == 0 && !m.Series().IsLowerBound(m.median)
	})
	for _, same := range lists.GroupBy(costs, func(m measurement) string { return fmt.Sprint(m.trial(), m.Metric, m.Method) }) {
		for i, m := range same {
			for _, base := range same[:i] {
				if d := results.DiffSetups(base.run.Report, m.run.Report); allowRatio(d) {
					ratios = append(ratios, ratio{stats.EstimateShift(base.Series().PerRepeat(0.5), m.Series().PerRepeat(0.5), 1), base, m, d.Versions})
					break
				}
			}
		}
	}
	return ratios
}

func (r ratio) String() string {
	format := func(value float64) string {
		if math.IsInf(value, 0) {
			return "∞"
		}
		return stats.Format(value, stats.Ratio)
	}
	if !r.HasInterval {
		return fmt.Sprintf("×%s (too few repeats for an interval)", format(r.Ratio))
	}
	return fmt.Sprintf("×%s (95%% interval %s to %s)", format(r.Ratio), format(r.Low), format(r.High))
}

// size is the same for a ratio and its inverse.
func (r ratio) size() float64 { return max(r.Ratio, 1/r.Ratio) }

// ratioFindings compares each variant's lead metric, and its cost that differs most if that is at least twofold. The largest come first.
func ratioFindings(ratios []ratio) []answer.Finding {
	bySize := func(a, b ratio) int { return cmp.Compare(a.size(), b.size()) }
	var chosen []ratio
	for _, trial := range lists.GroupBy(ratios, func(r ratio) [2]string { return [2]string{r.other.trial(), r.other.sweep.label} }) {
		chosen = append(chosen, trial[0])
		if most := slices.MaxFunc(trial, bySize); most.size() >= 2 && most.other.Metric != trial[0].other.Metric {
			chosen = append(chosen, most)
		}
	}
	slices.SortStableFunc(chosen, func(a, b ratio) int { return bySize(b, a) })
	return lists.Map(chosen, func(r ratio) answer.Finding {
		describe := func(m measurement) string { return m.Series().Describe(0.5, m.Unit) + " for " + m.sweep.label }
		return answer.Finding{Tone: answer.Neutral, Name: r.base.Scenario + "/" + r.base.Variant, Text: fmt.Sprintf("on %d nodes, %s is %s against %s: %v",
			r.base.Nodes, results.MeaningOf(r.base.Metric), describe(r.other), describe(r.base), r)}
	})
}

// ratioWarnings says what qualifies the ratios, and why some runs have none.
func ratioWarnings(sweeps []*sweep, ratios []ratio) (warnings []string) {
	if len(ratios) > 0 {
		warnings = append(warnings, "The ratios are no verdict, since separate runs don't take turns on the machine as in rollcall compare.")
	}
	for _, r := range lists.Filter(ratios, func(r ratio) bool { return len(r.versions) > 0 }) {
		warnings = lists.AppendUnique(warnings, fmt.Sprintf("%s and %s also differ in %s, which may be what a ratio shows.",
			r.base.sweep.label, r.other.sweep.label, strings.Join(r.versions, ", ")))
	}
	for _, s := range sweeps {
		if d := results.DiffSetups(sweeps[0].runs[0].Report, s.runs[0].Report); !allowRatio(d) {
			warnings = append(warnings, fmt.Sprintf("%s and %s have no ratio, since they differ in %s.", sweeps[0].label, s.label, strings.Join(d.All(), ", ")))
		}
	}
	return warnings
}
