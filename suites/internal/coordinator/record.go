package coordinator

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/kballard/go-shellquote"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/judge"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/terminal"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// record puts a spec's outcome into the report, and returns its entry.
func (b *testbed) record(spec harness.Spec, o outcome) (entry results.Spec) {
	cause := o.cause
	rules := lists.Filter(b.RulesMissedIn(o.assignment.Namespaces()...), func(rule results.Rule) bool {
		return rule.Resource != "events" || strings.HasPrefix(spec.ID, "events/") // A controller carries on without its Events.
	})
	if cause == "" && o.Outcome == results.Fail && len(rules) > 0 {
		cause = "the subject lacks the RBAC rule " + strings.Join(lists.SortedUnion(lists.Map(rules, results.Rule.String)), " and ")
	}
	err := b.run.Update(func(report *results.Report) {
		s := &report.Specs[slices.IndexFunc(report.Specs, func(s results.Spec) bool { return s.ID == spec.ID })]
		s.Outcome, s.Observed, s.Reason = o.Outcome, o.Observed, o.Reason
		s.Nodes, s.Evidence, s.Timeline = o.Nodes, o.Evidence, o.Timeline
		s.Unchecked, s.Cause = o.Unchecked, cause
		recordLack(s, o.Lacks)
		s.Seconds = float64(o.took.Milliseconds()) / 1000
		judge.ApplyExpectation(s)
		path, relative := b.run.Folder.History(spec.ID)
		if _, err := os.Stat(path); err == nil {
			s.History = filepath.ToSlash(relative)
		}
		s.Rerun = ""
		if s.Outcome == results.Fail || s.Outcome == results.Error {
			s.Rerun = b.options.rerunCommand(spec)
		}
		b.recorded[spec.ID] = true
		entry = *s
	})
	if err != nil {
		b.Attempt.Abort(err)
	}
	return entry
}

// recordLack notes the capabilities for whose lack a spec is unsupported.
func recordLack(s *results.Spec, lacking []workload.Capability) {
	s.Lacks = lists.Map(lacking, func(c workload.Capability) string { return string(c) })
	s.Features = lists.AppendUnique(s.Features, s.Lacks...)
}

// command returns the words of a rollcall command with this run's target and parallelism.
func (o Options) command(name string) []string {
	words := append([]string{"rollcall", name}, o.Target.Args()...)
	if o.Parallel != 0 {
		words = append(words, "--parallel", strconv.Itoa(o.Parallel))
	}
	return words
}

// rerunCommand returns the command that runs one spec again as this run did.
func (o Options) rerunCommand(spec harness.Spec) string {
	words := o.command("conformance")
	if spec.Custom {
		words = append(words, "--specs", o.Specs)
	}
	if pinned := o.Expect[spec.ID]; pinned != "" {
		words = append(words, "--expect", spec.ID+"="+pinned)
	}
	for _, flag := range []struct {
		name string
		set  bool
	}{{"--debug", o.Debug}, {"--attach", o.Attach}, {"--strict", o.Strict}, {"--slow", spec.Slow}} {
		if flag.set {
			words = append(words, flag.name)
		}
	}
	// Quotes are easier to read than the escapes that Join would use.
	return shellquote.Join(words...) + " --focus '^" + strings.ReplaceAll(regexp.QuoteMeta(spec.ID), "'", `'\''`) + "$'"
}

// tracker prints a line for each spec as it finishes.
type tracker struct {
	options Options
	task    *progress.Task
	total   int

	mu   sync.Mutex
	done int
}

func (t *tracker) finished(s results.Spec) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.done++
	t.task.SetDetail("%d done", t.done)
	colour, remark := terminal.Red, s.Observed
	excused := s.Outcome == results.Fail && !s.Gates(t.options.Strict)
	switch {
	case s.Outcome == results.Pass:
		colour = terminal.Green
	case s.Outcome == results.Skipped || s.Outcome == results.Unsupported:
		colour = terminal.Yellow
	case excused && s.Known:
		colour, remark = terminal.Yellow, "known"
	case excused:
		colour, remark = terminal.Yellow, "advisory"
	}
	word := terminal.PainterFor(t.options.Progress).Paint(colour, fmt.Sprintf("%-5s", s.Outcome))
	if remark != "" {
		remark += ", "
	}
	width := len(strconv.Itoa(t.total))
	t.task.Println(fmt.Sprintf("  %*d/%d %s %s (%s%.1fs)", width, t.done, t.total, word, terminal.Sanitize(s.ID), remark, s.Seconds))
	if t.options.Finished != nil {
		t.options.Finished(s)
	}
}
