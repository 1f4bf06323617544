package results

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/layout"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/terminal"
)

// WriteSummary writes the result for a person to read, with the verdict last. It uses colour only on a terminal, without NO_COLOR.
func (r *Report) WriteSummary(w io.Writer) error {
	s := &summary{Report: r, Page: terminal.NewPage(w)}
	if r.Rehearsal != nil {
		s.printRehearsal()
		return s.Flush()
	}
	s.printFailures()
	s.printTitle()
	if r.Exploration != nil {
		s.printCoverage()
		s.printExploration()
		return s.Flush()
	}
	s.printAreas()
	s.printFeatures()
	s.printSpecLists()
	s.printNotRun()
	s.printDeviationsToPaste()
	s.printBenchmarks()
	s.printCoverage()
	s.printRunFailures()
	if s.Settings.Bench != nil && len(s.Specs) == 0 {
		s.printBenchVerdict()
	} else {
		s.printSpecVerdict()
	}
	return s.Flush()
}

type summary struct {
	*Report
	*terminal.Page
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
	if len(s.Cluster.Unchecked) > 0 {
		s.Printf("Invariants that can't be checked there: %s.\n", strings.Join(s.Cluster.Unchecked, ", "))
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
	for _, note := range s.Subject.Notes {
		s.Printf("Note: %s\n", note)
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
			s.Heading(terminal.Red, fmt.Sprintf("%s %s (%s)", strings.ToUpper(string(cmp.Or(spec.Outcome, Error))), spec.ID, spec.Level))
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
	features := lists.Filter(s.JudgeFeatures(), func(f Feature) bool { return f.Result != FeaturePartial || f.Passed > 0 })
	width := slices.Max(append(lists.Map(features, func(f Feature) int { return len(f.Name) }), 0))
	layout.Section(s.Page, terminal.Bold, "Features", lists.Map(features, func(f Feature) string {
		return fmt.Sprintf("%-*s  %-16s  %s", width, f.Name, f.Result, f.Counts())
	}))
}

func (s *summary) printSpecLists() {
	gates := func(spec Spec) bool { return spec.Gates(s.Settings.Strict) }
	headline := func(spec Spec) string { return spec.headline() }
	s.printSpecs("Observed behaviour", func(spec Spec) bool { return spec.Observed != "" }, func(spec Spec) string { return spec.Observed })
	s.printSpecs("Known deviations",
		func(spec Spec) bool { return spec.Known && spec.Outcome == Fail },
		func(spec Spec) string { return fmt.Sprintf("(%s) %s", spec.Level, spec.Deviation) })
	s.printSpecs("Listed as known deviations, but passed",
		func(spec Spec) bool { return spec.Known && spec.Outcome == Pass }, func(Spec) string { return "this subject doesn't have it" })
	s.printSpecs("Advisory failures, which gate only with --strict",
		func(spec Spec) bool { return spec.Outcome == Fail && !spec.Known && !gates(spec) }, headline)
	s.printSpecs("Checked without some fields of the status, which the workload lacks",
		func(spec Spec) bool { return len(spec.Unchecked) > 0 }, func(spec Spec) string { return strings.Join(spec.Unchecked, ", ") })
	groups := s.SharedCauses()
	grouped := lists.FlatMap(groups, func(g FailureGroup) []string { return g.Specs })
	s.printSpecs("Failed", func(spec Spec) bool { return gates(spec) && !slices.Contains(grouped, spec.ID) }, headline)
	for _, group := range groups {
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
	if len(reasons) == 0 || len(s.Settings.Upgrade) > 0 {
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
	if why := s.NoVerdictReason(); why != "" {
		s.Printf("There is no verdict: %s.\n", why)
	}
	if s.Stop != nil {
		entries := []string{s.Stop.Message}
		if len(s.Stop.Log) > 0 {
			entries = append(entries, "Its last log lines:\n  "+strings.Join(s.Stop.Log, "\n  "))
		}
		layout.Section(s.Page, terminal.Red, "The run stopped early", entries)
	}
}

// label is the coloured words that begin a summary's last line.
type label struct {
	colour terminal.Colour
	text   string
}

var (
	exitCodeLabels = map[int]label{1: {terminal.Red, "FAIL"}, 3: {terminal.Red, "NO VERDICT"}, 130: {terminal.Yellow, "INTERRUPTED"}}
	passLabels     = map[Verdict]label{
		Conformant: {terminal.Green, "PASS, conformant"},
		Deviates:   {terminal.Green, "PASS, with known deviations"},
		Partial:    {terminal.Yellow, "PASS, but only a partial run"},
	}
)

// labelOr returns the label for the run's exit code, or success if that is 0.
func (s *summary) labelOr(success label) label { return cmp.Or(exitCodeLabels[s.ExitCode()], success) }

func (s *summary) printVerdict(l label, detail string) {
	if s.Dir != "" {
		s.Printf("Report, histories and logs: %s\n", s.Dir)
	}
	s.Coloured(l.colour, l.text)
	s.Printf(": %s (%.0fs)\n", detail, s.Seconds)
}

func (s *summary) printSpecVerdict() {
	l := s.labelOr(passLabels[s.Judge()])
	if claims := s.Claims(); claims != "" && s.Stop == nil {
		s.Printf("%s\n", claims)
		l.text += onlyIf(s.Judge() == Conformant, " to what it claims")
	}
	if s.Settings.Debug && !s.stoppedBy(Interrupted) {
		l = label{terminal.Yellow, "NO VERDICT, as this was a run with --debug"}
	}
	detail := countOutcomes(s.Specs, s.Settings.Strict).String()
	for _, invariant := range (Result{}).withEvidence(s.Evidence).Broken {
		detail += ", " + invariant + " broken"
	}
	s.printVerdict(l, detail+countIfAny(s.NotSelected, "not selected"))
}
