package upgrade

import (
	"fmt"
	"io"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/layout"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/internal/sys/terminal"
	"github.com/rollcall/rollcall/results"
)

// ExitCode returns the exit code of rollcall upgrade.
func (r *Result) ExitCode() int { return r.Report.ExitCode() }

// digest returns what report.json has of the result.
func (r *Result) digest() *results.Upgrade {
	u := &results.Upgrade{Effects: []results.SwapEffect{}, Pending: r.Pending}
	for i, step := range r.Steps {
		for _, swap := range step.Swaps {
			u.Effects = append(u.Effects, lists.Map(swap.DaemonSets, func(e Effect) results.SwapEffect { return e.digest(swap, specID(i+1, noNeedlessRestart)) })...)
		}
	}
	return u
}

func (e Effect) digest(swap Swap, spec string) results.SwapEffect {
	effect := results.SwapEffect{
		Swap: fmt.Sprintf("the %s from %s to %s", swap.Component, swap.From, swap.To), DaemonSet: e.Name,
		Pods: e.Pods, Replaced: e.Replaced, Revisions: e.Revisions, Spec: spec,
	}
	if causes := e.causes(); e.hasChanges() && len(causes) > 0 {
		effect.Cause = strings.Join(append([]string{causes[0].title}, causes[0].lines[:min(1, len(causes[0].lines))]...), " ")
	}
	return effect
}

// WriteSummary writes the result for a person to read: what differs after each step, and then the answer.
func (r *Result) WriteSummary(w io.Writer) error { return r.writeSteps(w, r.Report.WriteSummary) }

// WriteVerboseSummary also lists the DaemonSets that nothing happened to.
func (r *Result) WriteVerboseSummary(w io.Writer) error {
	return r.writeSteps(w, r.Report.WriteVerboseSummary)
}

func (r *Result) writeSteps(w io.Writer, writeAnswer func(io.Writer) error) error {
	p := terminal.NewPage(w)
	subjects := r.Report.Settings.Upgrade
	for i, step := range r.Steps {
		p.Heading(terminal.Bold, fmt.Sprintf("Step %d: %s → %s", i+1, subjects[i], subjects[i+1]))
		for _, swap := range step.Swaps {
			writeSwap(p, swap)
		}
		if step.Rollout != "" {
			p.Printf("  The rollout in progress: %s\n", step.Rollout)
		}
		p.Printf("\n")
	}
	if err := p.Flush(); err != nil {
		return err
	}
	return writeAnswer(w)
}

func writeSwap(p *terminal.Page, swap Swap) {
	var pods, replaced int
	for _, e := range swap.DaemonSets {
		pods, replaced = pods+e.Pods, replaced+e.Replaced
	}
	p.Printf("  The %s, %s → %s: %d of %s replaced\n", swap.Component, swap.From, swap.To, replaced, spelling.Plural(pods, "pod"))
	for _, group := range lists.GroupBy(swap.DaemonSets, Effect.explain) { // A cause that several DaemonSets share is written once.
		if text := group[0].explain(); text != "" {
			p.Printf("    In %s:\n%s", strings.Join(lists.Map(group, func(e Effect) string { return e.Name }), ", "), text)
		}
	}
}

// cause is one way in which a DaemonSet differs after a swap.
type cause struct {
	title string
	lines []string
}

func (e Effect) causes() []cause {
	differences := lists.Filter([]cause{
		{"the API server now returns another template:", e.TemplateDiff}, {"the new revision differs from the last:", e.RevisionDiff},
	}, func(c cause) bool { return len(c.lines) > 0 })
	if len(differences) == 0 && e.hasChanges() {
		differences = append(differences, cause{title: "the template is unchanged, so the subject hashes or matches it differently"})
	}
	if len(e.PodDiff) > 0 {
		differences = append(differences, cause{"a new pod differs from the one that it replaced:", e.PodDiff})
	}
	if e.Outdated > 0 {
		differences = append(differences, cause{title: spelling.Plural(e.Outdated, "pod") + " no longer count as updated"})
	}
	return differences
}

// explain describes what differs in a DaemonSet after a swap, or returns "".
func (e Effect) explain() string {
	var text strings.Builder
	for _, c := range e.causes() {
		fmt.Fprintf(&text, "      %s\n", strings.Join(append([]string{c.title}, layout.Truncate(c.lines, 10, resultFile)...), "\n        "))
	}
	return text.String()
}
