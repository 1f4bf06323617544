package nightly

import (
	"slices"
	"time"

	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/tools/internal/compare"
)

// The night's own files.
const (
	File        = "nightly.json"
	summaryFile = "summary.txt"
)

// Verdict is a night, or one of its steps, in a word.
type Verdict string

// The verdicts, from the best to the worst.
const (
	Green Verdict = "green"
	// Infrastructure is red, and says nothing against a subject.
	Infrastructure Verdict = "infrastructure"
	Regression     Verdict = "regression"
	Interrupted    Verdict = "interrupted"
)

func worst(a, b Verdict) Verdict {
	order := []Verdict{Green, Infrastructure, Regression, Interrupted}
	return order[max(slices.Index(order, a), slices.Index(order, b))]
}

// Night is the content of nightly.json.
type Night struct {
	FormatVersion int       `json:"formatVersion"`
	Verdict       Verdict   `json:"verdict"`
	Rollcall      string    `json:"rollcall"`
	Started       time.Time `json:"started"`
	Seconds       float64   `json:"seconds"`
	Steps         []*Step   `json:"steps"`
	// LeftOut is the steps of the plan that weren't asked for, and Focus the specs that were.
	LeftOut []string `json:"leftOut,omitempty"`
	Focus   string   `json:"focus,omitempty"`

	// Dir is the night's folder. Each step has one in it, under its name.
	Dir string `json:"-"`
}

// Step is what became of one step of the plan.
type Step struct {
	Name    string  `json:"name"`
	Verdict Verdict `json:"verdict"`
	Seconds float64 `json:"seconds"`
	// Tally says in a few words what was done.
	Tally string `json:"tally,omitempty"`
	// Regressions and Troubles make it red.
	Regressions []compare.Change `json:"regressions,omitempty"`
	Troubles    []compare.Change `json:"troubles,omitempty"`
	// New is the specs that the baseline lacks.
	New          []compare.Change `json:"new,omitempty"`
	Improvements []compare.Change `json:"improvements,omitempty"`
	Changed      []compare.Change `json:"changed,omitempty"`
	Notes        []string         `json:"notes,omitempty"`
	Since        *Since           `json:"sinceBaseline,omitempty"`
	Rerun        string           `json:"rerun,omitempty"`
	// Publishes is true if its run is the successor of the published one of that name.
	Publishes bool `json:"publishes,omitempty"`

	runs []*results.Report
}

func (s *Step) trouble(what, why string) {
	s.Troubles = append(s.Troubles, compare.Change{ID: what, Kind: compare.OfRun, Why: why})
}

// judge derives the verdicts from what was found.
func (n *Night) judge() {
	n.Verdict = Green
	for _, s := range n.Steps {
		s.Verdict = Green
		if len(s.Regressions) > 0 {
			s.Verdict = Regression
		} else if len(s.Troubles) > 0 {
			s.Verdict = Infrastructure
		}
		n.Verdict = worst(n.Verdict, s.Verdict)
	}
}

// ExitCode is the command's.
func (n *Night) ExitCode() int {
	return map[Verdict]int{Regression: 1, Infrastructure: 3, Interrupted: 130}[n.Verdict]
}
