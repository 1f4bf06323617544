// Package compare finds the regressions and improvements between two subjects, or two stored runs.
package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/sys/answer"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/results"
)

// FileName is the name of the file that holds a Comparison.
const FileName = "comparison.json"

// Verdict is the overall result of a comparison.
type Verdict string

// The verdicts.
const (
	Regression   Verdict = "regression"
	NoRegression Verdict = "no-regression"
	// Inconclusive means that no regression was found, but that part of the comparison could not have shown one.
	Inconclusive Verdict = "inconclusive"
	// NoVerdict means that a run failed, through no fault of the new subject.
	NoVerdict   Verdict = "no-verdict"
	Interrupted Verdict = "interrupted"
)

// verdicts has a row for each Verdict. A verdict replaces one of a lower rank. A comparison that could not have failed doesn't exit 0.
var verdicts = map[Verdict]struct {
	rank, exitCode int
	title          string
	tone           answer.Tone
}{
	NoRegression: {0, 0, "NO REGRESSION", answer.Good},
	Inconclusive: {1, 3, "INCONCLUSIVE", answer.Warning},
	NoVerdict:    {2, 3, "NO VERDICT", answer.Warning},
	Regression:   {3, 1, "REGRESSION", answer.Bad},
	Interrupted:  {4, 130, "INTERRUPTED", answer.Warning},
}

// Comparison is the content of comparison.json.
type Comparison struct {
	FormatVersion int     `json:"formatVersion"`
	Verdict       Verdict `json:"verdict"`
	// Reasons say why the comparison is inconclusive or has no verdict, the most serious reason first.
	Reasons []string `json:"reasons,omitempty"`
	Old     Side     `json:"old"`
	New     Side     `json:"new"`
	// Threshold is in percent.
	Threshold    float64  `json:"threshold"`
	Regressions  []Change `json:"regressions"`
	Improvements []Change `json:"improvements"`
	// Changed lists the specs whose outcome or observed behaviour changed, neither for better nor for worse.
	Changed []Change `json:"changed"`
	// OnlyOld and OnlyNew list the IDs of the specs and metrics that only one side has.
	OnlyOld []string `json:"onlyOld"`
	OnlyNew []string `json:"onlyNew"`
	// NotCompared lists the specs and metrics that both sides have, but that can't be compared.
	NotCompared []Change `json:"notCompared"`
	// Specs is the number of specs that were compared.
	Specs   int      `json:"specs"`
	Metrics []Metric `json:"metrics"`
	// LeftOut lists the benchmark variants that didn't fit in the budget.
	LeftOut []LeftOut `json:"leftOut,omitempty"`
	sweep   bool
	// Functions is where the cost went, under --pprof. profiled is true if any profiles were compared.
	Functions []FunctionShift `json:"functions,omitempty"`
	profiled  bool
	Notes     []string `json:"notes,omitempty"`
	// Coverage is the new side's, under --cover.
	Coverage *results.Coverage `json:"coverage,omitempty"`

	// warnings qualify the measurements of either side.
	warnings []string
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
	ID   string `json:"id"`
	Kind string `json:"kind"`
	Old  string `json:"old,omitempty"`
	New  string `json:"new,omitempty"`
	// Why is the evidence, or the reason for not comparing.
	Why   string `json:"why,omitempty"`
	Rerun string `json:"rerun,omitempty"`
}

// The values of Change.Kind.
const (
	KindSpec   = "spec"
	KindMetric = "metric"
	KindRun    = "run"
)

// Runs holds the reports of one side. Either may be nil, and both may be the same report.
type Runs struct{ Specs, Bench *results.Report }

func (r Runs) reports() []*results.Report {
	return slices.Compact(lists.Without([]*results.Report{r.Specs, r.Bench}, nil))
}

// Criteria says what Judge compares, and how strictly.
type Criteria struct {
	// Threshold is how much worse a metric must be to count as a regression, in percent.
	Threshold float64
	// Expect pins the behaviours of observed specs by ID, in addition to the pins in the runs.
	Expect map[string]string
	// IncludesSpec and IncludesVariant report whether a spec, or the metrics of a benchmark variant, are compared.
	IncludesSpec    func(id string) bool
	IncludesVariant func(scenario, variant string) bool
	// WantsMetrics says that the user asked for benchmarks.
	WantsMetrics bool
	// Interleaved says that the repeats of the two subjects were interleaved on one machine.
	Interleaved bool
	// Planned says that a planner has chosen the repeats, and Budget, if set, how much time it had.
	Planned bool
	Budget  time.Duration
	// Sweep says that every variant was asked for at several sizes.
	Sweep bool
	// Pprof asks for the subjects' CPU profiles to be compared.
	Pprof bool
}

// maxRatio is the threshold as a ratio of the new value to the old one.
func (criteria Criteria) maxRatio() float64 { return 1 + criteria.Threshold/100 }

// Judge compares the reports of two sides, each of which must have at least one. It runs nothing.
func Judge(old, current Runs, criteria Criteria) *Comparison {
	c := &Comparison{
		FormatVersion: 1, Old: sideOf(old), New: sideOf(current), Threshold: criteria.Threshold, Verdict: NoRegression,
		Regressions: []Change{}, Improvements: []Change{}, Changed: []Change{}, NotCompared: []Change{},
		OnlyOld: []string{}, OnlyNew: []string{}, Metrics: []Metric{},
	}
	blank := &results.Report{}
	c.compareSpecs(cmp.Or(old.Specs, blank), cmp.Or(current.Specs, blank), criteria)
	c.Coverage = cmp.Or(current.Specs, blank).Coverage
	c.compareMetrics(cmp.Or(old.Bench, blank), cmp.Or(current.Bench, blank), criteria)
	for _, r := range slices.Concat(old.reports(), current.reports()) {
		if len(c.Metrics) > 0 {
			c.warnings = lists.AppendUnique(c.warnings, r.BenchWarnings()...)
		}
	}
	if criteria.Pprof {
		c.compareProfiles(cmp.Or(old.Bench, blank), cmp.Or(current.Bench, blank), criteria)
	}
	c.compareInvariants(old, current, criteria)
	if c.Specs+len(c.Metrics) == 0 {
		c.downgrade(Inconclusive, "the two have nothing that can be compared")
	}
	c.checkStops(old, false)
	c.checkStops(current, true)
	if len(c.Regressions) > 0 {
		c.Verdict = Regression
	}
	return c
}

func sideOf(runs Runs) (side Side) {
	for _, r := range slices.Backward(runs.reports()) {
		side = Side{r.Subject.Name, r.Subject.Version, r.Subject.SHA256, append([]string{r.Dir}, side.Runs...)}
	}
	return side
}

// downgrade records a reason why the comparison can't pass, and sets the verdict unless it is at least as serious already.
func (c *Comparison) downgrade(verdict Verdict, format string, args ...any) {
	reason := fmt.Sprintf(format, args...)
	switch {
	case verdicts[verdict].rank > verdicts[c.Verdict].rank:
		c.Verdict = verdict
		c.Reasons = slices.Insert(c.Reasons, 0, reason)
	case !slices.Contains(c.Reasons, reason):
		c.Reasons = append(c.Reasons, reason)
	}
}

// checkStops counts a failure of the new subject as a regression. Any other run that stopped early leaves no verdict.
func (c *Comparison) checkStops(runs Runs, isNew bool) {
	for _, r := range runs.reports() {
		switch stop := r.Stop; {
		case stop == nil:
		case stop.Cause == results.FailedFast && len(c.Regressions) > 0:
			c.Notes = append(c.Notes, fmt.Sprintf("in %s, %s", r.Dir, stop.Message))
		case stop.Cause == results.SubjectFailed && isNew:
			c.Regressions = append(c.Regressions, Change{ID: "subject", Kind: KindRun, New: "failed", Why: stop.Message})
		default:
			c.downgrade(NoVerdict, "the run in %s stopped early: %s", r.Dir, stop.Message)
		}
	}
}

// ExitCode returns the exit code of rollcall compare.
func (c *Comparison) ExitCode() int { return verdicts[c.Verdict].exitCode }
