package upgrade

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/layout"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/internal/sys/terminal"
)

// ExitCode returns the exit code of rollcall upgrade.
func (r *Result) ExitCode() int { return r.Report.ExitCode() }

// WriteSummary writes the result for a person to read: each step, and the verdict last.
func (r *Result) WriteSummary(w io.Writer) error {
	p := terminal.NewPage(w)
	subjects := r.Report.Settings.Upgrade
	var replaced, revisions int
	for i, step := range r.Steps {
		p.Heading(terminal.Bold, fmt.Sprintf("Step %d: %s → %s", i+1, subjects[i], subjects[i+1]))
		for _, swap := range step.Swaps {
			writeSwap(p, swap)
			for _, e := range swap.DaemonSets {
				replaced += e.Replaced
				revisions += len(e.Revisions)
			}
		}
		if step.Rollout != "" {
			p.Printf("  The rollout in progress: %s\n", step.Rollout)
		}
		p.Printf("\n")
	}
	layout.Section(p, terminal.Yellow, "Pods that a scheduler leaves Pending", r.Pending)
	for _, note := range r.Report.Subject.Notes {
		p.Printf("Note: %s\n", note)
	}
	layout.Section(p, terminal.Red, "Broken invariants", r.Report.Evidence)
	if stop := r.Report.Stop; stop != nil {
		p.Heading(terminal.Red, "The rehearsal stopped early")
		p.Indented(strings.Join(append([]string{stop.Message}, stop.Log...), "\n") + "\n\n")
	}
	p.Printf("Report, history and logs: %s\n", r.Report.Dir)
	colour := terminal.Red
	if r.ExitCode() == 0 {
		colour = terminal.Green
	}
	p.Coloured(colour, map[int]string{0: "PASS", 1: "FAIL", 3: "NO VERDICT", 130: "INTERRUPTED"}[r.ExitCode()])
	p.Printf(": %s restarted needlessly and %s created, in %s (%.0fs)\n",
		spelling.Plural(replaced, "pod"), spelling.Plural(revisions, "revision"), spelling.Plural(len(r.Steps), "step"), r.Report.Seconds)
	return p.Flush()
}

func writeSwap(p *terminal.Page, swap Swap) {
	p.Printf("  The %s, %s → %s\n", swap.Component, swap.From, swap.To)
	rows := [][]string{{"  DaemonSet", "pods replaced", "revisions created"}}
	for _, e := range swap.DaemonSets {
		pods := fmt.Sprintf("%d of %d", e.Replaced, e.Pods)
		if e.Pods == 0 {
			pods = "not judged: no pod runs"
		}
		rows = append(rows, []string{"  " + e.Name, pods, cmp.Or(strings.Join(e.Revisions, ", "), "none")})
	}
	p.Table(rows)
	for _, group := range lists.GroupBy(swap.DaemonSets, Effect.cause) { // A cause that several DaemonSets share is written once.
		if cause := group[0].cause(); cause != "" {
			p.Printf("    In %s:\n%s", strings.Join(lists.Map(group, func(e Effect) string { return e.Name }), ", "), cause)
		}
	}
}

// cause describes what differs in a DaemonSet after a swap, or returns "".
func (e Effect) cause() string {
	var text strings.Builder
	section := func(title string, lines ...string) {
		if len(lines) > 0 {
			fmt.Fprintf(&text, "      %s\n        %s\n", title, strings.Join(layout.Truncate(lines, 10, resultFile), "\n        "))
		}
	}
	section("the API server now returns another template:", e.TemplateDiff...)
	section("the new revision differs from the last:", e.RevisionDiff...)
	if len(e.TemplateDiff)+len(e.RevisionDiff) == 0 && e.hasChanges() {
		text.WriteString("      the template is unchanged, so the subject hashes or matches it differently\n")
	}
	section("a new pod differs from the one that it replaced:", e.PodDiff...)
	if e.Outdated > 0 {
		fmt.Fprintf(&text, "      %s no longer count as updated\n", spelling.Plural(e.Outdated, "pod"))
	}
	return text.String()
}
