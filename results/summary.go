package results

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/answer"
	"github.com/rollcall/rollcall/internal/sys/layout"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/terminal"
)

// WriteSummary writes the result for a person to read, with the answer last. It uses colour only on a terminal, without NO_COLOR.
func (r *Report) WriteSummary(w io.Writer) error { return r.writeSummary(w, false) }

// WriteVerboseSummary is WriteSummary with the rows that it only counts, or leaves out.
func (r *Report) WriteVerboseSummary(w io.Writer) error { return r.writeSummary(w, true) }

func (r *Report) writeSummary(w io.Writer, verbose bool) error {
	s := &summary{Report: r, Page: terminal.NewPage(w), verbose: verbose}
	a := r.Answer()
	switch {
	case r.Rehearsal != nil || len(r.Settings.Upgrade) > 0:
		s.printTables(a)
	case r.Exploration != nil:
		s.printFailures()
		s.printTitle()
		s.printCoverage()
		s.printExploration()
	default:
		s.printFailures()
		s.printTitle()
		s.printAreas()
		s.printFeatures()
		s.printSpecLists()
		s.printNotRun()
		s.printDeviationsToPaste()
		s.printBenchmarks()
		s.printCoverage()
	}
	s.printRunFailures()
	if verbose {
		s.printUnabridged(a)
	}
	a.Print(s.Page, cmp.Or(r.PagesDir, r.Dir))
	return s.Flush()
}

type summary struct {
	*Report
	*terminal.Page
	verbose bool
}

func (s *summary) printTables(a *answer.Answer) {
	for _, table := range lists.Filter(a.Tables, func(answer.Table) bool { return s.verbose }) {
		s.Heading(terminal.Bold, table.Title)
		s.Table(table.Rows)
		s.Printf("\n")
	}
}

// printUnabridged prints the parts of the answer that its one screen may cut or leave out.
func (s *summary) printUnabridged(a *answer.Answer) {
	layout.Section(s.Page, terminal.Bold, "Findings", lists.Map(a.Findings, answer.Finding.String))
	layout.Section(s.Page, terminal.Yellow, "Warnings and notes", slices.Concat(a.Warnings, a.Notes))
	layout.Section(s.Page, terminal.Bold, "What to do", lists.Map(a.Next, func(step answer.Step) string { return step.Text }))
}

func onlyIf(condition bool, text string) string {
	if !condition {
		return ""
	}
	return text
}

func (s *summary) printTitle() {
	s.Printf("%s on the %s cluster, Kubernetes %s\n", s.Subject.Title(), s.Cluster.Kind, cmp.Or(s.Cluster.Kubernetes, "not started"))
	if s.Cluster.Kubelets > 0 && len(s.Specs) > 0 {
		onKubelets := lists.Filter(s.Specs, func(spec Spec) bool { return spec.Nodes == Kubelets || spec.Nodes == Mixed })
		s.Printf("%d of %d specs ran on real kubelets.\n", len(onKubelets), len(s.Specs))
	}
	if len(s.Cluster.APIServerArgs) > 0 {
		s.Printf("The API server was given %s.\n", strings.Join(s.Cluster.APIServerArgs, " "))
	}
	if s.Subject.ServiceAccount != "" {
		s.Printf("The subject had only the rights of %s.\n", s.Subject.ServiceAccount)
	}
	if s.Settings.PollSeconds > 0 {
		s.Printf("The subject polls every %.2fs, which each timeout has allowed for.\n", s.Settings.PollSeconds)
	}
	if s.PausedSeconds > 0 {
		s.Printf("rollcall was suspended for %.0fs, which no outcome or measurement includes.\n", s.PausedSeconds)
	}
	s.Printf("\n")
}

func (s *summary) printCoverage() {
	layout.Section(s.Page, terminal.Bold, "Coverage, in "+CoverageFile+onlyIf(s.Stop != nil, ", up to the early stop"), s.Coverage.Lines())
}

// printFailures explains each failure. Of those with one cause, only the first has its timeline.
func (s *summary) printFailures() {
	repeats := lists.FlatMap(s.SharedCauses(), func(g FailureGroup) []string { return g.Specs[1:] })
	for _, spec := range s.Specs {
		if slices.Contains(repeats, spec.ID) {
			spec.Timeline = nil
		}
		if spec.Gates(s.Settings.Strict) || spec.errored() {
			s.Heading(terminal.Red, fmt.Sprintf("%s %s (%s)", cmp.Or(onlyIf(spec.errored(), "ERROR"), "FAIL"), spec.ID, spec.Level))
			s.Indented(spec.Explain() + "\n")
		}
	}
}

// outcomeCounts counts each spec in exactly one category.
type outcomeCounts struct{ passed, known, advisory, failed, errored, unsupported, skipped int }

func countOutcomes(specs []Spec, strict bool) (c outcomeCounts) {
	for _, spec := range specs {
		switch {
		case spec.Outcome == Pass:
			c.passed++
		case spec.Gates(strict):
			c.failed++
		case spec.Outcome == Fail && spec.Known:
			c.known++
		case spec.Outcome == Fail:
			c.advisory++
		case spec.Outcome == Unsupported:
			c.unsupported++
		case spec.Outcome == Skipped:
			c.skipped++
		default:
			c.errored++
		}
	}
	return c
}

func (c outcomeCounts) String() string {
	return fmt.Sprintf("%d passed", c.passed) + countIfAny(c.failed, "failed") + countIfAny(c.known, "failed as known") +
		countIfAny(c.advisory, "failed as advisory") + countIfAny(c.errored, "in error") +
		countIfAny(c.unsupported, "unsupported") + countIfAny(c.skipped, "skipped")
}

func countIfAny(n int, what string) string { return onlyIf(n > 0, fmt.Sprintf(", %d %s", n, what)) }

func (s *summary) printAreas() {
	if !slices.ContainsFunc(s.Specs, func(spec Spec) bool { return spec.Outcome != Skipped }) {
		return
	}
	for _, specs := range lists.GroupBy(s.Specs, func(spec Spec) string { return spec.area() }) {
		c := countOutcomes(specs, s.Settings.Strict)
		s.Printf("  ")
		switch {
		case c.failed+c.errored > 0:
			s.Coloured(terminal.Red, "✗")
		case c.known+c.advisory > 0:
			s.Coloured(terminal.Yellow, "!")
		case c.passed == 0:
			s.Printf("-")
		default:
			s.Coloured(terminal.Green, "✓")
		}
		s.Printf(" %-10s %v\n", specs[0].area(), c)
	}
	s.Printf("\n")
}

func (s *summary) printFeatures() {
	if s.Stop != nil {
		return
	}
	features := lists.Filter(s.JudgeFeatures(), func(f Feature) bool { return f.Result != FeaturePartial || f.Passed > 0 })
	width := slices.Max(append(lists.Map(features, func(f Feature) int { return len(f.Name) }), 0))
	layout.Section(s.Page, terminal.Bold, "Features", lists.Map(features, func(f Feature) string {
		return fmt.Sprintf("%-*s  %-16s  %s", width, f.Name, f.Result, f.Counts())
	}))
}

// printSpecLists lists the specs whose results don't gate. Beyond a handful, the answer only counts them.
func (s *summary) printSpecLists() {
	const handful = 5
	excused := func(spec Spec) bool { return spec.Outcome == Fail && !spec.Gates(s.Settings.Strict) }
	observed := func(spec Spec) bool { return spec.Observed != "" }
	if s.verbose || len(lists.Filter(s.Specs, excused))+len(lists.Filter(s.Specs, observed)) <= handful {
		s.printSpecs("Observed behaviour", observed, func(spec Spec) string { return spec.Observed })
		s.printSpecs("Known deviations",
			func(spec Spec) bool { return spec.Known && spec.Outcome == Fail },
			func(spec Spec) string { return fmt.Sprintf("(%s) %s", spec.Level, spec.Deviation) })
		s.printSpecs("Advisory failures, which gate only with --strict",
			func(spec Spec) bool { return excused(spec) && !spec.Known }, func(spec Spec) string { return spec.headline() })
	}
	s.printSpecs("Listed as known deviations, but passed",
		func(spec Spec) bool { return spec.Known && spec.Outcome == Pass }, func(Spec) string { return "this subject doesn't have it" })
	s.printSpecs("Checked without some fields of the status, which the workload lacks",
		func(spec Spec) bool { return len(spec.Unchecked) > 0 }, func(spec Spec) string { return strings.Join(spec.Unchecked, ", ") })
	for _, group := range s.SharedCauses() {
		layout.Section(s.Page, terminal.Bold, "Failed alike: "+group.Cause, group.Specs)
	}
}

// printSpecs prints a section with the specs for which include is true, each with its description.
func (s *summary) printSpecs(title string, include func(Spec) bool, describe func(Spec) string) {
	specs := lists.Filter(s.Specs, include)
	width := 0
	for _, spec := range specs {
		width = max(width, len(spec.ID))
	}
	layout.Section(s.Page, terminal.Bold, title, lists.Map(specs, func(spec Spec) string {
		text := cmp.Or(describe(spec), "no reason is recorded")
		if width+len(text) < 96 {
			return fmt.Sprintf("%-*s  %s", width, spec.ID, text)
		}
		return spec.ID + "\n    " + text
	}))
}

func (s *summary) printNotRun() {
	if s.Stop != nil { // Nearly all specs then have the same reason, which printRunFailures gives.
		return
	}
	notRun := lists.Filter(s.Specs, func(spec Spec) bool { return spec.Outcome == Skipped || spec.Outcome == Unsupported })
	byReason := lists.GroupBy(notRun, func(spec Spec) string { return spec.Reason })
	layout.Section(s.Page, terminal.Bold, "Not run", lists.Map(byReason, func(specs []Spec) string {
		ids := lists.Map(specs, func(spec Spec) string { return spec.ID })
		return strings.Join(ids, ", ") + "\n    " + cmp.Or(specs[0].Reason, "no reason is recorded")
	}))
}

// printDeviationsToPaste prints the YAML that would excuse the run's failures. It repeats the profile's existing known
// deviations, since a profile can have the key only once.
func (s *summary) printDeviationsToPaste() {
	reasons := map[string]string{}
	for _, spec := range s.Specs {
		ifListed := spec
		ifListed.Known = true
		if spec.Gates(false) && ifListed.Decide(false) == Excused {
			reasons[spec.ID] = spec.headline()
		}
	}
	if len(reasons) == 0 {
		return
	}
	maps.Copy(reasons, s.Subject.Deviations)
	s.Heading(terminal.Bold, "# To accept these failures, put this into the subject's profile, and give the true reasons:")
	s.Printf("knownDeviations:\n")
	for _, id := range slices.Sorted(maps.Keys(reasons)) {
		s.Printf("  %s: %q\n", id, reasons[id])
	}
	s.Printf("\n")
}

// printRunFailures prints what went wrong with the run as a whole.
func (s *summary) printRunFailures() {
	layout.Section(s.Page, terminal.Yellow, "Requests were refused, since the subject's service account lacks these RBAC rules", s.MissingRules)
	layout.Section(s.Page, terminal.Red, "FAIL, outside any spec or trial", lists.Map(s.Evidence, Evidence.String))
	if s.Stop != nil && (len(s.Stop.Log) > 0 || strings.Contains(s.Stop.Message, "\n") || len(s.Stop.Message) > 200) { // The answer has any other.
		entries := []string{s.Stop.Message}
		if len(s.Stop.Log) > 0 {
			entries = append(entries, "Its last log lines:\n  "+strings.Join(s.Stop.Log, "\n  "))
		}
		layout.Section(s.Page, terminal.Red, "The run stopped early", entries)
	}
}
