package results

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/lists"
)

// Explain describes a spec's result in full: the promise, what happened and when, and how to run the spec again.
func (s *Spec) Explain() string {
	var text strings.Builder
	field := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&text, "%-10s%s\n", name+":", strings.ReplaceAll(value, "\n", "\n"+strings.Repeat(" ", 10)))
		}
	}
	field("promised", s.Promise)
	field("reason", s.Reason)
	for _, e := range s.Evidence {
		if e.Invariant == "" {
			field("happened", fmt.Sprintf("at %.2fs, %s", e.Seconds, e.Message))
		} else {
			field("broke", fmt.Sprintf("%s: at %.2fs, %s", e.Invariant, e.Seconds, e.Message))
		}
	}
	field("cause", s.Cause)
	field("known", s.Deviation)
	if modes := s.result(false).inexcusable(); len(modes) > 0 && (s.Known || s.Level == Advisory) {
		field("gates", "what the spec is not about is never excused: "+strings.Join(modes, ", "))
	}
	field("timeline", strings.Join(lists.Map(s.Timeline, Moment.String), "\n"))
	field("rerun", s.Rerun)
	return text.String()
}

func (m Moment) String() string {
	return fmt.Sprintf("%6.2fs %-7s %s%s", m.Seconds, m.Who, m.Text, onlyIf(m.Violation, "   <-- violation"))
}

func (s *Spec) headline() string {
	if len(s.Evidence) == 0 {
		return s.Promise
	}
	// Prefer the evidence that can't be excused.
	shown := max(0, slices.IndexFunc(s.Evidence, func(e Evidence) bool { return !s.isAbout(e) && (s.Known || s.Level == Advisory) }))
	return firstLine(s.Evidence[shown].Message)
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

func (s *Spec) area() string {
	area, _, _ := strings.Cut(s.ID, "/")
	return area
}

// Title returns the subject's name and version.
func (s Subject) Title() string { return strings.TrimSpace(s.Name + " " + s.Version) }
