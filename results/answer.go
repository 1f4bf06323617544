package results

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/answer"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/spelling"
)

// WholeRun names what the subject did outside any spec or trial.
const WholeRun = "the run as a whole"

// Answer returns what the run has found. The terminal, the page and the Markdown all lead with it.
func (r *Report) Answer() *answer.Answer {
	a := &answer.Answer{Notes: slices.Clone(r.Notes)}
	r.answerWholeRun(a)
	switch {
	case r.Rehearsal != nil:
		r.answerRehearsal(a)
	case len(r.Settings.Upgrade) > 0:
		r.answerUpgrade(a)
	case r.Exploration != nil:
		r.answerExploration(a)
	case r.Settings.Bench != nil && len(r.Specs) == 0:
		r.answerBenchmarks(a)
	default:
		r.answerSpecs(a)
	}
	if r.ExitCode() == 1 && len(a.Next) == 0 {
		a.Advise("see the evidence in the report, and the subject's output in subject.log under logs", "")
	}
	return a
}

// verdictLabel is the words that begin a headline.
type verdictLabel struct {
	tone answer.Tone
	text string
}

var (
	exitCodeLabels = map[int]verdictLabel{1: {answer.Bad, "FAIL"}, 3: {answer.Warning, "NO VERDICT"}, 130: {answer.Warning, "INTERRUPTED"}}
	passLabels     = map[Verdict]verdictLabel{
		Conformant: {answer.Good, "PASS, conformant"},
		Deviates:   {answer.Good, "PASS, with known deviations"},
		Partial:    {answer.Warning, "PASS, but only a partial run"},
	}
)

// labelOr returns the label for the run's exit code, or success if that is 0.
func (r *Report) labelOr(success verdictLabel) verdictLabel {
	return cmp.Or(exitCodeLabels[r.ExitCode()], success)
}

func (r *Report) setHeadline(a *answer.Answer, l verdictLabel, detail string) {
	a.Tone, a.Headline = l.tone, fmt.Sprintf("%s: %s (%.0fs)", l.text, detail, r.Seconds)
}

// answerWholeRun adds what went wrong outside any spec or trial.
func (r *Report) answerWholeRun(a *answer.Answer) {
	if r.Stop != nil {
		tone, advice := answer.Warning, map[Cause]string{
			SubjectFailed: "read the subject's output, in subject.log under logs", HarnessFailed: "check the machine with rollcall doctor, and read the logs",
			TimedOut: "run it again with a longer --timeout",
		}[r.Stop.Cause]
		if r.stoppedBy(SubjectFailed) {
			tone = answer.Bad
		}
		a.Find(tone, "", "The run stopped early: %s", firstLine(r.Stop.Message))
		if advice != "" {
			a.Advise(advice, "")
		}
	}
	if why := r.NoVerdictReason(); why != "" {
		a.Find(answer.Warning, "", "There is no verdict: %s.", why)
	}
	for _, same := range lists.GroupBy(r.Evidence, func(e Evidence) string { return e.Invariant }) {
		a.Find(answer.Bad, WholeRun, "%s", firstLine(same[0].String()))
	}
	if len(r.Cluster.Unchecked) > 0 {
		a.Warnings = append(a.Warnings, "Invariants that can't be checked on this cluster: "+strings.Join(r.Cluster.Unchecked, ", ")+".")
	}
	if len(r.MissingRules) > 0 {
		a.Warnings = append(a.Warnings, fmt.Sprintf("Requests were refused, since the subject's service account lacks %s, such as %s.",
			spelling.Plural(len(r.MissingRules), "RBAC rule"), r.MissingRules[0]))
	}
	a.Warnings = append(a.Warnings, r.Subject.Notes...)
}

func (r *Report) answerSpecs(a *answer.Answer) {
	l := r.labelOr(passLabels[r.Judge()])
	if claims := r.Claims(); claims != "" && r.Stop == nil {
		a.Warnings = append(a.Warnings, claims)
		l.text += onlyIf(r.Judge() == Conformant, " to what it claims")
	}
	if r.Settings.Debug && !r.stoppedBy(Interrupted) {
		l = verdictLabel{answer.Warning, "NO VERDICT, as this was a run with --debug"}
	}
	counts := countOutcomes(r.Specs, r.Settings.Strict)
	detail := counts.String()
	if len(r.Specs) == 0 && r.Stop != nil {
		detail = "the run ended before it had a result"
	}
	for _, invariant := range (Result{}).withEvidence(r.Evidence).Broken {
		detail += ", " + invariant + " broken"
	}
	r.setHeadline(a, l, detail+countIfAny(r.NotSelected, "not selected"))
	r.answerFailures(a)
	if excused := counts.known + counts.advisory; excused > 0 {
		a.Find(answer.Neutral, "", "Failures that don't fail the run, as known deviations or advisory: %d.", excused)
	}
	observed := lists.Filter(r.Specs, func(s Spec) bool { return s.Observed != "" && s.Outcome == Pass })
	if len(observed) == 1 {
		a.Find(answer.Neutral, observed[0].ID, "the behaviour is %q, one of several that are allowed", observed[0].Observed)
	} else if len(observed) > 1 {
		a.Find(answer.Neutral, "", "Passed specs that only record which of several allowed behaviours the subject has: %d.", len(observed))
	}
	if unchecked := lists.SortedUnion(lists.Map(r.Specs, func(s Spec) []string { return s.Unchecked })...); len(unchecked) > 0 {
		a.Warnings = append(a.Warnings, "Fields of the status that the workload lacks weren't checked: "+strings.Join(unchecked, ", ")+".")
	}
	if r.Judge() == Partial && (r.NotSelected > 0 || r.Settings.Skip != "") {
		a.Advise("run all specs for a verdict on the subject as a whole", "")
	} else if r.ExitCode() == 0 && !r.Settings.Debug {
		a.Advise("nothing has to be fixed"+onlyIf(counts.known+counts.advisory > 0, "; --verbose lists the failures that were excused, and --strict counts them"), "")
	}
}

// answerFailures adds each spec that gates or has ended in error. Of those with one cause, the first speaks for the others.
func (r *Report) answerFailures(a *answer.Answer) {
	groups := r.SharedCauses()
	repeats := lists.FlatMap(groups, func(g FailureGroup) []string { return g.Specs[1:] })
	gating := lists.Filter(r.Specs, func(s Spec) bool { return s.Gates(r.Settings.Strict) })
	errored := lists.Filter(r.Specs, func(s Spec) bool { return s.errored() })
	var alike []answer.Finding
	for _, s := range gating {
		if slices.Contains(repeats, s.ID) {
			first := groups[slices.IndexFunc(groups, func(g FailureGroup) bool { return slices.Contains(g.Specs, s.ID) })].Specs[0]
			alike = append(alike, answer.Finding{Tone: answer.Bad, Name: s.ID, Text: "fails in the same way as " + first})
		} else {
			a.Find(answer.Bad, s.ID, "%s%s", strings.TrimSuffix(s.headline()+"; "+firstLine(s.Cause), "; "), onlyIf(s.Level != "", " (level: "+string(s.Level)+")"))
		}
	}
	a.Findings = append(a.Findings, alike...)
	for _, s := range errored {
		a.Find(answer.Warning, s.ID, "ended in error, which says nothing about the subject: %s", firstLine(s.Reason))
	}
	if failed := slices.Concat(gating, errored); len(failed) > 0 && failed[0].Rerun != "" {
		which := map[bool]string{true: "it", false: "the first"}[len(failed) == 1]
		a.Advise("see what led up to "+which+" in the report, and "+onlyIf(len(gating) > 0, "after a fix ")+"run it again", failed[0].Rerun)
	}
}
