package results

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/terminal"
)

// WriteSummary writes the result for a person to read, with the verdict last. It uses colour only if w is a
// terminal and NO_COLOR is not set.
func (r *Report) WriteSummary(w io.Writer) error {
	s := &summary{Report: r, Page: terminal.NewPage(w)}
	if r.Exploration != nil {
		s.exploration()
		return s.Flush()
	}
	s.failures()
	s.title()
	s.areas()
	s.list("Observed behaviour", func(spec *Spec) string { return spec.Observed })
	s.list("Known deviations", func(spec *Spec) string {
		return onlyIf(spec.Known && spec.Outcome == Fail, fmt.Sprintf("(%s) %s", spec.Level, spec.Deviation))
	})
	s.list("Listed as known deviations, but passed", func(spec *Spec) string {
		return onlyIf(spec.Known && spec.Outcome == Pass, "this subject doesn't have it")
	})
	s.list("Advisory failures, which gate only with --strict", func(spec *Spec) string {
		return onlyIf(spec.Outcome == Fail && !spec.Known && !spec.Gates(r.Settings.Strict), spec.headline())
	})
	s.list("Failed", func(spec *Spec) string { return onlyIf(spec.Gates(r.Settings.Strict), spec.headline()) })
	s.notRun()
	s.deviationsToPaste()
	s.benchmarks()
	s.stop()
	if s.Settings.Bench != nil && len(s.Specs) == 0 {
		s.benchVerdict()
	} else {
		s.verdict()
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
	return cmp.Or(text, "no reason is recorded")
}

func (s *summary) title() {
	s.Printf("%s on the %s cluster, Kubernetes %s\n", s.Subject.title(), s.Cluster.Kind, cmp.Or(s.Cluster.Kubernetes, "not started"))
	if s.Cluster.Kubelets > 0 && len(s.Specs) > 0 {
		onKubelets := slices.DeleteFunc(slices.Clone(s.Specs), func(spec Spec) bool { return spec.Nodes != Kubelets && spec.Nodes != Mixed })
		s.Printf("%d of %d specs ran on real kubelets.\n", len(onKubelets), len(s.Specs))
	}
	if len(s.Cluster.Unchecked) > 0 {
		s.Printf("Invariants that can't be checked there: %s.\n", strings.Join(s.Cluster.Unchecked, ", "))
	}
	if s.PausedSeconds > 0 {
		s.Printf("rollcall stood still for %.0fs, which no outcome or figure includes.\n", s.PausedSeconds)
	}
	for _, note := range s.Subject.Notes {
		s.Printf("Note: %s\n", note)
	}
	s.Printf("\n")
}

func (s *summary) failures() {
	for i := range s.Specs {
		if spec := &s.Specs[i]; spec.Gates(s.Settings.Strict) || spec.errored() {
			s.Heading(terminal.Red, fmt.Sprintf("%s %s (%s)", strings.ToUpper(string(cmp.Or(spec.Outcome, Error))), spec.ID, spec.Level))
			s.Indented(spec.Explain() + "\n")
		}
	}
}

// counts sorts each spec into exactly one heap.
type counts struct{ passed, known, advisory, failed, errored, unsupported, skipped int }

func (c *counts) add(spec *Spec, strict bool) {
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

func (c counts) String() string {
	parts := []string{fmt.Sprintf("%d passed", c.passed)}
	for _, heap := range []struct {
		n    int
		name string
	}{{c.failed, "failed"}, {c.known, "failed as known"}, {c.advisory, "failed as advisory"}, {c.errored, "in error"}, {c.unsupported, "unsupported"}, {c.skipped, "skipped"}} {
		if heap.n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", heap.n, heap.name))
		}
	}
	return strings.Join(parts, ", ")
}

func (s *summary) areas() {
	var order []string
	byArea := map[string]*counts{}
	for i := range s.Specs {
		area := s.Specs[i].area()
		if byArea[area] == nil {
			order, byArea[area] = append(order, area), &counts{}
		}
		byArea[area].add(&s.Specs[i], s.Settings.Strict)
	}
	if !slices.ContainsFunc(s.Specs, func(spec Spec) bool { return spec.Outcome != Skipped }) {
		return
	}
	for _, area := range order {
		c := byArea[area]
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
		s.Printf(" %-10s %v\n", area, *c)
	}
	s.Printf("\n")
}

// list writes a section of the specs that have a remark.
func (s *summary) list(title string, remark func(*Spec) string) {
	var remarked []*Spec
	width := 0
	for i := range s.Specs {
		if spec := &s.Specs[i]; remark(spec) != "" {
			remarked, width = append(remarked, spec), max(width, len(spec.ID))
		}
	}
	if len(remarked) == 0 {
		return
	}
	s.Heading(terminal.Bold, title)
	for _, spec := range remarked {
		if text := remark(spec); width+len(text) < 96 {
			s.Printf("  %-*s  %s\n", width, spec.ID, text)
		} else {
			s.Printf("  %s\n      %s\n", spec.ID, text)
		}
	}
	s.Printf("\n")
}

func (s *summary) notRun() {
	if s.Stop == nil { // After an early stop the reason is the same for nearly all, and the stop gives it.
		s.list("Not run", func(spec *Spec) string {
			return onlyIf(spec.Outcome == Skipped || spec.Outcome == Unsupported, spec.Reason)
		})
	}
}

// deviationsToPaste lists the old ones too, since a profile can have the key only once.
func (s *summary) deviationsToPaste() {
	reasons := map[string]string{}
	for i := range s.Specs {
		spec := &s.Specs[i]
		ifListed := spec.result(false)
		ifListed.Known = true
		if spec.Gates(false) && ifListed.Decide() == Excused {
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

// stop tells what concerns the whole run.
func (s *summary) stop() {
	if len(s.Evidence) > 0 {
		s.Heading(terminal.Red, "FAIL, outside any spec or trial")
		for _, e := range s.Evidence {
			s.Indented(e.String())
		}
		s.Printf("\n")
	}
	if why := s.Unanswered(); why != "" {
		s.Printf("There is no verdict: %s.\n", why)
	}
	if s.Stop == nil {
		return
	}
	s.Heading(terminal.Red, "The run stopped early")
	s.Indented(s.Stop.Message)
	if len(s.Stop.Log) > 0 {
		s.Indented("Its last log lines:\n  " + strings.Join(s.Stop.Log, "\n  "))
	}
	s.Printf("\n")
}

func (s *summary) where() {
	if s.Dir != "" {
		s.Printf("Report, histories and logs: %s\n", s.Dir)
	}
}

func (s *summary) verdict() {
	var all counts
	for i := range s.Specs {
		all.add(&s.Specs[i], s.Settings.Strict)
	}
	colour, words := terminal.Red, "NO VERDICT"
	switch verdict := s.Judge(); {
	case s.stoppedBy(Interrupted):
		colour, words = terminal.Yellow, "INTERRUPTED"
	case s.Settings.Debug:
		colour, words = terminal.Yellow, "NO VERDICT, as this was a run with --debug"
	case verdict == Conformant:
		colour, words = terminal.Green, "PASS, conformant"
	case verdict == Deviates:
		colour, words = terminal.Green, "PASS, with known deviations"
	case verdict == Partial:
		colour, words = terminal.Yellow, "PASS, but only a partial run"
	case verdict == Failed:
		words = "FAIL"
	}
	s.where()
	s.Coloured(colour, words)
	s.Printf(": %v", all)
	for _, invariant := range (Result{}).withEvidence(s.Evidence).Broken {
		s.Printf(", %s broken", invariant)
	}
	if s.NotSelected > 0 {
		s.Printf(", %d not selected", s.NotSelected)
	}
	s.Printf(" (%.0fs)\n", s.Seconds)
}
