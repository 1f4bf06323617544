// Package compare says what changed between two subjects, or two stored runs.
package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/results"
)

// File is the comparison's name in its folder.
const File = "comparison.json"

// Verdict is a comparison in a word.
type Verdict string

// The verdicts.
const (
	Regression   Verdict = "regression"
	NoRegression Verdict = "no-regression"
	// Inconclusive means that no regression was found, but that some of what was asked for could not have shown one.
	Inconclusive Verdict = "inconclusive"
	// NoVerdict means that a run failed, by no fault of the new subject.
	NoVerdict   Verdict = "no-verdict"
	Interrupted Verdict = "interrupted"
)

// Comparison is the content of comparison.json.
type Comparison struct {
	FormatVersion int     `json:"formatVersion"`
	Verdict       Verdict `json:"verdict"`
	// Reasons explain any verdict but the first two.
	Reasons []string `json:"reasons,omitempty"`
	Old     Side     `json:"old"`
	New     Side     `json:"new"`
	// Threshold is in percent.
	Threshold    float64  `json:"threshold"`
	Regressions  []Change `json:"regressions"`
	Improvements []Change `json:"improvements"`
	// Changed is the observed behaviours that changed, and weren't pinned.
	Changed []Change `json:"changed"`
	// OnlyOld and OnlyNew are the IDs that just one side has.
	OnlyOld []string `json:"onlyOld"`
	OnlyNew []string `json:"onlyNew"`
	// NotCompared is what both have, and can't be set against each other.
	NotCompared []Change `json:"notCompared"`
	// Specs counts those that were compared.
	Specs   int      `json:"specs"`
	Metrics []Metric `json:"metrics"`
	Notes   []string `json:"notes,omitempty"`

	// Dir is the comparison's folder.
	Dir string `json:"-"`
}

// Side is a subject, and the folders of its runs.
type Side struct {
	Name    string   `json:"name"`
	Version string   `json:"version"`
	SHA256  string   `json:"sha256"`
	Runs    []string `json:"runs"`
}

func (s Side) String() string { return strings.TrimSpace(s.Name + " " + s.Version) }

// Change is one spec, metric or run that differs.
type Change struct {
	ID string `json:"id"`
	// Kind is "spec", "metric" or "run".
	Kind string `json:"kind"`
	Old  string `json:"old,omitempty"`
	New  string `json:"new,omitempty"`
	// Why is the evidence, or the reason for not comparing.
	Why   string `json:"why,omitempty"`
	Rerun string `json:"rerun,omitempty"`
}

// The kinds of change.
const (
	OfSpec   = "spec"
	OfMetric = "metric"
	OfRun    = "run"
)

// Runs is what one side has: either may be nil, and both may be one report.
type Runs struct{ Specs, Bench *results.Report }

func (r Runs) all() []*results.Report {
	return slices.Compact(slices.DeleteFunc([]*results.Report{r.Specs, r.Bench}, func(report *results.Report) bool { return report == nil }))
}

// Terms is how to judge.
type Terms struct {
	// Threshold is in percent.
	Threshold float64
	// Expect pins observed specs, besides what the runs did.
	Expect map[string]string
	// Spec and Metric say what is to be compared.
	Spec   func(id string) bool
	Metric func(scenario, variant string) bool
	// WantsMetrics says that benchmarks were asked for, and Alternated that they were measured in turns.
	WantsMetrics, Alternated bool
	// TwoLooks says that what is suspect at first is measured on. Noise then gets two chances, and each has half of alpha.
	TwoLooks bool
}

// Judge compares what is at hand. Each side must have a run.
func Judge(old, current Runs, terms Terms) *Comparison {
	c := &Comparison{
		FormatVersion: 1, Old: sideOf(old), New: sideOf(current), Threshold: terms.Threshold, Verdict: NoRegression,
		Regressions: []Change{}, Improvements: []Change{}, Changed: []Change{}, NotCompared: []Change{}, OnlyOld: []string{}, OnlyNew: []string{}, Metrics: []Metric{},
	}
	blank := &results.Report{}
	c.specs(cmp.Or(old.Specs, blank), cmp.Or(current.Specs, blank), terms)
	c.metrics(cmp.Or(old.Bench, blank), cmp.Or(current.Bench, blank), terms)
	c.invariants(old, current, terms)
	if c.Specs+len(c.Metrics) == 0 {
		c.doubt(Inconclusive, "the two have nothing that can be compared")
	}
	c.stops(old, false)
	c.stops(current, true)
	if len(c.Regressions) > 0 && c.Verdict != Interrupted {
		c.Verdict = Regression
	}
	return c
}

func sideOf(runs Runs) (side Side) {
	for _, r := range slices.Backward(runs.all()) {
		side = Side{r.Subject.Name, r.Subject.Version, r.Subject.SHA256, append([]string{r.Dir}, side.Runs...)}
	}
	return side
}

// doubt lowers the verdict, if it isn't lower already.
func (c *Comparison) doubt(verdict Verdict, format string, args ...any) {
	order := []Verdict{NoRegression, Inconclusive, NoVerdict, Interrupted}
	reason := fmt.Sprintf(format, args...)
	switch {
	case slices.Index(order, verdict) > slices.Index(order, c.Verdict):
		c.Verdict, c.Reasons = verdict, slices.Insert(c.Reasons, 0, reason)
	case !slices.Contains(c.Reasons, reason):
		c.Reasons = append(c.Reasons, reason)
	}
}

func (c *Comparison) stops(runs Runs, isNew bool) {
	for _, r := range runs.all() {
		switch stop := r.Stop; {
		case stop == nil:
		case stop.Cause == results.SubjectFailed && isNew:
			c.Regressions = append(c.Regressions, Change{ID: "subject", Kind: OfRun, New: "failed", Why: stop.Message})
		default:
			c.doubt(NoVerdict, "the run in %s stopped early: %s", r.Dir, stop.Message)
		}
	}
}

// ExitCode is the command's. A comparison that could not have failed doesn't pass.
func (c *Comparison) ExitCode() int {
	return map[Verdict]int{Regression: 1, Inconclusive: 3, NoVerdict: 3, Interrupted: 130}[c.Verdict]
}
