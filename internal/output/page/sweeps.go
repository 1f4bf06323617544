package page

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/answer"
	"github.com/rollcall/rollcall/internal/sys/lists"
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
	first := s.runs[0]
	sameSubject := run.Subject.Title() == first.Subject.Title() && run.Subject.SHA256 == first.Subject.SHA256 && slices.Equal(run.Subject.Args, first.Subject.Args)
	repeated := slices.ContainsFunc(run.LeadMetrics(), func(b results.Benchmark) bool {
		return slices.ContainsFunc(s.Benchmarks, func(have results.Benchmark) bool {
			return have.Scenario == b.Scenario && have.Variant == b.Variant && (have.Nodes == b.Nodes || have.Method != b.Method)
		})
	})
	return sameSubject && !repeated && len(results.DiffSetups(first.Report, run.Report).All()) == 0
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

// questionView is a benchmark scenario's question, with what was found.
type questionView struct {
	Scenario, Question string
	Findings           []answer.Finding
}

func questionsOf(sweeps []*sweep, compared []answer.Finding) []questionView {
	findings := lists.FlatMap(sweeps, func(s *sweep) []answer.Finding { return s.attributed(s.BenchFindings(), sweeps) })
	findings = slices.Concat(lists.GroupBy(append(findings, compared...), func(f answer.Finding) string { return f.Name })...)
	scenario := func(f answer.Finding) string {
		name, _, _ := strings.Cut(f.Name, "/")
		return name
	}
	return lists.Map(lists.GroupBy(findings, scenario), func(found []answer.Finding) questionView {
		return questionView{scenario(found[0]), results.QuestionOf(scenario(found[0])), found}
	})
}
