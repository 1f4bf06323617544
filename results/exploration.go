package results

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/terminal"
)

// Exploration is what a search, or the replay of a file, has done.
type Exploration struct {
	Seed uint64 `json:"seed"`
	// Seconds is how long new scenarios were to be made up.
	Seconds float64 `json:"seconds"`
	// Scenarios counts those that were played to their end, and Errors those of them that gave no verdict. Trials
	// includes what was played to cut findings down and confirm them.
	Scenarios int       `json:"scenarios"`
	Errors    int       `json:"errors"`
	Trials    int       `json:"trials"`
	Findings  []Finding `json:"findings"`
	// FirstErrors has the reasons of a few, each after the name of its log and history.
	FirstErrors []string `json:"firstErrors,omitempty"`
	// Unconfirmed is the files, in the run's folder, of scenarios that failed once, and then never or weren't tried again.
	Unconfirmed []string `json:"unconfirmed,omitempty"`
	// Replay is the file that was played instead, and Shown how many of the trials failed.
	Replay string `json:"replay,omitempty"`
	Shown  int    `json:"shown,omitempty"`
}

// Finding is one cause of failures.
type Finding struct {
	// ID is that of the spec that has its evidence, and File its scenario in the run's folder.
	ID           string `json:"id"`
	File         string `json:"file"`
	Guarantee    string `json:"guarantee"`
	MissedWakeUp bool   `json:"missedWakeUp"`
	// Trigger is the kind of the last of its steps.
	Trigger string `json:"trigger"`
	Steps   int    `json:"steps"`
	// Seen counts the generated scenarios that were put down to it. Its own failed in Reproduced of Tries.
	Seen       int `json:"seen"`
	Reproduced int `json:"reproduced"`
	Tries      int `json:"tries"`
	// Seconds is how far into the search it was confirmed.
	Seconds float64 `json:"seconds"`
	// Like is the spec whose signature it has. Known says that this spec is a known deviation, or allows the behaviour.
	Like  string `json:"like,omitempty"`
	Known bool   `json:"known"`
}

func (f Finding) line(dir string) string {
	text := fmt.Sprintf("%s\n    steps: %d; reproduced: %d of %d; scenarios that showed it: %d", filepath.Join(dir, f.File), f.Steps, f.Reproduced, f.Tries, f.Seen)
	if f.Like != "" {
		text += "; like " + f.Like
	}
	return text
}

func (s *summary) exploration() {
	x := s.Exploration
	s.failures()
	s.title()
	known := slices.DeleteFunc(slices.Clone(x.Findings), func(f Finding) bool { return !f.Known })
	fresh := slices.DeleteFunc(slices.Clone(x.Findings), func(f Finding) bool { return f.Known })
	for i, findings := range [][]Finding{known, fresh} {
		if len(findings) > 0 {
			s.Heading(terminal.Bold, []string{"Known", "Findings"}[i])
			for _, f := range findings {
				s.Indented(f.line(s.Dir))
			}
			s.Printf("\n")
		}
	}
	if len(x.Unconfirmed) > 0 {
		s.Printf("Scenarios that failed once and weren't confirmed, which don't count: %d, in %s\n\n", len(x.Unconfirmed), filepath.Join(s.Dir, filepath.Dir(x.Unconfirmed[0])))
	}
	if len(x.FirstErrors) > 0 {
		s.Heading(terminal.Bold, "Scenarios that gave no verdict")
		s.Indented(strings.Join(x.FirstErrors, "\n") + "\n\n")
	}
	s.notRun()
	s.stop()
	s.where()
	colour, words := terminal.Green, "PASS"
	switch code := s.ExitCode(); {
	case code == 130:
		colour, words = terminal.Yellow, "INTERRUPTED"
	case code != 0:
		colour, words = terminal.Red, map[int]string{1: "FAIL", 3: "NO VERDICT"}[code]
	}
	s.Coloured(colour, words)
	if x.Replay != "" {
		s.Printf(": %s failed in %d of %d tries", x.Replay, x.Shown, x.Scenarios)
	} else {
		s.Printf(": %d new and %d known, in %d scenarios with the seed %d", len(fresh), len(known), x.Scenarios, x.Seed)
	}
	if x.Errors > 0 {
		s.Printf("; %d gave no verdict", x.Errors)
	}
	s.Printf(" (%.0fs)\n", s.Seconds)
}
