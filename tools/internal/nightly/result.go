package nightly

import (
	"time"

	"github.com/rollcall/rollcall/internal/sys/answer"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/tools/internal/compare"
)

// The files in a nightly run's folder, beside the page and a subfolder for each step.
const (
	resultFile  = "nightly.json"
	summaryFile = "summary.txt"
)

// Verdict is the outcome of a nightly run, or of one of its steps.
type Verdict string

// The verdicts, from the best to the worst. Infrastructure is a failure that says nothing against a subject.
const (
	Green          Verdict = "green"
	Infrastructure Verdict = "infrastructure"
	Regression     Verdict = "regression"
	Interrupted    Verdict = "interrupted"
)

var verdicts = map[Verdict]struct {
	severity, exitCode int
	tone               answer.Tone
}{
	Green:          {0, 0, answer.Good},
	Infrastructure: {1, 3, answer.Bad},
	Regression:     {2, 1, answer.Bad},
	Interrupted:    {3, 130, answer.Warning},
}

// Result is the result of a nightly run, and the content of nightly.json.
type Result struct {
	FormatVersion int           `json:"formatVersion"`
	Verdict       Verdict       `json:"verdict"`
	Rollcall      string        `json:"rollcall"`
	Started       time.Time     `json:"started"`
	Seconds       float64       `json:"seconds"`
	Steps         []*StepResult `json:"steps"`
	// Omitted names the steps of the plan that --only and --without left out.
	Omitted []string `json:"leftOut,omitempty"`
	Focus   string   `json:"focus,omitempty"`
	Dir     string   `json:"-"`
}

// StepResult is the result of one step of the plan.
type StepResult struct {
	Name    string  `json:"name"`
	Verdict Verdict `json:"verdict"`
	Seconds float64 `json:"seconds"`
	// Summary says in a few words what the step did.
	Summary string `json:"tally,omitempty"`
	// Any of Regressions or InfraFailures makes the step red.
	Regressions   []compare.Change `json:"regressions,omitempty"`
	InfraFailures []compare.Change `json:"troubles,omitempty"`
	// New lists the specs that the baseline lacks.
	New          []compare.Change `json:"new,omitempty"`
	Improvements []compare.Change `json:"improvements,omitempty"`
	Changed      []compare.Change `json:"changed,omitempty"`
	Notes        []string         `json:"notes,omitempty"`
	BaselineDiff *BaselineDiff    `json:"sinceBaseline,omitempty"`
	Rerun        string           `json:"rerun,omitempty"`
	// Publishable is true if the step's run may replace the baseline of the same name.
	Publishable bool `json:"publishes,omitempty"`

	reports []*results.Report
}

// neverRan is the ID of the failure of a step that has judged nothing.
const neverRan = "never ran"

func (s *StepResult) addInfraFailure(id, why string) {
	s.InfraFailures = append(s.InfraFailures, compare.Change{ID: id, Kind: compare.KindRun, Why: why})
}

// addError records a non-nil error as an infrastructure failure.
func (s *StepResult) addError(id string, err error) {
	if err != nil {
		s.addInfraFailure(id, err.Error())
	}
}

// setVerdicts gives each step its verdict, and the nightly run the worst of them.
func (r *Result) setVerdicts() {
	r.Verdict = Green
	for _, s := range r.Steps {
		s.Verdict = Green
		if len(s.Regressions) > 0 {
			s.Verdict = Regression
		} else if len(s.InfraFailures) > 0 {
			s.Verdict = Infrastructure
		}
		if verdicts[s.Verdict].severity > verdicts[r.Verdict].severity {
			r.Verdict = s.Verdict
		}
	}
}

// ExitCode returns the exit code of rollcall nightly.
func (r *Result) ExitCode() int { return verdicts[r.Verdict].exitCode }
