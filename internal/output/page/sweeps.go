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

// sweep is the benchmarks of one run, or of several runs of one subject that differ only in their variants or sizes.
type sweep struct {
	results.Report
	label string
	runs  []*runView
}

func sweepsOf(runs []*runView) (sweeps []*sweep) {
	for _, run := range lists.Filter(runs, func(r *runView) bool { return len(r.Benchmarks) > 0 }) {
		i := slices.IndexFunc(sweeps, func(s *sweep) bool { return s.isContinuedBy(run) })
		if i < 0 {
			i, sweeps = len(sweeps), append(sweeps, &sweep{label: run.Label})
		}
		sweeps[i].runs, sweeps[i].Benchmarks = append(sweeps[i].runs, run), append(sweeps[i].Benchmarks, run.Benchmarks...)
	}
	for _, s := range sweeps {
		s.Growth = results.FitGrowth(s.Benchmarks)
		title := s.runs[0].Subject.Title()
		if title != "" && !slices.ContainsFunc(sweeps, func(other *sweep) bool { return other != s && other.runs[0].Subject.Title() == title }) {
			s.label = title
		}
	}
	return sweeps
}

func (s *sweep) isContinuedBy(run *runView) bool {
	setUp := func(r *runView) string {
		return fmt.Sprint(r.Subject.Title(), r.Subject.SHA256, r.Subject.Args, r.Cluster.Kubernetes, r.conditions())
	}
	repeated := slices.ContainsFunc(run.LeadMetrics(), func(b results.Benchmark) bool {
		return slices.ContainsFunc(s.Benchmarks, func(have results.Benchmark) bool {
			return have.Scenario == b.Scenario && have.Variant == b.Variant && (have.Nodes == b.Nodes || have.Method != b.Method)
		})
	})
	return setUp(run) == setUp(s.runs[0]) && !repeated
}

// conditions is the same for runs whose costs differ only through their subjects and sizes.
func (r *runView) conditions() string {
	settings := *cmp.Or(r.Settings.Bench, &results.BenchSettings{})
	settings.Variants, settings.Nodes, settings.Repeat = nil, nil, 0
	return fmt.Sprint(settings, r.Machine, r.Cluster.Kind, r.Cluster.APIServerArgs)
}

// attributed says in each finding whose it is, unless there is only one sweep.
func (s *sweep) attributed(findings []answer.Finding, all []*sweep) []answer.Finding {
	return lists.Map(findings, func(f answer.Finding) answer.Finding {
		if len(all) > 1 {
			f.Text = "for " + s.label + ", " + f.Text
		}
		return f
	})
}

// ratio compares a cost with the first measurement of it on the page.
type ratio struct {
	stats.Shift
	base, other measurement
}

func ratiosOf(all []measurement) (ratios []ratio) {
	costs := lists.Filter(all, func(m measurement) bool {
		return !m.Informative && m.Part == "" && m.median > max(0, m.Floor) && len(m.InvalidReasons) == 0 && !m.Series().IsLowerBound(m.median)
	})
	for _, same := range lists.GroupBy(costs, func(m measurement) string { return fmt.Sprint(m.trial(), m.Metric, m.Method, m.run.conditions()) }) {
		for _, m := range same[1:] {
			ratios = append(ratios, ratio{stats.EstimateShift(same[0].Series().PerRepeat(0.5), m.Series().PerRepeat(0.5), 1), same[0], m})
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

// questionView is a benchmark scenario's question, with what was found.
type questionView struct {
	Scenario, Question string
	Findings           []answer.Finding
}

func questionsOf(sweeps []*sweep, ratios []ratio) []questionView {
	findings := lists.FlatMap(sweeps, func(s *sweep) []answer.Finding { return s.attributed(s.BenchFindings(), sweeps) })
	findings = slices.Concat(lists.GroupBy(append(findings, ratioFindings(ratios)...), func(f answer.Finding) string { return f.Name })...)
	scenario := func(f answer.Finding) string {
		name, _, _ := strings.Cut(f.Name, "/")
		return name
	}
	return lists.Map(lists.GroupBy(findings, scenario), func(found []answer.Finding) questionView {
		return questionView{scenario(found[0]), results.QuestionOf(scenario(found[0])), found}
	})
}
