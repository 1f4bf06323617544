package results

import (
	"fmt"
	"path/filepath"

	"github.com/rollcall/rollcall/internal/sys/answer"
	"github.com/rollcall/rollcall/internal/sys/layout"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/terminal"
)

// Exploration is what a search, or the replay of a file, has done.
type Exploration struct {
	Seed uint64 `json:"seed"`
	// Seconds is the time allowed for generating new scenarios.
	Seconds float64 `json:"seconds"`
	// Scenarios counts the scenarios that ran to their end, and Errors those of them that gave no verdict. Trials also counts the runs
	// that shrank and confirmed findings.
	Scenarios int       `json:"scenarios"`
	Errors    int       `json:"errors"`
	Trials    int       `json:"trials"`
	Findings  []Finding `json:"findings"`
	// FirstErrors has the reasons for the first few Errors. Each begins with the name of its log and history.
	FirstErrors []string `json:"firstErrors,omitempty"`
	// Unconfirmed lists the files, in the run's folder, of scenarios that failed once and then passed or weren't run again.
	Unconfirmed []string `json:"unconfirmed,omitempty"`
	// Replay is the scenario file that was run instead of a search, and Shown is how many of its trials failed.
	Replay string `json:"replay,omitempty"`
	Shown  int    `json:"shown,omitempty"`
	// Remarks says what the subject did in a replay that is allowed, but that cost nodes their daemon.
	Remarks []string `json:"remarks,omitempty"`
	// Steered counts the scenarios that varied one which had reached new code. It is 0 unless the subject was built with --cover.
	Steered int `json:"steered,omitempty"`
}

// Finding is one cause of failures.
type Finding struct {
	// ID is the ID of the spec that has the finding's evidence. File is its scenario in the run's folder.
	ID           string `json:"id"`
	File         string `json:"file"`
	Guarantee    string `json:"guarantee"`
	MissedWakeUp bool   `json:"missedWakeUp"`
	// Trigger is the kind of the scenario's last step.
	Trigger string `json:"trigger"`
	Steps   int    `json:"steps"`
	// Seen counts the generated scenarios that were attributed to the finding. File failed in Reproduced of Tries runs.
	Seen       int `json:"seen"`
	Reproduced int `json:"reproduced"`
	Tries      int `json:"tries"`
	// Seconds is how far into the search the finding was confirmed.
	Seconds float64 `json:"seconds"`
	// Like is the spec with the same signature. Known is true if that spec is a known deviation, or allows the behaviour.
	Like  string `json:"like,omitempty"`
	Known bool   `json:"known"`
}

func (s *summary) printFindings(title string, findings []Finding) {
	layout.Section(s.Page, terminal.Bold, title, lists.Map(findings, func(f Finding) string {
		text := fmt.Sprintf("%s\n    steps: %d; reproduced: %d of %d; scenarios that showed it: %d",
			filepath.Join(s.Dir, f.File), f.Steps, f.Reproduced, f.Tries, f.Seen)
		return text + onlyIf(f.Like != "", "; like "+f.Like)
	}))
}

func (s *summary) printExploration() {
	x := s.Exploration
	known := lists.Filter(x.Findings, func(f Finding) bool { return f.Known })
	fresh := lists.Filter(x.Findings, func(f Finding) bool { return !f.Known })
	s.printFindings("Known", known)
	s.printFindings("Findings", fresh)
	if len(x.Unconfirmed) > 0 {
		s.Printf("Scenarios that failed once and weren't confirmed, which don't count: %d, in %s\n\n",
			len(x.Unconfirmed), filepath.Join(s.Dir, filepath.Dir(x.Unconfirmed[0])))
	}
	if x.Replay != "" && len(s.Specs) > 0 && s.Specs[0].Outcome == Pass {
		layout.Section(s.Page, terminal.Bold, "What happened in one of the tries", s.Specs[0].Timeline)
	}
	layout.Section(s.Page, terminal.Bold, "Scenarios that gave no verdict", x.FirstErrors)
	s.printNotRun()
}

func (r *Report) answerExploration(a *answer.Answer) {
	x := r.Exploration
	known := lists.Filter(x.Findings, func(f Finding) bool { return f.Known })
	detail := fmt.Sprintf("%d new and %d known, in %d scenarios with the seed %d", len(x.Findings)-len(known), len(known), x.Scenarios, x.Seed)
	if x.Replay != "" {
		detail = fmt.Sprintf("%s failed in %d of %d tries", x.Replay, x.Shown, x.Scenarios)
	}
	detail += onlyIf(x.Steered > 0, fmt.Sprintf("; coverage steered %d", x.Steered))
	detail += onlyIf(x.Errors > 0, fmt.Sprintf("; %d gave no verdict", x.Errors))
	r.setHeadline(a, r.labelOr(verdictLabel{answer.Good, "PASS"}), detail)
	r.answerFailures(a)
	for _, f := range known {
		a.Find(answer.Neutral, f.ID, "is known, like %s", f.Like)
	}
	a.Warnings = append(a.Warnings, x.Remarks...)
}
