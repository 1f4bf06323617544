package selftest

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/answer"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/internal/sys/terminal"
)

// Passed reports whether all specs that are aimed at the defect caught it.
func (d DefectResult) Passed() bool { return len(d.Caught) > 0 && len(d.Missed) == 0 }

// Summary describes the result in one line.
func (d DefectResult) Summary() string {
	switch {
	case d.InvalidReason != "":
		return terminal.Sanitize("INVALID: " + d.InvalidReason)
	case len(d.Caught) == 0:
		return "SURVIVED " + strings.Join(d.Missed, ", ")
	case len(d.Missed) > 0:
		return strings.Join(d.Caught, ", ") + "; MISSED by " + strings.Join(d.Missed, ", ")
	}
	return strings.Join(d.Caught, ", ")
}

// ExitCode returns 1 if a defect survived or a spec is unproven, and 3 if only a failure of rollcall itself left that open.
func (r *Result) ExitCode() int {
	switch {
	case slices.ContainsFunc(r.Defects, func(d DefectResult) bool { return !d.Passed() && !d.HarnessFailed }):
		return 1
	case slices.ContainsFunc(r.Defects, func(d DefectResult) bool { return d.HarnessFailed }):
		return 3
	case len(r.Unproven) > 0:
		return 1
	}
	return 0
}

// WriteSummary lists which specs catch which defect, with the answer last.
func (r *Result) WriteSummary(w io.Writer) error {
	p := terminal.NewPage(w)
	p.Table(append([][]string{{"defect", "caught by"}}, lists.Map(r.Defects, func(d DefectResult) []string {
		return []string{fmt.Sprint(d.Switches), d.Summary()}
	})...))
	if len(r.Unproven) > 0 {
		p.Printf("\nNo defect failed these specs:\n  %s\n", strings.Join(r.Unproven, "\n  "))
	}
	p.Printf("\nRuns: %s\n", r.Dir)
	r.answer().Print(p, "")
	return p.Flush()
}

func (r *Result) answer() *answer.Answer {
	caught := lists.Filter(r.Defects, func(d DefectResult) bool { return len(d.Caught) > 0 })
	catchers := lists.SortedUnion(lists.FlatMap(caught, func(d DefectResult) []string { return d.Caught }))
	specs := lists.Filter(catchers, func(id string) bool { return strings.Contains(id, "/") }) // An invariant's name has no area.
	a := map[int]*answer.Answer{
		0: {Tone: answer.Good, Headline: "PASS"}, 1: {Tone: answer.Bad, Headline: "FAIL"}, 3: {Tone: answer.Warning, Headline: "NO VERDICT"},
	}[r.ExitCode()]
	a.Headline += fmt.Sprintf(": %d of %s caught; %s seen to fail, %d unproven",
		len(caught), spelling.Plural(len(r.Defects), "defect"), spelling.Plural(len(specs), "spec"), len(r.Unproven))
	for _, d := range lists.Filter(r.Defects, func(d DefectResult) bool { return !d.Passed() }) {
		a.Find(a.Tone, fmt.Sprint(d.Switches), "%s", d.Summary())
	}
	for _, id := range r.Unproven {
		a.Find(a.Tone, id, "no defect fails it")
	}
	if r.ExitCode() == 1 {
		a.Advise("make those specs catch their defects, or plant a defect for each unproven one, as docs/selftest.md describes", "")
	}
	return a
}
