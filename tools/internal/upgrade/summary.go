package upgrade

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/internal/sys/terminal"
)

// ExitCode is the command's.
func (r *Result) ExitCode() int { return r.Report.ExitCode() }

// WriteSummary writes each step, and the verdict last.
func (r *Result) WriteSummary(w io.Writer) error {
	p, subjects := terminal.NewPage(w), r.Report.Settings.Upgrade
	replaced, revisions := 0, 0
	for i, step := range r.Steps {
		p.Heading(terminal.Bold, fmt.Sprintf("Step %d: %s → %s", i+1, subjects[i], subjects[i+1]))
		for _, swap := range step.Swaps {
			p.Printf("  The %s, %s → %s\n", swap.What, swap.From, swap.To)
			rows := [][]string{{"  DaemonSet", "pods replaced", "revisions created"}}
			for _, e := range swap.DaemonSets {
				replaced, revisions = replaced+e.Replaced, revisions+len(e.Revisions)
				pods := fmt.Sprintf("%d of %d", e.Replaced, e.Pods)
				if e.Pods == 0 {
					pods = "not judged: no pod runs"
				}
				rows = append(rows, []string{"  " + e.Name, pods, cmp.Or(strings.Join(e.Revisions, ", "), "none")})
			}
			p.Table(rows)
			explain(p, swap.DaemonSets)
		}
		if step.Rollout != "" {
			p.Printf("  The rollout under way: %s\n", step.Rollout)
		}
		p.Printf("\n")
	}
	if len(r.Pending) > 0 {
		p.Heading(terminal.Yellow, "Pods that a scheduler leaves Pending")
		for _, pending := range r.Pending {
			p.Printf("  %s\n", pending)
		}
		p.Printf("\n")
	}
	for _, note := range r.Report.Subject.Notes {
		p.Printf("Note: %s\n", note)
	}
	if len(r.Report.Evidence) > 0 {
		p.Heading(terminal.Red, "Broken invariants")
		for _, e := range r.Report.Evidence {
			p.Indented(e.String())
		}
		p.Printf("\n")
	}
	if stop := r.Report.Stop; stop != nil {
		p.Heading(terminal.Red, "The rehearsal stopped early")
		p.Indented(strings.Join(append([]string{stop.Message}, stop.Log...), "\n") + "\n\n")
	}
	p.Printf("Report, history and logs: %s\n", r.Report.Dir)
	colour, words := terminal.Red, map[int]string{0: "PASS", 1: "FAIL", 3: "NO VERDICT", 130: "INTERRUPTED"}[r.ExitCode()]
	if r.ExitCode() == 0 {
		colour = terminal.Green
	}
	p.Coloured(colour, words)
	p.Printf(": %s restarted needlessly and %s created, in %s (%.0fs)\n",
		spelling.Plural(replaced, "pod"), spelling.Plural(revisions, "revision"), spelling.Plural(len(r.Steps), "step"), r.Report.Seconds)
	return p.Flush()
}

// explain says each cause once, for all DaemonSets that it holds for.
func explain(p *terminal.Page, effects []Effect) {
	var order []string
	names := map[string][]string{}
	for _, e := range effects {
		if cause := e.cause(); cause != "" {
			names[cause] = append(names[cause], e.Name)
			if len(names[cause]) == 1 {
				order = append(order, cause)
			}
		}
	}
	for _, cause := range order {
		p.Printf("    In %s:\n%s", strings.Join(names[cause], ", "), cause)
	}
}

func (e Effect) cause() string {
	var text strings.Builder
	section := func(title string, lines ...string) {
		const shown = 10
		if len(lines) > shown {
			lines = append(lines[:shown:shown], fmt.Sprintf("and %d more, which %s lists", len(lines)-shown, File))
		}
		if len(lines) > 0 {
			fmt.Fprintf(&text, "      %s\n        %s\n", title, strings.Join(lines, "\n        "))
		}
	}
	section("the API server now returns another template:", e.Template...)
	section("the new revision differs from the last:", e.Revision...)
	if len(e.Template)+len(e.Revision) == 0 && e.Replaced+len(e.Revisions) > 0 {
		text.WriteString("      the template is unchanged, so the subject hashes or matches it differently\n")
	}
	section("a new pod differs from the one that it replaced:", e.Pod...)
	if e.Outdated > 0 {
		fmt.Fprintf(&text, "      %s no longer count as updated\n", spelling.Plural(e.Outdated, "pod"))
	}
	return text.String()
}
