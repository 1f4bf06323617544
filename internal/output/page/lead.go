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

// newLead leads with the conclusion. It leaves each run the remarks that the conclusion doesn't have.
func (p *Page) newLead(conclusion *answer.Answer) leadView {
	findings := lists.Map(conclusion.Findings, func(f answer.Finding) findingView { return findingView{f, p.linkTo(f)} })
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

// linkTo returns the link to a finding's failure in its run, or else in the last run that has one, or "".
func (p *Page) linkTo(found answer.Finding) string {
	name := cmp.Or(found.FailureID, found.Name)
	for _, run := range slices.Backward(p.Runs) {
		if i := slices.IndexFunc(p.Failures, func(f *failureView) bool { return f.Run == run && f.ID == name }); i >= 0 &&
			cmp.Or(found.Dir, run.Dir) == run.Dir {
			return p.Failures[i].Link()
		}
	}
	return ""
}

// conclude draws an answer from several runs that no command has compared. It takes the findings and warnings of their ratios.
func (p *Page) conclude(compared []answer.Finding, warnings []string) *answer.Answer {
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

	for _, r := range p.Runs {
		for _, f := range lists.Filter(r.answer.Findings, func(f answer.Finding) bool { return f.Tone != answer.Neutral }) {
			f.Text, f.Dir = "on "+r.Label+": "+f.Text, r.Dir
			a.Findings = append(a.Findings, f)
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
	slices.SortStableFunc(a.Findings, func(a, b answer.Finding) int { return cmp.Compare(a.Tone, b.Tone) }) // "bad" sorts first.
	if len(compared) == 0 {
		compared = lists.FlatMap(p.sweeps, func(s *sweep) []answer.Finding { return s.attributed(s.BriefBenchFindings(), p.sweeps) })
	}
	a.Findings, a.Warnings = append(a.Findings, compared...), append(a.Warnings, warnings...)
	return a
}
