package page

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/answer"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/spelling"
)

// leadView is the answer that the page begins with.
type leadView struct {
	*answer.Answer
	// First has as many of the findings as leave room on the first screen for what to do next. More has the others.
	First, More []findingView
}

// findingView is a finding with the link to its failure, if it has one.
type findingView struct {
	answer.Finding
	Link string
}

// MoreFailures returns the findings in More that are failures.
func (l leadView) MoreFailures() []findingView {
	return lists.Filter(l.More, func(f findingView) bool { return f.Link != "" && f.Tone == answer.Bad })
}

// newLead leads with the conclusion, or else with what the runs have found. It leaves each run the remarks that it doesn't show.
func (p *Page) newLead(conclusion *answer.Answer, sweeps []*sweep, ratios []ratio) leadView {
	var findings []findingView
	if conclusion == nil && len(p.Runs) == 1 {
		conclusion = p.Runs[0].answer
	}
	if conclusion == nil {
		conclusion, findings = p.conclude(sweeps, ratios)
	} else {
		findings = lists.Map(conclusion.Findings, func(f answer.Finding) findingView { return findingView{f, p.linkTo(f, p.Runs...)} })
	}
	for _, r := range p.Runs {
		r.Remarks = lists.Without(slices.Concat(r.answer.Warnings, r.answer.Notes), slices.Concat(conclusion.Warnings, conclusion.Notes)...)
	}
	const room = 700 // This many characters fill half the screen of a phone.
	shown, length := 0, 0
	for ; shown < len(findings) && (shown == 0 || length+len(findings[shown].String()) <= room); shown++ {
		length += len(findings[shown].String())
	}
	return leadView{conclusion, findings[:shown], findings[shown:]}
}

// linkTo returns the link to a finding's failure in the last of the runs that has one, or "".
func (p *Page) linkTo(found answer.Finding, runs ...*runView) string {
	name := cmp.Or(found.FailureID, found.Name)
	for _, run := range slices.Backward(runs) {
		if i := slices.IndexFunc(p.Failures, func(f *failureView) bool { return f.Run == run && f.ID == name }); i >= 0 &&
			cmp.Or(found.Dir, run.Dir) == run.Dir {
			return p.Failures[i].Link()
		}
	}
	return ""
}

// conclude draws an answer from several runs that no command has compared.
func (p *Page) conclude(sweeps []*sweep, ratios []ratio) (*answer.Answer, []findingView) {
	a := &answer.Answer{Tone: answer.Neutral}
	for _, tone := range []answer.Tone{answer.Good, answer.Warning, answer.Bad} {
		if slices.ContainsFunc(p.Runs, func(r *runView) bool { return r.Tone == tone }) {
			a.Tone = tone
		}
	}
	verdicts := lists.Map(lists.GroupBy(p.Runs, func(r *runView) string { return r.Status }), func(alike []*runView) string {
		return fmt.Sprint(len(alike), " ", alike[0].Status)
	})
	a.Headline = spelling.Plural(len(p.Runs), "run") + ": " + strings.Join(verdicts, "; ")

	var findings []findingView
	for _, r := range p.Runs {
		for _, f := range lists.Filter(r.answer.Findings, func(f answer.Finding) bool { return f.Tone != answer.Neutral }) {
			f.Text = "on " + r.Label + ": " + f.Text
			findings = append(findings, findingView{f, p.linkTo(f, r)})
		}
		a.Warnings = lists.AppendUnique(a.Warnings, r.BenchWarnings()...)
		a.Tables = append(a.Tables, lists.Map(r.answer.Tables, func(t answer.Table) answer.Table {
			t.Title, t.Open = t.Title+", "+r.Label, false
			return t
		})...)
		if r.Tone == a.Tone && len(a.Next) == 0 {
			a.Next = slices.Clone(r.answer.Next)
		}
	}
	slices.SortStableFunc(findings, func(a, b findingView) int { return strings.Compare(string(a.Tone), string(b.Tone)) }) // "bad" sorts first.
	measured := ratioFindings(ratios)
	if len(measured) > 0 {
		a.Warnings = append(a.Warnings, "The ratios are no verdict, since separate runs don't take turns on the machine as in rollcall compare.")
	} else {
		measured = lists.FlatMap(sweeps, func(s *sweep) []answer.Finding { return s.attributed(s.BriefBenchFindings(), sweeps) })
	}
	if len(lists.Distinct(sweeps, func(s *sweep) string { return s.runs[0].conditions() })) > 1 {
		a.Warnings = append(a.Warnings, "Runs that differ in the machine, the workload or the settings have no ratio between them.")
	}
	findings = append(findings, lists.Map(measured, func(f answer.Finding) findingView { return findingView{Finding: f} })...)
	a.Findings = lists.Map(findings, func(f findingView) answer.Finding { return f.Finding })
	return a, findings
}
