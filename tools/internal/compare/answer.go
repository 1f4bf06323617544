package compare

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/answer"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/results"
)

// Answer returns what the comparison has found. The terminal, the page and the Markdown all lead with it.
func (c *Comparison) Answer() *answer.Answer {
	a := &answer.Answer{Tone: verdicts[c.Verdict].tone, Headline: c.headline()}
	if c.Verdict != Interrupted {
		a.Headline += fmt.Sprintf(", from %s to %s", c.Old, c.New)
	}
	for _, reason := range c.Reasons {
		a.Find(answer.Warning, "", "%s", reason)
	}
	a.Findings = slices.Concat(findingsOf(c.Regressions, answer.Bad), a.Findings, findingsOf(c.Improvements, answer.Good), findingsOf(c.Changed, answer.Neutral))
	a.Warnings = slices.Concat(c.Notes, c.warnings)
	if len(c.LeftOut) > 0 {
		a.Warnings = slices.Insert(a.Warnings, 0, fmt.Sprintf("%s had too few repeats within the budget to be judged, such as %s; --bench with their names judges them.",
			spelling.Plural(len(c.LeftOut), "variant"), c.LeftOut[0].ID))
	}
	if slices.ContainsFunc(c.Regressions, func(change Change) bool { return change.Kind == KindSpec }) {
		a.Notes = append(a.Notes, "A spec that has broken is a regression even as a known deviation, so the new subject's own run may pass.")
	}
	if uncompared := len(c.NotCompared) + len(c.OnlyOld) + len(c.OnlyNew); uncompared > 0 {
		a.Warnings = append(a.Warnings, fmt.Sprintf("Specs or metrics that could not be compared, or that only one side has: %d.", uncompared))
	}
	c.advise(a)

	changeTable := func(title string, changes []Change) answer.Table {
		rows := lists.Map(changes, func(change Change) []string { return []string{change.ID, change.Old, change.New, change.Why} })
		return answer.Table{Title: title, Rows: slices.Insert(rows, 0, []string{"what", "old", "new", "why"})}
	}
	a.Tables = lists.Filter([]answer.Table{
		changeTable("Regressions", c.Regressions), changeTable("Improvements", c.Improvements), changeTable("Changed", c.Changed),
		{Title: "Benchmarks", Rows: c.metricRows(), Open: len(c.Metrics) <= 30}, {Title: functionsTitle, Rows: c.functionRows(), Open: true},
		changeTable("Not compared", c.NotCompared),
	}, answer.Table.HasRows)
	for _, line := range c.leftOutLines() {
		a.Notes = append(a.Notes, "Left out, "+line)
	}
	return a
}

// metricIDParts splits a metric's ID into its variant, its size, its name and its percentile.
var metricIDParts = regexp.MustCompile(`^(.*)/nodes=(\d+)/([^/]*)/?(.*)$`)

// findingsOf returns a sentence for each change. The metrics of one variant share a sentence.
func findingsOf(changes []Change, tone answer.Tone) []answer.Finding {
	name := func(change Change) string {
		if parts := metricIDParts.FindStringSubmatch(change.ID); parts != nil && change.Kind == KindMetric {
			return fmt.Sprintf("%s on %s nodes", parts[1], parts[2])
		}
		return change.ID
	}
	return lists.Map(lists.GroupBy(changes, name), func(alike []Change) answer.Finding {
		const maxMetrics = 2
		texts := lists.Map(alike[:min(len(alike), maxMetrics)], Change.sentence)
		if len(alike) > maxMetrics {
			texts = append(texts, fmt.Sprintf("and %d more", len(alike)-maxMetrics))
		}
		return answer.Finding{Tone: tone, Name: name(alike[0]), Text: strings.Join(texts, "; ")}
	})
}

func (c Change) sentence() string {
	why, _, _ := strings.Cut(c.Why, "\n")
	switch parts := metricIDParts.FindStringSubmatch(c.ID); {
	case c.Kind == KindMetric && parts != nil:
		what := results.MeaningOf(parts[3])
		if parts[4] != "" {
			what = parts[3] + " " + parts[4]
		}
		return fmt.Sprintf("%s went from %s to %s, %s", what, c.Old, c.New, why)
	case c.Old == "":
		return strings.TrimSuffix(c.New+": "+why, ": ")
	case c.Old == string(results.Pass) && c.New == string(results.Fail):
		return strings.TrimSuffix("passed, and now fails: "+why, ": ")
	case c.Old == string(results.Fail) && c.New == string(results.Pass):
		return "failed, and now passes"
	case c.Old == string(results.Fail) && c.New == failsAnew:
		return "failed already, but " + why
	case c.Old == string(results.Fail) && c.New != string(results.Unsupported):
		return fmt.Sprintf("failed, and now passes with the behaviour %q", c.New)
	}
	return strings.TrimSuffix(fmt.Sprintf("was %q, and is now %q: %s", c.Old, c.New, why), ": ")
}

func (c *Comparison) advise(a *answer.Answer) {
	i := slices.IndexFunc(c.Regressions, func(change Change) bool { return change.Rerun != "" })
	switch {
	case i >= 0:
		a.Advise("see what led up to "+c.Regressions[i].ID+" in the report, and after a fix run it again", c.Regressions[i].Rerun)
	case len(c.Regressions) > 0 && c.Regressions[0].Kind == KindMetric && !c.profiled:
		a.Advise("compare again with --pprof, which lists the functions that the cost went to", "")
	case c.Verdict == Inconclusive || c.Verdict == NoVerdict:
		a.Advise("don't take this for a pass; remove the reasons above, and compare again", "")
	case c.Verdict == NoRegression:
		a.Advise("nothing; the new subject is no worse in what was compared", "")
	}
}
